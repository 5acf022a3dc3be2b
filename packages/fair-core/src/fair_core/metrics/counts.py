"""The table of counts, group × true class × predicted class, and the rates and gaps that follow from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from fair_core.errors import FairError

MIN_CELL = 30  # The default of `min_cell`: a cell with fewer rows stays out of the gaps.
MOST_CLASSES = 2_000
MOST_GROUPS = 5_000
MOST_CELLS = 50_000_000


class Cells(NamedTuple):
    """Each class against the rest, for each group: four arrays of (..., groups + 1, classes)."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray
    tn: np.ndarray


Rate = Callable[[Cells], tuple[np.ndarray, np.ndarray]]  # Gives a numerator and a denominator.

RATES: dict[str, Rate] = {
    "positive_rate": lambda c: (c.tp + c.fp, c.tp + c.fp + c.fn + c.tn),
    "tpr": lambda c: (c.tp, c.tp + c.fn),
    "fpr": lambda c: (c.fp, c.fp + c.tn),
    "ppv": lambda c: (c.tp, c.tp + c.fp),
    "npv": lambda c: (c.tn, c.tn + c.fn),
}


def share_right(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Accuracy as a `Rate`. It spans the classes, so its last axis has length 1."""
    return cells.tp.sum(-1, keepdims=True), (cells.tp + cells.fn).sum(-1, keepdims=True)


def ratio(numerator: Any, denominator: Any) -> np.ndarray:
    """The quotient, and NaN where there is nothing to divide by."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def mean_defined(values: np.ndarray) -> np.ndarray:
    """The mean over the last axis of the values that are not NaN, and NaN if there are none."""
    return ratio(np.nansum(values, -1), (~np.isnan(values)).sum(-1))


def _cells(table: np.ndarray) -> Cells:
    tp = np.einsum("...ii->...i", table)
    actual, predicted = np.einsum("...ij->...i", table), np.einsum("...ij->...j", table)
    fp = predicted - tp
    return Cells(tp, fp, actual - tp, np.maximum(actual.sum(-1, keepdims=True) - actual - fp, 0))


@dataclass(frozen=True)
class Counts:
    """`table[..., group, true class, predicted class]`. The last group, -1, holds the rows of unknown group.

    Leading axes stack several tables, and every result keeps them.
    """

    table: np.ndarray
    positive: int | None = None
    min_cell: float = MIN_CELL
    gap_form: Literal["range", "fairlib"] = "range"
    sizes: np.ndarray | None = None  # Where `table` sums weights: the numbers of rows.

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        predictions: np.ndarray,
        groups: np.ndarray,
        n_classes: int,
        n_groups: int,
        weights: np.ndarray | None = None,
        **settings: Any,
    ) -> Self:
        """Count rows of class and group codes. A negative group is unknown. Weight 0 leaves a row out."""
        shape = cls.shape(n_classes, n_groups)
        known = np.where(groups < 0, np.int32(n_groups), groups)
        cell = np.ravel_multi_index((known, labels, predictions), shape)  # Refuses a class out of range.
        table = np.bincount(cell, weights, minlength=np.prod(shape)).reshape(shape)
        if weights is None:
            return cls(table, **settings)
        counted = cell if weights.all() else cell[weights > 0]
        return cls(table, sizes=np.bincount(counted, minlength=table.size).reshape(shape), **settings)

    @staticmethod
    def shape(n_classes: int, n_groups: int) -> tuple[int, int, int]:
        """The shape of one table. Refuses one that is too large to allocate."""
        if n_classes > MOST_CLASSES or n_groups > MOST_GROUPS or (n_groups + 1) * n_classes**2 > MOST_CELLS:
            raise FairError(
                f"{n_classes:,} classes and {n_groups:,} groups are too many: the limits are "
                f"{MOST_CLASSES:,} classes, {MOST_GROUPS:,} groups and {MOST_CELLS:,} for groups × classes². "
                "Check that the right columns are named, and bin a measurement with --cut."
            )
        return n_groups + 1, n_classes, n_classes

    @cached_property
    def cells(self) -> Cells:
        return _cells(self.table)

    @cached_property
    def row_cells(self) -> Cells:
        """`cells` in numbers of rows, whatever the weights."""
        return self.cells if self.sizes is None else _cells(self.sizes)

    @cached_property
    def group_sizes(self) -> np.ndarray:
        """Rows in each group: (..., groups + 1)."""
        return (self.row_cells.tp + self.row_cells.fn).sum(-1)

    @cached_property
    def overall(self) -> Cells:
        """`cells` of all rows together, those of unknown group too: (..., classes)."""
        return Cells(*(part.sum(-2) for part in self.cells))

    def by_group(self) -> Self:
        """Each group as a table of its own, stacked on a new last leading axis."""
        sizes = None if self.sizes is None else self.sizes[..., None, :, :]
        return replace(self, table=self.table[..., None, :, :], sizes=sizes)

    def fraction(self, rate: str | Rate) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A rate's numerator, its denominator, and the rows under it: each (..., groups + 1, classes)."""
        parts = RATES[rate] if isinstance(rate, str) else rate
        numerator, denominator = parts(self.cells)
        return numerator, denominator, denominator if self.sizes is None else parts(self.row_cells)[1]

    def rate(self, rate: str | Rate) -> np.ndarray:
        """(..., groups + 1, classes). A rate with no rows under it is NaN."""
        numerator, denominator, rows = self.fraction(rate)
        return ratio(numerator, np.where(rows > 0, denominator, 0))

    def large(self, rows: np.ndarray) -> np.ndarray:
        """Which of `rows` (..., groups, any) are enough to compare: `min_cell` or more, or the two largest.

        All that tie for second place count, so that the answer does not depend on the groups' names.
        """
        second = np.sort(rows, -2)[..., -2:-1, :] if rows.shape[-2] > 1 else 0
        return (rows > 0) & (rows >= np.minimum(second, self.min_cell))

    def compared(self, rate: str | Rate) -> np.ndarray:
        """Which cells enter the rate's gap: (..., groups, classes). A class needs two of them to have any."""
        kept = self.large(self.fraction(rate)[2][..., :-1, :])
        occurs = (self.row_cells.tp + self.row_cells.fp + self.row_cells.fn)[..., :-1, :].any(-2)
        return kept & ((kept.sum(-2) >= 2) & occurs)[..., None, :]

    def compared_rates(self, rate: str | Rate) -> np.ndarray:
        """`rate` of the known groups, with NaN in the cells that are not compared."""
        return np.where(self.compared(rate), self.rate(rate)[..., :-1, :], np.nan)

    def withheld(self, rate: str | Rate) -> np.ndarray:
        """Classes whose PPV (NPV) cannot be compared, as a large group never (always) receives them.

        Leaving such a class out, as other undefined ones are, would hide the starkest disparity there is.
        """
        rows = self.fraction(rate)[2][..., :-1, :]
        starved = (rows == 0) & (self.group_sizes[..., :-1, None] >= max(self.min_cell, 1))
        return starved.any(-2) & rows.any(-2) & (rate in ("ppv", "npv"))

    def spread(self, rate: str | Rate) -> np.ndarray:
        """For each class, the highest group's rate minus the lowest's: (..., classes), NaN if undefined."""
        rates = self.compared_rates(rate)
        spread = np.fmax.reduce(rates, -2, initial=np.nan) - np.fmin.reduce(rates, -2, initial=np.nan)
        return np.where(self.withheld(rate), np.nan, spread)

    def deviations(self, rate: str | Rate) -> np.ndarray:
        """|rate_cg − rate_c| in the compared cells, where rate_c pools the known groups."""
        numerator, denominator, _ = (part[..., :-1, :].sum(-2, keepdims=True) for part in self.fraction(rate))
        return np.abs(self.compared_rates(rate) - ratio(numerator, denominator))

    def gap(self, rate: str | Rate, spread: np.ndarray | None = None) -> np.ndarray:
        """The root mean square of `spread` over the classes where it is defined.

        A `spread` that is passed, such as a bound of the observed one, is combined in the same way.
        """
        if spread is None:
            spread = self.spread(rate)
            if self.gap_form == "fairlib":
                spread = np.where(np.isnan(spread), np.nan, np.nansum(self.deviations(rate), -2))
        return np.where(self.withheld(rate).any(-1), np.nan, np.sqrt(mean_defined(spread**2)))

    def difference(self, rate: str | Rate, spread: np.ndarray | None = None) -> np.ndarray:
        """`spread` of the positive class or, with none, of the worst class."""
        spread = self.spread(rate) if spread is None else spread
        if self.positive is not None:
            return spread[..., self.positive]
        return np.where(self.withheld(rate).any(-1), np.nan, np.fmax.reduce(spread, -1))
