"""Logistic regression that finds its own penalty, by the loss on rows that it holds out."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fair_core.nn import fit_logistic, linear

_MOST_ROWS = 20_000  # For the search. The best penalty hardly depends on the number of rows.
_STEP = 4.0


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
    """Lower the penalty from a strong one until the held-out loss stops falling.

    The loss is far less noisy than accuracy or a gap, and leaves the dev rows for choosing between methods.
    """
    rows = torch.from_numpy(rng.permutation(len(x))[:_MOST_ROWS]).to(x.device)
    held = torch.from_numpy(hold_out(labels[rows].cpu().numpy(), rng)).to(x.device)
    (x, labels, weights), (new_x, new_labels, new_weights) = (
        (x[part], labels[part], weights[part]) for part in (rows[~held], rows[held])
    )
    penalty, layer, lowest = _STEP**2 * total_variance(x), None, np.inf
    if not new_weights.sum() > 0:
        return total_variance(x) / _STEP**2
    for _ in range(10):
        layer = fit_logistic(
            x, labels, weights, n_classes, penalty=penalty / _STEP, start=layer, tolerance=1e-4
        )
        losses = cross_entropy(linear(new_x, *layer), new_labels, reduction="none")
        loss = float(losses @ new_weights / new_weights.sum())
        if loss > lowest - 1e-4:
            break
        penalty, lowest = penalty / _STEP, loss
    return penalty
