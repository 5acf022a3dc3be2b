"""Another model's scores, as the logits of a run that trains no model of its own."""

import hashlib
from typing import Self

import numpy as np
from pydantic import BaseModel

from fair_core.errors import FairError
from fair_core.tables import Table
from fair_core.tables.hashing import number_content

_EDGE = 1e-12  # Probabilities of 0 and 1 are moved in by this much.


def read_scores(table: Table, column: str) -> np.ndarray:
    scores = table.numbers(column)
    if not np.isfinite(scores).all():
        place = table.where(int(np.isfinite(scores).argmin()))
        raise FairError(f"The score {column!r} is missing or infinite at {place}. Fill or remove such rows.")
    return scores


class ScoreScale(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """A rising map from scores to log odds, so a threshold picks the same rows on either scale."""

    column: str
    slope: float | None = None  # None for probabilities.
    intercept: float = 0

    @classmethod
    def fit(cls, column: str, scores: np.ndarray, is_positive: np.ndarray) -> Self:
        """Scores outside 0 to 1 get the line of linear discriminant analysis."""
        low, high = (scores[is_positive == side] for side in (False, True))
        if high.mean() <= low.mean():
            raise FairError(
                f"On average, {column!r} is no higher for the positive class than for the other. "
                "Name the class that a high score stands for with --positive."
            )
        if scores.min() >= 0 and scores.max() <= 1:
            return cls(column=column)
        variance = (len(low) * low.var() + len(high) * high.var()) / len(scores)
        slope = (high.mean() - low.mean()) / max(variance, scores.var() / 100)
        intercept = np.log(len(high) / len(low)) - slope * (high.mean() + low.mean()) / 2
        return cls(column=column, slope=slope, intercept=intercept)

    def fingerprint(self, table: Table) -> str:
        return hashlib.sha256(b"".join(number_content(table.numbers(self.column)))).hexdigest()

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        if self.slope is not None:
            return (self.slope * scores + self.intercept).astype(np.float32)
        scores = scores.clip(_EDGE, 1 - _EDGE)
        return (np.log(scores) - np.log1p(-scores)).astype(np.float32)

    def prepend(self, table: Table, vectors: np.ndarray, positive: int) -> np.ndarray:
        """`vectors` after two more columns, which are the two classes' logits."""
        scores = read_scores(table, self.column)
        if self.slope is None and (outside := (scores < 0) | (scores > 1)).any():
            row = int(outside.argmax())
            raise FairError(
                f"The score is {scores[row]:g} at {table.where(row)}, but the scores of the fit were "
                "probabilities. Give scores on one scale."
            )
        logits = np.zeros((len(table), 2), np.float32)
        logits[:, positive] = self.log_odds(scores)
        return np.hstack([logits, vectors])
