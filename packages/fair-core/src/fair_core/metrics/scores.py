"""The metrics that need more than counts: ROC AUC from the scores, leakage from the hidden layer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fair_core.hookspecs import hookimpl
from fair_core.metrics.counts import mean_defined, ratio
from fair_core.plugins import Metric


@dataclass(frozen=True)
class Outcome:
    """What a model made of some rows. Classes and groups are codes; group -1 is unknown."""

    labels: np.ndarray
    predictions: np.ndarray
    groups: np.ndarray
    scores: np.ndarray | None = None  # (rows, classes), higher for a likelier class.
    weights: np.ndarray | None = None
    hidden: Callable[[], np.ndarray] | None = None  # Computes the last hidden layer, (rows, width).

    def take(self, rows: np.ndarray) -> Self:
        hidden = self.hidden
        return type(self)(
            labels=self.labels[rows],
            predictions=self.predictions[rows],
            groups=self.groups[rows],
            scores=None if self.scores is None else self.scores[rows],
            weights=None if self.weights is None else self.weights[rows],
            hidden=None if hidden is None else lambda: hidden()[rows],
        )


def roc_auc(is_positive: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The chance that a positive row outscores a negative one, a tie counting half. NaN without both.

    scikit-learn gives the same figure, but importing it would add half to the time of a small run.
    """
    is_positive = np.asarray(is_positive, bool)
    if np.isnan(scores).any():
        return math.nan
    positives, mass = _sorted(scores, weights, is_positive)
    negatives, negative_mass = _sorted(scores, weights, ~is_positive)
    below = np.zeros(len(negatives) + 1)  # The weight of the negatives under each place among them.
    np.cumsum(negative_mass, out=below[1:])
    wins = (mass * below[negatives.searchsorted(positives, "left")]).sum()
    wins_and_ties = (mass * below[negatives.searchsorted(positives, "right")]).sum()
    return float(ratio((wins + wins_and_ties) / 2, mass.sum() * below[-1]))


def _sorted(
    scores: np.ndarray, weights: np.ndarray | None, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The scores of `rows` in rising order, and their weights."""
    taken = scores[rows]
    mass = np.broadcast_to(1.0, len(taken)) if weights is None else weights[rows].astype(float, copy=False)
    if (taken[1:] >= taken[:-1]).all():  # An audit sorts its rows once, for all its groups.
        return taken, mass
    if weights is None:
        return np.sort(taken), mass
    order = np.argsort(taken)
    return taken[order], mass[order]


class RocAuc(Metric):
    """The area under the ROC curve; with more than two classes, the mean of each against the rest."""

    measures = "performance"

    @hookimpl
    def evaluate(self, outcome: Outcome) -> dict[str, float]:
        if outcome.scores is None:
            return {"roc_auc": math.nan}
        n_classes = outcome.scores.shape[1]
        classes = [1] if n_classes == 2 and (outcome.labels < 2).all() else range(n_classes)
        areas = [roc_auc(outcome.labels == c, outcome.scores[:, c], outcome.weights) for c in classes]
        return {"roc_auc": float(mean_defined(np.array(areas)))}


class Leakage(Metric):
    """A linear probe's held-out balanced accuracy at telling the group from the hidden layer."""

    @hookimpl
    def evaluate(self, outcome: Outcome) -> dict[str, float]:
        from sklearn.linear_model import LogisticRegression
        from sklearn.metrics import balanced_accuracy_score
        from sklearn.model_selection import cross_val_predict
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        folds = 3
        codes, sizes = np.unique(outcome.groups[outcome.groups >= 0], return_counts=True)
        if outcome.hidden is None or (sizes >= folds).sum() < 2:
            return {"leakage": math.nan}
        rows = np.isin(outcome.groups, codes[sizes >= folds])
        probe = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
        guesses = cross_val_predict(probe, outcome.hidden()[rows], outcome.groups[rows], cv=folds)
        return {"leakage": float(balanced_accuracy_score(outcome.groups[rows], guesses))}
