"""EO_CLA (Shen et al., 2022): even out the groups' losses within each class.

The paper's penalty is a sum over classes, so a λ that helps with two swamps the task with many. We scale it
by 2 / classes, which leaves it as published for two.
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from fair_core import BaseOptions, Method, Range, Step, Task, Trainable, hookimpl
from fair_methods.criterion import Scope


class Options(BaseOptions):
    strength: float = Field(0.3, ge=0, description="The penalty's weight, λ. 0 is off.")


def eo_cla(
    losses: Tensor, labels: Tensor, groups: Tensor, weights: Tensor, n_classes: int, n_groups: int
) -> Tensor:
    """Σ_c Σ_g sign(L_cg − L_c)·L_cg, where L is a weighted mean loss.

    Empty cells add nothing, and neither does a class with one group. Unknown groups must have weight 0.
    """
    cells, empty = labels * n_groups + groups.clamp(min=0), weights.new_zeros(n_classes * n_groups)
    weighted = losses * weights
    mass = empty.index_add(0, cells, weights).view(n_classes, n_groups)
    totals = empty.index_add(0, cells, weighted.detach()).view(n_classes, n_groups)
    return (weighted * _signs_over_mass(totals, mass).view(-1)[cells]).sum()


def parity_cla(logits: Tensor, groups: Tensor, weights: Tensor, n_groups: int) -> Tensor:
    """The form for demographic parity, which is ours: Σ_c Σ_g sign(P_c − P_cg)·L_cg.

    P_cg is group g's mean probability of class c, and L_cg its mean loss were all its rows of that class.
    """
    members = (groups[:, None] == torch.arange(n_groups, device=groups.device)) * weights[:, None]
    log_p = logits.log_softmax(1).T
    return (log_p @ members * _signs_over_mass(log_p.detach().exp() @ members, members.sum(0)[None])).sum()


def _signs_over_mass(totals: Tensor, mass: Tensor) -> Tensor:
    """The sign of each cell's mean less its class's, over the cell's mass. (classes, groups); 0 if empty."""
    excess = totals * mass.sum(1, keepdim=True) - totals.sum(1, keepdim=True) * mass
    return excess.sign() / mass.clamp(min=1e-12)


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
        return {self.name: self.options.strength * 2 / step.n_classes * penalty}
