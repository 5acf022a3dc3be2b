"""A column of texts, images or clips: choosing it, hashing its cells, and reporting on its rows."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fair_core.errors import FairError, listing
from fair_core.messages import note
from fair_core.tables import Table

_LISTED = 20


class Unreadable(FairError):
    """One cell cannot be decoded. The message says why, in a few words."""


class Seen(NamedTuple):
    """What a look at one cell shows."""

    size: int  # Its positions in the encoder: tokens, patches or frames. Cells of one size need no padding.
    remark: str = ""  # What the user should know of such rows, such as "are empty".


def pick_column(table: Table, inputs: Sequence[str], suits: Callable[[Table, str], bool], what: str) -> str:
    """The only one of `inputs`, or else the only one that `suits` by a sample of its rows."""
    if len(inputs) == 1:
        return inputs[0]
    sample = table.take(slice(None, None, max(1, len(table) // 200)))
    suited = [name for name in inputs if suits(sample, name)]
    if len(suited) != 1:
        raise FairError(
            f"This backbone reads one column of {what}, which could be any of {listing(suited or inputs)}. "
            "Name one with --input."
        )
    note(f"The input is the column {suited[0]!r}, the only one with {what}. Other columns are not read.")
    return suited[0]


def digest(cell: Any) -> bytes:
    """A hash of a cell's content: that of a file, not of its name. Empty if it has none that can be read."""
    if isinstance(cell, Path):
        try:
            if not cell.is_file():  # Opening a pipe would wait for ever.
                return b""
            with cell.open("rb") as file:
                return hashlib.file_digest(file, "sha256").digest()
        except (OSError, ValueError):
            return b""
    if isinstance(cell, np.ndarray):
        cell = f"{cell.dtype}{cell.shape}".encode() + cell.tobytes()
    elif isinstance(cell, str):
        cell = cell.encode()
    return hashlib.sha256(cell).digest() if isinstance(cell, bytes) else b""


def rows_by_digest(cells: Sequence[Any]) -> dict[bytes, list[int]]:
    rows_of: dict[bytes, list[int]] = {}
    for row, cell in enumerate(cells):
        rows_of.setdefault(digest(cell), []).append(row)
    return rows_of


def refuse_unreadable(table: Table, column: str, faults: Mapping[int, str]) -> None:
    """Raise one error that lists `faults`, which are keyed by row."""
    if faults:
        lines = [f"  {table.where(row)}: {faults[row]}" for row in sorted(faults)[:_LISTED]]
        if len(faults) > _LISTED:
            lines.append(f"  and {len(faults) - _LISTED:,} more")
        raise FairError(
            f"Cannot read {len(faults):,} of the {len(table):,} rows in column {column!r}:\n"
            + "\n".join(lines)
            + "\nRepair or remove those rows. A path is relative to the folder of the table that holds it."
        )


def refuse_infinite(vectors: np.ndarray, table: Table, rows: Sequence[int], model: str, tuned: bool) -> None:
    """Raise if any of `vectors`, which `model` gave for the table's `rows`, holds NaN or infinity."""
    finite = np.isfinite(vectors).all(1)
    if not finite.all():
        cure = "Lower backbone.learning_rate" if tuned else "Check that row and the model"
        raise FairError(f"{model} gives no finite vector for {table.where(rows[finite.argmin()])}. {cure}.")
