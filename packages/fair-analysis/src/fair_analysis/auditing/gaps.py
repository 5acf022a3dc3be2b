"""How sure a gap is, and how wide chance alone would make it.

Highest minus lowest is never negative, so a bootstrap of it never covers a true gap of 0. Here all pairs of
groups get intervals that hold together, and the gap lies between their largest low and largest high bound.
"""

from dataclasses import dataclass

import numpy as np

from fair_analysis.auditing.intervals import Estimate, difference
from fair_analysis.auditing.tally import Shares, Tally
from fair_core.metrics import Counts, share_right

_DRAWS, _MOST_VALUES = 1_000, 1_000_000


@dataclass(frozen=True)
class Spread:
    """Highest minus lowest for each class. `pair` holds the two groups that differ most surely."""

    estimate: Estimate  # (classes,)
    pair: np.ndarray  # (classes, 2), the higher group first.


def spread_of(counts: Counts, rate: str, shares: Shares, classes: slice) -> Spread:
    """The intervals of `classes` hold together."""
    value, kept = counts.spread(rate), shares.compared.sum(0)[classes]
    cells = shares.estimate(int((kept * (kept - 1) // 2).sum())).where(shares.compared)
    surest, high = np.full(len(value), -np.inf), np.zeros(len(value))
    pair = np.zeros((len(value), 2), int)
    for group in np.flatnonzero(shares.compared.any(1)):
        pairs = difference(cells[group], cells).where(np.arange(len(shares.value))[:, None] != group)
        lows = np.nan_to_num(pairs.low, nan=-np.inf)
        surer = lows.max(0) > surest
        pair[surer, 0], pair[surer, 1] = group, lows.argmax(0)[surer]
        surest, high = np.maximum(surest, lows.max(0)), np.fmax(high, np.fmax.reduce(pairs.high))
    return Spread(Estimate(value, np.maximum(surest, 0), np.minimum(high, 1)).where(~np.isnan(value)), pair)


def chance_spreads(counts: Counts, rate: str, shares: Shares) -> np.ndarray:
    """Seeded draws of each class's spread, were all compared groups to share one rate: (draws, classes)."""
    draws = int(np.clip(_MOST_VALUES // max(shares.compared.sum(), 1), 20, _DRAWS))
    spreads = np.full((draws, shares.value.shape[1]), np.nan)
    rng = np.random.default_rng(0)
    for c in np.flatnonzero(~np.isnan(counts.spread(rate))):
        rates, sizes = (part[shares.compared[:, c], c] for part in (shares.value, shares.size))
        trials = np.sort(sizes.round().astype(np.int64))  # Sorted, so that the groups' names play no part.
        shared = np.clip(np.average(rates, weights=sizes), 0, 1)
        spreads[:, c] = np.ptp(rng.binomial(trials, shared, (draws, len(trials))) / trials, axis=1)
    if rate == "positive_rate" and spreads.shape[1] == 2:  # Whoever does not get one class gets the other.
        spreads[:, 0] = spreads[:, 1] = np.where(np.isnan(spreads[:, 1]), spreads[:, 0], spreads[:, 1])
    return spreads


@dataclass(frozen=True)
class Disparity:
    """How far the groups lie apart in one rate."""

    metrics: dict[str, Estimate]  # The rate's gap and its difference.
    chance: dict[str, float]  # The mean of each, were all groups alike.
    spread: Spread  # For the classes that the difference is about.
    chance_spread: np.ndarray  # (classes,)


def disparity(tally: Tally, rate: str) -> Disparity:
    counts, shares = tally.counts, tally.shares(rate)
    every, draws = spread_of(counts, rate, shares, slice(None)), chance_spreads(counts, rate, shares)
    leading = every if counts.positive is None else spread_of(counts, rate, shares, focus(counts.positive))
    metrics, chance = {}, {}
    for name, combine, spread in (("gap", counts.gap, every), ("difference", counts.difference, leading)):
        bounds = (combine(rate, bound) for bound in (spread.estimate.low, spread.estimate.high))
        metrics[f"{rate}_{name}"] = Estimate(combine(rate), *bounds)
        chance[f"{rate}_{name}"] = float(combine(rate, draws).mean())
    return Disparity(metrics, chance, leading, draws.mean(0))


def focus(chosen: int | None) -> slice:
    """The class that was chosen, or else all."""
    return slice(None) if chosen is None else slice(chosen, chosen + 1)


def extremes(tally: Tally) -> dict[str, tuple[float, float]]:
    """Bounds for `worst_group` under accuracy, and for `max_violation`."""
    large = tally.counts.large(tally.counts.group_sizes[:-1, None])
    right = tally.shares(share_right).estimate(large.sum())[:-1].where(large)
    recall = tally.shares("tpr")
    together = recall.compared.sum() + recall.compared.any(0).sum()
    cell = recall.estimate(together).where(recall.compared)
    pool = tally.pooled(slice(-1)).shares("tpr").estimate(together)
    near = np.maximum(np.maximum(cell.low - pool.high, pool.low - cell.high), 0)
    far = np.maximum(cell.high - pool.low, pool.high - cell.low)
    lowest, highest = (f.reduce for f in (np.fmin, np.fmax))
    return {
        "worst_group": (lowest(right.low, None, initial=np.nan), lowest(right.high, None, initial=np.nan)),
        "max_violation": (highest(near, None), highest(far, None)),
    }
