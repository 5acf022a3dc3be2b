"""One writer a format. Each takes the types that every column had, the header cells, and the chunks."""

import base64
import datetime
import json
import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fair_core.errors import FairError
from fair_core.tables.columns import (
    TEXT,
    Column,
    as_array,
    as_text,
    cast,
    is_numeric,
    is_scalar,
    is_text,
    join,
    text_array,
    to_json,
    value_type,
)

Types = dict[str, list[pa.DataType]]
Chunks = Iterator[pa.Table]
_JSON = pa.json_(TEXT)  # Cells that share no Arrow type, such as 1 and "a", wait as JSON.


def as_arrow(column: Column) -> pa.Array | pa.ChunkedArray:
    if not isinstance(column, np.ndarray):
        return cast(column, value_type(column))
    if column.ndim > 1:
        nested = pa.array(column.reshape(-1).astype(column.dtype.newbyteorder("="), copy=False))
        for side in column.shape[:0:-1]:
            nested = pa.FixedSizeListArray.from_arrays(nested, side)
        return nested
    present = column[~pd.isna(column)]
    types = set(map(type, present))
    files = types == {dict} and all(cell.keys() == {"bytes", "path"} for cell in present)
    if files or (len(types) == 1 and types != {dict}):
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            return pa.array(column, from_pandas=True)
    return pa.ExtensionArray.from_storage(_JSON, text_array(map(to_json, column), pd.isna(column)))


def _values(column: pa.ChunkedArray) -> list:
    """The cells as Python values, with bytes in base64."""
    if column.type == _JSON:
        return [text and json.loads(text) for text in column.to_pylist()]
    return [
        base64.b64encode(cell).decode() if isinstance(cell, bytes) else cell for cell in column.to_pylist()
    ]


def _text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != _JSON and is_scalar(column):
        return pa.chunked_array(as_text(column))
    cells = [cell if cell is None or isinstance(cell, str) else to_json(cell) for cell in _values(column)]
    return pa.chunked_array(text_array(cells))


def _glue(*pieces: str | pa.ChunkedArray, between: str = "") -> pa.ChunkedArray:
    parts = (pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in (*pieces, between))
    return pc.binary_join_element_wise(*parts)


def _write_lines(path: Path, blocks: Iterator[pa.ChunkedArray]) -> None:
    with pa.output_stream(str(path), compression="gzip" if path.suffix.lower() == ".gz" else None) as file:
        for lines in blocks:
            text = _glue(lines, "\n").combine_chunks()
            as_one_list = pa.LargeListArray.from_arrays([0, len(text)], text)
            [joined] = pc.binary_join(as_one_list, pa.scalar("", TEXT))
            file.write(joined.as_buffer())


def write_delimited(delimiter: str, path: Path, types: Types, header: list[str], chunks: Chunks) -> None:
    def cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
        texts = _text(column).fill_null("")
        if is_numeric(column):
            return texts
        special = pc.match_substring_regex(texts, f'[{delimiter}"\r\n]')
        if not pc.any(special).as_py():
            return texts
        return pc.if_else(special, _glue('"', pc.replace_substring(texts, '"', '""'), '"'), texts)

    def blocks() -> Iterator[pa.ChunkedArray]:
        yield pa.chunked_array([[delimiter.join(cells(pa.chunked_array([header], TEXT)).to_pylist())]], TEXT)
        yield from (_glue(*map(cells, chunk.columns), between=delimiter) for chunk in chunks)

    _write_lines(path, blocks())


def _json(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_numeric(column) and pc.all(pc.is_finite(column)).as_py():
        texts = as_text(column)
        if pa.types.is_floating(column.type):
            texts = pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0")
    elif is_text(column.type) and not pc.any(pc.match_substring_regex(column, r'["\\\x00-\x1f]')).as_py():
        texts = _glue('"', column.cast(TEXT), '"')
    else:
        cells = (None if isinstance(cell, float) and math.isnan(cell) else cell for cell in _values(column))
        texts = pa.chunked_array(text_array(map(to_json, cells)))
    return texts.fill_null("null")


def write_json_lines(path: Path, types: Types, header: list[str], chunks: Chunks) -> None:
    def lines(chunk: pa.Table) -> pa.ChunkedArray:
        pairs = (_glue(f"{to_json(name)}: ", _json(chunk[name])) for name in types)
        return _glue("{", _glue(*pairs, between=", "), "}")

    _write_lines(path, map(lines, chunks))


def _common_type(types: list[pa.DataType]) -> pa.DataType:
    with suppress(pa.ArrowException):
        schemas = [pa.schema({"column": type_}) for type_ in set(types)]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        return TEXT if common == _JSON else common
    return TEXT


def write_parquet(path: Path, types: Types, header: list[str], chunks: Chunks) -> None:
    import pyarrow.parquet as pq

    schema = pa.schema({name: _common_type(seen) for name, seen in types.items()})
    with pq.ParquetWriter(path, schema) as writer:
        for chunk in chunks:
            columns = [
                _text(chunk[field.name]) if field.type == TEXT else cast(chunk[field.name], field.type)
                for field in schema
            ]
            writer.write_table(pa.table(columns, schema=schema))


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> int:
    """Returns xlsxwriter's status, which is 0 if the cell fits. Text never becomes a formula or a link."""
    exact = isinstance(cell, int | float) and abs(cell) < 1e15  # A sheet keeps 15 digits.
    dated = isinstance(cell, datetime.date) and cell.year > 1900 and not getattr(cell, "tzinfo", None)
    if exact or dated:
        return sheet.write(row, column, cell)
    if cell is None or cell != cell or cell == "":
        return 0
    text = to_json(cell) if isinstance(cell, list | dict) else str(cell)
    text = text.encode(errors="backslashreplace").decode()
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would take this for its own XML.
        return sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    return sheet.write_string(row, column, text)


def write_workbook(path: Path, types: Types, header: list[str], chunks: Chunks) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": path.parent, "default_date_format": "yyyy-mm-dd hh:mm:ss"}

    def put(row: int, cells: tuple | list) -> None:
        for column, cell in enumerate(cells):
            if _write_cell(sheet, row, column, cell):
                raise FairError(
                    f"Row {row + 1:,}, column {column + 1} does not fit in xlsx, which holds 1,048,576 rows, "
                    "16,384 columns and 32,767 characters a cell. Write CSV or Parquet."
                )

    try:
        with xlsxwriter.Workbook(path, options) as book:
            sheet = book.add_worksheet()
            put(0, header)
            rows = (row for chunk in chunks for row in zip(*map(_values, chunk.columns), strict=True))
            for number, cells in enumerate(rows, 1):
                put(number, cells)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error


def write_npz(path: Path, types: Types, header: list[str], chunks: Chunks) -> None:
    tables = list(chunks)
    with zipfile.ZipFile(path, "w") as archive:
        for name in types if tables else ():
            column = join([table[name] for table in tables])
            array = as_array(column)
            if array is None and isinstance(column, pa.ChunkedArray) and is_scalar(column):
                array = column.to_numpy()
            if array is None or array.dtype == object:
                texts = [_text(table[name]).fill_null("").to_numpy() for table in tables]
                array = np.concatenate(texts).astype(str)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


SINKS: dict[str, Callable[[Path, Types, list[str], Chunks], None]] = {
    **dict.fromkeys([".csv", ".csv.gz"], partial(write_delimited, ",")),
    **dict.fromkeys([".tsv", ".tsv.gz"], partial(write_delimited, "\t")),
    **dict.fromkeys([".jsonl", ".jsonl.gz", ".ndjson"], write_json_lines),
    ".parquet": write_parquet,
    ".xlsx": write_workbook,
    ".npz": write_npz,
}
