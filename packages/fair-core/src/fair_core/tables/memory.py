"""The reader of tables in memory: a DataFrame, or a dict of columns."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.tables.columns import column_of
from fair_core.tables.header import name_columns
from fair_core.tables.part import Origin, Part


def read_mapping(source: pd.DataFrame | Mapping[Any, Any], origin: Origin) -> Iterator[Part]:
    items = list(source.items())
    origin.header = name_columns([str(name) for name, _ in items], origin.name)
    values = dict(zip(origin.header, (value for _, value in items), strict=True))
    columns = {name: column_of(value) for name, value in _paired(values).items()}
    if single := [name for name, column in columns.items() if getattr(column, "ndim", 1) == 0]:
        raise FairError(
            f"Column {single[0]!r} is a single value. Give a list or an array, with a value a row."
        )
    lengths = {len(column): name for name, column in columns.items()}
    if len(lengths) > 1:
        sizes = listing(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise FairError(
            f"The columns of {origin.name} differ in length: {sizes}. Each needs one value a row."
        )
    yield Part(origin, columns, range(1, max(lengths, default=0) + 1))


def _paired(values: dict[str, Any]) -> dict[str, Any]:
    """`values`, with the pandas objects among them in the row order of the first."""
    values = dict(values)
    indexes = {
        name: value.index for name, value in values.items() if isinstance(value, pd.Series | pd.DataFrame)
    }
    for name, index in indexes.items():
        first, reference = next(iter(indexes.items()))
        if not index.equals(reference):
            alike = index.is_unique and reference.is_unique and len(index) == len(reference)
            if not (alike and index.isin(reference).all() and len(indexes) == len(values)):
                raise FairError(
                    f"{first!r} and {name!r} have different indexes, so their rows cannot be paired. "
                    "Put them in one DataFrame, or pass .to_numpy() of each to pair them by position."
                )
            note(f"Paired the rows of {name!r} with those of {first!r} by their index, not their position.")
            values[name] = values[name].reindex(reference)
    return values
