"""The impact ratio: a group's rate of an outcome over the highest group's."""

import math

import numpy as np

from fair_analysis.auditing.intervals import Estimate, quotient
from fair_analysis.auditing.tally import Shares
from fair_core.metrics import ratio

FOUR_FIFTHS = 0.8
ROUNDING = 1e-10  # Figures nearer than this are equal: 0.56 / 0.7 is not below 0.8.


def impact_ratios(selection: Shares, large: np.ndarray, comparisons: int = 1) -> Estimate:
    """(groups + 1, classes). Only a `large` group can be the reference, so a small one may exceed 1.

    The sample's highest group need not be the true one. So each bound is the lowest against any large group.
    """
    cells = selection.estimate(comparisons * max(int(large.sum()) - 1, 1))
    value = ratio(selection.value, np.fmax.reduce(selection.value[large], initial=np.nan))
    value[np.abs(value - FOUR_FIFTHS) < ROUNDING] = FOUR_FIFTHS
    low, high = np.full((2, *value.shape), np.inf)
    for reference in np.flatnonzero(large):
        against = quotient(cells, cells[reference])
        against.low[reference] = against.high[reference] = 1
        low, high = np.fmin(low, against.low), np.fmin(high, against.high)
    return Estimate(value, low, high).where(~np.isnan(value))


def lowest_ratio(selection: Shares, large: np.ndarray, classes: slice) -> Estimate:
    """The lowest impact ratio of a large group in `classes`. With one such group, it is undefined."""
    cells = selection.value[large, classes].size
    ratios = impact_ratios(selection, large, math.ceil(cells / 2))[large, classes].where(large.sum() > 1)
    parts = (ratios.value, ratios.low, ratios.high)
    return Estimate(*(np.fmin.reduce(part, None, initial=np.nan) for part in parts))
