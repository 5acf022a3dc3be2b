"""Each group's rates, as labelled tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fair_core.metrics.builtin import Accuracy
from fair_core.metrics.counts import RATES, Counts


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
