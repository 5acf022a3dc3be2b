"""Measurements such as age, which must be cut into bins before they can be labels or groups."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from fair_core.errors import FairError
from fair_core.tables.columns import is_numeric
from fair_core.tables.spelling import as_words, fold, number_name
from fair_core.tables.table import Table

# Ages 0–90 and class ids 0–90 are the same numbers. Only the name tells them apart.
_MEASURED = re.compile(r"(?<![a-z])(age|years|months|days|hours|duration|count|amount)(?![a-z])")
_CODED = re.compile(r"(?<![a-z])(id|code|class)$")


def refuse_measurement(table: Table, name: str) -> None:
    """Raise if the column holds a measurement, not codes for classes or groups."""
    if table.kind(name) != "number":
        return
    column = table.stored(name)
    if is_numeric(column) and len(pc.unique(column)) <= 10:  # Spares a copy of a long column of labels.
        return
    numbers = table.numbers(name)
    numbers = numbers[np.isfinite(numbers)]
    values = np.unique(numbers)
    if len(values) <= 10:
        return
    words = as_words(table.find(name))
    numbered = values[0] in (-1, 0, 1) and len(values) >= 0.75 * values[-1]
    coded = _CODED.search(words) or (not _MEASURED.search(words) and (numbered or len(values) <= 20))
    if coded and (values == values.round()).all():
        return
    thirds = np.quantile(numbers, [1 / 3, 2 / 3], method="lower")
    edges = ",".join(dict.fromkeys(number_name(float(f"{edge:.4g}")) for edge in thirds))
    raise FairError(
        f"Column {name!r} looks like a measurement: it has {len(values):,} values, from {values[0]:g} to "
        f"{values[-1]:g}. Bin it, as in --cut {name}={edges}. If the numbers are codes, end the column's "
        "name with _code."
    )


def parse_cuts(texts: Iterable[str]) -> dict[str, list[float]]:
    """`["age=25,40"]` as `{"age": [25.0, 40.0]}`."""
    cuts: dict[str, list[float]] = {}
    for text in texts:
        name, _, listed = (part.strip() for part in text.rpartition("="))
        try:
            edges = [float(edge) for edge in listed.split(",")]
        except ValueError:
            edges = [math.nan]
        rising = all(low < high for low, high in pairwise(edges))
        if not (name and rising and all(map(math.isfinite, edges))):
            raise FairError(
                f"Cannot read --cut {text!r}. Give a column and rising edges, as in age=25,40,60."
            )
        if fold(name) in map(fold, cuts):
            raise FairError(f"--cut names the column {name!r} twice. Give all its edges at once.")
        cuts[name] = edges
    return cuts
