"""The head of a run with `--score`, whose vectors begin with the outside model's logits."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor, nn

from fair_core.nn import Network
from fair_core.plugins import Head


class _Logits(nn.Module):
    def forward(self, vectors: Tensor, groups: Tensor) -> Tensor:
        return vectors[:, :2]


class Score(Head):
    """Another model's scores, untouched. --score chooses it."""

    offers = ()

    def build(self, width: int, n_classes: int) -> Network:
        return Network(_Logits(), nn.Identity(), 2)

    def fit(
        self, vectors: Tensor, labels: Tensor, weights: Tensor, n_classes: int, rng: np.random.Generator
    ) -> Iterator[tuple[str, Network]]:
        yield "the score", self.build(vectors.shape[1], n_classes)
