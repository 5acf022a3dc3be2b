"""A table of results, with a row for each run, as trials."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from fair_analysis.comparing.naming import number
from fair_analysis.comparing.trials import GUARDED, STANDARD, Label, Trial, with_dto
from fair_core import FairError, listing, note
from fair_core.tables import Table, read_table

_NEEDED = ("method", "dev_performance", "dev_fairness", "test_performance", "test_fairness")
_ASSIGNMENT = re.compile(r"([^\s=,;]+)=([^\s,;]+)")
_ONLY = np.array([0])


def trials_of(source: Path | pd.DataFrame) -> list[Trial]:
    name = str(source) if isinstance(source, Path) else "The DataFrame"
    table = read_table(source)
    if missing := [column for column in _NEEDED if column not in table]:
        raise FairError(
            f"{name} is not a table of results: it has no {listing(missing)}. "
            f"It needs a row for each run, with {listing(_NEEDED)}, and may have setting and seed."
        )
    dev, test = (
        with_dto(_fractions(table, f"{split}_performance"), _fractions(table, f"{split}_fairness"))
        for split in ("dev", "test")
    )
    chances = np.full(len(table), math.nan)
    if f"dev_{GUARDED}" in table:
        dev[GUARDED] = _fractions(table, f"dev_{GUARDED}")
        if "chance" not in table:
            note(f"{name} has no column `chance`, so the guard takes it to be 0.5, as for two classes.")
        chances = _fractions(table, "chance") if "chance" in table else np.full(len(table), 0.5)
    methods = [text.strip() for text in _texts(table, "method")]
    if "" in methods:
        raise FairError(f"There is no method in {table.where(methods.index(''))}. Name it, or drop the row.")
    settings = [text.strip() for text in _texts(table, "setting")]
    labels = _labels(methods, settings)

    def row_of(figures: dict[str, np.ndarray], row: int) -> dict[str, np.ndarray]:
        return {key: values[row : row + 1] for key, values in figures.items()}

    return [
        Trial(label, seed, row_of(dev, row), row_of(test, row), entries=_ONLY, chance=chances[row], guard=0.5)
        for row, (label, seed) in enumerate(zip(labels, _seeds(table, labels), strict=True))
    ]


def _texts(table: Table, column: str) -> list[str]:
    """As they were written. The table's own accessor would read a method called `none` as missing."""
    if column not in table:
        return [""] * len(table)
    return ["" if pd.isna(cell) else str(cell) for cell in table[column]]


def _fractions(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    lowest = -math.inf if column.endswith("fairness") else 0  # fairlib's form of a gap can pass 1.
    if len(wrong := np.flatnonzero((values > 1 + 1e-9) | (values < lowest) | np.isinf(values))):
        raise FairError(
            f"{column} is {values[wrong[0]]:g} in {table.where(wrong[0])}. "
            "Give fractions from 0 to 1, not percentages."
        )
    return values


def _seeds(table: Table, labels: Sequence[Label]) -> list[int]:
    if "seed" not in table:  # Each row of a setting is then a seed of its own.
        return pd.DataFrame(labels).groupby(["method", "setting"]).cumcount().tolist()
    seeds = table.numbers("seed")
    if len(wrong := np.flatnonzero(~np.isfinite(seeds) | (seeds != np.round(seeds)))):
        raise FairError(f"The seed in {table.where(wrong[0])} is not a whole number. Correct it.")
    return [int(seed) for seed in seeds]


def _labels(methods: Sequence[str], settings: Sequence[str]) -> list[Label]:
    """A method's strength is the number in its `key=value` settings that is so named, or varies most."""
    numbers = {
        setting: {key: n for key, text in _ASSIGNMENT.findall(setting) if math.isfinite(n := number(text))}
        for setting in dict.fromkeys(settings)
    }
    values: dict[str, dict[str, set[float]]] = defaultdict(lambda: defaultdict(set))
    for method, setting in dict.fromkeys(zip(methods, settings, strict=True)):
        for key, value in numbers[setting].items():
            values[method][key].add(value)
    swept = {
        method: max(keys, key=lambda key: (key.endswith("strength"), len(keys[key])))
        for method, keys in values.items()
    }
    labels = []
    for method, setting in zip(methods, settings, strict=True):
        key = swept.get(method, "")
        strength = numbers[setting].get(key, math.nan)
        labels.append(
            Label(method, setting, plain=method.lower() == STANDARD, strength=strength, strength_name=key)
        )
    return labels
