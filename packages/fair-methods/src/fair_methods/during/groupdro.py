"""GroupDRO (Sagawa et al., 2020): minimise the loss of the worst (class, group) cell.

The paper starts from even weights for the cells. We start from the sample's own, so that a step size of 0 is
Standard and a balancing method's weights are respected.
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from fair_core import BaseOptions, Method, Range, Step, Task, Trainable, hookimpl
from fair_core.metrics import MIN_CELL
from fair_methods.criterion import Scope


class Options(BaseOptions):
    strength: float = Field(
        0.01, ge=0, le=1e3, description="The step size of the cells' weights, η. 0 is off."
    )


class Tilt(nn.Module):
    """Exponentiated weights: a cell's weight is its share of the sample times exp(η · its summed losses)."""

    exponents: Tensor
    seen: Tensor  # Each cell's mass so far.

    def __init__(self, n_cells: int) -> None:
        super().__init__()
        self.register_buffer("exponents", torch.zeros(n_cells))
        self.register_buffer("seen", torch.zeros(n_cells))

    def forward(self, losses: Tensor, cells: Tensor, weights: Tensor, step_size: float) -> Tensor:
        """Take a step on one batch. Returns each cell's weight over its share.

        A cell that the batch lacks gets the others' weighted loss. The paper's 0 would starve rare cells.
        """
        empty = torch.zeros_like(self.seen)
        totals, mass = empty.index_add(0, cells, losses * weights), empty.index_add(0, cells, weights)
        means = totals / mass.clamp(min=1e-12)
        self.seen += mass
        present = self._factors() * self.seen * (mass > 0)
        typical = (present * means).sum() / present.sum().clamp(min=1e-12)
        self.exponents += step_size * (means - typical) * (mass > 0)
        self.exponents.clamp_(-30, 30)
        return self._factors()

    def _factors(self) -> Tensor:
        tilts = self.exponents.exp()
        return tilts * self.seen.sum() / (tilts * self.seen).sum().clamp(min=1e-30)


class GroupDro(Method):
    """Shift the loss, step by step, onto the (class, group) cells where it is highest."""

    options: Options
    paper = "Sagawa et al. (2020), Distributionally Robust Neural Networks for Group Shifts"
    ranges: ClassVar = {"strength": Range(1e-3, 1, log=True)}

    @hookimpl
    def setup(self, task: Task) -> list[Trainable]:
        self.scope, self.tilt = Scope(task), Tilt(task.n_classes * task.n_groups)
        # A few hard rows must not take the whole loss: a smaller cell gets at most its part of it.
        self.highest = max(float((task.groups >= 0).sum()) / MIN_CELL, 1)
        return [Trainable(self.scope), Trainable(self.tilt)]

    @hookimpl
    def loss(self, step: Step) -> None:
        if self.options.strength == 0:
            return
        weights, cells = self.scope.weights(step), step.labels * step.n_groups + step.groups.clamp(min=0)
        factors = self.tilt(step.row_losses.detach(), cells, weights, self.options.strength)
        step.reweight(torch.where(weights > 0, factors.clamp(max=self.highest)[cells], 1))
