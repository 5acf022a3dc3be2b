"""The offsets on the logits that best trade errors against a gap. The arrays are numpy's.

A row's offset for class c is Σ_g membership_g · offset_gc. Decisions are softened by a temperature, which
makes every rate a smooth function of the offsets, and a less noisy one than a count in a small cell.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.optimize import Bounds, minimize

from fair_core import BaseOptions
from fair_core.metrics import MIN_CELL, Counts, ratio

_BANDWIDTH = 0.3  # The temperature, in spreads of the logits, for a cell of one row. It falls as n^(-1/5).
_NOISE = 0.3  # The variance of one row's softened decision, over that of the offsets that we expect.
_KEPT_GAIN = 0.6  # Of balanced accuracy over chance. Giving everyone one class would close any gap.
_CLEAR = 0.25  # Of the way from luck to certainty, from which a guess at the group is of use.
_FIRM = 300.0  # The weight of a constraint.


class Options(BaseOptions):
    strength: float = Field(
        1.0, ge=0, le=100, description="The gap's weight against the error's. 1 minimises DTO. 0 is off."
    )
    group: Literal["inferred", "recorded"] = Field(
        "inferred",
        description="Infer a row's group from the inputs, or read the protected columns at prediction too.",
    )


@dataclass(frozen=True, kw_only=True)
class Goal:
    """Minimise (1 − performance)² + (strength · gap)², which at strength 1 is the square of DTO."""

    strength: float = 1.0
    fairness: str = "tpr_gap"  # A metric that is not about one of the three rates is taken for `tpr_gap`.
    positive: int | None = None
    balanced: bool = False  # Whether performance is balanced accuracy.
    keeps_rate: bool = False  # Whether each class must be predicted as often as before.
    min_cell: float = MIN_CELL

    @property
    def rate(self) -> str:
        return next((rate for rate in ("positive_rate", "fpr") if self.fairness.startswith(rate)), "tpr")

    def classes(self, n_classes: int) -> np.ndarray:
        """Whose rates are compared."""
        alone = self.positive is not None and self.fairness == f"{self.rate}_difference"
        return np.arange(n_classes) == self.positive if alone else np.ones(n_classes, bool)


def memberships(groups: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """One-hot rows where the group is known, and elsewhere `otherwise`: one row for all, or one each."""
    return np.where(groups[:, None] >= 0, groups[:, None] == np.arange(otherwise.shape[-1]), otherwise)


def spread(logits: np.ndarray, labels: np.ndarray) -> float:
    """How far apart the rows of one class lie in their lead over the best other class."""
    own = labels[:, None] == np.arange(logits.shape[1])
    leads = logits[own] - np.where(own, -np.inf, logits).max(1)
    means = ratio(np.bincount(labels, leads), np.bincount(labels))
    distances = np.abs(leads - means[labels])
    return float(1.5 * np.median(distances) or distances.mean() or np.abs(leads).mean() or 1)


class Objective:
    """The goal on some rows. Each of its figures is linear in the table of softened counts."""

    def __init__(
        self, logits: np.ndarray, members: np.ndarray, labels: np.ndarray, groups: np.ndarray, goal: Goal
    ) -> None:
        n_classes, n_groups = logits.shape[1], members.shape[1]
        counts = Counts.of(labels, logits.argmax(1), groups, n_classes, n_groups, min_cell=goal.min_cell)
        right = np.eye(n_classes)
        self.goal, self.shape, self.unit = goal, (n_groups, n_classes), spread(logits, labels)

        self.compared = counts.compared(goal.rate) & goal.classes(n_classes)
        under = counts.fraction(goal.rate)[1][:-1].clip(min=1)
        counted = {"tpr": right, "fpr": 1 - right, "positive_rate": np.ones_like(right)}[goal.rate]
        self.rates = counted * (self.compared / under)[:, None, :]  # (groups, true class, predicted class)
        self.scale = np.sqrt(2 / max(self.compared.any(0).sum(), 1))
        class_sizes = counts.table.sum((0, 2))
        chance = 1 / np.count_nonzero(class_sizes)
        self.recall = right * chance / class_sizes.clip(min=1)
        self.performance = self.recall if goal.balanced else right / len(labels)

        # Rows are sorted by cell and laid along the last axis, so that a cell's total is one slice's sum.
        cells = groups % (n_groups + 1) * n_classes + labels
        order = np.argsort(cells, kind="stable")
        self.filled, self.starts, self.sizes = np.unique(cells[order], return_index=True, return_counts=True)
        self.sharpness = under[self.compared].min(initial=len(labels)) ** 0.2 / _BANDWIDTH
        self.logits = np.ascontiguousarray(logits[order].T * (self.sharpness / self.unit), np.float32)
        self.members = np.ascontiguousarray(members[order].T, np.float32)
        unmoved = self._table(self._decisions(np.zeros(self.shape)))
        self.widest = float(np.linalg.norm(self._distances(unmoved)))
        self.given = counts.table.sum((0, 1)) / len(labels)
        self.floor = chance + _KEPT_GAIN * ((counts.table * self.recall).sum() - chance)

        # A group's mean offset is shrunk by how noisy its rate is, as under a normal prior.
        in_group = groups == np.arange(n_groups)[:, None]
        self.typical = in_group @ members / in_group.sum(1, keepdims=True).clip(min=1)
        self.ridge = _NOISE * max(goal.strength, 1) ** 2 / n_classes / under

    def __call__(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        """The value and the gradient, for offsets in units of the logits' spread."""
        offsets = flat.reshape(self.shape)
        decisions = self._decisions(offsets)
        value, slopes = self._of_table(self._table(decisions))
        by_row = slopes.reshape(-1, self.shape[1])[self.filled].T.astype(np.float32).repeat(self.sizes, 1)
        by_row -= (by_row * decisions).sum(0)
        gradient = self.sharpness * (self.members @ (by_row * decisions).T)
        means = self.typical @ offsets
        value += (self.ridge * means**2).sum() + 1e-7 * flat @ flat
        return value, (gradient + 2 * self.typical.T @ (self.ridge * means) + 2e-7 * offsets).ravel()

    def _decisions(self, offsets: np.ndarray) -> np.ndarray:
        scores = self.logits + (self.sharpness * offsets.T).astype(np.float32) @ self.members
        scores -= scores.max(0)
        np.exp(np.maximum(scores, -30, out=scores), out=scores)  # Subnormal numbers are slow.
        return scores / scores.sum(0)

    def _table(self, decisions: np.ndarray) -> np.ndarray:
        n_groups, n_classes = self.shape
        table = np.zeros(((n_groups + 1) * n_classes, n_classes))
        table[self.filled] = np.add.reduceat(decisions, self.starts, 1).T
        return table.reshape(-1, n_classes, n_classes)

    def _distances(self, table: np.ndarray) -> np.ndarray:
        """Of each compared rate from its class's mean, scaled so that their norm is the gap.

        That is exact for two groups. For more it is smooth, and moves every group rather than two.
        """
        rates = (table[:-1] * self.rates).sum(1)
        return (rates - rates.sum(0) / self.compared.sum(0).clip(min=1)) * self.compared * self.scale

    def _of_table(self, table: np.ndarray) -> tuple[float, np.ndarray]:
        distances, weight = self._distances(table), self.goal.strength**2
        gap, error = float(np.linalg.norm(distances)), 1 - (table * self.performance).sum()
        # A guess at the group can also predict the class. Accuracy must not be bought with a wider gap.
        wider = max(gap - self.widest, 0)
        short = max(self.floor - (table * self.recall).sum(), 0)
        moved = (table.sum((0, 1)) / self.sizes.sum() - self.given) * self.goal.keeps_rate
        firm = _FIRM * max(weight, 1)
        value = error**2 + weight * gap**2 + firm * (wider**2 + short**2 + moved @ moved)
        slopes = np.zeros_like(table) - error * self.performance
        slopes += firm * (moved / self.sizes.sum() - short * self.recall)
        slopes[:-1] += (weight + firm * wider / (gap or 1)) * self.scale * distances[:, None, :] * self.rates
        return float(value), 2 * slopes


def _solve(objective: Objective, start: np.ndarray, reach: np.ndarray | float = np.inf) -> np.ndarray:
    """The best offsets that lie within `reach` of `start`. All are in logits."""
    first, low, high = ((at / objective.unit).ravel() for at in (start, start - reach, start + reach))
    limits = {"maxiter": 100, "ftol": 1e-7, "gtol": 1e-5}
    found = minimize(objective, first, jac=True, method="L-BFGS-B", bounds=Bounds(low, high), options=limits)
    return objective.unit * found.x.reshape(objective.shape)


def fit_offsets(
    logits: np.ndarray, members: np.ndarray, labels: np.ndarray, groups: np.ndarray, goal: Goal
) -> np.ndarray:
    """The offsets, (groups, classes), for rows that are given the class with the highest logit.

    logits: (rows, classes). members: (rows, groups), each row summing to 1. Rows of group -1 count towards
    performance alone. At strength 0, or if no two groups can be compared, the offsets are 0.

    Guessed memberships blur the groups, so their offsets may lie up to twice as far apart as those of the
    true groups. Unbounded, a poor guess would be amplified until it re-ranked the rows by its proxies.
    """
    offsets = np.zeros((members.shape[1], logits.shape[1]))
    if not (goal.strength and len(labels)):
        return offsets
    true = memberships(groups, otherwise=members)
    by_true_group = Objective(logits, true, labels, groups, goal)
    if not by_true_group.compared.any():
        return offsets
    offsets = _solve(by_true_group, offsets)
    if not np.array_equal(true, members):
        reach = np.ptp(offsets[by_true_group.compared.any(1)], axis=0) / 2
        offsets = _solve(Objective(logits, members, labels, groups, goal), offsets, reach)
    return offsets


def caution(members: np.ndarray, groups: np.ndarray, cure: str) -> str:
    """What to tell the user if `members` hardly follow the known `groups`, and otherwise nothing."""
    known = groups >= 0
    luck = np.square(np.bincount(groups[known]) / known.sum()).sum()
    if members[known, groups[known]].mean() - luck >= _CLEAR * (1 - luck):
        return ""
    return (
        "The inputs say little about the group, so offsets by the inferred group close little of the gap. "
        f"If the group may be read at prediction, use {cure}."
    )
