"""FairSCL (Shen et al., 2021): draw rows of one class together, and push rows of one group apart.

fairlib compares unnormalised hidden layers at a temperature of 0.01. We compare their directions, as SupCon
(Khosla et al., 2020) does, which bounds the loss whatever the head's activation is.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import normalize

from fair_core import BaseOptions, Method, Range, Step, Task, Trainable, hookimpl
from fair_core.nn import matmul
from fair_methods.criterion import Scope

_NO_OVERFLOW = 0.025  # From this temperature up, exp(s) is within e^±40.


class Options(BaseOptions):
    strength: float = Field(5.0, ge=0, description="The weight of the contrastive terms, λ. 0 is off.")
    temperature: float = Field(0.1, ge=1e-3, description="Divides the similarities, τ.")
    within_class: bool = Field(
        True, description="Take the group term within each class. Demographic parity never does."
    )


def _members(keys: Tensor, weights: Tensor, n_keys: int) -> Tensor:
    """(keys, rows): each row's weight under its key, and 0 elsewhere."""
    return (keys == torch.arange(n_keys, device=keys.device)[:, None]) * weights


def positives(keys: Tensor, weights: Tensor, n_keys: int) -> tuple[Tensor, Tensor]:
    """For each row, the weight of the other rows with its key, and whether there are any."""
    members = _members(keys, weights, n_keys)
    found = (members > 0).sum(1)[keys] > 1
    return torch.where(found, members.sum(1)[keys] - weights, 1).clamp(min=1e-12), found


def pair_sum(units: Tensor, keys: Tensor, anchors: Tensor, weights: Tensor, n_keys: int) -> Tensor:
    """Σ anchors_i · weights_j · ⟨u_i, u_j⟩ over the ordered pairs of different rows that share a key.

    The rows have unit length, so a row paired with itself adds a constant.
    """
    left, right = (torch.cat([_members(keys, side, n_keys) for side in (anchors, weights)]) @ units).chunk(2)
    return (left * right).sum() - anchors @ weights


class _ClassSums(torch.autograd.Function):
    """exp(s) @ members, where s is the cosine over the temperature, and a row leaves itself out.

    Each row of the result may come scaled, which the ratios within it do not feel. Unscaled, exp(s) is
    symmetric, and the gradient takes one large product in place of two.
    """

    @staticmethod
    def forward(ctx: Any, units: Tensor, members: Tensor, temperature: float) -> Tensor:
        scaled = units / temperature
        scores = matmul(scaled, units.T)
        scores.diagonal().fill_(-torch.inf)
        ctx.symmetric = temperature >= _NO_OVERFLOW
        if not ctx.symmetric:
            scores.sub_(scores.amax(1, keepdim=True).nan_to_num_(neginf=0)).clamp_(min=-60)
        ctx.save_for_backward(scaled, members, scores.exp_())
        return scores @ members

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        scaled, members, kernel = ctx.saved_tensors
        if ctx.symmetric:
            pairs = matmul(torch.cat([gradient, members], 1), torch.cat([members, gradient], 1).T)
            return matmul(pairs.mul_(kernel), scaled), None, None
        pairs = matmul(gradient, members.T).mul_(kernel)
        return matmul(pairs, scaled) + matmul(pairs.T, scaled), None, None


def class_surprise(
    units: Tensor, labels: Tensor, weights: Tensor, n_classes: int, temperature: float
) -> Tensor:
    """For each row, log Σ exp(s) over the other rows, minus the same over the other rows of its class."""
    members = _members(labels, weights, n_classes).T.to(units.dtype)
    sums = _ClassSums.apply(units, members, temperature).float().clamp(min=1e-30)
    return sums.sum(1).log() - sums.gather(1, labels[:, None])[:, 0].log()


def fair_scl(
    hidden: Tensor,
    labels: Tensor,
    groups: Tensor,
    weights: Tensor,
    n_classes: int,
    n_groups: int,
    temperature: float,
    within_class: bool = False,
) -> Tensor:
    """SupCon by class minus SupCon by group, as a weighted mean over the rows that have positives in both.

    A row's SupCon is log Σ exp(s) over the other rows, minus the mean of s over its positives, where s is
    the cosine over the temperature. The means follow from each class's and group's sum, and the logarithms
    cancel, so no rows × rows matrix is needed unless `within_class` limits the group term to the row's class.
    Rows of unknown group must have weight 0.
    """
    units = normalize(hidden.float(), eps=1e-6)
    keys, n_keys = groups.clamp(min=0), n_groups
    if within_class:
        keys, n_keys = labels * n_groups + keys, n_classes * n_groups
    class_mass, in_class = positives(labels, weights, n_classes)
    group_mass, in_group = positives(keys, weights, n_keys)
    anchors = weights * (in_class & in_group)
    anchors = anchors / anchors.sum().clamp(min=1e-12)
    to_class = pair_sum(units, labels, anchors / class_mass, weights, n_classes)
    to_group = pair_sum(units, keys, anchors / group_mass, weights, n_keys)
    loss = (to_group - to_class) / temperature
    if within_class:
        loss = loss + anchors @ class_surprise(
            units.to(hidden.dtype), labels, weights, n_classes, temperature
        )
    return loss


class FairScl(Method):
    """Contrastive learning that gathers each class's rows and scatters each group's."""

    options: Options
    paper = "Shen et al. (2021), Contrastive Learning for Fair Representations"
    ranges: ClassVar = {"strength": Range(1e-3, 10, log=True)}
    needs = ("hidden",)

    @hookimpl
    def setup(self, task: Task) -> list[Trainable]:
        self.scope = Scope(task)
        return [Trainable(self.scope)]

    @hookimpl
    def loss(self, step: Step) -> dict[str, Tensor] | None:
        options = self.options
        if options.strength == 0:
            return None
        with torch.autocast(step.hidden.device.type, enabled=False):
            penalty = fair_scl(
                step.hidden,
                step.labels,
                step.groups,
                self.scope.weights(step),
                step.n_classes,
                step.n_groups,
                options.temperature,
                within_class=options.within_class and not self.scope.parity,
            )
        return {self.name: options.strength * penalty}
