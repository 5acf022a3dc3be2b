"""An audit as a file: HTML, Markdown, CSV or JSON."""

from __future__ import annotations

import json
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
    "flagged": "By {}, some groups get an outcome at under four fifths of the highest group's rate.",
    "difference": "By {}, the model treats groups differently, by more than chance explains.",
    "left out": "By {}, small groups or rows of unknown group fare worse.",
    "nothing found": "By {}, no difference between the groups stands out from chance.",
    "undefined": "By {}, some comparisons cannot be made.",
}


def summary(audit: Audit) -> str:
    """The findings in a few sentences."""
    by = {kind: dict.fromkeys(f.attribute for f in audit.findings if f.kind == kind) for kind in _SUMMARIES}
    for name in by["difference"] | by["left out"]:
        by["nothing found"].pop(name, None)
    return " ".join(_SUMMARIES[kind].format(series(list(names))) for kind, names in by.items() if names)


def to_html(audit: Audit, template: str = "page.html") -> str:
    parts = [sheets_of, bar_plots, curve_plots, introduction, legend, summary]
    page = templates("fair_analysis.auditing").get_template(template)
    return page.render(
        audit=audit, scope=audit.scope, limits=LIMITS, **{part.__name__: part for part in parts}
    )


def to_markdown(audit: Audit) -> str:
    def bullets(lines: list[str]) -> str:
        return "\n".join(f"- {markdown_text(line)}" for line in lines)

    blocks = ["# Fairness audit", markdown_text(summary(audit)), markdown_text(introduction(audit.scope))]
    for name in audit.attributes:
        found = [(f"{f.headline}.", f.text) for f in audit.findings if f.attribute == name]
        blocks.append(f"## Findings by {markdown_text(name)}")
        blocks.append("\n".join(f"- **{markdown_text(head)}** {markdown_text(text)}" for head, text in found))
    if audit.notes:
        blocks += ["## Notes on the data", bullets(list(audit.notes))]
    for name, attribute in audit.attributes.items():
        blocks.append(f"## Figures by {markdown_text(name)}")
        for sheet in sheets_of(attribute, audit.scope):
            table = markdown_table(
                sheet.header, ([str(cell) for cell in row] for row in sheet.rows), sheet.left
            )
            blocks += [f"### {markdown_text(sheet.title)}", table.rstrip()]
    return "\n\n".join([*blocks, "## How to read this", bullets(legend(audit.scope)), LIMITS]) + "\n"


WRITERS: dict[str, Callable[[Audit], str]] = {
    ".html": to_html,
    ".md": to_markdown,
    ".csv": lambda audit: csv_table(audit.to_frame()),
    ".json": lambda audit: json.dumps(audit.to_dict(), indent=2) + "\n",
}
