"""What the figures show, in words for a reader who is no ML engineer."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from fair_analysis.auditing.attribute import Attribute, Scope
from fair_analysis.auditing.impact import impact_ratios
from fair_analysis.auditing.intervals import difference, normal
from fair_analysis.auditing.wording import count_rows, percent, points, series, span, times

_MOST_CLASSES = 3  # Findings of one sort name this many classes, the worst first. The tables have all.


class _Words(NamedTuple):
    figure: str  # The one that is reported. TPR is told as its complement, the share missed.
    name: str
    headline: str
    measures: str


_RATES = {
    "positive_rate": _Words(
        "selection_rate",
        "selection rates",
        "Some groups get an outcome more often",
        "The share that gets “{}”",
    ),
    "fpr": _Words(
        "fpr",
        "false positive rates",
        "Some groups are wrongly given an outcome more often",
        "Where “{}” is not true, the share wrongly given it",
    ),
    "tpr": _Words(
        "fnr",
        "false negative rates",
        "True cases are missed more often in some groups",
        "Where “{}” is true, the share that the model misses",
    ),
    "ppv": _Words(
        "ppv",
        "positive predictive values",
        "A positive prediction is less reliable for some groups",
        "Where the model predicts “{}”, the share that is right",
    ),
    "npv": _Words(
        "npv",
        "negative predictive values",
        "A negative prediction is less reliable for some groups",
        "Where the model rules out “{}”, the share that is right",
    ),
}


@dataclass(frozen=True)
class Finding:
    """`kind` is "flagged" for an impact ratio below 0.8, and "difference" for one beyond chance.

    "left out" is about small or unknown groups that fare worse. "undefined" and "nothing found" are
    about what the data cannot show.
    """

    attribute: str
    kind: Literal["flagged", "difference", "left out", "undefined", "nothing found"]
    figure: str
    groups: tuple[str, ...]
    headline: str
    text: str


def findings_of(a: Attribute, scope: Scope) -> list[Finding]:
    if np.count_nonzero(a.sizes[:-1]) < 2:
        text = "A difference needs two groups with rows, so every gap is undefined."
        found = [Finding(a.name, "undefined", "", (), "There are no two groups to compare", text)]
        return [*found, *_left_out(a, scope)]
    rates = [rate for rate, words in _RATES.items() if words.figure in a.shares]
    found = list(islice(_flags(a, scope), _MOST_CLASSES))
    # Where both of two classes are shown, one's FPR and NPV only mirror the other's TPR and PPV.
    mirrored = ("fpr", "npv") if len(scope.examined) == len(scope.classes) == 2 else ()
    for rate in rates:
        if rate not in mirrored:
            found += islice(_differences(a, scope, rate), _MOST_CLASSES)
    found += islice(_miscalibration(a, scope), _MOST_CLASSES)
    other = any(finding.kind == "difference" for finding in found)
    return [*found, *_left_out(a, scope), *_unsettled(a, rates, other)]


def _left_out(a: Attribute, scope: Scope) -> list[Finding]:
    return [*islice(_left_out_flags(a, scope), _MOST_CLASSES), *_left_out_errors(a, scope)]


def _names(a: Attribute, groups: Iterable[int]) -> tuple[str, ...]:
    return tuple(a.groups[g] for g in groups)


def _if_favourable(scope: Scope, c: int) -> str:
    return "" if scope.favourable is not None else f", if “{scope.outcomes[c]}” is the good outcome"


def _receives(a: Attribute, scope: Scope, c: int, groups: list[int]) -> str:
    rates, ratios = a.figures["selection_rate"].value[:, c], a.figures["impact_ratio"][:, c]
    top = int(np.nanargmax(np.where(a.large, rates, np.nan)))
    each = [
        f"{percent(rates[g])} of {a.subjects[g]} (impact ratio {times(ratios.value[g])}"
        + ("" if a.large[g] else f", {count_rows(a.sizes[g])}")
        + (", which could be chance)" if ratios.high[g] >= 1 else ")")
        for g in groups
    ]
    return f"“{scope.outcomes[c]}” goes to {percent(rates[top])} of {a.subjects[top]}, but to {series(each)}."


def _lowest_first(a: Attribute, scope: Scope, cells: np.ndarray) -> list[tuple[int, list[int]]]:
    """The classes that have any of `cells`, each with those groups."""
    ratios = a.figures["impact_ratio"].value
    found = {}
    for c in scope.directions:
        if groups := np.flatnonzero(cells[:, c]).tolist():
            found[c] = sorted(groups, key=ratios[:, c].item)
    return [(c, found[c]) for c in sorted(found, key=lambda c: ratios[found[c][0], c])]


def _flags(a: Attribute, scope: Scope) -> Iterator[Finding]:
    for c, groups in _lowest_first(a, scope, a.flagged & a.large[:, None]):
        who, verb = series([a.subjects[g] for g in groups], 3), "is" if len(groups) == 1 else "are"
        headline = f"{who} {verb} flagged{_if_favourable(scope, c)}"
        text = f"{_receives(a, scope, c, groups)} A share under four fifths of the highest is flagged."
        yield Finding(a.name, "flagged", "impact_ratio", _names(a, groups), headline, text)


def _left_out_flags(a: Attribute, scope: Scope) -> Iterator[Finding]:
    others = ~a.large & (a.sizes > 0)
    surely = impact_ratios(a.shares["selection_rate"], a.large, int(others.sum())).high < 1
    for c, groups in _lowest_first(a, scope, a.flagged & surely & others[:, None]):
        headline = f"Left out of the gaps, but flagged beyond chance{_if_favourable(scope, c)}"
        text = _receives(a, scope, c, groups)
        yield Finding(a.name, "left out", "impact_ratio", _names(a, groups), headline, text)


def _differences(a: Attribute, scope: Scope, rate: str) -> Iterator[Finding]:
    figure, name, headline, measures = _RATES[rate]
    found = a.disparities[rate]
    spread, shares = found.spread.estimate, a.shares[figure]
    mirrored = rate == "positive_rate" and len(scope.classes) == 2
    classes = scope.directions[:1] if mirrored else scope.examined
    for c in sorted((c for c in classes if spread.low[c] > 0), key=lambda c: -spread.low[c]):
        rates, compared = shares.value[:, c], np.flatnonzero(shares.compared[:, c])
        ends = compared[[rates[compared].argmax(), rates[compared].argmin()]]
        largest = compared[np.argsort(-shares.rows[compared, c], kind="stable")[:2]]
        groups = sorted({*found.spread.pair[c], *ends, *largest}, key=lambda g: (-rates[g], g))
        text = (
            f"{measures.format(scope.outcomes[c])} is "
            f"{series([f'{percent(rates[g])} for {a.subjects[g]}' for g in groups], 6)}. "
            f"The widest difference is {points(spread.value[c])} points (95% interval {span(spread[c])}); "
            f"chance alone would give about {points(found.chance_spread[c])}."
        )
        yield Finding(a.name, "difference", figure, _names(a, groups), f"{headline} ({name})", text)


def _miscalibration(a: Attribute, scope: Scope) -> Iterator[Finding]:
    """Probabilities that overstate the outcome more for one group than for another.

    Taking a group's mean score and true rate as independent errs on the safe side, as they rise together.
    """
    classes = [c for c in scope.examined if c in a.calibration and a.calibration[c].are_probabilities]
    for c in classes:
        truth, mean = a.shares["base_rate"], a.figures["mean_score"].value[:, c]
        groups = np.flatnonzero(truth.compared[:, c])
        if not len(groups):
            continue
        tests = len(classes) * math.comb(len(groups), 2)
        scores = normal(mean, a.calibration[c].deviation / np.sqrt(truth.size[:, c]), tests)
        excess = difference(scores, truth.estimate(tests)[:, c])
        pair = groups[[excess.low[groups].argmax(), excess.high[groups].argmin()]]
        if difference(excess[pair[0]], excess[pair[1]]).low > 0:
            each = (f"{percent(mean[g])} and {percent(truth.value[g, c])} for {a.subjects[g]}" for g in pair)
            text = (
                f"The mean score for class “{scope.classes[c]}” and its true share are {', but '.join(each)}."
            )
            headline = "Scores overstate or understate the outcome more for some groups (calibration)"
            yield Finding(a.name, "difference", "mean_score", _names(a, pair), headline, text)


def _left_out_errors(a: Attribute, scope: Scope) -> Iterator[Finding]:
    """Small and unknown groups for which the model errs more often than for the compared groups together."""
    if not scope.has_errors:
        return
    for rate in ("tpr",) if scope.positive is None else ("fpr", "tpr"):
        figure, name, _, measures = _RATES[rate]
        shares = a.shares[figure]
        defined = shares.rows > 0
        pool = np.where(shares.compared.any(0), shares.compared, a.large[:, None] & defined)
        others = defined & ~pool
        tests = int(others[:, scope.examined].sum())
        rest = shares.pooled(pool, tests)
        worse = others & (difference(shares.estimate(tests), rest).low > 0)
        for c in [c for c in scope.examined if worse[:, c].any()][:_MOST_CLASSES]:
            groups = sorted(np.flatnonzero(worse[:, c]).tolist(), key=shares.value[:, c].item, reverse=True)
            each = [
                f"{percent(shares.value[g, c])} for {a.subjects[g]} ({count_rows(shares.rows[g, c])})"
                for g in groups
            ]
            text = (
                f"{measures.format(scope.outcomes[c])} is {series(each)}, "
                f"against {percent(rest.value[c])} for the compared groups."
            )
            headline = f"Left out of the gaps, but with {name} that are higher beyond chance"
            yield Finding(a.name, "left out", figure, _names(a, groups), headline, text)


def _unsettled(a: Attribute, rates: list[str], other: bool) -> Iterator[Finding]:
    """The differences that are undefined, and those that could be chance."""
    found = {_RATES[rate].name: a.metrics[f"{rate}_difference"] for rate in rates}
    if undefined := [name for name, estimate in found.items() if np.isnan(estimate.value)]:
        text = (
            "Some groups have no rows to measure them on, or no row has the outcome. "
            "That is no sign of equal treatment."
        )
        yield Finding(a.name, "undefined", "", (), f"The {series(undefined)} cannot be compared", text)
    if alike := [f"{points(e.high)} points in {name}" for name, e in found.items() if e.low == 0]:
        text = f"The data still leaves room for differences of up to {series(alike)}."
        headline = f"No {'other rate' if other else 'rate'} differs by more than chance explains"
        yield Finding(a.name, "nothing found", "", (), headline, text)
