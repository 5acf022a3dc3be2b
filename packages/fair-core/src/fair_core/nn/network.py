"""A head's network, and what it computes for some rows."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """`encoder(vectors, groups)` gives the last hidden layer, and `output(hidden)` the logits.

    `groups` is -1 in every row unless a method predicts with the group.
    """

    def __init__(self, encoder: nn.Module, output: nn.Module, hidden_size: int) -> None:
        super().__init__()
        self.encoder, self.output, self.hidden_size = encoder, output, hidden_size

    def forward(self, vectors: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.encoder(vectors, groups)
        return hidden, self.output(hidden).float()


class Activations:
    """A model's pass over some rows, without their labels. Large tensors are computed on first use."""

    def __init__(
        self,
        network: Network,
        vectors: Callable[[], Tensor],
        groups: Tensor,
        hidden: Callable[[], Tensor],
        logits: Tensor,
    ) -> None:
        self.network, self.groups, self.logits = network, groups, logits
        self._vectors, self._hidden = vectors, hidden

    @classmethod
    @torch.no_grad()
    def of(
        cls, network: Network, vectors: Tensor, groups: Tensor, rows: Tensor | None = None
    ) -> "Activations":
        """Run `network` on `vectors`, or on those `rows` of them, a block at a time."""
        block = 2048
        parts = (
            vectors.split(block)
            if rows is None
            else (vectors.index_select(0, at) for at in rows.split(block))
        )
        network.eval()
        hidden, logits = zip(*map(network, parts, groups.split(block)), strict=True)
        return cls(
            network,
            lambda: vectors if rows is None else vectors.index_select(0, rows),
            groups,
            lambda: torch.cat(hidden).float(),
            torch.cat(logits),
        )

    @property
    def vectors(self) -> Tensor:
        """The backbone's vectors, (rows, width). Each use may copy them."""
        return self._vectors()

    @cached_property
    def hidden(self) -> Tensor:
        """The last hidden layer, (rows, hidden size)."""
        return self._hidden()

    def replace(self, logits: Tensor, hidden: Callable[[], Tensor] | None = None) -> "Activations":
        """The same rows with new logits and, if it changes too, a function that gives the hidden layer."""
        return Activations(self.network, self._vectors, self.groups, hidden or (lambda: self.hidden), logits)
