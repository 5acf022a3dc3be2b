"""Decisions from columns of predictions or scores, or from a run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fair_analysis.auditing.arguments import Column
from fair_analysis.auditing.decisions import Decisions
from fair_core import FairError, Run, listing, note, suggest
from fair_core.metrics import Counts
from fair_core.tables import Categories, check_stray_classes, positive_class, refuse_measurement

_OPPOSITES = ("0", "1", "False", "True", "no", "yes")


def from_columns(
    roles: Mapping[str, Column], protected: Sequence[Column], threshold: float | None, positive: Any
) -> Decisions:
    groups = {column.name: column.categories() for column in protected}
    weights = _weights(roles["weight"]) if "weight" in roles else None
    if "score" in roles:
        made = _thresholded(roles["score"], roles.get("label"), threshold, positive, weights)
    else:
        made = _predicted(roles["prediction"], roles.get("label"), positive)
    return replace(made, weights=weights, groups=groups)


def from_run(run: Run, protected: Sequence[str], positive: Any) -> Decisions:
    """The test rows of a run. `protected` picks among its protected columns."""
    frame, classes = run.test_scores, tuple(run.classes)
    if not run.protected:
        raise FairError("The run had no protected column. Audit a file from `fair predict` that has one.")
    groups = {}
    for name in protected or run.protected:
        if name not in run.protected:
            raise FairError(f"The run stores no groups by {name!r}. {suggest(name, run.protected, 'It has')}")
        found = pd.Categorical(frame[f"group:{name}"])
        groups[name] = Categories(found.codes, tuple(map(str, found.categories)))
    labels = pd.Index(classes).get_indexer(pd.Index(frame["label"]))
    predictions = pd.Index(classes).get_indexer(pd.Index(frame["prediction"]))
    chosen = positive_class(classes, run.positive if positive is None else positive)
    scored = [chosen] if chosen is not None and len(classes) == 2 else range(len(classes))
    scores = {c: frame[f"probability:{classes[c]}"].to_numpy(np.float64) for c in scored}
    rule = "These are a run's predictions for its test rows."
    if score := run.config["data"]["score"]:
        rule += f" The scores are the run's probabilities, which it derives from “{score}”."
    outcomes = _outcomes(run.config["data"]["label"], classes)
    return Decisions(classes, outcomes, chosen, predictions, labels, scores, groups=groups, rule=rule)


def _outcomes(name: str, classes: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"{name} = {value}" for value in classes)


def _opposite(name: str) -> list[str]:
    """The class that goes with 0 or 1, true or false, yes or no."""
    others = (other for other in _OPPOSITES if other.casefold() != name.casefold())
    return [other for other in others if positive_class([name, other]) is not None][:1]


def _weights(column: Column) -> np.ndarray:
    weights = column.table.numbers(column.name)
    column.refuse(~(np.isfinite(weights) & (weights >= 0)), "each row needs a finite weight of 0 or more.")
    # Scaling by a power of two is exact, and keeps the squares of the weights finite.
    return np.ldexp(weights, -math.frexp(weights.max())[1])


def _labels(label: Column | None) -> Categories | None:
    if label is None:
        return None
    found = label.categories()
    if label.cut is None:
        check_stray_classes(label.table, label.name, found)
    return found


def _predicted(prediction: Column, label: Column | None, positive: Any) -> Decisions:
    if prediction.cut is None:
        try:
            refuse_measurement(prediction.table, prediction.name)
        except FairError as error:
            raise FairError(f"{error} If they are scores, name the column with --score instead.") from None
    predicted, true = prediction.categories(), _labels(label)
    if len(predicted.names) == 1 and not predicted.markers and (predicted.codes < 0).mean() > 0.1:
        raise FairError(
            f"Column {prediction.name!r} is either {predicted.names[0]!r} or empty, and without the empty "
            "rows every group would look alike. If empty means the other class, write that class in."
        )
    classes = list((true or predicted).names)
    Counts.shape(max(len(classes), len(predicted.names)), 0)
    if label and true:
        classes += _strays(prediction, predicted.names, label.name, classes)
    if len(classes) == 1:
        classes += _opposite(classes[0])
    chosen = positive_class(classes, positive)
    if chosen is None and true and len(true.names) == 2:
        chosen = positive_class(true.names)  # A stray prediction does not make 0 and 1 ambiguous.
    return Decisions(
        classes=tuple(classes),
        outcomes=_outcomes((label or prediction).name, classes),
        positive=chosen,
        predictions=predicted.match(classes).astype(np.int16),
        labels=true.codes if true else None,
        rule=f"The predictions are in “{prediction.name}”.",
    )


def _strays(prediction: Column, predicted: tuple[str, ...], label: str, classes: Sequence[str]) -> list[str]:
    """The predicted classes that no label has. Refuses so many that the two columns must be coded apart."""
    places = Categories(np.arange(len(predicted)), predicted).match(classes)
    strays = [name for name, place in zip(predicted, places, strict=True) if place < 0]
    shared = len(predicted) - len(strays)
    # Predictions of 1 and 2, or of 1 to 10, share a 1 with labels of 0 and 1 by accident.
    by_accident = shared == 1 and len(classes) == 2 and prediction.table.kind(prediction.name) == "number"
    are_opposites = positive_class([*classes, *strays]) is not None  # Every label is 1, every prediction 0.
    if strays and (by_accident or not shared) and not are_opposites:
        raise FairError(
            f"The labels and the predictions share {'only one' if shared else 'no'} value. {label!r} has "
            f"{listing(classes, 10)}; {prediction.name!r} has {listing(predicted, 10)}. Spell the classes "
            "alike in both, or name a column of scores with --score, and its cut with --threshold."
        )
    if strays:
        note(f"No label is {listing(map(repr, strays), 10)}, so each such prediction counts as an error.")
    return strays


class _Split(NamedTuple):
    is_high: np.ndarray
    low: str  # Each side as a reader would name it.
    high: str
    rule: str


def _at_median(name: str, scores: np.ndarray, counted: np.ndarray, weights: np.ndarray | None) -> _Split:
    mass = None if weights is None else weights[counted]
    median = np.quantile(scores[counted], 0.5, method="inverted_cdf", weights=mass)
    if median < scores[counted].max():
        is_high, low, high = scores > median, "at or below", "above"
    else:  # Most rows have the top score. To select none of them would make all groups look alike.
        is_high, low, high = scores >= median, "below", "at"
    rule = f"With no threshold, a row is selected where “{name}” is {high} its median, {median:.6g}."
    return _Split(is_high, low=f"{name} {low} its median", high=f"{name} {high} its median", rule=rule)


def _at_threshold(score: Column, scores: np.ndarray, threshold: float) -> _Split:
    if threshold > 1 and 0 <= np.nanmin(scores) <= np.nanmax(scores) <= 1 and (scores % 1 > 0).any():
        raise FairError(
            f"--threshold is {threshold:g}, but the scores in {score.name!r} lie between 0 and 1. "
            "Give it on their scale, such as 0.5."
        )
    # A float32 0.7 lies just under the float64 threshold 0.7.
    single = getattr(score.table.stored(score.name), "type", None) == pa.float32()
    edge = pa.scalar(threshold, pa.float32()).as_py() if single else threshold
    low, high = (f"{score.name} {sign} {threshold:.12g}" for sign in ("<", "≥"))
    return _Split(scores >= edge, low, high, rule=f"A row is predicted positive where {high}.")


def _thresholded(
    score: Column, label: Column | None, threshold: float | None, positive: Any, weights: np.ndarray | None
) -> Decisions:
    classes, chosen, labels = _scored_classes(label, positive)
    if score.table.kind(score.name) == "array":
        raise FairError("Each row needs one score, that of the positive class: probabilities[:, 1], say.")
    scores = score.table.numbers(score.name)
    score.refuse(np.isinf(scores), "the score is infinite. Write a number, or leave the cell empty.")
    missing = np.isnan(scores)
    counted = ~missing if weights is None else ~missing & (weights > 0)
    if not counted.any():
        raise FairError(
            f"Column {score.name!r} has no scores in rows that count. Name one that holds numbers."
        )
    if threshold is None:
        split = _at_median(score.name, scores, counted, weights)
        note(split.rule + (" Give --threshold for error rates." if label else ""))
    else:
        split = _at_threshold(score, scores, threshold)
    if split.is_high[counted].all() or not split.is_high[counted].any():
        low, high = np.nanmin(scores), np.nanmax(scores)
        note(f"The scores run from {low:.6g} to {high:.6g}, so this threshold treats every row alike.")
    predictions = (split.is_high == chosen).astype(np.int8)  # High scores get the class `chosen`, 0 or 1.
    predictions[missing] = -1
    sides = (split.low, split.high) if chosen == 1 else (split.high, split.low)
    return Decisions(
        classes=classes,
        outcomes=_outcomes(label.name, classes) if label and threshold is not None else sides,
        positive=chosen,
        predictions=predictions,
        labels=labels,
        scores={chosen: scores} if label else {},
        rule=split.rule,
        decided=threshold is not None,
    )


def _scored_classes(label: Column | None, positive: Any) -> tuple[tuple[str, ...], int, np.ndarray | None]:
    """The two classes that a score tells apart, the one that it rises with, and the labels as their codes."""
    true = _labels(label)
    names = list(true.names) if true else ["1" if positive is None else str(positive)]
    if len(names) == 1:
        names += _opposite(names[0])
    chosen = positive_class(names, positive)
    if chosen is None:
        raise FairError(
            f"Which class does a high score stand for? Name it with --positive: {listing(names)}."
        )
    if true and len(names) == 2:
        return tuple(names), chosen, true.codes
    rest = names[1 - chosen] if len(names) == 2 else f"not {names[chosen]}"
    if not true:
        return (rest, names[chosen]), 1, None
    note(f"One score tells only {names[chosen]!r} from the rest, so all other labels count as {rest!r}.")
    return (rest, names[chosen]), 1, np.where(true.codes < 0, np.int8(-1), true.codes == chosen)
