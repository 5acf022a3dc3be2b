"""EO_CLA (Shen et al., 2022): even out the groups' losses within each class."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from fair_core import BaseOptions, Method, Range, Step, Task, Trainable, hookimpl
from fair_methods.criterion import Scope


class Options(BaseOptions):
    strength: float = Field(0.05, ge=0, description="The penalty's weight, λ. 0 is off.")


def signed_sum(totals: Tensor, mass: Tensor) -> Tensor:
    """Σ_c Σ_g sign(M_cg − M_c)·M_cg, for the means M of cells with these totals and mass: (classes, groups).

    Empty cells add nothing, and neither does a class with one group.
    """
    means = totals / mass.clamp(min=1e-12)
    overall = totals.detach().sum(1, keepdim=True) / mass.sum(1, keepdim=True).clamp(min=1e-12)
    return ((means.detach() - overall).sign() * means).sum()


def eo_cla(
    losses: Tensor, labels: Tensor, groups: Tensor, weights: Tensor, n_classes: int, n_groups: int
) -> Tensor:
    """The signed sum of the cells' weighted mean losses. Rows of unknown group must have weight 0."""
    cells, empty = labels * n_groups + groups.clamp(min=0), weights.new_zeros(n_classes * n_groups)
    totals, mass = empty.index_add(0, cells, losses * weights), empty.index_add(0, cells, weights)
    return signed_sum(totals.view(n_classes, n_groups), mass.view(n_classes, n_groups))


def parity_cla(logits: Tensor, groups: Tensor, weights: Tensor, n_groups: int) -> Tensor:
    """The form for demographic parity, which is ours: M_cg is group g's mean probability of class c."""
    members = (groups[:, None] == torch.arange(n_groups, device=groups.device)) * weights[:, None]
    return signed_sum(logits.softmax(1).T @ members, members.sum(0, keepdim=True))


class EOCla(Method):
    """Penalise the differences between the groups' losses within each class."""

    options: Options
    paper = "Shen et al. (2022), Optimising Equal Opportunity Fairness in Model Training"
    ranges: ClassVar = {"strength": Range(1e-3, 1, log=True)}

    @hookimpl
    def setup(self, task: Task) -> list[Trainable]:
        self.scope = Scope(task)
        return [Trainable(self.scope)]

    @hookimpl
    def loss(self, step: Step) -> dict[str, Tensor] | None:
        if self.options.strength == 0:
            return None
        weights = self.scope.weights(step)
        if self.scope.parity:
            with torch.autocast(weights.device.type, enabled=False):
                penalty = parity_cla(step.logits, step.groups, weights, step.n_groups)
        else:
            penalty = eo_cla(
                step.row_losses, step.labels, step.groups, weights, step.n_classes, step.n_groups
            )
        return {self.name: self.options.strength * penalty}
