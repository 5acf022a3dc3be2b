"""Adversarial training: discriminators learn the group from the hidden layer, and the model foils them.

Rows of unknown group train only the task, as in decoupled adversarial training (Han et al., 2021).
"""

from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from fair_core import BaseOptions, Method, Range, Step, Task, Trainable, hookimpl
from fair_core.nn import Network, matmul, reverse_gradient
from fair_methods.criterion import Scope
from fair_methods.during.discriminators import Discriminators
from fair_methods.routing import Routes

_STRENGTH = "The weight of the discriminator's loss, λ. 0 is off."


class Options(BaseOptions):
    strength: float = Field(1.0, ge=0, description=_STRENGTH)
    width: int = Field(300, ge=1, le=16384, description="Units in each of a discriminator's two layers.")
    learning_rate: float = Field(1e-3, gt=0, le=1, description="The discriminator's learning rate.")


class EnsembleOptions(Options):
    discriminators: int = Field(3, ge=1, le=64, description="How many discriminators there are.")


class DiverseOptions(EnsembleOptions):
    diversity: float = Field(1.0, ge=0, description="The weight of the penalty that keeps them apart.")


# Knowing the class, a discriminator finds only what the task can spare, so it may push harder.
class AugmentedOptions(Options):
    strength: float = Field(5.0, ge=0, description=_STRENGTH)


class AugmentedDiverseOptions(DiverseOptions):
    strength: float = Field(5.0, ge=0, description=_STRENGTH)


def group_loss(logits: Tensor, groups: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean cross-entropy, averaged over the discriminators.

    logits: (discriminators, groups, rows). Rows of unknown group must have weight 0. The mean is over the
    rest, so that the strength means the same however few they are. With no such row the loss is 0.
    """
    targets = groups.clamp(min=0).expand(len(logits), 1, -1)
    shares = weights / (-len(logits) * weights.sum().clamp(min=1e-12))
    return (logits.log_softmax(1).gather(1, targets) * shares).sum()


def overlap(encoded: Tensor, counted: Tensor) -> Tensor:
    """The sum, over pairs of discriminators, of the mean squared entry of ABᵀ.

    encoded: (discriminators, rows, width). A and B are the pair's `counted` rows, scaled to unit length.
    """
    return _Overlap.apply(encoded, counted)


class _Overlap(torch.autograd.Function):
    """‖ABᵀ‖² is ⟨AᵀA, BᵀB⟩, which needs no rows × rows matrix, and its gradient at A is 2A·BᵀB."""

    @staticmethod
    def forward(ctx: Any, encoded: Tensor, counted: Tensor) -> Tensor:
        lengths = torch.linalg.vector_norm(encoded, dim=2, keepdim=True)
        scales = torch.where(counted[:, None] & (lengths > 1e-6), 1 / lengths, 0)
        units = encoded * scales
        grams = matmul(units.mT, units).float() / counted.sum().clamp(min=1)
        others = grams.sum(0) - grams
        ctx.save_for_backward(units, scales, others, counted)
        return torch.dot(grams.flatten(), others.flatten()) / 2

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        units, scales, others, counted = ctx.saved_tensors
        at_units = matmul(units, (others * (2 * gradient / counted.sum().clamp(min=1))).to(units.dtype))
        along = (at_units * units).sum(2, keepdim=True)  # Scaling to unit length undoes this part.
        return at_units.addcmul_(units, along, value=-1).mul_(scales), None


class Adv(Method):
    """Train the hidden layer to hide the group from a discriminator."""

    options: Options
    paper = "Li et al. (2018), Towards Robust and Privacy-preserving Text Representations"
    ranges: ClassVar = {"strength": Range(1e-3, 1e3, log=True)}
    needs = ("hidden",)
    sees_class: ClassVar[bool] = False

    @hookimpl
    def setup(self, task: Task, network: Network) -> list[Trainable] | None:
        options = self.options
        if options.strength == 0:
            return None
        self.scope = Scope(task)
        count = getattr(options, "discriminators", 1)
        self.diversity = getattr(options, "diversity", 0) if count > 1 else 0
        # A discriminator that knows the class lets through the very difference that parity forbids.
        n_classes = task.n_classes if self.sees_class and not self.scope.parity else 0
        self.discriminators = Discriminators(
            count, network.hidden_size, options.width, task.n_groups, n_classes
        )
        return [Trainable(self.discriminators, options.learning_rate), Trainable(self.scope)]

    @hookimpl
    def loss(self, step: Step) -> dict[str, Tensor] | None:
        if self.options.strength == 0:
            return None
        # The reversal alone carries the strength, so the discriminators learn at one pace whatever it is.
        hidden = reverse_gradient(step.hidden, self.options.strength)
        terms = self.sorted_terms if hidden.is_cpu else self.dense_terms
        with torch.autocast(hidden.device.type, enabled=False):
            return terms(hidden, step.labels, step.groups, self.scope.weights(step))

    def sorted_terms(
        self, hidden: Tensor, labels: Tensor, groups: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        """Compute only what is used: on a CPU, products cost more than choosing rows does."""
        sizes, n_classes = [len(hidden)], self.discriminators.n_classes
        if n_classes or not self.scope.every_row:
            counted, classes = weights.numpy() > 0, labels.numpy()
            masks = [counted & (classes == label) for label in range(n_classes)] or [counted]
            rows, real, sizes = Routes.of(masks)
            if not len(rows):
                return {}
            hidden, groups, weights = hidden.index_select(0, rows), groups[rows], weights[rows] * real
        return self._terms(*self.discriminators.encode_sorted(hidden, sizes), groups, weights)

    def dense_terms(
        self, hidden: Tensor, labels: Tensor, groups: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        """The same terms with no wait for the device."""
        encoded = self.discriminators.encode_densely(hidden, labels)
        apart = self.discriminators.encode_densely(hidden.detach(), labels) if self.diversity else encoded
        return self._terms(encoded, apart, groups, weights)

    def _terms(self, encoded: Tensor, apart: Tensor, groups: Tensor, weights: Tensor) -> dict[str, Tensor]:
        terms = {self.name: group_loss(self.discriminators.logits(encoded), groups, weights)}
        if self.diversity:
            terms[f"{self.name}_overlap"] = self.diversity * overlap(apart, weights > 0)
        return terms


class EAdv(Adv):
    """Hide the group from an ensemble of discriminators."""

    options: EnsembleOptions
    paper = "Elazar and Goldberg (2018), Adversarial Removal of Demographic Attributes from Text Data"


class DAdv(Adv):
    """Hide the group from an ensemble of discriminators that are kept different from each other."""

    options: DiverseOptions
    paper = "Han et al. (2021), Diverse Adversaries for Mitigating Bias in Training"
    ranges: ClassVar = Adv.ranges | {"diversity": Range(0.01, 100, log=True)}


class AAdv(Adv):
    """Hide the group from a discriminator that knows each row's class."""

    options: AugmentedOptions
    paper = "Han et al. (2022), Towards Equal Opportunity Fairness through Adversarial Learning"
    sees_class = True


class ADAdv(DAdv):
    """Hide the group from diverse discriminators that know each row's class."""

    options: AugmentedDiverseOptions
    paper = AAdv.paper
    sees_class = True
