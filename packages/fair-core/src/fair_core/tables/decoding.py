"""From a file's bytes to lines of text."""

import gzip
import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from fair_core.errors import FairError
from fair_core.messages import note

MAX_ROW_BYTES = 4 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # In order of trust: nearly any bytes are valid cp1252.


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open_bytes(path: Path) -> Any:
    return gzip.open(path) if is_gzip(path) else path.open("rb")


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


def bounded_lines(file: IO[str], name: str) -> Iterator[str]:
    while line := file.readline(MAX_ROW_BYTES):
        if len(line) == MAX_ROW_BYTES:
            raise FairError(
                f"A line of {name} is over {MAX_ROW_BYTES >> 20} MB long. Use Parquet for such rows."
            )
        yield line
