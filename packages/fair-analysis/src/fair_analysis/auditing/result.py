"""What `audit` returns. It holds figures and no rows."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from rich.console import Console, ConsoleOptions, RenderableType

from fair_analysis.auditing import records, reports, terminal
from fair_analysis.auditing.attribute import Attribute, Scope
from fair_analysis.auditing.checks import Check
from fair_analysis.auditing.findings import Finding
from fair_analysis.formats import printed
from fair_analysis.paths import write_report, writer_for
from fair_core import note, notebook_html
from fair_core.metrics import jsonable


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Print it for the terminal's report. A notebook shows the HTML one."""

    scope: Scope
    attributes: Mapping[str, Attribute]  # Each protected column, then their intersection.
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]
    source: str | os.PathLike | None = None  # The file that was audited, which `save` never replaces.

    @property
    def rows(self) -> int:
        return self.scope.rows

    def findings_by(self, attribute: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.attribute == attribute]

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group's count and figures, indexed by (attribute, group)."""
        frames = [records.group_frame(a, self.scope) for a in self.attributes.values()]
        return pd.concat(frames).set_index(["attribute", "group"])

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Each metric's value, interval and value by chance, indexed by (attribute, figure)."""
        frames = [records.metric_frame(a) for a in self.attributes.values()]
        return pd.concat(frames).set_index(["attribute", "figure"])

    def to_frame(self) -> pd.DataFrame:
        """Every figure on a line of its own, as in the CSV report. An attribute's metrics have no group."""
        frames = [
            frame
            for a in self.attributes.values()
            for frame in (records.figure_frame(a, self.scope), records.metric_frame(a))
        ]
        columns = ["attribute", "group", "class", "figure", "value", "low", "high", "chance"]
        types = {"rows": "Int64", "small": "boolean", "flagged": "boolean"}
        return pd.concat(frames, ignore_index=True)[[*columns, *types]].astype(types)

    def to_dict(self) -> dict[str, Any]:
        """What `fair audit --json` prints."""
        scope = self.scope
        named = {"positive": scope.positive, "favourable": scope.favourable}
        return jsonable(
            {
                "rows": scope.rows,
                "labelled": scope.labelled,
                "classes": scope.classes,
                **{key: None if c is None else scope.classes[c] for key, c in named.items()},
                "min_group": scope.min_group,
                "rule": scope.rule,
                "attributes": {
                    name: records.attribute_record(a, scope) for name, a in self.attributes.items()
                },
                "findings": [asdict(finding) for finding in self.findings],
                "notes": self.notes,
            }
        )

    def failures(self, *tests: str) -> list[str]:
        """A line for each attribute that fails a test such as "tpr_difference>0.1". Undefined fails too."""
        checks, scope = [Check.parse(test) for test in tests], self.scope
        if scope.favourable is None and any(check.figure == "impact_ratio" for check in checks):
            assumed = "every class" if scope.positive is None else repr(scope.classes[scope.positive])
            note(f"Tested impact_ratio for {assumed}. To name the good outcome, give --favourable.")
        found = (check.failure(name, a.metrics) for check in checks for name, a in self.attributes.items())
        return [failure for failure in found if failure]

    def save(self, path: str | os.PathLike) -> None:
        """Write a report in the format that the name ends in: .html, .md, .csv or .json."""
        write_report(path, writer_for(path, reports.WRITERS, [self.source])(self))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        return terminal.render(self, console)

    def __str__(self) -> str:
        return printed(lambda console: console.print(self))

    def __repr__(self) -> str:
        return f"<Audit of {self.rows:,} rows. {reports.summary(self)}>"

    def _repr_html_(self) -> str:
        return notebook_html(reports.to_html(self, "report.html"))
