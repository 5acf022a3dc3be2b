"""A table of cells as they came, with accessors that give a column a type."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fair_core.errors import FairError, listing
from fair_core.tables.categories import Categories, bins, group_spellings
from fair_core.tables.columns import (
    Column,
    as_array,
    distinct,
    is_blank,
    is_numeric,
    is_scalar,
    join,
    objects,
    recode,
    to_json,
    value_type,
)
from fair_core.tables.part import Part, candidates, find
from fair_core.tables.spelling import Spellings, matches

Kind = Literal["number", "text", "date", "array", "object", "empty"]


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

    @property
    def header(self) -> dict[str, str]:
        """Every column's name, with the spelling that its source gave it."""
        spelled = {name: cell for part in self._parts[::-1] for name, cell in part.origin.header.items()}
        return {name: spelled.get(name, name) for name in _union(part.columns for part in self._parts)}

    @property
    def folder(self) -> Path:
        return self._parts[0].origin.folder

    def find(self, name: str) -> str:
        """The column's own name, whatever the case and spaces of `name`."""
        known = _union(part.columns for part in self._parts)
        return find(name, known, listing(dict.fromkeys(part.origin.name for part in self._parts)))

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
            return "array" if _one_shape(columns) else "object"
        codes, values = self._laid(map(distinct, columns))
        cells = Spellings.of(values)
        if cells.missing.all():
            return "empty"
        if cells.are_dates():
            return "date"
        # A slip among many numbers must not make categories of them all: `numbers` says where it is.
        slips = ~cells.number & ~cells.no_number
        few = slips.sum() <= 3 and cells.number.sum() > 20 and np.append(slips, False)[codes].mean() <= 0.05
        return "number" if (few or cells.are_numbers()) and not cells.have_codes() else "text"

    def numbers(self, name: str) -> np.ndarray:
        """The column as float64, with NaN for missing cells."""
        return self._ordered([_numbers(part, name) for part in self._parts])

    def texts(self, name: str) -> list[str]:
        """The column as text, with "" for missing cells."""
        codes, values = self._laid(_distinct(part, name) for part in self._parts)
        texts = pc.if_else(Spellings.of(values).missing, "", values)
        return np.array([*texts.to_pylist(), ""], object)[codes].tolist()

    def paths(self, name: str) -> list[Path | None]:
        """The column as paths, each relative to the folder of its row's file."""
        found = []
        for part in self._parts:
            codes, values = _distinct(part, name)
            cells = Spellings.of(values)
            texts = pc.replace_substring(pc.if_else(cells.missing, "", cells.texts), "\\", "/").to_pylist()
            paths = [part.origin.folder / text if text else None for text in texts]
            found.append(np.array([*paths, None], object)[codes])
        return self._ordered(found).tolist()

    def categories(self, name: str, cut: Sequence[float] | None = None) -> Categories:
        """The column as categories, or as the bins between the edges `cut`."""
        found = [] if cut is not None and is_numeric(self.stored(name)) else self._parts
        pieces = [_distinct(part, name) for part in found]
        if cut is not None:
            binned = bins(self.numbers(name), cut)
            if not pieces:
                return binned
            codes, values = self._laid(pieces)
            absent = pc.if_else(Spellings.of(values).no_number, None, "0").to_pylist()
            return replace(binned, markers=group_spellings(codes, values.to_pylist(), absent).markers)
        meanings = [
            meaning
            for part, (_, values) in zip(found, pieces, strict=True)
            for meaning in _meanings(part, name, values)
        ]
        codes, values = self._laid(pieces)
        return group_spellings(codes, values.to_pylist(), meanings)

    def fingerprint(self, names: Iterable[str]) -> str:
        """A hash of these columns' cells, in order."""
        digest = hashlib.sha256()
        for name in names:
            for block in _content(self.stored(name)):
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


def _one_shape(columns: list[Column]) -> bool:
    arrays = [as_array(column) for column in columns]
    shapes = {None if array is None else array.shape[1:] for array in arrays}
    return len(shapes) == 1 and None not in shapes


def _distinct(part: Part, name: str) -> tuple[np.ndarray, pa.Array]:
    column = part.column(name)
    if isinstance(column, np.ndarray) and column.shape[1:] == (1,):  # Labels are often saved as (rows, 1).
        column = pa.chunked_array([column[:, 0].tolist()])
    if not is_scalar(column):
        raise FairError(
            f"Column {name!r} of {part.origin.name} holds arrays or objects. It needs one value a row."
        )
    return distinct(column)


def _numbers(part: Part, name: str) -> np.ndarray:
    column = part.column(name)
    if isinstance(column, pa.ChunkedArray) and is_numeric(column):
        return np.require(column.cast(pa.float64(), safe=False).to_numpy(), requirements="W")
    codes, values = _distinct(part, name)
    cells = Spellings.of(values)
    plain = cells.plain(partial(part.origin.decimal_mark, part.find(name)))
    unread = plain.is_null().to_numpy(zero_copy_only=False) & ~cells.no_number
    if len(cells.marks()) > 1 or (
        cells.marks() == {","} and not part.origin.spellings(part.find(name)).marks()
    ):
        unread |= cells.point & cells.comma  # The first rows promised a notation that later ones break.
    if unread.any():
        row = int(np.append(unread, False)[codes].argmax())
        text = cells.texts[codes[row]].as_py()
        fault = (
            f"could be {text.replace(',', '.')} or {text.replace(',', '').replace('.', '')}. "
            "Save the column with a decimal point and no thousands separators, separated by commas."
            if cells.number[codes[row]]
            else "is not a number. Correct the cell or leave it empty."
        )
        raise FairError(f"{text[:60]!r} in column {name!r}, {part.where(row)}, {fault}")
    return np.append(plain.cast(pa.float64()).to_numpy(zero_copy_only=False), np.nan)[codes]


def _meanings(part: Part, name: str, values: pa.Array) -> list[str | None]:
    """Each value as a category: None if it is missing, and a number in plain notation."""
    name = part.find(name)
    cells, head = Spellings.of(values), part.origin.spellings(name)
    texts, numeric = cells.texts, head.are_numbers()
    if numeric:
        plain = cells.plain(partial(part.origin.decimal_mark, name))
        texts = pc.if_else(matches(texts, r"\+?0\d.*"), texts, pc.coalesce(plain, texts))
    return pc.if_else(
        cells.no_number if numeric or head.are_truths() else cells.missing, None, texts
    ).to_pylist()


def _content(column: Column) -> Iterator[Any]:
    """Blocks of bytes that only equal columns share, however they are split into chunks."""
    array = (
        column.to_numpy() if isinstance(column, pa.ChunkedArray) and is_numeric(column) else as_array(column)
    )
    if array is not None and array.dtype != object:
        yield f"{array.dtype}{array.shape}".encode()
        for start in range(0, len(array), 4096):
            yield np.ascontiguousarray(array[start : start + 4096]).reshape(-1).view(np.uint8)
    elif is_scalar(column):
        codes, values = distinct(column)
        codes, order = pd.factorize(codes)
        yield codes
        yield to_json(values.take(pa.array(order, mask=order < 0)).to_pylist()).encode()
    else:
        yield f"objects{len(column)}".encode()
        for cell in objects(column):
            for item in cell.values() if isinstance(cell, dict) else [cell]:
                if hasattr(item, "__array_interface__") and (pixels := np.asarray(item)).dtype != object:
                    item = f"{pixels.dtype}{pixels.shape}".encode() + pixels.tobytes()
                yield hashlib.sha256(item if isinstance(item, bytes) else ascii(item).encode()).digest()
