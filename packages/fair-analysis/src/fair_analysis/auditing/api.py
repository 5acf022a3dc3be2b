"""`audit`: from a table, arrays or a stored run to an `Audit`."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from fair_analysis.auditing.arguments import gather
from fair_analysis.auditing.decisions import Decisions
from fair_analysis.auditing.findings import findings_of
from fair_analysis.auditing.measuring import Auditor
from fair_analysis.auditing.reading import from_columns, from_run
from fair_analysis.auditing.result import Audit
from fair_analysis.paths import expanded
from fair_core import FairError, Run, collect_notes, listing, load, note
from fair_core.metrics import MIN_CELL, Counts
from fair_core.tables import Categories, intersect, positive_class

MOST_INTERSECTED = 3


def audit(
    data: Any = None,
    *,
    protected: Any = None,
    label: Any = None,
    prediction: Any = None,
    score: Any = None,
    threshold: float | None = None,
    positive: Any = None,
    favourable: Any = None,
    cut: Mapping[str, Sequence[float]] | None = None,
    weight: Any = None,
    min_group: int | str = MIN_CELL,
) -> Audit:
    """Measure how a model's predictions differ between groups.

    data: a DataFrame, a dict of columns, a file, or a run or its folder. Not needed if all are values.
    label, prediction, score, weight: each a column's name, or values. Series are paired by their index.
    protected: the same, or several in a list, a dict or a DataFrame.
    threshold: a score at or above it predicts the positive class.
    positive: the class that rates are about. 1, true and yes are understood.
    favourable: the class that people want. Without it, impact ratios are shown for each class.
    cut: edges by which to bin a column, such as {"age": [25, 40]}.
    min_group: rates with fewer rows under them stay out of the gaps. A number, or a share such as "2%".
    """
    least, is_share = _min_group(min_group)
    roles = {"label": label, "prediction": prediction, "score": score, "weight": weight}
    path = expanded(data) if isinstance(data, str | os.PathLike) else None
    with collect_notes() as notes:
        if isinstance(data, Run) or (path and os.path.isdir(path)):  # noqa: PTH112 - Path's own can raise.
            options = roles | {"threshold": threshold, "cut": cut or None}
            decisions = _stored(load(path) if path else data, options, protected, positive)
        else:
            if path and prediction is None and score is None and not os.path.exists(path):  # noqa: PTH110
                raise FairError(f"{data} does not exist. Give a file of predictions, or a run's folder.")
            _check_roles(prediction, score, threshold)
            columns, groups = gather(data, roles, protected, cut or {})
            decisions = from_columns(
                columns, groups, None if threshold is None else float(threshold), positive
            )
        pa.default_memory_pool().release_unused()  # The table is gone, but Arrow would keep its memory.
        decisions = decisions.complete().by_score()
        rows = math.ceil(least * len(decisions.predictions) / 100 if is_share else least)
        good = None if favourable is None else positive_class(decisions.classes, favourable)
        for name, found in decisions.groups.items():
            _check_size(name, decisions, found)
        auditor = Auditor(decisions, rows, good)
        attributes = {name: auditor.measure(name, found) for name, found in _groupings(decisions)}
    findings = (finding for a in attributes.values() for finding in findings_of(a, auditor.scope))
    return Audit(auditor.scope, attributes, tuple(findings), tuple(notes), source=path)


def _min_group(given: int | str) -> tuple[Decimal, bool]:
    text = str(given).strip()
    is_share = text.endswith("%")
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = math.nan
    if not (0 <= number <= 100 if is_share else number >= 0 and number.is_integer() and number < 1e15):
        raise FairError(
            f"Cannot read --min-group {text[:60]!r}. Give rows, such as 30, or a share, such as 2%."
        )
    return Decimal(str(number)), is_share  # In floats, 7% of 100 rows is just over 7.


def _check_roles(prediction: Any, score: Any, threshold: Any) -> None:
    if (prediction is None) == (score is None):
        raise FairError("Name the model's output with one of --prediction (classes) and --score (numbers).")
    if threshold is None:
        return
    if score is None:
        raise FairError("--threshold applies to scores. Name the column with --score, or leave it out.")
    try:
        finite = math.isfinite(float(threshold))
    except (TypeError, ValueError, OverflowError):
        finite = False
    if not finite:
        raise FairError(f"Cannot use {threshold!r} as a threshold. Give a number, such as 0.5.")


def _stored(run: Run, options: Mapping[str, Any], protected: Any, positive: Any) -> Decisions:
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        raise FairError(f"A run holds its own labels, predictions and groups. Leave out {listing(given)}.")
    names = [protected] if isinstance(protected, str) else protected
    return from_run(run, [] if names is None else [str(name) for name in names], positive)


def _check_size(name: str, decisions: Decisions, found: Categories) -> None:
    try:
        Counts.shape(len(decisions.classes), len(found.names))
    except FairError as error:
        raise FairError(f"Cannot audit by {name!r}. {error}") from None


def _groupings(decisions: Decisions) -> Iterator[tuple[str, Categories]]:
    """Each protected column, then their intersection."""
    groups = decisions.groups
    yield from groups.items()
    if len(groups) > MOST_INTERSECTED:
        note(f"Skipped the intersection: over {MOST_INTERSECTED} columns make its groups too small.")
    elif len(groups) > 1:
        name, found = " × ".join(groups), intersect(list(groups.values()))
        try:
            Counts.shape(len(decisions.classes), len(found.names))
        except FairError:
            note(f"Skipped the intersection: its {len(found.names):,} groups are too many.")
        else:
            yield name, found
