"""The tables of a report, as text that the terminal, Markdown and HTML each lay out in their own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fair_analysis.auditing.attribute import Attribute, Scope
from fair_analysis.auditing.scores import FEWEST_IN_BAND
from fair_analysis.auditing.wording import UNDEFINED, count_rows, decimal, percent, points, span, times

_ERRORS = {"tpr": "TPR", "fpr": "FPR", "fnr": "FNR", "ppv": "PPV", "npv": "NPV", "accuracy": "accuracy"}
_DIFFERENCES = {
    "positive_rate_difference": "selection rate",
    "tpr_difference": "TPR, FNR",
    "fpr_difference": "FPR",
    "ppv_difference": "PPV",
    "npv_difference": "NPV",
    "tpr_gap": "TPR gap, over all classes",
}


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    alert: bool = False

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text

    def flagged(self) -> Self:
        return replace(self, text=f"{self.text} flagged", alert=True)


@dataclass(frozen=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    left: int = 1  # How many columns hold names.


def introduction(scope: Scope) -> str:
    parts = [f"{count_rows(scope.rows)}{', weighted' if scope.weighted else ''}.", scope.rule]
    if not scope.has_errors:
        parts.append(f"Error rates would need {'a threshold' if scope.labelled else 'true labels'}.")
    if scope.positive is not None:
        parts.append(f"The positive outcome is “{scope.outcomes[scope.positive]}”.")
    if scope.favourable is None:
        parts.append("The good outcome was not named, so impact ratios are shown for each.")
    else:
        parts.append(f"The good outcome is “{scope.outcomes[scope.favourable]}”.")
    return " ".join(parts)


def legend(scope: Scope) -> list[str]:
    lines = [
        "Ranges are 95% intervals. A difference is the highest group's rate minus the lowest's.",
        "Impact ratio: a group's rate of an outcome over the highest group's. Below 0.8 is flagged.",
    ]
    if scope.min_group > 1:
        lines.append(
            f"*: under {scope.min_group:,} rows, so left out of differences unless one of the two largest."
        )
    if scope.has_errors:
        lines += [
            "TPR, FNR: of the cases that truly have the outcome, the share found, and the share missed.",
            "FPR: of the cases that do not have it, the share wrongly given it.",
            "PPV, NPV: the share that is right among predictions of the outcome, and among the others.",
        ]
    return lines


def sheets_of(a: Attribute, scope: Scope) -> Iterator[Sheet]:
    yield _selection(a, scope)
    about = "each class" if scope.positive is None else f"“{scope.outcomes[scope.positive]}”"
    if scope.has_errors:
        yield _by_class(a, scope, f"Error rates for {about}", _ERRORS, scope.examined)
    yield _differences(a, scope)
    scored = [c for c in scope.examined if c in a.calibration]
    if scored:
        columns = {"roc_auc": "ROC AUC", "base_rate": "truly positive", "mean_score": "mean score"}
        if a.calibration[scored[0]].are_probabilities:
            columns["calibration_error"] = "calibration error"
        yield _by_class(a, scope, "How well the scores match the true labels", columns, scored)
    if len(scored) == 1 and not np.isnan(a.calibration[scored[0]].observed.value).all():
        yield _calibration(a, scope, scored[0])


def cell(a: Attribute, scope: Scope, figure: str, g: int, c: int) -> Cell:
    if figure == "count":
        return Cell(f"{a.sizes[g]:,}")
    c = 0 if figure == "accuracy" else c
    found = a.figures[figure][g, c]
    if figure in a.shares:
        star = "*" if 0 < a.shares[figure].rows[g, c] < scope.min_group else ""
        return Cell(percent(found.value) + star, span(found))
    if figure == "impact_ratio":
        star = "*" if a.sizes[g] < scope.min_group and not np.isnan(found.value) else ""
        shown = Cell(times(found.value) + star, span(found, times))
        return shown.flagged() if a.flagged[g, c] else shown
    return Cell(decimal(found.value), span(found, decimal))


def _by_class(a: Attribute, scope: Scope, title: str, columns: dict[str, str], classes: list[int]) -> Sheet:
    """A line for each group and, where there are several, for each class."""
    if len(classes) == 1:
        rows = [[Cell(a.groups[g]), *(cell(a, scope, f, g, classes[0]) for f in columns)] for g in a.present]
        return Sheet(title, ["group", *columns.values()], rows)
    rows = [
        [Cell(scope.classes[c]), Cell(a.groups[g]), *(cell(a, scope, f, g, c) for f in columns)]
        for c in classes
        for g in a.present
    ]
    names = ["group accuracy" if name == "accuracy" else name for name in columns.values()]
    return Sheet(title, ["class", "group", *names], rows, left=2)


def _selection(a: Attribute, scope: Scope) -> Sheet:
    title = f"Who gets {'each' if scope.favourable is None else 'the good'} outcome"
    if len(scope.directions) > 2:
        columns = {"count": "rows", "selection_rate": "gets it", "impact_ratio": "impact ratio"}
        return _by_class(a, scope, title, columns, scope.directions)
    header, figures = ["group", "rows"], [("count", 0)]
    for c in scope.directions:
        header += [scope.outcomes[c], "impact ratio"]
        figures += [("selection_rate", c), ("impact_ratio", c)]
    rows = [[Cell(a.groups[g]), *(cell(a, scope, figure, g, c) for figure, c in figures)] for g in a.present]
    return Sheet(title, header, rows)


def _differences(a: Attribute, scope: Scope) -> Sheet:
    rows = []
    for metric, name in _DIFFERENCES.items():
        if not (scope.has_errors or metric == "positive_rate_difference"):
            continue
        found = a.metrics[metric]
        if np.isnan(found.value):
            rows.append([Cell(name), Cell(UNDEFINED), Cell(""), Cell(""), Cell("")])
        else:
            figures = (points(found.value), span(found), points(a.chance[metric]))
            verdict = Cell("yes", alert=True) if found.low > 0 else Cell("unclear")
            rows.append([Cell(name), *map(Cell, figures), verdict])
    title = "Differences in percentage points"
    if scope.positive is None:
        title += ", each for its worst class; the findings take one class at a time"
    return Sheet(title, ["rate", "observed", "95% interval", "by chance", "beyond chance"], rows)


def _calibration(a: Attribute, scope: Scope, c: int) -> Sheet:
    curves = a.calibration[c]
    rows = [
        [Cell(a.groups[g]), *(Cell("" if np.isnan(seen) else f"{100 * seen:.0f}") for seen in line)]
        for g, line in enumerate(curves.observed.value)
        if not np.isnan(line).all()
    ]
    title = f"Calibration: percent truly positive at each score (blank under {FEWEST_IN_BAND} rows)"
    return Sheet(title, ["group", *curves.bands], rows)
