"""DFR (Kirichenko et al., 2023): refit the output layer on group-balanced rows that the model never saw.

The paper averages L1-penalised fits on balanced subsets. We make one L2-penalised fit on balanced weights,
which uses every row, and balance the groups within each class, so that the classes keep their shares.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

import numpy as np
import torch
from pydantic import Field

from fair_core import BaseOptions, Candidate, Fitted, Method, Range, State, Task, hookimpl
from fair_core.nn import Activations, fit_logistic, linear
from fair_methods.cells import Cells, carry, divide, impute
from fair_methods.criterion import Criterion
from fair_methods.pre.balance import balance, inflation_of
from fair_methods.ridge import choose_penalty

_FOLDS = 5


class Options(BaseOptions):
    strength: float = Field(1.0, ge=0, le=1, description="How far to move towards balance. 0 is off.")
    penalty: float | None = Field(
        None, gt=0, le=1e12, description="The L2 penalty, 1 / C. Default: chosen by held-out loss."
    )


def balanced_weights(task: Task, class_shares: np.ndarray, strength: float) -> np.ndarray:
    """A weight for each row of `task`, with a mean of 1, that evens out the groups within each class."""
    cells = Cells(task)
    inflation = inflation_of(cells.sizes[:, :-1])
    factors = carry(balance(impute(cells.sizes), "groups within classes", inflation), cells.sizes)
    factors = 1 + strength * (factors - 1) * Criterion.of(task).classes[:, None]
    factors *= divide(class_shares, (factors * cells.sizes).sum(1))[:, None]
    return factors.ravel()[cells.codes] * len(task.labels)


class Dfr(Method):
    """Refit the output layer on the dev rows, with the groups balanced."""

    options: Options
    paper = "Kirichenko et al. (2023), Last Layer Re-Training is Sufficient"
    ranges: ClassVar = {"strength": Range(0, 1)}
    needs = ("hidden",)
    rank = "refit"

    @hookimpl
    def post_process(self, fitted: Fitted, rng: np.random.Generator) -> Iterator[Candidate]:
        if self.options.strength == 0:
            return
        train, dev, n_classes = fitted.train, fitted.dev, fitted.task.n_classes
        known, dev_folds = dev.labels >= 0, dev.folds(_FOLDS)
        # A class that dev all but lacks would never be predicted again, so its train rows stand in.
        borrowed = (dev.labels[known].bincount(minlength=n_classes) < _FOLDS)[train.labels]
        hidden = torch.cat([dev.activations.hidden[known], train.activations.hidden[borrowed]])
        labels = torch.cat([dev.labels[known], train.labels[borrowed]])
        groups = torch.cat([dev.groups[known], train.groups[borrowed]])
        folds = torch.cat([dev_folds[known], torch.full_like(train.labels[borrowed], -1)])

        shares = (train.labels.bincount(train.weights, n_classes) / train.weights.sum()).cpu().numpy()
        rows = replace(fitted.task, labels=labels.cpu().numpy(), groups=groups.cpu().numpy())
        weights = hidden.new_tensor(balanced_weights(rows, shares, self.options.strength))
        penalty = self.options.penalty or choose_penalty(hidden, labels, weights, n_classes, rng).penalty
        dev_logits = dev.activations.logits.clone()
        for fold in dev_folds.unique():
            others, held = weights * (folds != fold), dev_folds == fold
            if others.any():
                layer = fit_logistic(hidden, labels, others, n_classes, penalty=penalty, tolerance=1e-5)
                dev_logits[held] = linear(dev.activations.hidden[held], *layer)
        weight, bias = fit_logistic(hidden, labels, weights, n_classes, penalty=penalty, tolerance=1e-5)
        state = State({"weight": weight, "bias": bias})
        yield Candidate("refitted", state, dev_logits=dev_logits, class_shares=shares)

    def apply(self, state: State, activations: Activations) -> Activations:
        hidden = activations.hidden
        weight, bias = (state.tensors[name].to(hidden.device) for name in ("weight", "bias"))
        return activations.replace(linear(hidden, weight, bias))
