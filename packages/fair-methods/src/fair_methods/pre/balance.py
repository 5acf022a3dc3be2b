"""BD, CB, JB and BTEO: train on a sample in which the groups have the same mass."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from fair_core import BaseOptions, Method, Range, Sample, Task, hookimpl, note
from fair_core.metrics import MIN_CELL
from fair_methods.cells import Cells, carry, divide, impute

Mode = Literal["reweight", "resample", "downsample"]
Target = Literal["groups", "cells", "groups within classes"]


class Options(BaseOptions):
    strength: float = Field(1.0, ge=0, le=1, description="How far to move towards balance. 0 is off.")
    mode: Literal["auto", Mode] = Field(
        "auto",
        description="Change the rows' weights, draw rows anew each epoch, or only drop rows. auto is the "
        f"method's own mode, but reweights where a cell has under {MIN_CELL} rows, counting it as "
        f"{MIN_CELL}, where groups are unknown, or where the head is fitted on one draw.",
    )


def pool(table: np.ndarray, target: Target) -> np.ndarray:
    """For each cell, the total of the unit that `target` evens out."""
    return np.broadcast_to(table.sum(0), table.shape) if target == "groups" else table


def inflation_of(sizes: np.ndarray) -> np.ndarray:
    """How many times its size each unit counts as, so that a few rows never stand for a whole group."""
    return divide(np.array(MIN_CELL), sizes).clip(min=1)


def balance(mass: np.ndarray, target: Target, inflation: np.ndarray | float = 1.0) -> np.ndarray:
    """The factor for each cell that gives every unit of `target` the same mass.

    mass: (classes, groups). The total mass is kept, and each class's too for "groups within classes".
    A unit counts as `inflation` times its mass. Empty units stay empty and take nothing from the others.
    """
    factors = divide(np.ones(1), pool(mass, target) * inflation)
    axis = 1 if target == "groups within classes" else None
    return factors * divide(mass.sum(axis, keepdims=True), (factors * mass).sum(axis, keepdims=True))


class _Balance(Method):
    options: Options
    ranges: ClassVar = {"strength": Range(0, 1)}
    target: ClassVar[Target]
    usual_mode: ClassVar[Mode] = "reweight"
    shrinks_classes_apart: ClassVar[bool] = False  # Whether down-sampling may move the class shares.

    @hookimpl
    def sample(self, sample: Sample, task: Task, rng: np.random.Generator) -> Sample | None:
        if self.options.strength == 0:
            return None
        cells = Cells(task)
        mode, inflation = self._plan(cells, task)
        mass = cells.total(sample.rows, sample.weights)
        factors = carry(balance(impute(mass), self.target, inflation), mass)
        if mode == "downsample":
            axis = 1 if self.shrinks_classes_apart else None
            factors = divide(factors, np.where(mass > 0, factors, 0).max(axis, keepdims=True))
        factors = 1 + self.options.strength * (factors - 1)
        return cells.reweight(sample, factors) if mode == "reweight" else cells.draw(sample, factors, rng)

    def _plan(self, cells: Cells, task: Task) -> tuple[Mode, np.ndarray | float]:
        """The mode, and how many times its size each unit counts as."""
        if self.options.mode != "auto":
            return self.options.mode, 1.0
        inflation = inflation_of(pool(impute(cells.sizes), self.target))
        small = bool((inflation > 1).any())
        if small:
            note(
                f"{self.name} reweights, and balances only in part the cells with under {MIN_CELL} train "
                f"rows. To balance them in full, use --set {self.name}.mode={self.usual_mode}."
            )
        # Drawing would all but drop the rows of unknown group, and a single draw would drop rows for good.
        draws = task.redraws and not small and not cells.sizes[:, -1].any()
        return self.usual_mode if draws else "reweight", inflation


class BD(_Balance):
    """Balanced demographics: give every group the same mass."""

    paper = "Zhao et al. (2017), Men Also Like Shopping"
    target = "groups"


class CB(_Balance):
    """Conditional balance: down-sample until each class's groups have equal mass, keeping class shares."""

    paper = "Wang et al. (2019), Balanced Datasets Are Not Enough"
    target = "groups within classes"
    usual_mode = "downsample"


class JB(_Balance):
    """Joint balance: give every (class, group) cell the same mass."""

    paper = "Lahoti et al. (2020), Fairness without Demographics through Adversarially Reweighted Learning"
    target = "cells"


class BTEO(_Balance):
    """Balanced training for equal opportunity: resample until each class's groups have equal mass."""

    paper = "Han et al. (2021), Balancing out Bias"
    target = "groups within classes"
    usual_mode = "resample"
    shrinks_classes_apart = True
