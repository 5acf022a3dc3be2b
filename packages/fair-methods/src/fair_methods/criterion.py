"""Which rows a method compares across groups, given the metric that the run is judged by."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fair_core import Step, Task


@dataclass(frozen=True)
class Criterion:
    """Demographic parity, equal opportunity or equalised odds. Any other metric is taken for the last."""

    parity: bool  # Whether the groups are compared whatever their rows' classes.
    classes: np.ndarray  # For each class, whether its rows are compared.

    @classmethod
    def of(cls, task: Task) -> Self:
        classes = np.ones(task.n_classes, bool)
        if task.positive is not None and task.fairness in ("tpr_difference", "fpr_difference"):
            positive = np.arange(task.n_classes) == task.positive
            classes = positive if task.fairness == "tpr_difference" else ~positive
        return cls(task.fairness in ("positive_rate_gap", "positive_rate_difference"), classes)


class Scope(nn.Module):
    """The criterion inside a training step. It is a module so that the core moves it to the device."""

    classes: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__()
        criterion = Criterion.of(task)
        self.parity = criterion.parity
        self.every_row = bool(criterion.classes.all() and (task.groups >= 0).all())
        self.register_buffer("classes", torch.from_numpy(criterion.classes))

    def weights(self, step: Step) -> Tensor:
        """The batch's sample weights, with 0 for rows of unknown group or of a class that is not compared."""
        if self.every_row:
            return step.weights
        return step.weights * (self.classes[step.labels] & (step.groups >= 0))
