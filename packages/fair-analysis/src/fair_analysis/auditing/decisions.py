"""The rows to audit, as codes: what was decided, what was true, and for whom."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fair_analysis.auditing.wording import count_rows
from fair_core import FairError, note
from fair_core.tables import Categories


@dataclass(frozen=True)
class Decisions:
    classes: tuple[str, ...]
    outcomes: tuple[str, ...]  # Each class as a reader would name it, such as "default = 1".
    positive: int | None
    predictions: np.ndarray  # -1 where it is missing.
    labels: np.ndarray | None = None  # Likewise.
    scores: Mapping[int, np.ndarray] = field(default_factory=dict)  # By class.
    weights: np.ndarray | None = None
    groups: Mapping[str, Categories] = field(default_factory=dict)
    rule: str = ""  # How the predictions came about, as a sentence.
    decided: bool = True  # False for a split at the median, which predicts nothing and so makes no errors.

    def take(self, rows: np.ndarray) -> Self:
        """The rows that a mask or positions pick."""
        if rows.dtype == bool and rows.all():
            return self
        return replace(
            self,
            predictions=self.predictions[rows],
            labels=None if self.labels is None else self.labels[rows],
            scores={c: scores[rows] for c, scores in self.scores.items()},
            weights=None if self.weights is None else self.weights[rows],
            groups={name: replace(found, codes=found.codes[rows]) for name, found in self.groups.items()},
        )

    def complete(self) -> Self:
        """Without the rows that have no prediction, or weight 0."""
        kept = self.predictions >= 0
        if lacking := int((~kept).sum()):
            note(f"Left out {count_rows(lacking)} with no prediction or score.")
        if self.weights is not None and (weightless := int((kept & (self.weights == 0)).sum())):
            note(f"Left out {count_rows(weightless)} of weight 0.")
            kept &= self.weights > 0
        if not kept.any():
            raise FairError("No row has both a prediction and a weight above 0. Check the columns you named.")
        return self.take(kept)

    def by_score(self) -> Self:
        """The rows in the order of their one score, which spares a sort for each group's ROC AUC."""
        columns = list(self.scores.values())
        return self.take(np.argsort(columns[0])) if len(columns) == 1 else self
