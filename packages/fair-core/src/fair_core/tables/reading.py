"""From a file or an object in memory to a `Table`, whole or in chunks."""

import os
import re
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from fair_core.errors import FairError
from fair_core.tables.delimited import read_delimited
from fair_core.tables.formats import read_json_lines, read_npz, read_parquet
from fair_core.tables.memory import read_mapping
from fair_core.tables.part import HEAD_ROWS, Origin, Part, stack
from fair_core.tables.table import Table
from fair_core.tables.workbook import read_workbook

Source: TypeAlias = str | os.PathLike | pd.DataFrame | Mapping[str, Any] | Table

_READERS = {
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
    ".npz": read_npz,
}
_FOREIGN = re.compile(r"\.(xls|ods|npy|pkl|pickle|pt|zip|feather|arrow|h5|dta|sav)")
_FORMATS = "CSV, TSV, Parquet, JSON Lines, xlsx or npz"


def read_table(source: Source, wanted: Sequence[str] = (), *, only: bool = False) -> Table:
    """Read `source`, which must have the columns `wanted`. With `only`, keep no others."""
    if isinstance(source, Table):
        for name in wanted:
            source.find(name)
        return source
    return Table([replace(stack(list(_parts(source, wanted, only))), whole=True)])


def read_chunks(source: Source, wanted: Sequence[str] = (), rows: int = 65536) -> Iterator[Table]:
    """`read_table` in pieces of `rows` rows. CSV, Parquet and JSON Lines are never held whole."""
    if isinstance(source, Table):
        table = read_table(source, wanted)
        yield from (table.take(slice(start, start + rows)) for start in range(0, len(table), rows))
        return
    held: list[Part] = []
    for part in _parts(source, wanted, only=False):
        held.append(part)
        if sum(map(len, held)) >= rows:
            ready = stack(held)
            end = len(ready) - len(ready) % rows
            yield from (Table([ready[start : start + rows]]) for start in range(0, end, rows))
            held = [ready[end:]] if end < len(ready) else []
    if held:
        yield Table([stack(held)[:]])


def _parts(source: Source, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    """The source's batches, once its first rows are known and the wanted columns are found."""
    if isinstance(source, pd.DataFrame | Mapping):
        origin = Origin("the data", Path.cwd())
        batches = read_mapping(source, origin)
    elif isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's own raises for an unknown user.
        origin = Origin(path.name, path.absolute().parent)
        batches = _read_file(path, origin, wanted, only)
    else:
        raise FairError(
            f"Cannot read a {type(source).__name__}. Give a path, a DataFrame or a dict of columns."
        )
    first: list[Part] = []
    for part in filter(len, batches):
        first.append(part)
        if sum(map(len, first)) >= HEAD_ROWS:
            break
    if not first:
        raise FairError(f"There are no rows in {origin.name}. It needs column names, then the data.")
    head = stack(first)
    origin.head = head[:HEAD_ROWS].columns
    kept = {head.find(name) for name in wanted}
    for part in chain([head], filter(len, batches)):
        if only and kept:
            part = replace(
                part, columns={name: cells for name, cells in part.columns.items() if name in kept}
            )
        yield part


def _read_file(path: Path, origin: Origin, wanted: Sequence[str], only: bool) -> Iterator[Part]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        if not path.is_file():
            raise FairError(
                f"{path} {'is not a file' if path.exists() else 'does not exist'}. Give a {_FORMATS} file."
            )
        if _FOREIGN.fullmatch(suffix):
            raise FairError(f"Cannot read {suffix} files such as {path.name}. Save it as {_FORMATS}.")
        yield from _READERS.get(suffix, read_delimited)(path, origin, wanted, only)
    except (FairError, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except UnicodeError as error:
        raise FairError(f"{path.name} mixes encodings or is damaged. Save it again as UTF-8.") from error
    except BaseException as error:  # Given damaged bytes the libraries raise anything, even a Rust panic.
        ours = Path(traceback.extract_tb(error.__traceback__)[-1].filename).parent == Path(__file__).parent
        if ours and isinstance(error, AttributeError | LookupError | NameError | TypeError):
            raise
        cause = ascii(getattr(error, "strerror", None) or str(error)[:200] or type(error).__name__)[1:-1]
        raise FairError(f"Cannot read {path}: {cause}. Check that it is a whole {_FORMATS} file.") from error
