"""Soft GATE (Han et al., 2021): after training, let each group borrow from the other groups' encoders."""

from collections.abc import Iterator
from itertools import product
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from fair_core import BaseOptions, Candidate, Fitted, Method, Range, State, hookimpl
from fair_core.nn import Activations
from fair_methods.during.gate import Gated

# Every candidate mixes the same few passes, so they are kept for as long as their rows are.
_passes: WeakKeyDictionary[Activations, list[Activations]] = WeakKeyDictionary()


class Options(BaseOptions):
    strength: float = Field(
        1.0, ge=0, le=1, description="The most of its gate that a group gives to the others. 0 is plain gate."
    )
    steps: int = Field(10, ge=1, le=100, description="The grid's steps from 0 to the strength.")


def soft_gates(moves: Tensor) -> Tensor:
    """Row g keeps 1 − moves[g] of its encoder and spreads the rest evenly. The last row, unknown, is even.

    With two groups the moves are the paper's α and β.
    """
    n_groups = len(moves)
    gates = (moves[:, None] / (n_groups - 1)).repeat(1, n_groups)
    gates.diagonal().copy_(1 - moves)
    return torch.cat([gates, torch.ones_like(moves)[None] / n_groups])


def _as_each_group(activations: Activations, n_groups: int) -> list[Activations]:
    """For each group, the model's pass over the rows as if all of them were of that group."""
    if activations not in _passes:
        vectors, groups = activations.vectors, activations.groups
        _passes[activations] = [
            Activations.of(activations.network, vectors, torch.full_like(groups, group))
            for group in range(n_groups)
        ]
    return _passes[activations]


def _candidate(moves: tuple[float, ...]) -> Candidate:
    name = "mix " + " ".join(f"{move:.4g}" for move in moves)
    return Candidate(name, State({"moves": torch.tensor(moves)}))


class GateSoft(Method):
    """Replace each group's gate with a mix of all the groups' encoders, searched on dev."""

    options: Options
    paper = "Han et al. (2021), Balancing out Bias"
    ranges: ClassVar = {"strength": Range(0, 1)}
    implies = ("gate",)
    needs = ("hidden",)
    rank = "mix"

    @hookimpl
    def post_process(self, fitted: Fitted) -> Iterator[Candidate]:
        gated = any(isinstance(module, Gated) for module in fitted.dev.activations.network.modules())
        if self.options.strength == 0 or fitted.task.n_groups < 2 or not gated:
            return
        grid = np.linspace(0, self.options.strength, self.options.steps + 1).tolist()
        if fitted.task.n_groups == 2:
            yield from (_candidate(moves) for moves in product(grid, grid) if any(moves))
        else:
            yield from self._one_group_at_a_time(fitted, grid)

    def apply(self, state: State, activations: Activations) -> Activations:
        moves = state.tensors["moves"].to(activations.logits.device)
        gates = soft_gates(moves)[activations.groups].split(1, dim=1)
        passes = _as_each_group(activations, len(moves))

        def mix(layer: str) -> Tensor:
            parts = [gate * getattr(one, layer) for gate, one in zip(gates, passes, strict=True)]
            return torch.stack(parts).sum(0)

        # A row's gates sum to 1 and the output layer is linear, so mixing the logits mixes the encoders.
        return activations.replace(mix("logits"), lambda: mix("hidden"))

    def _one_group_at_a_time(self, fitted: Fitted, grid: list[float]) -> Iterator[Candidate]:
        """A full grid grows exponentially with the groups, so each group's move is settled in turn."""
        best, lowest = (0.0,) * fitted.task.n_groups, fitted.score(fitted.dev.activations.logits)["dto"]
        for group, move in product(range(fitted.task.n_groups), grid[1:]):
            moves = (*best[:group], move, *best[group + 1 :])
            candidate = _candidate(moves)
            yield candidate
            dto = fitted.score(self.apply(candidate.state, fitted.dev.activations).logits)["dto"]
            if dto < lowest:
                best, lowest = moves, dto
