"""One seed of one setting, in the same form whether it is a stored run or a row of a table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fair_core import Run

STANDARD = "standard"
AXES = ("performance", "fairness")
FIGURES = (*AXES, "dto")
GUARDED = "balanced_accuracy"  # The figure that the guard goes by.


class Label(NamedTuple):
    method: str
    setting: str
    plain: bool  # Whether it has no debiasing method.
    strength: float  # NaN where there is none.
    strength_name: str


@dataclass(frozen=True, eq=False)
class Trial:
    """Its entries are a run's epochs and candidates. A table's row has one."""

    label: Label
    seed: int
    dev: Mapping[str, np.ndarray]  # Each metric, for every entry.
    test: Mapping[str, np.ndarray]
    entries: np.ndarray  # Those that its own guard allows. The saved one is first, and so wins a tie.
    chance: float
    guard: float  # The share of Standard's gain over chance that a model must keep.
    run: Run | None = None

    @property
    def saved(self) -> int:
        return self.run.history.selected if self.run else 0


def with_dto(performance: np.ndarray, fairness: np.ndarray) -> dict[str, np.ndarray]:
    return {"performance": performance, "fairness": fairness, "dto": np.hypot(1 - performance, 1 - fairness)}
