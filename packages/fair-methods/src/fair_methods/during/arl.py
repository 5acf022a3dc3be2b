"""ARL (Lahoti et al., 2020): an adversary weighs up the regions of the data where the loss is high."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from fair_core import BaseOptions, Method, Range, Step, Task, Trainable, hookimpl
from fair_core.nn import linear


class Options(BaseOptions):
    strength: float = Field(
        1.0,
        ge=0,
        le=1e6,
        description="The adversary's mass over the plain loss's. The paper's is 1. 0 is off.",
    )
    learning_rate: float = Field(0.01, gt=0, le=10, description="The adversary's.")


def row_factors(scores: Tensor, weights: Tensor, strength: float) -> Tensor:
    """(1 + λ·f / mean f) / (1 + λ), where f is the sigmoid of `scores`. Their weighted mean is 1."""
    f = scores.sigmoid() + 1e-6
    return (1 + strength * f * weights.sum() / (f * weights).sum().clamp(min=1e-12)) / (1 + strength)


class Adversary(nn.Module):
    """Linear in the vector and the class, as in the paper: a stronger one would pick out wrong labels."""

    def __init__(self, width: int, n_classes: int) -> None:
        super().__init__()
        self.weight, self.biases = nn.Parameter(torch.zeros(1, width)), nn.Parameter(torch.zeros(n_classes))

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        return linear(vectors, self.weight)[:, 0].float() + self.biases[labels]


class Arl(Method):
    """Weigh up the rows that an adversary expects to have a high loss. It never reads a group."""

    options: Options
    paper = "Lahoti et al. (2020), Fairness without Demographics through Adversarially Reweighted Learning"
    ranges: ClassVar = {"strength": Range(0.1, 10, log=True)}

    @hookimpl
    def setup(self, task: Task) -> list[Trainable]:
        self.adversary = Adversary(task.width, task.n_classes)
        return [Trainable(self.adversary, self.options.learning_rate)]

    @hookimpl
    def loss(self, step: Step) -> dict[str, Tensor] | None:
        if self.options.strength == 0:
            return None
        scores = self.adversary(step.vectors.detach(), step.labels)
        factors = row_factors(scores, step.weights, self.options.strength)
        step.reweight(factors)
        return {self.name: -(factors * step.weights * step.row_losses.detach()).mean()}
