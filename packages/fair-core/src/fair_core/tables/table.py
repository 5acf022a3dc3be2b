"""A table of cells as they came, with accessors that give a column a type."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fair_core.errors import listing
from fair_core.tables import cells
from fair_core.tables.categories import Categories, bins, group_spellings, in_one_pair
from fair_core.tables.cells import Kind
from fair_core.tables.columns import (
    Column,
    alike_arrays,
    as_array,
    distinct,
    is_blank,
    is_numeric,
    is_scalar,
    join,
    objects,
    recode,
    value_type,
)
from fair_core.tables.hashing import content
from fair_core.tables.part import Part, candidates, find
from fair_core.tables.spelling import Spellings


class Table:
    """Rows from one or more sources. Make one with `read_table`."""

    def __init__(self, parts: Sequence[Part], order: np.ndarray | None = None) -> None:
        self._parts = tuple(parts)
        self._order = order  # Each row's position in the parts laid end to end, if they are interleaved.
        self._starts = np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {listing(self.names)}>"

    @property
    def names(self) -> list[str]:
        """The data columns: without empty ones or a saved index, which can still be asked for by name."""
        return _union(part.names for part in self._parts)

    @cached_property
    def header(self) -> dict[str, str]:
        """Every column's name, with the spelling that its source gave it."""
        spelled = {name: cell for part in self._parts[::-1] for name, cell in part.origin.header.items()}
        return {name: spelled.get(name, name) for name in _union(part.columns for part in self._parts)}

    @property
    def folder(self) -> Path:
        return self._parts[0].origin.folder

    def find(self, name: str) -> str:
        """The column's own name, whatever the case and spaces of `name`."""
        return find(name, self.header, listing(dict.fromkeys(part.origin.name for part in self._parts)))

    def __contains__(self, name: object) -> bool:
        return any(candidates(str(name), part.columns) for part in self._parts)

    def __getitem__(self, name: str) -> Any:
        """The cells as they came: a Series, or an array of shape (rows, ...) for a column of arrays."""
        column = self.stored(name)
        if (array := as_array(column)) is not None:
            return array
        if isinstance(column, pa.ChunkedArray) and is_scalar(column):
            return column.cast(value_type(column)).to_pandas().rename(self.find(name))
        return pd.Series(objects(column), dtype=object, name=self.find(name))

    def stored(self, name: str) -> Column:
        """The column in the form in which it is kept: an Arrow or a numpy array."""
        column = join([part.column(name) for part in self._parts])
        if self._order is None:
            return column
        return column[self._order] if isinstance(column, np.ndarray) else column.take(self._order)

    def take(self, rows: Sequence[int] | np.ndarray | slice) -> "Table":
        """The rows picked by positions, a mask or a slice."""
        picked = np.arange(len(self)) if self._order is None else self._order
        picked = picked[rows if isinstance(rows, slice) or len(rows) else []]
        owners = np.searchsorted(self._starts, picked, side="right") - 1
        parts = [part.take(picked[owners == n] - self._starts[n]) for n, part in enumerate(self._parts)]
        interleaved = (np.diff(owners) < 0).any()
        order = np.argsort(np.argsort(owners, kind="stable")) if interleaved else None
        return Table([part for part in parts if len(part)] or parts[:1], order)

    def where(self, row: int) -> str:
        """Where a row came from, such as "line 12 of data.csv"."""
        position = range(len(self))[row] if self._order is None else self._order[row]
        owner = int(np.searchsorted(self._starts, position, side="right")) - 1
        return self._parts[owner].where(position - self._starts[owner])

    def kind(self, name: str) -> Kind:
        columns = [part.column(name) for part in self._parts]
        if all(map(is_blank, columns)):
            return "empty"
        if all(map(is_numeric, columns)):
            return "number"
        if not all(map(is_scalar, columns)):
            return "array" if alike_arrays(columns) else "object"
        return cells.kind(*self._laid(map(distinct, columns)))

    def numbers(self, name: str) -> np.ndarray:
        """The column as float64, with NaN for missing cells."""
        return self._ordered([cells.numbers(part, name) for part in self._parts])

    def texts(self, name: str) -> list[str]:
        """The column as text, with "" for missing cells."""
        codes, values = self._laid(cells.spelled(part, name) for part in self._parts)
        texts = pc.if_else(Spellings.of(values).missing, "", values)
        return np.array([*texts.to_pylist(), ""], object)[codes].tolist()

    def paths(self, name: str) -> list[Path | None]:
        """The column as paths, each relative to the folder of its row's file."""
        return self._ordered([cells.paths(part, name) for part in self._parts]).tolist()

    def categories(
        self, name: str, cut: Sequence[float] | None = None, known: Sequence[str] = ()
    ) -> Categories:
        """The column as categories, or as the bins between the edges `cut`.

        `known` are the names that training found in it, which tell whether a cell such as `none` is one.
        """
        if cut is not None:
            markers = sum((cells.number_markers(part, name) for part in self._parts), Counter[str]())
            # A float32 0.7 lies just under the float64 edge 0.7.
            single = all(getattr(part.column(name), "type", None) == pa.float32() for part in self._parts)
            numbers = self.numbers(name).astype(np.float32 if single else np.float64, copy=False)
            return replace(bins(numbers, cut), markers=tuple(sorted(markers.items())))
        pieces = [cells.spelled(part, name) for part in self._parts]
        meanings, markers_missing = [], cells.markers_are_missing(self._parts, name, known)
        for part, (_, values) in zip(self._parts, pieces, strict=True):
            meanings += cells.meanings(part, name, values, markers_missing)
        codes, values = self._laid(pieces)
        return group_spellings(codes, values.to_pylist(), in_one_pair(meanings, len(self._parts) > 1))

    def declared_type(self, name: str) -> pa.DataType | None:
        """The type that the first source gave the column. None for a text file, and for mixed cells."""
        part = self._parts[0]
        column = part.columns[part.find(name)]
        return None if part.origin.delimiter or isinstance(column, np.ndarray) else value_type(column)

    def fingerprint(self, names: Iterable[str]) -> str:
        """A hash of these columns' cells, in order."""
        digest = hashlib.sha256()
        for name in names:
            for block in content(self.stored(name)):
                digest.update(block)
        return digest.hexdigest()

    def _ordered(self, arrays: list[np.ndarray]) -> np.ndarray:
        whole = arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
        return whole if self._order is None else whole[self._order]

    def _laid(self, pieces: Iterable[tuple[np.ndarray, pa.Array]]) -> tuple[np.ndarray, pa.Array]:
        """Each part's codes and distinct values, laid end to end."""
        codes, values, offset = [], [], 0
        for own_codes, own_values in pieces:
            codes.append(recode(own_codes, np.arange(len(own_values)) + offset) if offset else own_codes)
            values.append(own_values)
            offset += len(own_values)
        return self._ordered(codes), pa.concat_arrays(values)


def concat(tables: Iterable[Table]) -> Table:
    """One table after another. A column that some of them lack is an error only when it is asked for."""
    tables = list(tables)
    parts = [part for table in tables for part in table._parts]
    if all(table._order is None for table in tables):
        return Table(parts)
    starts = np.cumsum([0, *map(len, tables)])
    orders = (np.arange(len(table)) if table._order is None else table._order for table in tables)
    return Table(parts, np.concatenate([order + start for order, start in zip(orders, starts, strict=False)]))


def _union(lists: Iterable[Iterable[str]]) -> list[str]:
    names: dict[str, None] = {}
    for own in lists:
        names |= dict.fromkeys([name for name in own if not candidates(name, names)])
    return list(names)
