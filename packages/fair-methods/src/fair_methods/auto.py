"""A short search on dev over the few combinations that win in `benchmarks/tradeoff.py`.

Each is a head followed by `thresholds`, trained on the rows as they are or on balanced weights. The list is
short, and scored out of fold on the train and dev rows together, so that the choice does not chase noise.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, Literal

import numpy as np
from pydantic import Field

from fair_core import BaseOptions, Config, Prepared, Recipe
from fair_methods.heads.embedding import is_embedding

_AMPLE_DEV = 20_000  # Rows, from which cross-fitting is not worth its time.
# With fewer rows, the MLP's luckiest epoch beats the other heads on dev, and then loses on new rows.
_MLP_ROWS = 2_000


class Options(BaseOptions):
    cross_fit: bool = Field(
        True,
        description=f"Under {_AMPLE_DEV:,} dev rows, train on train and dev together, and choose by "
        "out-of-fold predictions.",
    )
    group: Literal["inferred", "recorded"] = Field(
        "inferred", description="With recorded, the model may read the protected columns at prediction."
    )


def _cell_sizes(prepared: Prepared, rows: np.ndarray) -> np.ndarray:
    n_classes, n_groups = len(prepared.coding.classes), len(prepared.coding.groups)
    known = rows[prepared.groups[rows] >= 0]
    return np.bincount(prepared.labels[known] * n_groups + prepared.groups[known], None, n_classes * n_groups)


def is_shifted(prepared: Prepared) -> bool:
    """Whether the (class, group) cells have other shares on dev than on train, by more than chance gives."""
    train, dev = _cell_sizes(prepared, prepared.train), _cell_sizes(prepared, prepared.dev)
    if not (train.any() and dev.any()):
        return False
    distance = np.abs(train / train.sum() - dev / dev.sum()).sum() / 2
    by_chance = np.sqrt(np.count_nonzero(train + dev) / min(train.sum(), dev.sum()))
    return bool(distance > 0.05 + by_chance)


def is_large(prepared: Prepared) -> bool:
    rows = len(prepared.train) + len(prepared.dev)
    return prepared.vectors is None or rows > 20_000 or rows * prepared.vectors.shape[1] > 10_000_000


def heads_for(prepared: Prepared, config: Config) -> list[str]:
    """Simplest first, as the first wins a tie. A head that the user chose is the only one."""
    if config.head.name != "mlp" or prepared.vectors is None:
        return [config.head.name]
    heads = ["linear"]
    if not is_embedding(prepared.vectors[prepared.train[:1000]]):
        heads.append("trees")
    if len(prepared.train) + len(prepared.dev) >= _MLP_ROWS:
        heads.append("mlp")
    return heads


class Auto(Recipe):
    """Try the few combinations of head and methods that usually win, and keep the best on dev."""

    options: Options

    def configs(self, prepared: Prepared, config: Config) -> Iterator[dict[str, Any]]:
        frozen = prepared.vectors is not None and config.data.score is None
        crossed = config.train.folds or (self.options.cross_fit and frozen and len(prepared.dev) < _AMPLE_DEV)
        trainings: list[list[str]] = [[]]
        if "weights" in config.head.offers and (prepared.groups[prepared.train] >= 0).any():
            trainings.append(["bteo"])
        strengths = [1.0]
        if crossed and is_shifted(prepared):
            # The pooled rows would reward a bias that pays on train alone, so only firm repairs compete.
            trainings, strengths = trainings[-1:], [2.0]
        if config.selector.name != "dto" or any(value is not None for _, value in config.selector.options):
            strengths = [0.5, 1.0, 2.0, 4.0]  # The rule asks for another point of the trade-off than DTO's.
        for head in heads_for(prepared, config):
            slow = head == "mlp"  # It is trained once, and with fewer folds.
            folds = config.train.folds or (3 if slow or is_large(prepared) else 5)
            for training, strength in product(trainings[-1:] if slow else trainings, strengths):
                yield {
                    "head.model": head,
                    "methods": [*training, "thresholds"],
                    "thresholds.strength": strength,
                    "thresholds.group": self.options.group,
                    "train.folds": folds if crossed else None,
                }
