"""A method for each stage, which a plugin is run beside. They stand for whatever else a user may name."""

import numpy as np
import torch
from torch import Tensor

from fair_core.hookspecs import hookimpl
from fair_core.nn import Activations
from fair_core.plugins import Method, State
from fair_core.testing.verdicts import expect
from fair_core.training.arguments import Candidate, Fitted, Sample, Step


class Resampler(Method):
    """Drops every fifth row, repeats some, and gives uneven weights, some of them 0."""

    name = "check-resampler"

    @hookimpl
    def sample(self, sample: Sample) -> Sample:
        times = np.array([0, 1, 1, 2, 1])[sample.rows % 5]
        weights = sample.weights * np.array([1, 2, 0.5, 1, 1, 0, 1])[sample.rows % 7]
        return Sample(sample.rows.repeat(times), weights.repeat(times))


class Witness(Method):
    """Fails if the rows that `Resampler` dropped have come back."""

    name = "check-witness"

    @hookimpl
    def sample(self, sample: Sample) -> None:
        expect(
            not sample.weights[sample.rows % 5 == 0].any(),
            "sample() brings back rows that an earlier method dropped. Build on the sample that it is given.",
        )


class Penalty(Method):
    """Reweights the task loss, and sends gradients through the hidden layer."""

    name = "check-penalty"

    @hookimpl
    def loss(self, step: Step) -> dict[str, Tensor]:
        step.reweight(1 + step.rows % 2 / 4)
        return {self.name: 0.01 * step.hidden.float().square().mean()}


class Shift(Method):
    """Offers to move the logits a little."""

    name = "check-shift"
    rank = "offsets"

    @hookimpl
    def post_process(self, fitted: Fitted) -> list[Candidate]:
        return [Candidate("shift", State({"by": torch.linspace(0, 0.2, fitted.task.n_classes)}))]

    def apply(self, state: State, activations: Activations) -> Activations:
        return activations.replace(activations.logits + state.tensors["by"])
