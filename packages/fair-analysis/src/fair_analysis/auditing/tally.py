"""The counts of one protected column, with what it takes to say how sure each rate is."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fair_analysis.auditing.intervals import Estimate, wilson
from fair_core.metrics import Counts, Rate, ratio


@dataclass(frozen=True)
class Shares:
    """One rate in every cell. Each array is (groups + 1, classes), with the unknown group last."""

    value: np.ndarray
    size: np.ndarray  # How many unweighted rows would be as informative. NaN where there are none.
    rows: np.ndarray
    mass: np.ndarray  # The rows' weight.
    compared: np.ndarray  # Whether the cell enters the rate's gap.

    def estimate(self, comparisons: int = 1) -> Estimate:
        return wilson(self.value, self.size, comparisons)

    def pooled(self, cells: np.ndarray, comparisons: int) -> Estimate:
        """For each class, the rate of its `cells` together."""
        part = np.where(cells, ratio(self.mass, (self.mass * cells).sum(0)), np.nan)
        size = ratio(1, np.nansum(part**2 / self.size, 0))
        return wilson(np.clip(np.nansum(part * self.value, 0), 0, 1), size, comparisons)


@dataclass(frozen=True)
class Tally:
    counts: Counts
    squares: Counts | None = None  # The same table of squared weights.

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        predictions: np.ndarray,
        groups: np.ndarray,
        n_classes: int,
        n_groups: int,
        weights: np.ndarray | None,
        **settings: Any,
    ) -> Self:
        rows = (labels, predictions, groups, n_classes, n_groups)
        squares = None if weights is None else Counts.of(*rows, weights**2)
        return cls(Counts.of(*rows, weights, **settings), squares)

    def pooled(self, groups: slice = slice(None)) -> Self:
        """`groups` as one group."""

        def pool(counts: Counts) -> Counts:
            sizes = None if counts.sizes is None else counts.sizes[groups].sum(0, keepdims=True)
            return replace(counts, table=counts.table[groups].sum(0, keepdims=True), sizes=sizes)

        return type(self)(pool(self.counts), self.squares and pool(self.squares))

    def shares(self, rate: str | Rate) -> Shares:
        value = self.counts.rate(rate)
        _, mass, rows = self.counts.fraction(rate)
        size = rows
        if self.squares:
            # Kish's size is too generous where the rarer outcome has the heavier weights, as in a
            # case-control sample. The size that matches the rate's own variance then takes its place.
            hits, squares, _ = self.squares.fraction(rate)
            scatter = hits * (1 - value) ** 2 + (squares - hits) * value**2
            matched = np.where(value * (1 - value) > 1e-12, ratio(scatter, value * (1 - value)), 0)
            size = np.fmax(np.fmin(ratio(mass**2, np.maximum(squares, matched)), rows), 1)
        compared = np.zeros(value.shape, bool)
        compared[:-1] = self.counts.compared(rate)[:, : value.shape[1]]
        return Shares(value, np.where(rows > 0, size, np.nan), rows, mass, compared)
