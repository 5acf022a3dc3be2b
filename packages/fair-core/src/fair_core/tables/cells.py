"""One file's column as numbers, categories or paths. Each distinct value is read once."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fair_core.errors import FairError
from fair_core.tables.columns import column_of, count, distinct, is_numeric, is_scalar, is_text, text_array
from fair_core.tables.part import Part
from fair_core.tables.spelling import Spellings, matches

Kind = Literal["number", "text", "date", "array", "object", "empty"]
_ORNATE = r"[-(]?(?:\p{Sc}\pZ?)?-?\p{Nd}[\p{Nd}.,\x{ff0e}]*\pZ?[%\p{Sc}]?[-)]?"  # $5, 5 %, (5), 5-


def kind(codes: np.ndarray, values: pa.Array) -> Kind:
    cells = Spellings.of(values)
    if cells.missing.all():
        return "empty"
    if cells.are_dates():
        return "date"
    # A slip or a currency sign must not make categories of many numbers: `numbers` says where it is.
    number = cells.number | matches(cells.texts, _ORNATE)
    slips = ~number & ~cells.no_number
    nearly = number.sum() > 20 and slips.sum() <= 3 and np.append(slips, False)[codes].mean() <= 0.05
    return "number" if (nearly or cells.are_numbers()) and not cells.codes.any() else "text"


def spelled(part: Part, name: str) -> tuple[np.ndarray, pa.Array]:
    """`distinct` of a column that must hold one value a row."""
    column = part.column(name)
    if isinstance(column, np.ndarray) and column.shape[1:] == (1,):  # Labels are often saved as (rows, 1).
        column = column_of(column[:, 0])
    if not is_scalar(column):
        raise FairError(
            f"Column {name!r} of {part.origin.name} holds arrays or objects, not one value a row."
        )
    return distinct(column)


def numbers(part: Part, name: str) -> np.ndarray:
    column = part.column(name)
    if isinstance(column, pa.ChunkedArray) and is_numeric(column):
        return np.require(column.cast(pa.float64(), safe=False).to_numpy(), requirements="W")
    if isinstance(column, pa.ChunkedArray) and is_text(column.type) and _has_points(part, name):
        with suppress(pa.ArrowInvalid):  # Scores are nearly all distinct, and nearly always plain.
            return np.array(pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64()))
    codes, values = spelled(part, name)
    cells = Spellings.of(values)
    plain = cells.plain(partial(part.origin.decimal_mark, part.find(name)))
    unread = plain.is_null().to_numpy(zero_copy_only=False) & ~cells.no_number
    if unread.any():
        row = int(np.append(unread, False)[codes].argmax())
        text = cells.texts[codes[row]].as_py()
        fault = (
            f"could be {text.replace(',', '.')} or {text.replace(',', '').replace('.', '')}. "
            "Save the file with commas between cells, decimal points and no thousands separators."
            if cells.number[codes[row]]
            else "is not a number. Write a plain number, or leave the cell empty."
        )
        raise FairError(f"{text[:60]!r} in column {name!r}, {part.where(row)}, {fault}")
    return np.append(plain.cast(pa.float64()).to_numpy(zero_copy_only=False), np.nan)[codes]


def _has_points(part: Part, name: str) -> bool:
    return part.origin.spellings(part.find(name)).marks() == {"."}


def number_markers(part: Part, name: str) -> Counter[str]:
    """The texts that `numbers` reads as missing, with their counts."""
    markers: Counter[str] = Counter()
    if not is_numeric(part.columns[part.find(name)]):
        codes, values = spelled(part, name)
        cells, counts = Spellings.of(values), count(codes, len(values))
        for position in np.flatnonzero(cells.no_number):
            markers[cells.texts[position].as_py()] += counts[position]
    del markers[""]
    return markers


def markers_are_missing(parts: Sequence[Part], name: str, known: Sequence[str]) -> bool:
    """Whether `none` and its kin are missing: among numbers or truth values, if no file has other words.

    The names that are `known` from training count too, so a few rows read as they do among all the others.
    """
    heads = [part.origin.spellings(part.find(name)) for part in parts]
    trained = Spellings.of(text_array(known))
    if trained.word.any() or any((head.word & ~head.no_number).any() for head in heads):
        return False
    return any(each.are_numbers() or each.are_truths() for each in (*heads, trained))


def meanings(part: Part, name: str, values: pa.Array, markers_missing: bool) -> list[str | None]:
    """Each value as a category: None if it is missing, and a number in plain notation."""
    name, cells = part.find(name), Spellings.of(values)
    texts = cells.texts
    if part.origin.spellings(name).are_numbers():
        plain = cells.plain(partial(part.origin.decimal_mark, name))
        texts = pc.if_else(cells.codes, texts, pc.coalesce(plain, texts))
    return pc.if_else(cells.no_number if markers_missing else cells.missing, None, texts).to_pylist()


def paths(part: Part, name: str) -> np.ndarray:
    codes, values = spelled(part, name)
    cells = Spellings.of(values)
    texts = pc.replace_substring(pc.if_else(cells.missing, "", cells.texts), "\\", "/").to_pylist()
    return np.array([*(part.origin.folder / text if text else None for text in texts), None], object)[codes]
