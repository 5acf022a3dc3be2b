"""What the HTML report's plots show. The template draws them as SVG and CSS, so names stay text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fair_analysis.auditing.attribute import Attribute, Scope
from fair_analysis.auditing.impact import FOUR_FIFTHS
from fair_analysis.auditing.sheets import Cell, cell

_MOST_GROUPS, _MOST_CURVES, _MOST_CLASSES = 24, 6, 2


@dataclass(frozen=True)
class Bar:
    """Places run from 0 to 100."""

    name: str
    cell: Cell
    compared: bool
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class BarPlot:
    title: str
    bars: Sequence[Bar]
    limit: float | None  # The place of the line below which a group is flagged.


@dataclass(frozen=True)
class CurvePlot:
    title: str
    ticks: Sequence[tuple[float, str]]
    curves: Sequence[tuple[str, Sequence[tuple[float, float]]]]
    diagonal: bool


def _largest(a: Attribute, most: int) -> tuple[list[int], str]:
    groups = sorted(sorted(a.present, key=lambda g: -a.sizes[g])[:most])
    return groups, f" (the {most} largest groups)" if len(a.present) > most else ""


def _widest(a: Attribute, rate: str, classes: list[int]) -> list[int]:
    """`classes`, or those of them in which the groups differ most surely."""
    if len(classes) <= _MOST_CLASSES:
        return classes
    lows = np.nan_to_num(a.disparities[rate].spread.estimate.low)
    return sorted(classes, key=lambda c: -lows[c])[:_MOST_CLASSES]


def bar_plots(a: Attribute, scope: Scope) -> Iterator[BarPlot]:
    groups, remark = _largest(a, _MOST_GROUPS)
    wanted = [
        ("selection_rate", c, "Share that gets “{}”") for c in _widest(a, "positive_rate", scope.directions)
    ]
    if scope.has_errors:
        titles = {"fpr": "Wrongly given “{}” (FPR)", "fnr": "Truly “{}”, but missed (FNR)"}
        wanted += [(f, c, title) for c in _widest(a, "tpr", scope.examined) for f, title in titles.items()]
    for figure, c, title in wanted:
        found, compared = a.figures[figure][:, c], a.shares[figure].compared[:, c]
        scale = 100 / min(1.1 * np.fmax.reduce(found.high[groups], initial=1e-9), 1)
        bars = []
        for g in groups:
            shown = cell(a, scope, figure, g, c)
            if figure == "selection_rate" and a.flagged[g, c]:
                shown = shown.flagged()
            places = np.nan_to_num([found.value[g], found.low[g], found.high[g]]) * scale
            value, low, high = places.round(1).tolist()
            bars.append(Bar(a.groups[g], shown, bool(compared[g]), value, low, high))
        highest = np.fmax.reduce(found.value[a.large], initial=0)
        limit = round(min(FOUR_FIFTHS * highest * scale, 100), 1) if figure == "selection_rate" else None
        yield BarPlot(title.format(scope.outcomes[c]) + remark, bars, limit)


def curve_plots(a: Attribute, scope: Scope) -> Iterator[CurvePlot]:
    groups, remark = _largest(a, _MOST_CURVES)
    for c in _widest(a, "ppv", [c for c in scope.examined if c in a.calibration]):
        found = a.calibration[c]
        if found.are_probabilities:
            across, ticks = 100 * found.mean_score, [(25.0 * n, f"{n / 4:g}") for n in range(5)]
        else:
            places = (np.arange(len(found.bands)) + 0.5) * 100 / len(found.bands)
            across = np.broadcast_to(places, found.rows.shape)
            step = 1 if max(map(len, found.bands)) <= 4 else 3
            ticks = list(zip(places.round(1).tolist(), found.bands, strict=True))[::step]
        curves = []
        for g in groups:
            seen = 100 * found.observed.value[g]
            if dots := np.c_[across[g], seen][~np.isnan(seen)].round(1).tolist():
                curves.append((a.groups[g], dots))
        if curves:
            title = f"Share that is truly positive, by score for class “{scope.classes[c]}”{remark}"
            yield CurvePlot(title, ticks, curves, found.are_probabilities)
