"""From a file's bytes to lines of text."""

import gzip
import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import pyarrow as pa

from fair_core.errors import FairError
from fair_core.messages import note

MAX_ROW_BYTES = 4 << 20
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # In order of trust: nearly any bytes are valid cp1252.


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def _open_bytes(path: Path) -> Any:
    return gzip.open(path) if _is_gzip(path) else path.open("rb")


def open_text(path: Path, encoding: str) -> IO[str]:
    return io.TextIOWrapper(_open_bytes(path), "utf_8_sig" if encoding == "utf_8" else encoding, newline="")


@contextmanager
def utf8_stream(path: Path, encoding: str) -> Iterator[pa.NativeFile]:
    """The file for Arrow to read. Its own `encoding=` can hang Python's exit if a read stops early."""
    if encoding == "utf_8":
        yield pa.input_stream(str(path), compression="gzip" if _is_gzip(path) else None)
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "utf-8")
        with open_text(path, encoding) as text, copy.open("w", encoding="utf-8", newline="") as target:
            shutil.copyfileobj(text, target)
        yield pa.input_stream(str(copy))


def _telling_sample(path: Path) -> bytes:
    """The first stretch that is not plain ASCII, up to the end of a character."""
    with _open_bytes(path) as file:
        while (sample := file.read(1 << 16)) and sample.isascii():
            pass
        sample += file.readline(MAX_ROW_BYTES)
        return sample + file.read(-len(sample) % 4 if b"\0" in sample else 0)  # UTF-16 and UTF-32 have zeros.


def find_encoding(path: Path) -> str:
    found = charset_normalizer.from_bytes(
        _telling_sample(path), cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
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
