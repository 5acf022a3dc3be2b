"""A text file's delimiter, and whether its quotes enclose cells."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fair_core.tables.header import count_wanted

_DELIMITERS = ",;\t|"
_CELL_A_LINE = str.maketrans(dict.fromkeys(_DELIMITERS + '"', "\n"))


def find_dialect(lines: list[str], wanted: Sequence[str], path: Path) -> dict[str, Any]:
    """Options for `csv.reader`. The line with the `wanted` names is the header, so it has the delimiter."""
    import clevercsv  # Slow to import, and only text files need it.

    hits = [count_wanted(line[: 1 << 16].translate(_CELL_A_LINE).split("\n"), wanted) for line in lines]
    if any(hits):
        lines = lines[hits.index(max(hits)) :]
    sample = _sample(lines)
    possible = [mark for mark in _DELIMITERS if mark in (lines[0] if any(hits) else sample)]
    possible = possible or ["\t" if ".tsv" in path.name.lower() else ","]
    found = clevercsv.Detector().detect(sample, delimiters=possible)
    delimiter = found.delimiter if found and found.delimiter else possible[0]
    unquoted = delimiter == "\t" and _are_unquoted(lines)
    return {"delimiter": delimiter, "quoting": csv.QUOTE_NONE if unquoted else csv.QUOTE_MINIMAL}


def _sample(lines: list[str]) -> str:
    """A few kilobytes from the starts of the first lines. The detector is slow on more."""
    sample = ""
    for line in lines[:40]:
        if len(sample) < 4000:
            sample += line[:2000].rstrip("\r\n").replace("\0", "") + "\n"
    return sample


def _are_unquoted(lines: list[str]) -> bool:
    """Whether tab-separated `lines` break the rules of quoting, and are each a row without them.

    Many programs write such files, in which a cell may start with a quotation. CleverCSV also takes a
    sample that ends inside a long quoted cell for one.
    """
    try:
        list(csv.reader(lines, delimiter="\t", strict=True))
    except csv.Error as error:
        tabs = {line.count("\t") for line in lines if line.strip()}
        return len(tabs) == 1 and (tabs != {0} or "end of data" not in str(error))
    return False
