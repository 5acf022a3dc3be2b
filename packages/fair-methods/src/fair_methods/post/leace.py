"""LEACE (Belrose et al., 2023): the least change to the hidden layer that hides the group from linear probes.

Where class and group correlate, erasing the group erases the class too. So by default the eraser is fitted on
class-centred data, and removes only what tells the groups apart within a class.
"""

from collections.abc import Iterator
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import one_hot

from fair_core import BaseOptions, Candidate, Fitted, Method, Range, State, hookimpl
from fair_core.nn import Activations, linear
from fair_methods.criterion import Criterion


class Options(BaseOptions):
    strength: float = Field(
        1.0, ge=0, le=1, description="The share of the erasure that is applied. 0 is off."
    )
    by_class: bool = Field(
        True, description="Fit on class-centred data. Demographic parity always erases across the classes."
    )


def centre(x: Tensor, strata: Tensor, shares: Tensor) -> Tensor:
    """Each row minus its stratum's weighted mean."""
    members = one_hot(strata).T * shares
    return x - (members @ x / members.sum(1, keepdim=True).clamp(min=1e-30))[strata]


def eraser(hidden: Tensor, concept: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """`read` and `write`, each (groups, width), such that h − (h @ read.T) @ write has no covariance with z.

    `hidden` and `concept` (z) are centred. With S = cov(z, h): write = S, and read = (S Σ⁻¹ Sᵀ)⁺ S Σ⁻¹.
    """
    scaled = (hidden * shares.sqrt()[:, None]).T.contiguous()
    covariance, write = linear(scaled, scaled).double(), ((concept.T * shares) @ hidden).double()
    covariance.diagonal().add_(1e-4 * covariance.diagonal().mean() + 1e-12)  # It is often singular.
    whitened = torch.linalg.solve(covariance, write.T).T
    read = torch.linalg.pinv(whitened @ write.T, atol=1e-9, rtol=1e-6, hermitian=True) @ whitened
    return read.float(), write.float()


class Leace(Method):
    """Erase the group from the hidden layer in closed form."""

    options: Options
    paper = "Belrose et al. (2023), LEACE: Perfect Linear Concept Erasure in Closed Form"
    ranges: ClassVar = {"strength": Range(0, 1)}
    needs = ("hidden",)
    rank = "erase"

    @hookimpl
    def post_process(self, fitted: Fitted) -> Iterator[Candidate]:
        train, criterion = fitted.train, Criterion.of(fitted.task)
        compared = torch.from_numpy(criterion.classes).to(train.labels.device)[train.labels]
        rows = compared & (train.groups >= 0) & (train.weights > 0)
        if self.options.strength == 0 or not rows.any():
            return
        shares = train.weights[rows] / train.weights[rows].sum()
        by_class = self.options.by_class and not criterion.parity
        strata = train.labels[rows] if by_class else torch.zeros_like(train.labels[rows])
        concept = one_hot(train.groups[rows], fitted.task.n_groups).float()
        concept = centre(concept, strata, shares)
        hidden = centre(train.activations.hidden[rows], strata, shares)
        logits = centre(train.activations.logits[rows], strata, shares)
        read, write = eraser(hidden, concept, shares)
        tensors = {
            "mean": train.weights @ train.activations.hidden / train.weights.sum(),
            "read": self.options.strength * read,
            "hidden": write,
            # The logits are linear in the hidden layer, so this is `write` through whichever output layer
            # is now in use, even one that an earlier stage refitted.
            "logits": (concept.T * shares) @ logits,
        }
        yield Candidate("erased", State(tensors))

    def apply(self, state: State, activations: Activations) -> Activations:
        hidden = activations.hidden
        tensors = {name: tensor.to(hidden.device) for name, tensor in state.tensors.items()}
        found = (hidden - tensors["mean"]) @ tensors["read"].T
        return activations.replace(
            activations.logits - found @ tensors["logits"], lambda: hidden - found @ tensors["hidden"]
        )
