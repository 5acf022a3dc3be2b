"""How a run reads its columns as classes and groups. A run stores this, and prediction follows it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from fair_core.data.scores import ScoreScale
from fair_core.tables import Categories, Table, intersect
from fair_core.tables.spelling import key

LabelType = Literal["text", "bool", "int64", "float32", "float64"]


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
    label_type: LabelType = "text"

    def class_values(self) -> np.ndarray:
        """The classes that the model knows, as values that equal the cells of the label."""
        names = self.classes[: self.n_classes]
        if self.label_type == "bool":
            return np.array([key(name) == key(True) for name in names])
        return (
            np.array(names, object) if self.label_type == "text" else np.array(names).astype(self.label_type)
        )

    def model_groups(self, table: Table) -> np.ndarray:
        """Each row's group as the model knows it: -1 if it is missing, -2 if no train row had it."""
        if not self.protected:
            return np.full(len(table), -1)
        parts = []
        for position, column in enumerate(self.protected):
            pieces = (group.split(" × ") for group in self.groups)
            known = list(dict.fromkeys(own[position] for own in pieces if len(own) == len(self.protected)))
            parts.append(table.categories(column, self.cuts.get(column), known).spelled_as(known))
        return intersect(parts).match(self.groups[: self.n_groups])


def label_type(declared: pa.DataType | None, classes: tuple[str, ...]) -> LabelType:
    """What the label's cells are. Where the source declares no type, what they all spell."""
    values = [key(name)[1] for name in classes]
    if declared in (pa.string(), pa.large_string()):
        return "text"
    if set(values) <= {"false", "true"}:
        return "bool"
    numbers = [value for value in values if isinstance(value, Decimal) and abs(value) < 2**63]
    if len(numbers) < len(values):
        return "text"
    if all(number == int(number) for number in numbers):
        return "int64"
    return "float32" if declared == pa.float32() else "float64"


def train_first(column: Categories, train: np.ndarray) -> tuple[np.ndarray, tuple[str, ...], int]:
    """Codes and names with the categories of the `train` rows first, and how many those are.

    So nothing in dev or test changes the model's shape, or which output stands for which class.
    """
    known = np.bincount(column.codes[train] + 1, minlength=len(column.names) + 1)[1:] > 0
    order = np.argsort(~known, kind="stable")
    codes = np.append(np.argsort(order), -1)[column.codes]
    return codes, tuple(column.names[code] for code in order), int(known.sum())
