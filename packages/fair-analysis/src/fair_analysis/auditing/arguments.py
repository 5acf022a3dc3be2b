"""From the arguments of `audit`, each a column's name or its values, to columns of tables."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fair_core import FairError, listing
from fair_core.tables import Categories, Source, Table, read_table, refuse_measurement

_ANCHOR = "the data"


@dataclass(frozen=True)
class Column:
    table: Table
    name: str
    cut: Sequence[float] | None = None

    def categories(self) -> Categories:
        if self.cut is None:
            refuse_measurement(self.table, self.name)
        found = self.table.categories(self.name, self.cut)
        pa.default_memory_pool().release_unused()  # Arrow would hold on to its working memory.
        found.report(self.name)
        if not found.names:
            raise FairError(f"Column {self.name!r} is empty. Name one that has values.")
        # A long file is held as one byte a row for each column.
        return replace(found, codes=found.codes.astype(np.min_scalar_type(-1 - len(found.names))))

    def refuse(self, wrong: np.ndarray, message: str) -> None:
        """Raise at the first row that is `wrong`."""
        if wrong.any():
            raise FairError(f"Column {self.name!r}, {self.table.where(int(wrong.argmax()))}: {message}")


def gather(
    data: Source | None, roles: Mapping[str, Any], protected: Any, cut: Mapping[str, Sequence[float]]
) -> tuple[dict[str, Column], list[Column]]:
    """The column of each role that is not None, and the protected columns. Their rows match."""
    groups = _protected(protected, named=data is not None)
    given = {role: each for role, each in roles.items() if each is not None}
    columns = _columns(data, [*groups, *given.items()])
    by_role = dict(zip(given, columns[len(groups) :], strict=True))
    by_name: dict[str, Column] = {}  # A column that is named twice counts once.
    for column in columns[: len(groups)]:
        if by_name.setdefault(column.name, column).table is not column.table:
            raise FairError(
                "Two protected columns have the same name. Pass them as a dict, with a name each."
            )
    return _with_cuts(by_role, list(by_name.values()), cut)


def _columns(data: Source | None, entries: Sequence[tuple[str, Any]]) -> list[Column]:
    """A column for each entry: that of `data` which it names, or else its values, called by its key."""
    names = {place: str(given) for place, (_, given) in enumerate(entries) if _is_name(given)}
    columns: dict[int, Column] = {}  # By the entry's place.
    values: dict[str, Any] = {}
    if data is not None:
        wanted = list(names.values())
        table = read_table(_narrowed(data, wanted), wanted, only=True)
        columns = {place: Column(table, table.find(name)) for place, name in names.items()}
        values[_ANCHOR] = _anchor(data, len(table))
    elif names:
        first = next(iter(names.values()))
        raise FairError(f"{first!r} names a column, but there is no table. Pass one first, or pass values.")

    keys = {}
    for place, (key, given) in enumerate(entries):
        if place not in names:
            keys[place] = _unused(key, values)
            is_one_column = isinstance(given, pd.DataFrame | np.ndarray) and given.shape[1:] == (1,)
            values[keys[place]] = given.squeeze(axis=1) if is_one_column else given
    if keys:
        loose = read_table(values)
        columns |= {place: Column(loose, loose.find(key)) for place, key in keys.items()}
    return [columns[place] for place in range(len(entries))]


def _unused(key: str, taken: Iterable[str]) -> str:
    """`key`, with primes until a table would tell it from those `taken`."""
    known = {name.strip().casefold() for name in taken}
    while key.strip().casefold() in known:
        key += "'"
    return key


def _with_cuts(
    roles: dict[str, Column], groups: list[Column], cut: Mapping[str, Sequence[float]]
) -> tuple[dict[str, Column], list[Column]]:
    if not isinstance(cut, Mapping):
        raise FairError(f"Cannot cut by {repr(cut)[:80]}. Give edges by column, such as {{'age': [25, 40]}}.")
    binnable = [*groups, *(roles[role] for role in ("label", "prediction") if role in roles)]
    edges: dict[str, Sequence[float]] = {}
    for name, given in cut.items():
        found = [c.name for c in binnable if name in c.table and c.table.find(name) == c.name]
        if not found:
            known = listing(column.name for column in binnable)
            raise FairError(
                f"--cut names {name!r}, which is no label, prediction or protected column: {known}."
            )
        try:
            edges[found[0]] = np.array(given, float, ndmin=1).ravel().tolist()
        except (TypeError, ValueError):
            raise FairError(
                f"Cannot cut {name!r} at {given!r}. Give rising numbers, such as [25, 40]."
            ) from None
    cut_roles = {role: replace(column, cut=edges.get(column.name)) for role, column in roles.items()}
    return cut_roles, [replace(column, cut=edges.get(column.name)) for column in groups]


def _is_name(given: Any) -> bool:
    return isinstance(given, str | int)


def _protected(given: Any, named: bool) -> list[tuple[str, Any]]:
    """Each protected column's name or values, under the name that it would go by."""
    if given is None or (isinstance(given, list | tuple | Mapping) and not given):
        raise FairError("Name the column that holds the groups with --protected, such as --protected sex.")
    if isinstance(given, pd.DataFrame | Mapping):
        return [(str(name), values) for name, values in given.items()]
    if isinstance(given, np.ndarray) and given.ndim == 2:
        given = list(given.T)
    several = isinstance(given, list | tuple) and (
        named or isinstance(given[0], list | tuple) or np.ndim(given[0]) > 0
    )
    items = given if several else [given]
    unnamed = (f"group {n}" if len(items) > 1 else "group" for n in range(1, len(items) + 1))
    return [
        (str(getattr(item, "name", None) or name), item) for item, name in zip(items, unnamed, strict=True)
    ]


def _narrowed(data: Source, names: Sequence[str]) -> Source:
    """A wide DataFrame without the columns that would be converted for nothing."""
    if isinstance(data, pd.DataFrame) and names and set(names) <= set(data.columns):
        return data.loc[:, data.columns.isin(names)]
    return data


def _anchor(data: Any, rows: int) -> Any:
    """A stand-in for the table, by which the reader aligns values with it or refuses them."""
    zeros = np.zeros(rows, np.int8)
    if isinstance(data, Mapping):
        indexes = [column.index for column in data.values() if isinstance(column, pd.Series | pd.DataFrame)]
        return pd.Series(zeros, indexes[0]) if indexes else zeros
    return pd.Series(zeros, data.index if isinstance(data, pd.DataFrame) else None)
