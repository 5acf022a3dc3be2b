"""FairBatch (Roh et al., 2021): each epoch, draw more rows from the groups that the model serves worst.

The losses are those of the epoch's own forward passes; the paper makes an extra pass over the train rows.
"""

from typing import ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import nn

from fair_core import BaseOptions, Method, Range, Sample, Task, Trainable, hookimpl
from fair_methods.cells import Cells, carry, divide
from fair_methods.criterion import Criterion


class Options(BaseOptions):
    strength: float = Field(0.2, ge=0, le=1, description="How far a share moves each epoch, α. 0 is off.")
    floor: float = Field(0.01, gt=0, le=0.5, description="The share below which no group is pushed.")


def loss_excess(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How far each cell's mean lies above its class's. All are (classes, groups); an empty cell gives 0."""
    overall = divide(totals.sum(1, keepdims=True), counts.sum(1, keepdims=True))
    return np.where(counts > 0, divide(totals, counts) - overall, 0)


def rate_shortfall(right: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """How much less often than everyone each group is given each class, by the model's probabilities.

    `right` is each cell's total probability of its own class. The rest goes to the other classes in
    proportion to their sizes, which is exact for two classes.
    """
    sizes = counts.sum(1, keepdims=True)
    spill = divide(counts - right, sizes.sum() - sizes)
    given = right + sizes * (spill.sum(0) - spill)
    return -loss_excess(given, np.broadcast_to(counts.sum(0), counts.shape))


def move(shares: np.ndarray, excess: np.ndarray, step: float, floors: np.ndarray) -> np.ndarray:
    """In each class, move the share of the group with the largest |excess| by `step`, in that direction.

    The other groups make room in proportion, and no share ends below its floor.
    """
    chosen = np.arange(shares.shape[1]) == np.abs(excess).argmax(1)[:, None]
    before = (shares * chosen).sum(1, keepdims=True)
    after = (before + step * np.sign((excess * chosen).sum(1, keepdims=True))).clip(0, 1)
    moved = np.where(chosen, after, shares * divide(1 - after, 1 - before))
    spare = (moved - floors).clip(min=0)
    return floors + divide(spare, spare.sum(1, keepdims=True)) * (1 - floors.sum(1, keepdims=True))


class FairBatch(Method):
    """Each epoch, within each class, shift the sample towards the groups with the highest loss."""

    options: Options
    paper = "Roh et al. (2021), FairBatch: Batch Selection for Model Fairness"
    ranges: ClassVar = {"strength": Range(0.01, 1, log=True)}

    @hookimpl
    def setup(self, task: Task) -> list[Trainable]:
        self.cells = Cells(task)
        # How far the shares have moved, kept where checkpoints reach it.
        self.memory = nn.Module()
        self.memory.register_buffer("moved", torch.zeros(task.n_classes, task.n_groups))
        return [Trainable(self.memory)]

    @hookimpl
    def sample(
        self, sample: Sample, task: Task, losses: np.ndarray | None, rng: np.random.Generator
    ) -> Sample | None:
        if self.options.strength == 0 or losses is None:
            return None
        mass = self.cells.total(sample.rows, sample.weights)
        given = divide(mass[:, :-1], mass[:, :-1].sum(1, keepdims=True))
        moved, floors = self.memory.get_buffer("moved"), np.minimum(given, self.options.floor)
        shares = np.where(given > 0, given + moved.cpu().numpy(), 0).clip(min=floors)
        shares = divide(shares, shares.sum(1, keepdims=True))
        shares = move(shares, self._excess(task, losses) * (given > 0), self.options.strength, floors)
        moved.copy_(torch.from_numpy(shares - given))
        return self.cells.draw(sample, carry(divide(shares, given), mass), rng)

    def _excess(self, task: Task, losses: np.ndarray) -> np.ndarray:
        """How badly each cell is served under the run's criterion. 0 for the cells that must not be moved."""
        criterion, seen = Criterion.of(task), np.flatnonzero(~np.isnan(losses))
        counts = self.cells.total(seen)[:, :-1]
        if criterion.parity:
            excess = rate_shortfall(self.cells.total(seen, np.exp(-losses[seen]))[:, :-1], counts)
        else:
            excess = loss_excess(self.cells.total(seen, losses[seen])[:, :-1], counts)
        # A small cell's noisy mean would always be the furthest. As in a gap, the two largest always count.
        sizes = self.cells.sizes[:, :-1]
        large = sizes >= np.sort(sizes, 1)[:, -2:].min(1, keepdims=True).clip(max=task.min_cell)
        return excess * large * criterion.classes[:, None]
