"""95% intervals from counts: for a rate, for the difference of two, and for their ratio.

Rates get Wilson's interval with a continuity correction: without it a rare event is covered as little as 84%
of the time. Differences (Newcombe, 1998) and ratios (Donner and Zou, 2012) are built from those bounds.
`comparisons` is the Bonferroni correction: that many intervals then hold together.
"""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Self

import numpy as np

from fair_core.metrics import ratio

LEVEL = 0.95


@dataclass(frozen=True)
class Estimate:
    """Figures with their intervals: three arrays of one shape, NaN where undefined."""

    value: Any
    low: Any = np.nan
    high: Any = np.nan

    def __getitem__(self, at: Any) -> Self:
        return type(self)(*(part[at] for part in np.broadcast_arrays(self.value, self.low, self.high)))

    def where(self, defined: Any) -> Self:
        return type(self)(*(np.where(defined, part, np.nan) for part in (self.value, self.low, self.high)))


def _z(comparisons: int) -> float:
    return NormalDist().inv_cdf(1 - (1 - LEVEL) / (2 * max(comparisons, 1)))


def wilson(rate: np.ndarray, size: np.ndarray, comparisons: int = 1) -> Estimate:
    """The interval of a `rate` that was seen in `size` rows."""
    z2 = _z(comparisons) ** 2

    def low(share: np.ndarray) -> np.ndarray:
        hits = np.maximum(share * size - 0.5, 0)
        root = np.sqrt(z2 * (hits * (1 - hits / size) + z2 / 4))
        return hits**2 / size / (hits + z2 / 2 + root)  # The usual form, rearranged to give exactly 0 at 0.

    return Estimate(rate, low(rate), 1 - low(1 - rate))


def normal(mean: np.ndarray, error: np.ndarray, comparisons: int = 1) -> Estimate:
    """The interval of a `mean` with the standard error `error`."""
    return Estimate(mean, mean - _z(comparisons) * error, mean + _z(comparisons) * error)


def difference(a: Estimate, b: Estimate) -> Estimate:
    """a − b, for independent rates."""
    value = a.value - b.value
    down, up = np.hypot(a.value - a.low, b.high - b.value), np.hypot(a.high - a.value, b.value - b.low)
    return Estimate(value, value - down, value + up)


def quotient(a: Estimate, b: Estimate) -> Estimate:
    """a / b, for independent rates. Where b could be 0, the upper bound is infinite."""

    def low(a: Estimate, b: Estimate) -> np.ndarray:
        product, lower = a.value * b.value, a.low * (2 * a.value - a.low)
        root = np.sqrt(np.maximum(product**2 - lower * b.high * (2 * b.value - b.high), 0))
        return np.where((lower == 0) & ~np.isnan(product), 0, ratio(lower, product + root))

    with np.errstate(divide="ignore"):
        return Estimate(ratio(a.value, b.value), low(a, b), 1 / low(b, a))


def auc_interval(area: np.ndarray, positives: np.ndarray, negatives: np.ndarray) -> Estimate:
    """The areas whose own standard error reaches the observed one (Newcombe, 2006, method 5)."""
    half, z2 = (positives + negatives) / 2 - 1, _z(1) ** 2

    def bound(outside: Any) -> np.ndarray:
        inside = area
        for _ in range(40):
            t = (inside + outside) / 2
            variance = t * (1 - t) * (1 + half * ((1 - t) / (2 - t) + t / (1 + t))) / (positives * negatives)
            within = (t - area) ** 2 <= z2 * variance
            inside, outside = np.where(within, t, inside), np.where(within, outside, t)
        return inside

    return Estimate(area, bound(0.0), bound(1.0))
