"""GATE (Han et al., 2021): give each group an encoder of its own, beside the shared one."""

from copy import deepcopy
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from fair_core import BaseOptions, Method, Range, Task, hookimpl
from fair_core.nn import Network
from fair_methods.routing import Routes


class Options(BaseOptions):
    strength: float = Field(1.0, ge=0, le=1, description="The weight of the groups' encoders. 0 is off.")


class Gated(nn.Module):
    """shared(x) + strength · own_g(x). A row of unknown group gets the mean of the groups' encoders."""

    gates: Tensor

    def __init__(self, shared: nn.Module, n_groups: int, strength: float) -> None:
        super().__init__()
        self.shared = shared
        self.own = nn.ModuleList(deepcopy(shared) for _ in range(n_groups))
        gates = torch.cat([torch.eye(n_groups), torch.ones(1, n_groups) / n_groups])  # Group -1 is last.
        self.register_buffer("gates", strength * gates, persistent=False)

    def forward(self, vectors: Tensor, groups: Tensor) -> Tensor:
        return self.routed(vectors, groups) if vectors.is_cpu else self.dense(vectors, groups)

    def routed(self, vectors: Tensor, groups: Tensor) -> Tensor:
        """Send each row only to the encoders that it uses."""
        hidden, gates = self.shared(vectors, groups), self.gates[groups]
        rows, real, sizes = Routes.of(gates.numpy().T > 0)
        parts = zip(
            self.own, vectors.index_select(0, rows).split(sizes), groups[rows].split(sizes), strict=True
        )
        own = torch.cat([encoder(part, its_groups) for encoder, part, its_groups in parts if len(part)])
        return hidden.index_add(0, rows, own * (gates.amax(1)[rows] * real).to(own.dtype)[:, None])

    def dense(self, vectors: Tensor, groups: Tensor) -> Tensor:
        """The same with no wait for the device."""
        hidden = self.shared(vectors, groups)
        for encoder, gate in zip(self.own, self.gates[groups].to(hidden.dtype).T, strict=True):
            hidden = hidden.addcmul(encoder(vectors, groups), gate[:, None])
        return hidden


class Gate(Method):
    """Add an encoder for each group to the shared one. Prediction then needs the group."""

    options: Options
    paper = "Han et al. (2021), Balancing out Bias"
    ranges: ClassVar = {"strength": Range(1, 1)}
    needs = ("hidden",)
    changes_head = True

    def predicts_with_group(self) -> bool:
        return self.options.strength > 0

    @hookimpl
    def setup(self, task: Task, network: Network) -> None:
        if self.options.strength > 0:
            network.encoder = Gated(network.encoder, task.n_groups, self.options.strength)
