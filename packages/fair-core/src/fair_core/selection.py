"""Choosing among candidates, by their dev metrics alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import Field

from fair_core.hookspecs import Hooks, hookimpl
from fair_core.metrics import Counts
from fair_core.plugins import BaseOptions, Selector

Metrics = Mapping[str, float]


class Floors(BaseOptions):
    min_performance: float | None = Field(None, ge=0, le=1, description="The lowest dev performance allowed.")
    min_fairness: float | None = Field(None, ge=0, le=1, description="The lowest dev fairness allowed.")

    def met_by(self, metrics: Metrics) -> bool:
        floors = {"performance": self.min_performance, "fairness": self.min_fairness}
        # The margin keeps 1 - 0.07 from missing a floor of 0.93.
        return all(floor is None or metrics[name] >= floor - 1e-12 for name, floor in floors.items())


def _defined(value: float) -> float:
    """An undefined figure ranks below every other, so that it never reads as fair."""
    return -math.inf if math.isnan(value) else value


class _Floored(Selector):
    options: Floors
    merit: Callable[..., tuple[float, float]]  # Higher is better; the second figure breaks ties.

    @hookimpl
    def select(self, candidates: Sequence[Metrics]) -> int | None:
        def rank(position: int) -> list[float]:
            return [_defined(figure) for figure in self.merit(candidates[position])]

        allowed = [position for position, metrics in enumerate(candidates) if self.options.met_by(metrics)]
        return max(allowed, key=rank, default=None)


class Dto(_Floored):
    """The candidate nearest to perfect performance and fairness."""

    paper = "Han et al. (2021), Balancing out Bias"

    def merit(self, metrics: Metrics) -> tuple[float, float]:
        return -metrics["dto"], metrics["performance"]


class BestPerformance(_Floored):
    """The best performance, among the candidates that reach min_fairness."""

    def merit(self, metrics: Metrics) -> tuple[float, float]:
        return metrics["performance"], metrics["fairness"]


class BestFairness(_Floored):
    """The best fairness, among the candidates that reach min_performance."""

    def merit(self, metrics: Metrics) -> tuple[float, float]:
        return metrics["fairness"], metrics["performance"]


def chance(counts: Counts) -> np.ndarray:
    """The balanced accuracy of a guess: one over the number of classes that occur."""
    return 1 / ((counts.overall.tp + counts.overall.fn) > 0).sum(-1)


def eligible(balanced_accuracy: Any, reference: Any, chance: Any, share: float = 0.5) -> np.ndarray:
    """Which candidates keep `share` of the reference's gain over chance.

    A model that gives everyone one class is perfectly fair, and would otherwise win on imbalanced data.
    A reference that is undefined, or no better than chance, excludes nothing.
    """
    needed = share * (np.asarray(reference) - chance)
    return (np.asarray(balanced_accuracy) - chance >= needed - 1e-12) | ~(needed > 0)


def learned_nothing(counts: Counts) -> bool:
    """Whether balanced accuracy is within two standard errors of what guessing in the same shares gives."""
    tp, fp, fn, _ = counts.overall
    occurs = tp + fn > 0
    rows = (tp + fn)[occurs]
    guessed = (tp + fp)[occurs] / rows.sum()
    error = np.sqrt((guessed * (1 - guessed) / rows).sum()) / occurs.sum()
    return bool((tp[occurs] / rows).mean() - chance(counts) <= 2 * error + 1e-12)


class Chooser:
    """Applies a selector to the candidates that are allowed."""

    def __init__(self, selector: Selector) -> None:
        self._hooks = Hooks([selector])

    def choose(self, candidates: Sequence[Metrics], allowed: np.ndarray | None = None) -> int | None:
        """The chosen candidate's position, or None where no candidate meets the rule."""
        positions = range(len(candidates)) if allowed is None else np.flatnonzero(allowed).tolist()
        if not positions:
            return None
        answer = next(self._hooks.answers("select", candidates=[candidates[i] for i in positions]))
        return None if answer is None else positions[answer]
