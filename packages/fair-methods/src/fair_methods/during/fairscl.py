"""FairSCL (Shen et al., 2021): draw rows of one class together, and push rows of one group apart.

fairlib compares unnormalised hidden layers at a temperature of 0.01. We compare their directions, as SupCon
(Khosla et al., 2020) does, which bounds the loss whatever the head's activation is.
"""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from fair_core import BaseOptions, Method, Range, Step, Task, Trainable, hookimpl
from fair_core.nn import linear
from fair_methods.criterion import Scope


class Options(BaseOptions):
    strength: float = Field(0.1, ge=0, description="The weight of the contrastive terms, λ. 0 is off.")
    temperature: float = Field(0.1, ge=1e-4, description="Divides the similarities, τ.")
    within_class: bool = Field(
        False, description="Take the group term within each class. Demographic parity never does."
    )


def closeness(units: Tensor, keys: Tensor, weights: Tensor, n_keys: int) -> tuple[Tensor, Tensor]:
    """Each row's weighted mean similarity to the other rows with its key, and whether there are any."""
    members = (keys == torch.arange(n_keys, device=keys.device)[:, None]) * weights
    similarities = (members @ units @ units.T).gather(0, keys[None])[0] - weights * units.square().sum(1)
    accompanied = (members > 0).sum(1)[keys] > 1
    return similarities / torch.where(accompanied, members.sum(1)[keys] - weights, 1).clamp(
        min=1e-12
    ), accompanied


def fair_scl(
    units: Tensor,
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
    the similarity over the temperature. Across the batch the two logarithms cancel, so no rows × rows matrix
    is needed. `within_class` limits the group term to the row's class, and then they do not.
    Rows of unknown group must have weight 0.
    """
    keys = groups.clamp(min=0) + (labels * n_groups if within_class else 0)
    to_class, in_class = closeness(units, labels, weights, n_classes)
    to_group, in_group = closeness(units, keys, weights, n_groups * (n_classes if within_class else 1))
    losses = (to_group - to_class) / temperature
    if within_class:
        scores = linear(units / temperature, units) + weights.log().clamp(min=-1e9)
        scores.diagonal().fill_(-1e9)
        losses = (
            losses + scores.logsumexp(1) - scores.masked_fill(labels[:, None] != labels, -1e9).logsumexp(1)
        )
    anchors = weights * (in_class & in_group)
    return (losses * anchors).sum() / anchors.sum().clamp(min=1e-12)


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
            units = torch.nn.functional.normalize(step.hidden.float(), eps=1e-6)
            penalty = fair_scl(
                units,
                step.labels,
                step.groups,
                self.scope.weights(step),
                step.n_classes,
                step.n_groups,
                options.temperature,
                options.within_class and not self.scope.parity,
            )
        return {self.name: options.strength * penalty}
