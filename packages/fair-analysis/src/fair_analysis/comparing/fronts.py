"""Pareto fronts, and the area under one."""

import numpy as np


def front(performance: np.ndarray, fairness: np.ndarray) -> np.ndarray:
    """The positions of the points that no other matches on both figures and beats on one, least fair first.

    Of equal points the first is kept. An undefined figure ranks below every other.
    """
    performance, fairness = (np.where(np.isnan(v), -np.inf, v) for v in (performance, fairness))
    order = np.lexsort((-fairness, -performance))
    rising = fairness[order]
    kept = np.ones(len(order), bool)
    kept[1:] = rising[1:] > np.maximum.accumulate(rising)[:-1]
    return order[kept]


def area(performance: np.ndarray, fairness: np.ndarray) -> float:
    """Σ performance_i × (fairness_i − fairness_i−1), from fairness 0: the area under a staircase.

    The points are test figures in the order of the dev front. A step that goes backwards on test takes
    area away, for to skip it would be to choose by test.
    """
    return float(performance @ np.diff(fairness, prepend=0)) if len(performance) else np.nan
