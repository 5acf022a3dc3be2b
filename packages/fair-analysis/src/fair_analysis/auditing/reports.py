"""An audit as a file: HTML, Markdown, CSV or JSON."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from fair_analysis.auditing.plots import bar_plots, curve_plots
from fair_analysis.auditing.sheets import introduction, legend, sheets_of
from fair_analysis.auditing.wording import series
from fair_analysis.formats import csv_table, markdown_table, markdown_text, templates

if TYPE_CHECKING:
    from fair_analysis.auditing.result import Audit

LIMITS = (
    "These figures describe the rows that were audited. They do not say why groups differ, whether the true "
    "labels are themselves fair, or whether the model is lawful. That a group is not flagged is no proof of "
    "fair treatment."
)


_SUMMARIES = {
    "flagged": "some groups get an outcome far less often than others, and are flagged",
    "difference": "the model's results differ between groups by more than chance explains",
    "left out": "small groups or rows of unknown group fare worse",
    "nothing found": "no rate differs between groups by more than chance explains",
    "undefined": "some comparisons cannot be made",
}


def summary(audit: Audit) -> str:
    """The findings in a few sentences. Attributes with the same kinds of finding share one."""
    alike = defaultdict(list)
    for name in audit.attributes:
        kinds = {finding.kind for finding in audit.findings_by(name)}
        if kinds & {"difference", "left out"}:
            kinds.discard("nothing found")
        alike["; ".join(text for kind, text in _SUMMARIES.items() if kind in kinds)].append(name)
    return " ".join(f"By {series(names)}, {text}." for text, names in alike.items())


def to_html(audit: Audit, template: str = "page.html") -> str:
    page = templates("fair_analysis.auditing").get_template(template)
    return page.render(
        audit=audit,
        summary=summary(audit),
        introduction=introduction(audit.scope),
        legend=legend(audit.scope),
        limits=LIMITS,
        sheets_of=sheets_of,
        bar_plots=bar_plots,
        curve_plots=curve_plots,
    )


def to_markdown(audit: Audit) -> str:
    def bullets(lines: list[str]) -> str:
        return "\n".join(f"- {markdown_text(line)}" for line in lines)

    blocks = ["# Fairness audit", markdown_text(summary(audit)), markdown_text(introduction(audit.scope))]
    for name in audit.attributes:
        found = [(f"{f.headline}.", f.text) for f in audit.findings_by(name)]
        blocks.append(f"## Findings by {markdown_text(name)}")
        blocks.append("\n".join(f"- **{markdown_text(head)}** {markdown_text(text)}" for head, text in found))
    if audit.notes:
        blocks += ["## Notes on the data", bullets(list(audit.notes))]
    for name, attribute in audit.attributes.items():
        blocks.append(f"## Figures by {markdown_text(name)}")
        for sheet in sheets_of(attribute, audit.scope):
            rows = [list(map(str, row)) for row in sheet.rows]
            table = markdown_table(sheet.header, rows, sheet.left)
            blocks += [f"### {markdown_text(sheet.title)}", table.rstrip()]
    return "\n\n".join([*blocks, "## How to read this", bullets(legend(audit.scope)), LIMITS]) + "\n"


WRITERS: dict[str, Callable[[Audit], str]] = {
    ".html": to_html,
    ".md": to_markdown,
    ".csv": lambda audit: csv_table(audit.to_frame()),
    ".json": lambda audit: json.dumps(audit.to_dict(), indent=2) + "\n",
}
