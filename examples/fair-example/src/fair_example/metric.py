import numpy as np

from fair_core import Metric
from fair_core.metrics import Counts, ratio


class RecallRatio(Metric):
    """The lowest group's recall over the highest group's, in the class where that is lowest."""

    measures = "fairness"

    def compute(self, counts: Counts) -> float:
        recalls = counts.compared_rates("tpr")  # (groups, classes), NaN where a cell is too small.
        lowest, highest = (pick.reduce(recalls, initial=np.nan) for pick in (np.fmin, np.fmax))
        return float(np.fmin.reduce(ratio(lowest, highest)))
