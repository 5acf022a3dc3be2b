"""What images and clips share: a column of paths, bytes or arrays, and opening one of its cells."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np

from fair_core.encoding import PretrainedBackbone, Unreadable
from fair_core.tables import Table


class MediaBackbone(PretrainedBackbone):
    suffixes: ClassVar[frozenset[str]]  # They only help to find the column. A file is read by its content.

    def plain(self, cell: Any) -> Any:
        """A decoded object of this modality as bytes or an array, which can be hashed. Others as they are."""
        raise NotImplementedError

    def suits(self, sample: Table, name: str) -> bool:
        kind = sample.kind(name)
        if kind == "text":
            return any(path.suffix.lower() in self.suffixes for path in sample.paths(name) if path)
        return kind == "object" or (kind == "array" and sample[name].ndim > 2)

    def cells(self, table: Table) -> Sequence[Any]:
        if table.kind(self.column) in ("array", "object"):
            return _Embedded(table, self)
        return table.paths(self.column)


class _Embedded(Sequence):
    """Cells that hold their content. Each is taken out when it is asked for, so no second copy is held."""

    def __init__(self, table: Table, backbone: MediaBackbone) -> None:
        self._table, self._plain = table, backbone.plain
        column = table.stored(backbone.column)
        nested = not isinstance(column, np.ndarray) and table.kind(backbone.column) == "array"
        self._column = table[backbone.column] if nested else column

    def __len__(self) -> int:
        return len(self._column)

    def __getitem__(self, row: Any) -> Any:
        cell = self._column[row]
        cell = cell.as_py() if hasattr(cell, "as_py") else cell
        if isinstance(cell, dict) and "array" not in cell:  # Hugging Face's {"bytes": ..., "path": ...}.
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, str | Path):
            return self._table.take([row]).folder / cell
        return self._plain(cell)


@contextmanager
def opened(cell: Any, what: str) -> Iterator[IO[bytes]]:
    """A path or bytes as a file. A failure to decode it inside the block becomes `Unreadable`."""
    if not isinstance(cell, Path | bytes):
        blank = cell is None or (isinstance(cell, float) and np.isnan(cell))
        raise Unreadable("the cell is empty" if blank else f"the cell's {type(cell).__name__} is not {what}")
    name = repr(str(cell)) if isinstance(cell, Path) else "the cell"
    try:
        if isinstance(cell, Path) and not cell.is_file():
            raise Unreadable("is not a file" if cell.exists() else "does not exist")
        with cell.open("rb") if isinstance(cell, Path) else io.BytesIO(cell) as file:
            yield file
    except Unreadable as fault:
        raise Unreadable(f"{name} {fault}") from fault
    except Exception as error:  # Given damaged bytes, decoders raise anything.
        cause = getattr(error, "strerror", None) or getattr(error, "error_string", None) or error
        raise Unreadable(f"{name} cannot be read as {what}: {str(cause)[:120].rstrip('.')}") from error
