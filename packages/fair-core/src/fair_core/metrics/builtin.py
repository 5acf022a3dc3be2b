"""The metrics that follow from the counts."""

from typing import ClassVar

import numpy as np

from fair_core.metrics.counts import RATES, Counts, mean_defined, ratio, share_right
from fair_core.plugins import Metric


class _Performance(Metric):
    measures = "performance"
    vectorised = True


class Accuracy(_Performance):
    """The share of rows that are predicted right."""

    def compute(self, counts: Counts) -> np.ndarray:
        return ratio(*share_right(counts.overall))[..., 0]


class BalancedAccuracy(_Performance):
    """The mean recall of the classes that occur."""

    def compute(self, counts: Counts) -> np.ndarray:
        return mean_defined(ratio(*RATES["tpr"](counts.overall)))


class MacroF1(_Performance):
    """The mean F1 of the classes that occur or are predicted."""

    def compute(self, counts: Counts) -> np.ndarray:
        tp, fp, fn, _ = counts.overall
        return mean_defined(ratio(2 * tp, 2 * tp + fp + fn))


class _Gap(Metric):
    vectorised = True
    rate: ClassVar[str]

    def compute(self, counts: Counts) -> np.ndarray:
        return counts.gap(self.rate)


class TprGap(_Gap):
    """Equalised odds: the gap between the groups' recall, over all classes."""

    rate = "tpr"


class FprGap(_Gap):
    """The gap between the groups' false positive rates, over all classes."""

    rate = "fpr"


class PositiveRateGap(_Gap):
    """Demographic parity: the gap in how often the groups receive each class."""

    rate = "positive_rate"


class PpvGap(_Gap):
    """Sufficiency: the gap between the groups' precision, over all classes."""

    rate = "ppv"


class NpvGap(_Gap):
    """The gap between the groups' negative predictive values, over all classes."""

    rate = "npv"


class _Difference(_Gap):
    def compute(self, counts: Counts) -> np.ndarray:
        return counts.difference(self.rate)


class TprDifference(_Difference):
    """Equal opportunity: the highest group's recall minus the lowest's, for the positive or worst class."""

    rate = "tpr"


class FprDifference(_Difference):
    """The highest group's false positive rate minus the lowest's, for the positive or else worst class."""

    rate = "fpr"


class PositiveRateDifference(_Difference):
    """The highest group's selection rate minus the lowest's, for the positive or else the worst class."""

    rate = "positive_rate"


class MaxViolation(_Gap):
    """The furthest that a group's recall of a class lies from that class's overall recall."""

    rate = "tpr"

    def compute(self, counts: Counts) -> np.ndarray:
        return np.fmax.reduce(counts.deviations(self.rate), (-2, -1), initial=np.nan)


class WorstGroup(Metric):
    """Rawlsian max-min: the performance of the group that fares worst."""

    measures = "fairness"
    vectorised = True

    def compute(self, counts: Counts, performances: np.ndarray | None = None) -> np.ndarray:
        """`performances` has a figure for each group, the unknown one last. The default is accuracy."""
        if performances is None:
            performances = Accuracy().compute(counts.by_group())
        large = counts.large(counts.group_sizes[..., :-1, None])[..., 0]
        return np.fmin.reduce(np.where(large, performances[..., :-1], np.nan), -1, initial=np.nan)
