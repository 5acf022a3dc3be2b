"""Writing a table's rows back, unaltered, with more columns."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from fair_core.errors import FairError
from fair_core.files import staged
from fair_core.messages import note
from fair_core.tables.columns import column_of
from fair_core.tables.sinks import SINKS, as_arrow
from fair_core.tables.spelling import fold
from fair_core.tables.table import Table

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?|[+-]inf")


def spreadsheet_text(text: str) -> str:
    """`text` for a report's CSV cell: with an apostrophe first if a spreadsheet would run it as a formula."""
    formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if formula and not _NUMBER.fullmatch(text.strip()) else text


class TableWriter:
    """Writes the format that `path`'s extension names. The file appears when the block ends without an error.

    Chunks wait on disk until then, because a late one can bring a new column or a wider type.
    """

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        name = self.path.name.lower()
        self._suffix = next((suffix for suffix in SINKS if name.endswith(suffix)), "")
        if not self._suffix:
            raise FairError(
                f"Cannot tell the format of {self.path}. End its name with one of: {', '.join(SINKS)}."
            )
        self._schemas: list[pa.Schema] = []
        self._header: dict[str, str] = {}
        self._extra: dict[str, None] = {}

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._target = self._stack.enter_context(staged(self.path))
        return self

    def write(self, table: Table, extra: Mapping[str, Any] | None = None) -> None:
        """Append `table`'s rows with the columns `extra`. An input column of the same name is renamed."""
        extra = extra or {}
        self._header = table.header | self._header
        self._extra |= dict.fromkeys(extra)
        # The prefixes keep the two kinds apart until their final names are known.
        columns = {f"<{name}": table.stored(name) for name in table.header}
        columns |= {f">{name}": column_of(values) for name, values in extra.items()}
        if wrong := [name[1:] for name, column in columns.items() if len(column) != len(table)]:
            raise ValueError(f"Column {wrong[0]!r} does not have the table's {len(table)} rows.")
        chunk = pa.table({name: as_arrow(column) for name, column in columns.items()})
        with pa.ipc.new_stream(self._spool(len(self._schemas)), chunk.schema) as spool:
            spool.write_table(chunk)
        self._schemas.append(chunk.schema)

    def __exit__(self, *error: Any) -> None:
        if error[0] is not None:
            self._stack.__exit__(*error)
            return
        with self._stack:
            names = self._names()
            fields = {
                name: [s.field(key).type for s in self._schemas if key in s.names]
                for key, name in names.items()
            }
            spelled = {name: self._header[name] for key, name in names.items() if key == f"<{name}"}
            header = [spelled.get(name, name) for name in names.values()]
            try:
                SINKS[self._suffix](self._target, fields, header, self._chunks(names))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as cause:
                raise FairError(f"Cannot write {self.path}: {cause}. Choose another format.") from cause

    def _spool(self, number: int) -> str:
        return str(self._target.with_name(f"chunk-{number}"))

    def _names(self) -> dict[str, str]:
        names, added = {}, set(map(fold, self._extra))
        taken = added | set(map(fold, self._header))
        inputs = (key[1:] for schema in self._schemas for key in schema.names if key.startswith("<"))
        for name in dict.fromkeys(inputs):
            free = name
            if fold(name) in added:
                while fold(free) in taken:
                    free = f"input_{free}"
                taken.add(fold(free))
                note(f"The input already has a column {name!r}. It is kept as {free!r}.")
            names[f"<{name}"] = free
        return names | {f">{name}": name for name in self._extra}

    def _chunks(self, names: dict[str, str]) -> Iterator[pa.Table]:
        for number in range(len(self._schemas)):
            with pa.OSFile(self._spool(number)) as file:
                chunk = pa.ipc.open_stream(file).read_all()
            Path(self._spool(number)).unlink()
            present = set(chunk.column_names)
            chunk = pa.table(
                {n: chunk[key] if key in present else pa.nulls(len(chunk)) for key, n in names.items()}
            )
            yield from (chunk.slice(start, 65536) for start in range(0, len(chunk), 65536))
