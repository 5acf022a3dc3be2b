from typing import ClassVar

import torch
from pydantic import Field

from fair_core import BaseOptions, Method, Range, Step, hookimpl


class Options(BaseOptions):
    strength: float = Field(10, ge=0, description="The penalty's weight. 0 is off.")


class MeanMatch(Method):
    """Within each class, make the model as confident about one group as about another."""

    options: Options
    ranges: ClassVar = {"strength": Range(0.1, 100, log=True)}

    @hookimpl
    def loss(self, step: Step) -> dict[str, torch.Tensor]:
        confidence = (-step.row_losses).exp()  # The probability of each row's true class.
        penalty = confidence.new_zeros(())
        for label in range(step.n_classes):
            in_class = step.labels == label
            cells = [confidence[in_class & (step.groups == group)] for group in range(step.n_groups)]
            means = [cell.mean() for cell in cells if len(cell)]
            if len(means) > 1:
                penalty = penalty + torch.stack(means).var(correction=0)
        return {"meanmatch": self.options.strength * penalty}
