"""Every figure for one protected column, or for the intersection of several."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fair_analysis.auditing.gaps import Disparity, focus
from fair_analysis.auditing.impact import FOUR_FIFTHS
from fair_analysis.auditing.intervals import Estimate
from fair_analysis.auditing.scores import Calibration
from fair_analysis.auditing.tally import Shares

UNKNOWN = "(unknown)"
GROUP_FIGURES = (
    *("selection_rate", "impact_ratio", "tpr", "fpr", "fnr", "ppv", "npv", "accuracy"),
    *("base_rate", "roc_auc", "mean_score", "calibration_error"),
)


@dataclass(frozen=True)
class Attribute:
    """Arrays have a line for each group, the unknown one last, and then a column for each class."""

    name: str
    groups: tuple[str, ...]
    subjects: tuple[str, ...]  # Each group as a sentence names it.
    sizes: np.ndarray
    large: np.ndarray  # The groups that can be the reference of an impact ratio.
    figures: Mapping[str, Estimate]  # Those of GROUP_FIGURES that the data allows.
    shares: Mapping[str, Shares]  # For the figures that are rates.
    metrics: Mapping[str, Estimate]
    disparities: Mapping[str, Disparity]  # By rate.
    calibration: Mapping[int, Calibration]

    @property
    def present(self) -> list[int]:
        """The groups that have rows."""
        return np.flatnonzero(self.sizes).tolist()

    @property
    def chance(self) -> dict[str, float]:
        """For each gap and difference, its mean were all groups alike."""
        return {name: value for found in self.disparities.values() for name, value in found.chance.items()}

    @property
    def flagged(self) -> np.ndarray:
        return self.figures["impact_ratio"].value < FOUR_FIFTHS


@dataclass(frozen=True)
class Scope:
    """What was audited, without the rows."""

    rows: int
    labelled: int
    classes: tuple[str, ...]
    outcomes: tuple[str, ...]  # Each class as a reader would name it.
    positive: int | None
    favourable: int | None
    min_group: int
    rule: str
    weighted: bool
    has_errors: bool  # Whether there are both labels and predictions of them.

    @property
    def leading(self) -> int | None:
        """The class whose impact ratio stands for a group's."""
        return self.positive if self.favourable is None else self.favourable

    @property
    def directions(self) -> list[int]:
        """The classes that may be the favourable one, the positive first."""
        every = sorted(range(len(self.classes)), key=lambda c: c != self.positive)
        return every if self.favourable is None else [self.favourable]

    @property
    def examined(self) -> list[int]:
        """The classes whose error rates are shown."""
        return list(range(len(self.classes))[focus(self.positive)])
