"""Logistic regression on the backbone's vectors."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from fair_core import BaseOptions, Head
from fair_core.nn import Linear, Network, fit_logistic
from fair_methods.ridge import choose_penalty


class Options(BaseOptions):
    penalty: float | None = Field(
        None,
        gt=0,
        description="The L2 penalty, 1 / C. Default: the best by the loss on a fifth of the train rows.",
    )


class _Vectors(nn.Module):
    def forward(self, vectors: Tensor, groups: Tensor) -> Tensor:
        return vectors


class LinearHead(Head):
    """Logistic regression. Its hidden layer is the backbone's vector."""

    options: Options
    name = "linear"
    offers = ("hidden", "weights")

    def build(self, width: int, n_classes: int) -> Network:
        return Network(_Vectors(), Linear(width, n_classes), width)

    def fit(
        self, vectors: Tensor, labels: Tensor, weights: Tensor, n_classes: int, rng: np.random.Generator
    ) -> Iterator[tuple[str, Network]]:
        penalty = self.options.penalty or choose_penalty(vectors, labels, weights, n_classes, rng)
        self.options = Options(penalty=penalty)
        weight, bias = fit_logistic(vectors, labels, weights, n_classes, penalty=penalty)
        network = self.build(vectors.shape[1], n_classes)
        network.output.load_state_dict({"weight": weight, "bias": bias})
        yield f"penalty {penalty:.3g}", network
