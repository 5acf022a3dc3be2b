"""From logits to predicted classes."""

import math

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from fair_core.config.resolved import Config
from fair_core.config.schema import parse_threshold
from fair_core.data.coding import Coding


class Decision(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """The class with the highest logit plus offset. With a `cut`: positive from those log odds up."""

    offsets: tuple[float, ...] = ()
    cut: float | None = None
    positive: int = 1

    def __call__(self, logits: Tensor) -> Tensor:
        if self.cut is not None:
            return torch.where(_log_odds(logits, self.positive) >= self.cut, self.positive, 1 - self.positive)
        if self.offsets:
            logits = logits + logits.new_tensor(self.offsets)
        return logits.max(1).indices

    def shifts(self, logits: Tensor) -> Tensor:
        """The rule as a number to add to each class's logit."""
        shifts = logits.new_tensor(self.offsets or [0.0] * logits.shape[1])
        if self.cut is not None:
            shifts[self.positive] = -self.cut
        return shifts


def probabilities(logits: Tensor) -> np.ndarray:
    return logits.double().softmax(1).cpu().numpy()


def _log_odds(logits: Tensor, positive: int) -> Tensor:
    return (logits[:, positive] - logits[:, 1 - positive]).double()


def fit_decision(
    config: Config, coding: Coding, shares: np.ndarray, logits: Tensor, labels: np.ndarray
) -> Decision:
    """The rule for a model that was trained on the class `shares` and gives these dev `logits`."""
    if config.threshold is None and not coding.score:
        if config.metrics.performance != "balanced_accuracy":
            return Decision()
        return Decision(offsets=tuple(-np.log(np.where(shares > 0, shares, 1))))
    kind, value = parse_threshold(config.threshold or "0.5")
    positive = coding.positive or 0
    if kind == "at":
        cut = coding.score.log_odds(np.array([value]))[0] if coding.score else math.log(value / (1 - value))
        return Decision(cut=cut, positive=positive)
    odds = _log_odds(logits, positive).cpu().numpy()
    lowest = _reaching(odds[labels == positive], value) if kind == "tpr" else _nearest(odds, value)
    below = odds[odds < lowest]  # Halfway to the next row, so that rounding moves no row across.
    return Decision(cut=(lowest + below.max()) / 2 if len(below) else lowest - 1, positive=positive)


def _reaching(odds: np.ndarray, share: float) -> float:
    """The highest of `odds` from which at least that share of them is selected."""
    needed = max(math.ceil(share * len(odds) - 1e-9), 1)
    return float(np.sort(odds)[-needed])


def _nearest(odds: np.ndarray, share: float) -> float:
    """The one of `odds` from which the nearest share to that is selected, as tied rows go together."""
    levels, counts = np.unique(odds, return_counts=True)
    selected = counts[::-1].cumsum()[::-1]
    return float(levels[np.abs(selected - share * len(odds)).argmin()])
