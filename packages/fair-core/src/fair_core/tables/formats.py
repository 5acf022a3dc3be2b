"""Readers for the formats whose cells have types: Parquet, JSON Lines, xlsx and npz."""

import json
import math
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.tables.columns import column_of, is_text
from fair_core.tables.decoding import find_encoding, open_text
from fair_core.tables.header import HEADER_ROWS, count_wanted, find_header, name_columns
from fair_core.tables.part import Origin, Part, find

MAX_SHEET_CELLS = 100_000_000
MAX_ARRAY_BYTES = 256 << 30
MAX_NESTING = 32
_BATCH_ROWS = 16_384


def _chosen(origin: Origin, wanted: Sequence[str], only: bool) -> list[str]:
    found = {find(name, origin.header, origin.name) for name in wanted}
    return [name for name in origin.header if name in found or not (only and wanted)]


def read_parquet(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    import pyarrow.parquet as pq

    schema = pq.read_schema(path)
    origin.header = name_columns(schema.names, origin.name)
    origin.index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = _chosen(origin, wanted, only)
    coded = [field.name for field in schema if only and is_text(field.type)]
    line = 1
    with pq.ParquetFile(path, read_dictionary=coded, pre_buffer=False, buffer_size=1 << 20) as file:
        for batch in file.iter_batches(_BATCH_ROWS * 4, columns=[origin.header[name] for name in names]):
            batch.validate(full=True)  # Parquet's text is not checked to be UTF-8 as it is read.
            columns = {name: column_of(batch[origin.header[name]]) for name in names}
            yield Part(origin, columns, range(line, line := line + len(batch)))


def read_json_lines(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    # Arrow's reader would turn texts into dates, and refuses a key that holds both 1 and "1".
    origin.unit = "line"
    with open_text(path, find_encoding(path)) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        while batch := dict(islice(lines, _BATCH_ROWS)):
            records = [_record(line, number, origin.name) for number, line in batch.items()]
            keys = dict.fromkeys([*origin.header.values(), *(key for record in records for key in record)])
            origin.header = name_columns(list(keys), origin.name)
            columns = {
                name: column_of([row.get(key) for row in records]) for name, key in origin.header.items()
            }
            yield Part(origin, columns, np.fromiter(batch, np.int64))


def _record(line: str, number: int, source: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise FairError(
            f'Line {number} of {source} is not a JSON object. Write one a line, as in {{"age": 30}}.'
        )
    level: list[Any] = [record] if line.count("[") + line.count("{") > MAX_NESTING else []
    for _ in range(MAX_NESTING if level else 0):
        items = (item for value in level for item in (value.values() if isinstance(value, dict) else value))
        level = [item for item in items if isinstance(item, list | dict)]
    if level:
        raise FairError(f"Line {number} of {source} nests over {MAX_NESTING} levels deep. Flatten it.")
    return record


def _check_sheets(path: Path) -> None:
    """A sheet is loaded as a full grid, so one far-off cell could ask for all memory."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            width = height = 0
            with archive.open(member) as file:
                while block := file.read(1 << 22):
                    letters = set(re.findall(rb"""\sr=["']([A-Za-z]{1,7})\d""", block))
                    digits = set(re.findall(rb"""\sr=["'][A-Za-z]*(\d{1,10})""", block))
                    places = (sum((c & 31) * 26**n for n, c in enumerate(text[::-1])) for text in letters)
                    width, height = max(width, 0, *places), max(height, 0, *map(int, digits))
                    if max(width * height, member.file_size // 50) > MAX_SHEET_CELLS:
                        raise FairError(
                            f"A sheet of {path.name} spans over {MAX_SHEET_CELLS:,} cells. Save it as CSV."
                        )


def read_workbook(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    from python_calamine import CalamineWorkbook

    _check_sheets(path)
    with CalamineWorkbook.from_path(path) as book:
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names}
    tops = {
        name: [[str(_cell(cell, "")) for cell in row] for row in sheet.to_python(False, nrows=HEADER_ROWS)]
        for name, sheet in sheets.items()
        if sheet.height
    }
    if not tops:
        return
    name = max(tops, key=lambda name: max((count_wanted(row, wanted) for row in tops[name]), default=0))
    if len(tops) > 1:
        note(f"{origin.name} has several sheets. Read {name!r}.")
    header = find_header(tops[name], wanted, origin.name)
    origin.header = name_columns(tops[name][header], f"row {header + 1} of {origin.name}")
    grid = sheets[name].to_python(False)
    for (top, left), (bottom, _) in sheets[name].merged_cell_ranges or ():
        if top > header and left < len(origin.header):  # A cell merged down several rows belongs to each.
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]
    numbered = islice(enumerate(grid, 1), header + 1, None)
    rows = {number: row for number, row in numbered if any(str(cell).strip() for cell in row)}
    columns = (column_of([_cell(cell, None) for cell in cells]) for cells in zip_longest(*rows.values()))
    yield Part(origin, dict(zip(origin.header, columns, strict=False)), np.fromiter(rows, np.int64))


def _cell(value: object, blank: object) -> object:
    """A sheet keeps whole numbers as floats, and an empty cell as empty text."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if isinstance(value, float) and whole else blank if value == "" else value


def read_npz(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        origin.header = name_columns([member.removesuffix(".npy") for member in members], origin.name)
        arrays = {}
        for name in _chosen(origin, wanted, only):
            member = archive.getinfo(f"{origin.header[name]}.npy")
            with archive.open(member) as file:
                first = np.lib.format.read_magic(file) == (1, 0)
                read_header = (
                    np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
                )
                shape, _, dtype = read_header(file)
                if dtype.hasobject:
                    raise FairError(
                        f"Array {name!r} of {origin.name} holds Python objects, which could run code. "
                        "Save it as numbers or text, as with array.astype(str)."
                    )
                size = math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, 1)
                if size > min(member.file_size, MAX_ARRAY_BYTES):
                    raise FairError(
                        f"Array {name!r} of {origin.name} is damaged or over {MAX_ARRAY_BYTES >> 30} GB."
                    )
                file.seek(0)
                if shape:
                    arrays[name] = np.lib.format.read_array(file, allow_pickle=False)
    lengths = {len(arrays[name]) for name in _chosen(origin, wanted, True) if name in arrays}
    if len(lengths) == 1 and (others := [name for name in arrays if len(arrays[name]) not in lengths]):
        note(f"{origin.name}: left out {listing(others)}, whose length is not the number of rows.")
        arrays = {name: array for name, array in arrays.items() if name not in others}
    yield from read_mapping(arrays, origin)


def read_mapping(source: pd.DataFrame | Mapping[Any, Any], origin: Origin) -> Iterator[Part]:
    items = list(source.items())
    origin.header = name_columns([str(name) for name, _ in items], origin.name)
    values = dict(zip(origin.header, (value for _, value in items), strict=True))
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
    columns = {name: column_of(value) for name, value in values.items()}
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
