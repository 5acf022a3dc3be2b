"""Logistic regression that finds its own penalty, by the loss on rows that it holds out."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fair_core.nn import fit_logistic, linear

_MOST_ROWS = 20_000  # For the search. The best penalty hardly depends on the number of rows.
_STEP, _MOST_STEPS = 4.0, 8
_GAIN = 2e-4  # The fall in the loss for which a step is worth taking.

Layer = tuple[Tensor, Tensor]


def hold_out(labels: np.ndarray, rng: np.random.Generator, one_in: int = 5) -> np.ndarray:
    """A mask of one in `one_in` of each class's rows, rounded down, so that no class is held out whole."""
    order = np.lexsort((rng.random(len(labels)), labels))
    places = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    held = np.empty(len(labels), bool)
    held[order] = places % one_in == one_in - 1
    return held


def total_variance(x: Tensor) -> float:
    """The unit of penalties, which makes a fit independent of the scale of `x`."""
    return float(x.var(0, correction=0).sum()) or 1.0


def choose_penalty(
    x: Tensor, labels: Tensor, weights: Tensor, n_classes: int, rng: np.random.Generator
) -> float:
    """Lower the penalty, or else raise it, until the held-out loss stops falling.

    The loss is far less noisy than accuracy or a gap, and leaves the dev rows for choosing between methods.
    """
    rows = torch.from_numpy(rng.permutation(len(x))[:_MOST_ROWS]).to(x.device)
    held = torch.from_numpy(hold_out(labels[rows].cpu().numpy(), rng)).to(x.device)
    (x, labels, weights), (new_x, new_labels, new_weights) = (
        (x[part], labels[part], weights[part]) for part in (rows[~held], rows[held])
    )
    penalty = total_variance(x)
    if not new_weights.sum() > 0:
        return penalty

    def attempt(penalty: float, start: Layer | None) -> tuple[float, Layer]:
        layer = fit_logistic(x, labels, weights, n_classes, penalty=penalty, start=start, tolerance=1e-4)
        losses = cross_entropy(linear(new_x, *layer), new_labels, reduction="none")
        return float(losses @ new_weights / new_weights.sum()), layer

    first, (lowest, layer) = penalty, attempt(penalty, None)
    for step in (1 / _STEP, _STEP):
        for _ in range(_MOST_STEPS):
            loss, next_layer = attempt(penalty * step, layer)
            if loss > lowest - _GAIN:
                break
            penalty, lowest, layer = penalty * step, loss, next_layer
        if penalty != first:
            break
    return penalty
