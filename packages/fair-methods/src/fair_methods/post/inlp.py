"""INLP (Ravfogel et al., 2020): project out, round by round, what a linear probe uses to tell the group.

The paper's probes are trained by iteration. Ours are solved from covariances that are gathered once, so a
round's probe never touches the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from fair_core import BaseOptions, Candidate, Fitted, Method, Range, State, hookimpl
from fair_core.nn import Activations, Logistic, linear
from fair_methods.criterion import Criterion

_NEGLIGIBLE = 1e-4  # A difference between groups' means, as a share of the hidden layer's spread.


class Options(BaseOptions):
    strength: float = Field(
        100, ge=0, le=16384, description="The most rounds. Each is a candidate. 0 is off."
    )
    by_class: bool = Field(
        True, description="Probe within one class a round. Demographic parity always probes all rows at once."
    )
    probe_c: float = Field(
        1e-4,
        gt=0,
        le=1e6,
        description="The probe's inverse regularisation, C. fairlib's 0.1 takes more rounds.",
    )


@dataclass(frozen=True)
class Moments:
    """What a linear probe needs to know of some rows, with each group given the same weight."""

    means: Tensor  # (groups that occur, width), centred.
    covariance: Tensor
    rows: int

    @classmethod
    def of(cls, hidden: Tensor, groups: Tensor, weights: Tensor) -> Self:
        """Every row has a known group and a positive weight."""
        members = (groups == groups.unique()[:, None]) * weights
        members = members / members.sum(1, keepdim=True)
        hidden = hidden - members.mean(0) @ hidden
        scaled = (hidden * members.mean(0).sqrt()[:, None]).T.contiguous()
        means = (members @ hidden).double()
        return cls(means - means.mean(0), linear(scaled, scaled).double(), len(hidden))


def project(x: Tensor, basis: Tensor) -> Tensor:
    """The rows of `x` without their parts along the orthonormal rows of `basis`."""
    return x - x @ basis.T @ basis


def probe(moments: Moments, basis: Tensor, c: float) -> Tensor:
    """Orthonormal rows that span the weights of a probe on the hidden layer with `basis` projected out.

    The probe is the first Newton step of logistic regression, which is ridge regression with penalty 4 / C.
    There are no rows if the groups' means are already equal, as then no linear probe beats a constant.
    """
    _, sizes, differences = torch.linalg.svd(project(moments.means, basis), full_matrices=False)
    spread = moments.covariance.trace().sqrt()
    differences = differences[sizes > _NEGLIGIBLE * spread + 1e-12]
    if not len(differences):
        return differences
    curvature = project(project(moments.covariance, basis).T, basis)
    # The second term outweighs the covariance's rounding errors.
    curvature.diagonal().add_(4 / (c * moments.rows) + 1e-6 * spread**2)
    weights = torch.cholesky_solve(differences.T, torch.linalg.cholesky(curvature))
    return torch.linalg.qr(project(weights.T, basis).T).Q.T


class Inlp(Method):
    """Project the group out of the hidden layer, one linear probe at a time, and refit the output layer."""

    options: Options
    paper = "Ravfogel et al. (2020), Null It Out"
    ranges: ClassVar = {"strength": Range(10, 300, log=True)}
    needs = ("hidden",)
    rank = "erase"

    @hookimpl
    def post_process(self, fitted: Fitted, rng: np.random.Generator) -> Iterator[Candidate]:
        if self.options.strength < 1:
            return
        train = fitted.train
        refit = Logistic(train.activations.hidden, train.labels, train.weights, fitted.task.n_classes)
        layer = None
        for number, basis in enumerate(islice(self._bases(fitted, rng), int(self.options.strength)), start=1):
            layer = refit.fit(start=layer, ignore=basis, tolerance=1e-4)
            state = State({"basis": basis, "weight": layer[0], "bias": layer[1]})
            yield Candidate(f"round {number}", state)

    def apply(self, state: State, activations: Activations) -> Activations:
        hidden = activations.hidden
        basis, weight, bias = (state.tensors[name].to(hidden.device) for name in ("basis", "weight", "bias"))
        # The weights ignore the removed directions, so the logits need no projection.
        return activations.replace(linear(hidden, weight, bias), lambda: project(hidden, basis))

    def _bases(self, fitted: Fitted, rng: np.random.Generator) -> Iterator[Tensor]:
        """After each round, all the directions removed so far. Ends early when no probe finds anything."""
        hidden = fitted.train.activations.hidden
        basis = hidden.new_zeros(0, hidden.shape[1], dtype=torch.float64)
        unsettled = list(self._moments(fitted))
        while unsettled:
            # The classes are drawn without replacement, so that a few rounds reach all of them.
            drawn, unsettled = [unsettled[at] for at in rng.permutation(len(unsettled))], []
            for moments in drawn:
                directions = probe(moments, basis, self.options.probe_c)
                if len(basis) + len(directions) >= hidden.shape[1]:
                    return
                if len(directions):
                    basis = torch.cat([basis, directions])
                    unsettled.append(moments)
                    yield basis.float()

    def _moments(self, fitted: Fitted) -> Iterator[Moments]:
        """One for each set of rows that is probed."""
        train, criterion = fitted.train, Criterion.of(fitted.task)
        masks = [train.labels == label for label in np.flatnonzero(criterion.classes).tolist()]
        if criterion.parity or not self.options.by_class:
            masks = [torch.stack(masks).any(0)]
        usable = (train.groups >= 0) & (train.weights > 0)
        for mask in masks:
            rows = (mask & usable).nonzero()[:, 0]
            if len(rows):
                yield Moments.of(train.activations.hidden[rows], train.groups[rows], train.weights[rows])
