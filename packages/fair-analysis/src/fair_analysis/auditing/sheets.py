"""The tables of a report, as text that the terminal, Markdown and HTML each lay out in their own way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fair_analysis.auditing.attribute import Attribute, Scope
from fair_analysis.auditing.scores import FEWEST_IN_BAND
from fair_analysis.auditing.wording import UNDEFINED, count_rows, decimal, percent, points, span, times

_ERRORS = {"tpr": "TPR", "fpr": "FPR", "fnr": "FNR", "ppv": "PPV", "npv": "NPV", "accuracy": "accuracy"}
_DIFFERENCES = {
    "positive_rate": "selection rate",
    "tpr": "TPR, FNR",
    "fpr": "FPR",
    "ppv": "PPV",
    "npv": "NPV",
}


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""
    alert: bool = False

    def __str__(self) -> str:
        return f"{self.text} ({self.interval})" if self.interval else self.text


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
    if "tpr" in a.figures:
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
    c = 0 if figure == "accuracy" else c
    found = a.figures[figure][g, c]
    if figure in a.shares:
        small = 0 < a.shares[figure].rows[g, c] < scope.min_group
        return Cell(percent(found.value) + "*" * bool(small), span(found))
    if figure == "impact_ratio":
        flagged = bool(a.flagged[g, c])
        small = a.sizes[g] < scope.min_group and not np.isnan(found.value)
        return Cell(
            times(found.value) + "*" * bool(small) + " flagged" * flagged, span(found, times), flagged
        )
    return Cell(decimal(found.value), span(found, decimal))


def _by_class(a: Attribute, scope: Scope, title: str, columns: dict[str, str], classes: list[int]) -> Sheet:
    """A line for each group and, where there are several, for each class."""
    several = len(classes) > 1
    rows = [
        [*[Cell(scope.classes[c])] * several, Cell(a.groups[g]), *(cell(a, scope, f, g, c) for f in columns)]
        for c in classes
        for g in a.present
    ]
    names = ["group accuracy" if several and name == "accuracy" else name for name in columns.values()]
    return Sheet(title, [*["class"] * several, "group", *names], rows, 1 + several)


def _selection(a: Attribute, scope: Scope) -> Sheet:
    title, directions = (
        f"Who gets {'each' if scope.favourable is None else 'the good'} outcome",
        scope.directions,
    )
    if len(directions) > 2:
        sheet = _by_class(
            a, scope, title, {"selection_rate": "gets it", "impact_ratio": "impact ratio"}, directions
        )
        sizes = [Cell(f"{a.sizes[g]:,}") for g in a.present] * len(directions)
        rows = [[*row[:2], size, *row[2:]] for row, size in zip(sheet.rows, sizes, strict=True)]
        return Sheet(title, [*sheet.header[:2], "rows", *sheet.header[2:]], rows, 2)
    columns = [(figure, c) for c in directions for figure in ("selection_rate", "impact_ratio")]
    header = ["impact ratio" if figure == "impact_ratio" else scope.outcomes[c] for figure, c in columns]
    rows = [
        [Cell(a.groups[g]), Cell(f"{a.sizes[g]:,}"), *(cell(a, scope, figure, g, c) for figure, c in columns)]
        for g in a.present
    ]
    return Sheet(title, ["group", "rows", *header], rows)


def _differences(a: Attribute, scope: Scope) -> Sheet:
    rows = []
    forms = {"difference": _DIFFERENCES, "gap": {"tpr": "TPR gap, over all classes"}}
    for form, names in forms.items():
        for rate in (rate for rate in names if rate == "positive_rate" or rate in a.figures):
            found, chance = a.metrics[f"{rate}_{form}"], a.chance[f"{rate}_{form}"]
            if np.isnan(found.value):
                rows.append([Cell(names[rate]), Cell(UNDEFINED), Cell(""), Cell(""), Cell("")])
                continue
            verdict = Cell("yes", alert=True) if found.low > 0 else Cell("unclear")
            figures = (points(found.value), span(found), points(chance))
            rows.append([Cell(names[rate]), *map(Cell, figures), verdict])
    title = "Differences in percentage points" + (
        ", each for its worst class; the findings take one class at a time" if scope.positive is None else ""
    )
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
