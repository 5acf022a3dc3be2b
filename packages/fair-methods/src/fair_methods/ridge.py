"""Logistic regression that finds its own penalty, by the loss on rows that it holds out."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fair_core.nn import fit_logistic, linear

_MOST_ROWS = 20_000  # For the search. The best penalty hardly depends on the number of rows.
_STEP, _MOST_STEPS = 4.0, 8
_GAIN = 2e-4  # The fall in the loss for which a step is worth taking.


class Choice(NamedTuple):
    penalty: float
    sharpen: float  # The factor on the logits that makes up for the penalty's shrinking them.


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
    x: Tensor, labels: Tensor, weights: Tensor, n_classes: int, rng: np.random.Generator, sharpest: float = 1
) -> Choice:
    """Lower the penalty, or else raise it, until the held-out loss stops falling.

    The loss is far less noisy than accuracy or a gap, and leaves the dev rows for choosing between methods.
    But it favours a penalty that is too weak to rank the rows best, as a stronger one also makes the model
    timid. So each penalty is judged with its logits multiplied by the best factor from 1 to `sharpest`.
    """
    rows = torch.from_numpy(rng.permutation(len(x))[:_MOST_ROWS]).to(x.device)
    held = torch.from_numpy(hold_out(labels[rows].cpu().numpy(), rng)).to(x.device)
    kept, held_out = rows[~held], rows[held]
    new_x, new_labels, new_weights = x[held_out], labels[held_out], weights[held_out]
    x, labels, weights = x[kept], labels[kept], weights[kept]
    first = total_variance(x)
    if not new_weights.sum() > 0:
        return Choice(first, 1.0)

    losses: dict[int, float] = {}  # By the number of steps from the first penalty.
    factors: dict[int, float] = {}
    best, layer = 0, None
    while abs(best) < _MOST_STEPS:
        at = next((at for at in (best, best - 1, best + 1) if at not in losses), None)
        if at is None:
            break
        penalty = first * _STEP**at
        layer = fit_logistic(x, labels, weights, n_classes, penalty=penalty, start=layer, tolerance=1e-4)
        losses[at], factors[at] = _sharpened(linear(new_x, *layer), new_labels, new_weights, sharpest)
        if losses[at] < losses[best] - _GAIN:
            best = at
    weaker, stronger = (max(losses.get(best + side, 0) - losses[best], 0) + 1e-9 for side in (-1, 1))
    # The lowest point of the parabola through the best and its neighbours.
    lowest = best + (weaker - stronger) / (weaker + stronger) / 2
    tried = sorted(factors)
    return Choice(first * _STEP**lowest, float(np.interp(lowest, tried, [factors[at] for at in tried])))


def _sharpened(logits: Tensor, labels: Tensor, weights: Tensor, sharpest: float) -> tuple[float, float]:
    """The lowest mean loss that a factor on the logits gives, and that factor."""
    found = []
    for factor in np.unique(np.geomspace(1, sharpest, 16)).tolist():
        by_row = cross_entropy(factor * logits, labels, reduction="none")
        found.append((float(by_row @ weights / weights.sum()), factor))
    return min(found)
