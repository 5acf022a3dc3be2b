"""How a run reads its columns as classes and groups. A run stores this, and prediction follows it."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import BaseModel

from fair_core.data.scores import ScoreScale
from fair_core.tables import Categories, Table, intersect


class Coding(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """The model knows the first `n_classes` and `n_groups`. The rest occur only in dev or test."""

    label: str
    classes: tuple[str, ...]
    n_classes: int
    positive: int | None
    protected: tuple[str, ...]
    groups: tuple[str, ...]
    n_groups: int
    cuts: Mapping[str, tuple[float, ...]]
    inputs: tuple[str, ...]
    score: ScoreScale | None = None

    def model_groups(self, table: Table) -> np.ndarray:
        """Each row's group as the model knows it: -1 if it is missing, -2 if no train row had it."""
        if not self.protected:
            return np.full(len(table), -1)
        parts = [table.categories(column, self.cuts.get(column)) for column in self.protected]
        return intersect(parts).match(self.groups[: self.n_groups])

    def reading(self, inputs: list[str], score: ScoreScale | None) -> Self:
        return self.model_copy(update={"inputs": tuple(inputs), "score": score})


def train_first(column: Categories, train: np.ndarray) -> tuple[np.ndarray, tuple[str, ...], int]:
    """Codes and names with the categories of the `train` rows first, and how many those are.

    So nothing in dev or test changes the model's shape, or which output stands for which class.
    """
    known = np.bincount(column.codes[train] + 1, minlength=len(column.names) + 1)[1:] > 0
    order = np.argsort(~known, kind="stable")
    codes = np.append(np.argsort(order), -1)[column.codes]
    return codes, tuple(column.names[code] for code in order), int(known.sum())
