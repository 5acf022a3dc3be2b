"""Each group's rates, as labelled tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fair_core.metrics.builtin import Accuracy
from fair_core.metrics.counts import MIN_CELL, RATES, Counts


def group_rates(counts: Counts, classes: Sequence[str], groups: Sequence[str]) -> pd.DataFrame:
    """A row for each (group, class) of the groups that have rows. The unknown group's name is missing.

    `group_count` and `accuracy` are the group's. `count` is the cell's rows, and `compared` says whether
    the cell enters the TPR gap.
    """
    shape = counts.cells.tp.shape
    columns = {
        "group": np.array([*groups, None], dtype=object)[:, None],
        "class": np.array(classes, dtype=object),
        "group_count": counts.group_sizes[:, None],
        "accuracy": Accuracy().compute(counts.by_group())[:, None],
        "count": counts.fraction("tpr")[2],
        **{rate: counts.rate(rate) for rate in RATES},
        "compared": np.pad(counts.compared("tpr"), ((0, 1), (0, 0))),
    }
    frame = pd.DataFrame({name: np.broadcast_to(values, shape).ravel() for name, values in columns.items()})
    frame = frame.rename(columns={"positive_rate": "selection_rate"})
    return frame[frame["group_count"] > 0].reset_index(drop=True)


def undefined_cells(
    counts: Counts, classes: Sequence[str], groups: Sequence[str], rate: str = "tpr"
) -> list[tuple[str, str]]:
    """The (class, group) pairs where `rate` has no rows under it, although the group has some."""
    empty = np.isnan(counts.rate(rate)) & (counts.group_sizes > 0)[:, None]
    return [(classes[c], groups[g]) for g, c in np.argwhere(empty[:-1])]


def rate_of(metric: str) -> str:
    """The rate that a gap or a difference compares. For any other metric it is the TPR."""
    return next((rate for rate in RATES if metric in (f"{rate}_gap", f"{rate}_difference")), "tpr")


def few_rows(counts: Counts, metric: str) -> int | None:
    """The rows under the smallest rate that `metric` compares, if they are too few to trust.

    That can happen because a class keeps its two largest cells, however small they are.
    """
    rate = rate_of(metric)
    rows, compared = counts.fraction(rate)[2][:-1], counts.compared(rate)
    if metric.endswith("_difference") and counts.positive is not None:
        rows, compared = rows[:, counts.positive], compared[:, counts.positive]
    fewest = int(rows[compared].min(initial=MIN_CELL))
    return fewest if fewest < MIN_CELL else None
