"""Readers for the formats whose columns have types: Parquet, JSON Lines and npz."""

import json
import math
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.tables.columns import column_of, is_text
from fair_core.tables.decoding import find_encoding, open_text
from fair_core.tables.header import name_columns
from fair_core.tables.memory import read_mapping
from fair_core.tables.part import Origin, Part, find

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
            yield Part(origin, columns, range(line, line + len(batch)))
            line += len(batch)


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
    if line.count("[") + line.count("{") > MAX_NESTING and _nests_deeper(record, MAX_NESTING):
        raise FairError(f"Line {number} of {source} nests over {MAX_NESTING} levels deep. Flatten it.")
    return record


def _nests_deeper(value: list | dict, levels: int) -> bool:
    items = value.values() if isinstance(value, dict) else value
    return not levels or any(
        _nests_deeper(item, levels - 1) for item in items if isinstance(item, list | dict)
    )


def read_npz(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        origin.header = name_columns([member.removesuffix(".npy") for member in members], origin.name)
        arrays = {}
        for name in _chosen(origin, wanted, only):
            array = _array(archive, f"{origin.header[name]}.npy", f"Array {name!r} of {origin.name}")
            if array.ndim:
                arrays[name] = array
    lengths = {len(arrays[name]) for name in _chosen(origin, wanted, only=True) if name in arrays}
    if len(lengths) == 1 and (others := [name for name in arrays if len(arrays[name]) not in lengths]):
        note(f"{origin.name}: left out {listing(others)}, whose length is not the number of rows.")
        arrays = {name: array for name, array in arrays.items() if name not in others}
    yield from read_mapping(arrays, origin)


def _array(archive: zipfile.ZipFile, member: str, title: str) -> np.ndarray:
    """numpy allocates whatever a header claims, so the header is checked first."""
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
        if dtype.hasobject:
            raise FairError(
                f"{title} holds Python objects, which could run code. "
                "Save it as numbers or text, as with array.astype(str)."
            )
        size = math.prod(max(side, 1) for side in shape) * max(dtype.itemsize, 1)
        if size > min(archive.getinfo(member).file_size, MAX_ARRAY_BYTES):
            raise FairError(f"{title} is damaged or over {MAX_ARRAY_BYTES >> 30} GB.")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
