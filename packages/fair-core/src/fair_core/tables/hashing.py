"""A column's content as bytes to hash."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fair_core.tables.columns import (
    Column,
    as_array,
    column_of,
    distinct,
    is_numeric,
    is_scalar,
    objects,
    to_json,
)


def content(column: Column) -> Iterator[Any]:
    """Blocks of bytes that only equal columns share, however they are split into chunks."""
    numeric = isinstance(column, pa.ChunkedArray) and is_numeric(column)
    array = np.asarray(column) if numeric else as_array(column)
    if array is not None and not array.dtype.hasobject:
        yield f"{array.dtype}{array.shape}".encode()
        for start in range(0, len(array), 4096):
            yield np.ascontiguousarray(array[start : start + 4096]).reshape(-1).view(np.uint8)
    elif is_scalar(column):
        codes, values = distinct(column)
        codes, order = pd.factorize(codes)
        yield codes
        yield to_json(values.take(pa.array(order, mask=order < 0)).to_pylist()).encode()
    else:
        yield _digest(list(objects(column)))


def number_content(numbers: np.ndarray) -> Iterator[Any]:
    """The `content` of seven significant digits. Writers and parsers disagree about the last ones."""
    sizes = np.log10(np.abs(numbers), out=np.zeros(len(numbers)), where=np.isfinite(numbers) & (numbers != 0))
    scales = 10.0 ** (6 - np.floor(sizes).clip(-300))
    return content(column_of(np.rint(numbers * scales) / scales + 0.0))  # Adding 0 turns -0 into 0.


def _digest(cell: Any) -> bytes:
    """An image or a large array has a `repr` that leaves out its content."""
    if isinstance(cell, dict):
        cell = list(cell.items())
    if hasattr(cell, "__array__") or hasattr(cell, "__array_interface__"):
        array = np.asarray(cell)
        cell = array.tolist() if array.dtype.hasobject else [str(array.dtype), array.shape, array.tobytes()]
    if isinstance(cell, list | tuple) and not all(isinstance(item, int | float) for item in cell):
        cell = b"".join(map(_digest, cell))
    return hashlib.sha256(cell if isinstance(cell, bytes) else ascii(cell).encode()).digest()
