"""The rows that came from one file, and what only that file can say about them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from fair_core.errors import FairError, listing, suggest
from fair_core.messages import note
from fair_core.tables.columns import Column, distinct, is_blank, is_numeric, is_scalar, join
from fair_core.tables.spelling import Mark, Spellings, fold, key

HEAD_ROWS = 10_000
_UNNAMED = re.compile(r"Unnamed: \d+(\.\d+)*|__index_level_\d+__|\.\.\.1")


@dataclass
class Origin:
    """A source of rows. Its first rows settle how its cells are read, so that every chunk of it agrees."""

    name: str
    folder: Path
    unit: str = "row"
    delimiter: str = ""
    header: dict[str, str] = field(default_factory=dict)  # Column names as the source spelled them.
    index: Collection[str] = ()  # Columns that the format declares to be a saved index.
    head: dict[str, Column] = field(default_factory=dict)
    _spellings: dict[str, Spellings] = field(default_factory=dict)

    def spellings(self, name: str) -> Spellings:
        if name not in self._spellings:
            column = self.head.get(name)
            values = (
                distinct(column)[1] if column is not None and is_scalar(column) else pa.array([], pa.string())
            )
            self._spellings[name] = Spellings.of(values)
        return self._spellings[name]

    def decimal_mark(self, name: str, cell: str) -> Mark:
        """The mark by which to read a `cell` such as 1,234 or 1.234, or None if nothing shows it."""
        if name in self.head and is_numeric(self.head[name]):
            return "."
        if marks := self.spellings(name).marks():
            return marks.pop() if len(marks) == 1 else None
        usual: Mark = "." if "." in cell and self.delimiter != ";" else None
        if not self.delimiter or (usual and self.delimiter == ","):
            return usual
        others = (self.spellings(other) for other in self.head)
        marks = {mark for other in others if other.are_numbers() for mark in other.marks()}
        mark = marks.pop() if len(marks) == 1 else usual
        if mark != usual:
            word = "point" if mark == "." else "comma"
            value = cell.replace("," if mark == "." else ".", "").replace(",", ".")
            note(
                f"{self.name}: read column {name!r} with a decimal {word}, as the file's other columns have. "
                f"So {cell} is {value}."
            )
        return mark


@dataclass(frozen=True, eq=False)
class Part:
    """Columns of one origin. `rows` picks among them lazily, so that only used columns are copied."""

    origin: Origin
    columns: dict[str, Column]
    lines: np.ndarray | range  # Each stored row's number in the origin.
    rows: np.ndarray | None = None
    whole: bool = True  # False for a chunk, in which a column can be empty by chance.

    def __len__(self) -> int:
        return len(self.lines if self.rows is None else self.rows)

    def __getitem__(self, rows: slice) -> "Part":
        return Part(self.origin, {n: c[rows] for n, c in self.columns.items()}, self.lines[rows], whole=False)

    def take(self, rows: np.ndarray) -> "Part":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def column(self, name: str) -> Column:
        column = self.columns[self.find(name)]
        if self.rows is None:
            return column
        return column[self.rows] if isinstance(column, np.ndarray) else column.take(self.rows)

    def where(self, row: int) -> str:
        line = self.lines[row if self.rows is None else self.rows[row]]
        return f"{self.origin.unit} {line} of {self.origin.name}"

    def find(self, name: str) -> str:
        return name if name in self.columns else find(name, self.columns, self.origin.name)

    @cached_property
    def names(self) -> list[str]:
        """The columns that hold data: neither empty nor a saved index."""
        names: list[str] = []
        for name, column in self.columns.items():
            unnamed = bool(_UNNAMED.fullmatch(name))
            leading = not names and (unnamed or self._counts_rows(name))
            empty = (
                is_blank(column) if self.whole else unnamed and is_blank(self.origin.head.get(name, column))
            )
            if not (leading or empty or name in self.origin.index):
                names.append(name)
        return names

    def _counts_rows(self, name: str) -> bool:
        if name not in ("index", "level_0") or name not in self.origin.head:
            return False
        spellings = self.origin.spellings(name)
        whole = all(text.isdigit() for text in spellings.texts.to_pylist())
        return whole and len(spellings.texts) == len(self.origin.head[name])


def candidates(name: str, known: Collection[str]) -> list[str]:
    """The names in `known` that `name` could mean. An exact spelling wins."""
    exact, folded = name.strip(), fold(name)
    return [exact] if exact in known else [other for other in known if fold(other) == folded]


def find(name: str, known: Collection[str], source: str) -> str:
    found = candidates(str(name), known)
    if len(found) > 1:
        raise FairError(
            f"{name!r} could mean the columns {listing(map(repr, found))} of {source}. Spell it exactly."
        )
    if not found:
        raise FairError(f"There is no column {name!r} in {source}. {_cure(str(name), known)}")
    return found[0]


def _cure(name: str, known: Collection[str]) -> str:
    if "," in name and all(candidates(part, known) for part in name.split(",")):
        return "For several columns, repeat the option, or in Python pass a list."
    numbers = sum(key(other)[0] == 0 for other in known)
    headless = " Some are numbers: if that row is data, add a row of names above it." * (numbers > 1)
    return suggest(name, known, "Its columns") + headless


def stack(parts: Sequence[Part]) -> Part:
    """Successive batches of one origin as one part. A batch of JSON Lines may lack a key."""
    if len(parts) == 1:
        return parts[0]
    names = dict.fromkeys(name for part in parts for name in part.columns)
    columns = {name: join([_column_or_nulls(part, name) for part in parts]) for name in names}
    first, last = parts[0].lines, parts[-1].lines
    if isinstance(first, range) and isinstance(last, range):  # Such formats skip no row.
        return Part(parts[0].origin, columns, range(first.start, last.stop))
    return Part(parts[0].origin, columns, np.concatenate([part.lines for part in parts]))


def _column_or_nulls(part: Part, name: str) -> Column:
    return part.columns[name] if name in part.columns else pa.chunked_array([pa.nulls(len(part))])
