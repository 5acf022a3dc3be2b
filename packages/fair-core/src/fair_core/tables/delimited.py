"""CSV and its kin, read as text with nothing interpreted."""

import csv
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fair_core.errors import FairError
from fair_core.tables.decoding import MAX_ROW_BYTES, bounded_lines, find_encoding, open_text, utf8_stream
from fair_core.tables.dialect import find_dialect
from fair_core.tables.header import HEADER_ROWS, find_header, name_columns
from fair_core.tables.part import Origin, Part


def _check_rows(path: Path, encoding: str, dialect: dict[str, Any], skip: int, width: int) -> None:
    """Walk the file slowly, to name the first line that is ragged or leaves a quote open."""
    with open_text(path, encoding) as file:
        rows = csv.reader(islice(bounded_lines(file, path.name), skip, None), strict=True, **dialect)
        while True:
            line = skip + rows.line_num + 1
            try:
                row = next(rows, None)
            except csv.Error as error:
                if skip + rows.line_num == line and "end of data" not in str(error):
                    continue  # A stray quote within one line swallows no rows.
                raise FairError(
                    f"Line {line} of {path.name} opens a quote that is not closed. Close it."
                ) from None
            if row is None:
                return
            if len(row) != width and "".join(row).strip():
                cure = (
                    f"Mend or remove it, and put quotes around any cell that holds {dialect['delimiter']!r}."
                )
                if line == skip + 1 and len(row) == width + 1:
                    cure += " If every row starts with a row name, as from R, save with row.names = FALSE."
                raise FairError(
                    f"Line {line} of {path.name} is ragged: {len(row)} wide, where the header is {width}. "
                    f"{cure}"
                )


def read_delimited(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    encoding = find_encoding(path)
    with open_text(path, encoding) as file:
        lines = list(islice(bounded_lines(file, path.name), HEADER_ROWS))
    dialect = find_dialect(lines, wanted, path)
    reader = csv.reader(lines, **dialect)
    top = [(row, reader.line_num) for row in reader]
    position = find_header([row for row, _ in top], wanted, path.name)
    header, skip = top[position]
    if "\0" in "".join(header):
        raise FairError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    origin.unit, origin.delimiter = "line", dialect["delimiter"]
    origin.header = name_columns(header, f"line {skip} of {path.name}")
    if len(lines) == skip < HEADER_ROWS:
        return
    try:
        yield from _parts(path, origin, encoding, dialect, skip)
    except pa.ArrowInvalid:
        _check_rows(path, encoding, dialect, skip, len(header))
        raise


def _parts(path: Path, origin: Origin, encoding: str, dialect: dict[str, Any], skip: int) -> Iterator[Part]:
    """The rows below the first `skip` lines that are not empty, each with the line on which it starts."""
    line, checked = skip + 1, False
    for batch, blanks in _batches(path, encoding, dialect, skip, list(origin.header)):
        breaks = _line_breaks(batch)
        if breaks.any() and not checked:  # A quote that is left open swallows rows without an error.
            _check_rows(path, encoding, dialect, skip, len(origin.header))
            checked = True
        ends = line + np.cumsum(1 + breaks + blanks)
        starts, line = ends - breaks - 1, int(ends[-1])
        if (again := _repeats(batch, list(origin.header.values()))).any():
            raise FairError(f"Line {starts[again.argmax()]} of {path.name} repeats the header. Remove it.")
        filled = _filled(batch)
        table = pa.table(batch if filled.all() else batch.filter(filled))
        yield Part(origin, dict(zip(origin.header, table.columns, strict=True)), starts[filled])


def _line_breaks(batch: pa.RecordBatch) -> np.ndarray:
    """How many each row has within its cells."""
    breaks = np.zeros(len(batch), np.int64)
    for column in batch.columns:
        if b"\n" in column.buffers()[2].to_pybytes():
            breaks += pc.count_substring(column, "\n").to_numpy()
    return breaks


def _repeats(batch: pa.RecordBatch, header: list[str]) -> np.ndarray:
    """Files that were pasted together keep their headers, which would become a class and a group."""
    same = np.full(len(batch), any(map(str.isalpha, "".join(header))) and len(header) > 1)
    for column, cell in zip(batch.columns, header, strict=True):
        if same.any():
            same &= pc.equal(pc.utf8_ltrim(column, "\ufeff"), cell).to_numpy(zero_copy_only=False)
    return same


def _filled(batch: pa.RecordBatch) -> np.ndarray:
    filled = np.zeros(len(batch), bool)
    for column in batch.columns:
        filled |= pc.binary_length(pc.utf8_trim_whitespace(column)).to_numpy() > 0
        if filled.all():
            break
    return filled


def _batches(
    path: Path, encoding: str, dialect: dict[str, Any], skip: int, names: list[str]
) -> Iterator[tuple[pa.RecordBatch, np.ndarray]]:
    """Batches of rows, with the number of blank lines that were left out just before each row."""
    blanks: list[int] = []  # For each such line, how many rows precede it.

    def ragged(row: Any) -> str:
        if row.text.strip(f' \t"{dialect["delimiter"]}'):
            return "error"
        blanks.append(row.number - skip - 1 - len(blanks))
        return "skip"

    reading = pyarrow.csv.ReadOptions(
        skip_rows=skip, column_names=names, block_size=MAX_ROW_BYTES, use_threads=False
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=dialect["delimiter"],
        quote_char=dialect["quoting"] != csv.QUOTE_NONE and '"',
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=ragged,
    )
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    with (
        utf8_stream(path, encoding) as stream,
        pyarrow.csv.open_csv(stream, reading, parsing, as_text) as batches,
    ):
        done = 0
        for batch in filter(len, batches):
            before = np.array(blanks, np.int64) - done
            yield batch, np.bincount(before[before >= 0], minlength=len(batch))[: len(batch)]
            done += len(batch)
