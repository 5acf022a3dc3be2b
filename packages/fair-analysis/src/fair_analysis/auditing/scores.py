"""What scores add to an audit: each group's ROC AUC and calibration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from fair_analysis.auditing.intervals import Estimate, auc_interval
from fair_analysis.auditing.tally import Tally
from fair_core.metrics import ratio, roc_auc

FEWEST_IN_BAND = 10  # A thinner band is mostly noise, and could give away one person's score and label.
_BANDS = 10


@dataclass(frozen=True)
class Scores:
    """One class's scores, in bands: one for each value if there are few, or else tenths of the rows."""

    values: np.ndarray
    tops: np.ndarray  # Each band's highest score.
    bands: np.ndarray
    are_probabilities: bool
    exact: bool  # Whether each band holds one value.

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        ranked = np.sort(values, kind="stable")  # This kind is the quickest on rows that are in order.
        last = np.append(ranked[1:] != ranked[:-1], True)
        exact = bool(last.sum() <= _BANDS + 1)
        tenths = (np.arange(1, _BANDS + 1) * len(ranked) - 1) // _BANDS
        tops = ranked[last] if exact else np.unique(ranked[tenths])
        bands = np.zeros(len(values), np.int8)
        for top in tops[:-1]:
            bands += values > top
        return cls(
            values, tops, bands, are_probabilities=bool(ranked[0] >= 0 and ranked[-1] <= 1), exact=exact
        )

    @property
    def band_names(self) -> tuple[str, ...]:
        """Each band's top, with no more digits than tell the bands apart."""
        for digits in range(2, 18):
            names = [f"{float(f'{top:.{digits}g}'):.{max(digits, 9)}g}" for top in self.tops]
            if len(set(names)) == len(names) and (digits >= 6 or not self.exact):
                break
        return tuple(name if self.exact else f"≤{name}" for name in names)


@dataclass(frozen=True)
class Calibration:
    """How often the class is the true one, by band of its score. Arrays are (groups + 1, bands)."""

    bands: tuple[str, ...]
    rows: np.ndarray
    mean_score: np.ndarray
    observed: Estimate  # NaN in a band of under `FEWEST_IN_BAND` rows.
    are_probabilities: bool
    deviation: np.ndarray  # Of each group's probabilities: (groups + 1,).


def score_figures(
    scores: Mapping[int, Scores],
    labels: np.ndarray,
    weights: np.ndarray | None,
    groups: np.ndarray,
    errors: Tally,
) -> tuple[dict[str, Estimate], dict[int, Calibration]]:
    """Figures of (groups + 1, classes), NaN for a class without scores, and each scored class's curves."""
    sizes = errors.counts.group_sizes
    # As an unsigned number, the unknown group's -1 sorts last.
    members = np.split(np.argsort(groups.astype(np.uint16), kind="stable"), np.cumsum(sizes)[:-1])
    area, mean, error = np.full((3, *errors.counts.cells.tp.shape), np.nan)
    curves = {}
    for c, scored in scores.items():
        count, score, value, low, high = np.full((5, len(sizes), len(scored.tops)), np.nan)
        deviation = np.full(len(sizes), np.nan)
        for g in np.flatnonzero(sizes):
            rows = members[g]
            is_class, values = labels[rows] == c, scored.values[rows]
            mass = None if weights is None else weights[rows]
            area[g, c] = roc_auc(is_class, values, mass)
            count[g], share, score[g], seen = _banded(
                is_class, values, mass, scored.bands[rows], len(scored.tops)
            )
            value[g], low[g], high[g] = seen.value, seen.low, seen.high
            mean[g, c] = np.nansum(score[g] * share)
            if scored.are_probabilities:
                error[g, c] = np.nansum(np.abs(score[g] - seen.value) * share)
                deviation[g] = np.sqrt(np.average((values - mean[g, c]) ** 2, weights=mass))
        shown = count >= FEWEST_IN_BAND
        curves[c] = Calibration(
            bands=scored.band_names,
            rows=count,
            mean_score=np.where(shown, score, np.nan),
            observed=Estimate(value, low, high).where(shown),
            are_probabilities=scored.are_probabilities,
            deviation=deviation,
        )
    areas = auc_interval(area, errors.shares("tpr").size, errors.shares("fpr").size)
    return {"roc_auc": areas, "mean_score": Estimate(mean), "calibration_error": Estimate(error)}, curves


def _banded(
    is_class: np.ndarray, values: np.ndarray, weights: np.ndarray | None, bands: np.ndarray, n_bands: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Estimate]:
    """Each band's rows, its share of the weight, its mean score, and how often the class is the true one."""
    seen = Tally.of(is_class, is_class, bands, n_classes=2, n_groups=n_bands, weights=weights).shares(
        "positive_rate"
    )
    mass = seen.mass[:-1, 1]
    total = np.bincount(bands, values if weights is None else values * weights, n_bands)
    return seen.rows[:-1, 1], mass / mass.sum(), ratio(total, mass), seen.estimate()[:-1, 1]
