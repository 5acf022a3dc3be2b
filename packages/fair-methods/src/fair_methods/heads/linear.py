"""Logistic regression on the backbone's vectors."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from fair_core import BaseOptions, Head
from fair_core.nn import Linear, Network, fit_logistic, linear
from fair_methods.heads.embedding import is_embedding
from fair_methods.ridge import choose_penalty

_SHARPEST = 3.0
_FAINT = 0.02  # Of the mean variance. Directions with less are mostly noise, and are stretched no further.


class Options(BaseOptions):
    penalty: float | None = Field(
        None,
        gt=0,
        description="The L2 penalty, 1 / C. Default: the best by the loss on a fifth of the train rows.",
    )
    whiten: float | None = Field(
        None,
        ge=0,
        le=1,
        description="How far the penalty spares the directions in which the vectors vary little. "
        "Default: 0.5 for an embedding whose penalty is not given, and otherwise 0.",
    )
    sharpen: float | None = Field(
        None,
        gt=0,
        le=100,
        description="A factor on the logits. Default: chosen with the penalty if whitening, and otherwise 1.",
    )


def whitener(x: Tensor, power: float) -> Tensor:
    """The matrix that raises the variance along each principal direction of `x` to 1 − `power`."""
    centred = (x - x.mean(0)).T.contiguous()
    variances, directions = torch.linalg.eigh(linear(centred, centred))
    relative = variances.clamp(min=0) / variances.mean().clamp(min=1e-30)
    return (directions * (relative + _FAINT) ** (-power / 2)).T.contiguous()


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
        penalty, whiten, sharpen = self.options.penalty, self.options.whiten, self.options.sharpen
        if whiten is None:
            whiten = 0.5 if penalty is None and is_embedding(vectors[:1000].cpu().numpy()) else 0.0
        stretch = whitener(vectors, whiten) if whiten else None
        x = vectors if stretch is None else linear(vectors, stretch)
        if penalty is None:
            choice = choose_penalty(x, labels, weights, n_classes, rng, sharpest=_SHARPEST if whiten else 1)
            penalty, sharpen = choice.penalty, sharpen or choice.sharpen
        sharpen = sharpen or 1.0
        self.options = Options(penalty=penalty, whiten=whiten, sharpen=sharpen)

        weight, bias = fit_logistic(x, labels, weights, n_classes, penalty=penalty)
        if stretch is not None:
            weight = weight @ stretch
        network = self.build(vectors.shape[1], n_classes)
        network.output.load_state_dict({"weight": sharpen * weight, "bias": sharpen * bias})
        yield f"penalty {penalty:.3g}", network
