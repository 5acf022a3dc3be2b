"""CSV and its kin, read as text with nothing interpreted."""

import csv
import gzip
import io
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fair_core.errors import FairError
from fair_core.messages import note
from fair_core.tables.header import HEADER_ROWS, count_wanted, find_header, name_columns
from fair_core.tables.part import Origin, Part

MAX_ROW_BYTES = 4 << 20
_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # In order of trust: nearly any bytes are valid cp1252.


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open_bytes(path: Path) -> Any:
    return gzip.open(path) if _is_gzip(path) else path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(_open_bytes(path), "utf_8_sig" if encoding == "utf_8" else encoding, newline="")


def find_encoding(path: Path) -> str:
    """The encoding of the first stretch that is not plain ASCII."""
    with _open_bytes(path) as file:
        while (sample := file.read(1 << 16)) and sample.isascii():
            if b"\0" * 64 in sample:
                raise FairError(f"{path.name} is not a text file. Save it as CSV.")
        sample += file.readline(MAX_ROW_BYTES)
        sample += file.read(-len(sample) % 4 if b"\0" in sample else 0)
    found = charset_normalizer.from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    possible = {name for match in found for name in match.could_be_from_charset}
    if not possible:
        raise FairError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    encoding = min(possible, key=_ENCODINGS.index)
    if encoding == "cp1252":
        note(f"{path.name} is not UTF-8, so it was read as Windows-1252.")
    return encoding


def _lines(file: IO[str], name: str) -> Iterator[str]:
    while line := file.readline(MAX_ROW_BYTES):
        if len(line) == MAX_ROW_BYTES:
            raise FairError(
                f"A line of {name} is over {MAX_ROW_BYTES >> 20} MB long. Use Parquet for such rows."
            )
        yield line


def _dialect(lines: list[str], wanted: Sequence[str], path: Path) -> dict[str, Any]:
    """Options for `csv.reader`, judged from the line with the wanted names down."""
    import clevercsv  # Slow to import, and only text files need it.

    spaced = str.maketrans(_DELIMITERS + '"', "\n" * 5)
    hits = [count_wanted(line[: 1 << 16].translate(spaced).split("\n"), wanted) for line in lines]
    start = hits.index(max(hits)) if any(hits) else 0
    sample = "".join(line if len(line) < 2000 else line[:2000] + "\n" for line in lines[start : start + 40])
    sample = sample[: sample.find("\n", 4000) + 1 or None].replace("\0", "")
    possible = [mark for mark in _DELIMITERS if mark in (lines[start] if any(hits) else sample)]
    usual = "\t" if ".tsv" in path.name.lower() else ","
    found = clevercsv.Detector().detect(sample, delimiters=possible) if possible else None
    delimiter = (
        found.delimiter
        if found and found.delimiter in possible
        else max(usual, *possible, "\0", key=sample.count)
    )
    unquoted = found and not found.quotechar and delimiter == "\t" and '"' in sample
    return {
        "delimiter": delimiter,
        "quoting": csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL,
        "escapechar": "\\" if found and found.escapechar == "\\" and '\\"' in sample else None,
    }


def _check_rows(path: Path, encoding: str, dialect: dict[str, Any], skip: int, width: int) -> None:
    """Walk the file slowly, to name the first line that is ragged or leaves a quote open."""
    with open_text(path, encoding) as file:
        rows = csv.reader(islice(_lines(file, path.name), skip, None), strict=True, **dialect)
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
                raise FairError(
                    f"Line {line} of {path.name} has {len(row)} cells, but there are {width} column names. "
                    f"Complete or remove the line, and put quotes around any cell that holds {dialect['delimiter']!r}."
                )


def read_delimited(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    encoding = find_encoding(path)
    with open_text(path, encoding) as file:
        lines = list(islice(_lines(file, path.name), HEADER_ROWS))
    dialect = _dialect(lines, wanted, path)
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
    checked = False
    try:
        line = skip + 1
        for batch, gaps in _batches(path, encoding, dialect, skip, list(origin.header)):
            # A row starts after the line breaks in earlier cells, and after the blank lines that were left out.
            breaks = np.zeros(len(batch), np.int64)
            for column in batch.columns:
                if b"\n" in column.buffers()[2].to_pybytes():
                    breaks += pc.count_substring(column, "\n").to_numpy()
            if breaks.any() and not checked:
                _check_rows(path, encoding, dialect, skip, len(header))
                checked = True
            ends = line + np.cumsum(1 + breaks + gaps)
            line = int(ends[-1])
            filled = _filled(batch)
            table = pa.table(batch if filled.all() else batch.filter(filled))
            yield Part(
                origin, dict(zip(origin.header, table.columns, strict=True)), (ends - breaks - 1)[filled]
            )
    except pa.ArrowInvalid:
        _check_rows(path, encoding, dialect, skip, len(header))
        raise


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

    with ExitStack() as stack:
        if encoding != "utf_8":
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "utf-8"
            with open_text(path, encoding) as text, copy.open("w", encoding="utf-8", newline="") as target:
                shutil.copyfileobj(text, target)
            path = copy
        batches = pyarrow.csv.open_csv(
            pa.input_stream(str(path), compression="gzip" if _is_gzip(path) else None),
            pyarrow.csv.ReadOptions(
                skip_rows=skip, column_names=names, block_size=MAX_ROW_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect["delimiter"],
                quote_char=dialect["quoting"] != csv.QUOTE_NONE and '"',
                escape_char=dialect["escapechar"] or False,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
        done = 0
        for batch in filter(len, stack.enter_context(batches)):
            before = np.array(blanks, np.int64) - done
            yield batch, np.bincount(before[before >= 0], minlength=len(batch))[: len(batch)]
            done += len(batch)
