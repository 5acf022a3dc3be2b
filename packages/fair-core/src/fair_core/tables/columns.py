"""How a column is stored: in Arrow where it has one type, else as a numpy array (n-d, or of objects)."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

Column: TypeAlias = pa.ChunkedArray | np.ndarray
TEXT = pa.large_string()
_NESTED = (list, tuple, dict, bytes, np.ndarray)


def column_of(values: Any) -> Column:
    """Store any array-like, without a copy where that is possible."""
    if isinstance(values, pa.Array | pa.ChunkedArray):  # Few Arrow functions take a string view.
        return pa.chunked_array(values.cast(TEXT) if values.type == pa.string_view() else values)
    if isinstance(values, list | tuple | range):
        values = np.fromiter(values, object, len(values))
    elif not isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        if np.ma.is_masked(values):
            values = np.ma.filled(values.astype(object), np.nan)
        values = np.asarray(values)
        if values.ndim > 1 and (values.dtype == object or not values.size):
            return column_of(values.tolist())
        if values.ndim != 1:
            return values
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if values.dtype.kind == "S":
            values = np.char.decode(values, errors="replace")
    if isinstance(getattr(values.dtype, "categories", None), pd.IntervalIndex):  # From pd.cut.
        values = pd.Categorical(values).rename_categories(str)
    # Arrow would turn True beside 2.5 into a number, text beside bytes into bytes, pad dicts and copy arrays.
    types = set(map(type, values[~pd.isna(values)])) if values.dtype == object else set()
    mixed = len(types) > 1 and types != {int, float}
    if not (mixed or types & {dict, np.ndarray}):
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            stored = pa.chunked_array(pa.array(values, from_pandas=True))
            if not any(word in str(stored.type) for word in ("extension<", "struct<")):
                return stored
    return np.asarray(values, dtype=object)


def value_type(column: pa.ChunkedArray) -> pa.DataType:
    return column.type.value_type if pa.types.is_dictionary(column.type) else column.type


def cast(column: pa.ChunkedArray, type_: pa.DataType) -> pa.ChunkedArray:
    return column if column.type == type_ else column.cast(type_)  # Arrow spoils list<null> cast to itself.


def is_text(type_: pa.DataType) -> bool:
    return type_ in (pa.string(), TEXT)


def is_list(type_: pa.DataType) -> bool:
    return isinstance(type_, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def is_numeric(column: Column) -> bool:
    return isinstance(column, pa.ChunkedArray) and (
        pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    )


def is_scalar(column: Column) -> bool:
    """Whether each cell is one text, number, truth value or date."""
    if isinstance(column, np.ndarray):
        return column.ndim == 1 and not any(
            issubclass(type_, _NESTED)
            or hasattr(type_, "__array_interface__") != issubclass(type_, np.generic)
            for type_ in set(map(type, column))
        )
    type_ = value_type(column)
    return not (type_.num_fields or "binary" in str(type_) or "tensor" in str(type_))


def is_blank(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return column.ndim == 1 and bool(pd.isna(column).all())
    if is_text(column.type) and column.null_count < len(column):
        return _all_spaces(column[:9]) and _all_spaces(column)  # The first cells nearly always settle it.
    return column.null_count == len(column)


def _all_spaces(texts: pa.ChunkedArray) -> bool:
    return pc.all(pc.equal(pc.utf8_trim_whitespace(texts), ""), min_count=0).as_py()


def objects(column: Column) -> np.ndarray:
    """The cells as Python objects."""
    if isinstance(column, np.ndarray) and column.ndim == 1:
        return column
    return np.fromiter(column if isinstance(column, np.ndarray) else column.to_pylist(), object, len(column))


def join(columns: Sequence[Column]) -> Column:
    """One column after another."""
    if len(columns) == 1:
        return columns[0]
    if all(isinstance(column, pa.ChunkedArray) for column in columns):
        arrow: Sequence[pa.ChunkedArray] = columns
        types = {column.type for column in arrow} - {pa.null()} or {pa.null()}
        if len(types) == 1:
            type_ = types.pop()
            return pa.chunked_array(
                [chunk for column in arrow for chunk in cast(column, type_).chunks], type_
            )
    if arrays := alike_arrays(columns):
        return np.concatenate(arrays)
    return column_of(np.concatenate([objects(column) for column in columns]))


def alike_arrays(columns: Sequence[Column]) -> list[np.ndarray]:
    """The columns as arrays if all their cells have one shape, or else an empty list."""
    arrays = [array for column in columns if (array := as_array(column)) is not None]
    return arrays if len(arrays) == len(columns) and len({array.shape[1:] for array in arrays}) == 1 else []


def as_array(column: Column) -> np.ndarray | None:
    """The column as one array of shape (rows, ...), if its cells are numeric arrays of one shape."""
    if isinstance(column, np.ndarray):
        if column.ndim > 1:
            return column
        if len(column) and isinstance(column[0], list | tuple | np.ndarray):
            with suppress(ValueError, TypeError):
                stacked = np.stack(list(column))
                return stacked if stacked.dtype.kind in "biuf" and stacked.ndim > 1 else None
        return None
    if isinstance(column.type, pa.FixedShapeTensorType):
        return column.combine_chunks().to_numpy_ndarray()
    shape = [len(column)]
    while is_list(column.type):
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        if len(lengths) != 1 or not lengths[0]:
            return None
        shape.append(lengths[0])
        column = pc.list_flatten(column)
    numeric = is_numeric(column) or column.type == pa.bool_()
    return column.to_numpy().reshape(shape) if numeric and len(shape) > 1 else None


def to_json(value: object) -> str:
    return json.dumps(
        value,
        ensure_ascii=False,
        default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item),
    )


def as_text(values: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Single values as a text file would spell them. NaN is null."""
    type_ = values.type
    if pa.types.is_dictionary(type_):
        return as_text(values.cast(type_.value_type))
    if type_ == pa.bool_():
        values = pc.if_else(values, "True", "False")
    elif pa.types.is_floating(type_):
        values = pc.if_else(pc.is_nan(values), None, values)
    elif pa.types.is_timestamp(type_):
        values = pc.replace_substring_regex(values.cast(TEXT), r"( 00:00:00)?(\.0+)?$", "")
    elif isinstance(type_, pa.BaseExtensionType) or pa.types.is_duration(type_):
        return _spelled(objects(values))
    return values.cast(TEXT)


def _spelled(values: np.ndarray) -> pa.Array:
    return text_array(map(str, values), pd.isna(values))


def text_array(texts: Iterable[str | None], missing: np.ndarray | None = None) -> pa.Array:
    """Half of an emoji, which JSON can hold and UTF-8 cannot, keeps its JSON spelling."""
    return pa.array([text and text.encode(errors="backslashreplace") for text in texts], TEXT, mask=missing)


def distinct(column: Column) -> tuple[np.ndarray, pa.Array]:
    """The distinct spellings of a scalar column, and each row's position among them (-1 for null)."""
    if isinstance(column, np.ndarray):
        column = pa.chunked_array([_spelled(column)])
    if column.null_count == len(column):
        return np.full(len(column), -1, np.int32), pa.array([], TEXT)
    type_ = value_type(column)
    if not (is_text(type_) or pa.types.is_integer(type_) or type_ in (pa.float32(), pa.float64())):
        column = pa.chunked_array(as_text(column))
    column = pc.dictionary_encode(column).unify_dictionaries()
    codes, start = np.empty(len(column), np.int32), 0
    for chunk in column.chunks:
        codes[start : start + len(chunk)] = chunk.indices.cast(pa.int32()).fill_null(-1)
        start += len(chunk)
    values = as_text(column.chunks[-1].dictionary)
    used = np.zeros(len(values) + 1, bool)
    used[codes] = True
    if used[:-1].all():
        return codes, values
    return recode(codes, np.cumsum(used[:-1]) - 1), values.filter(used[:-1])


def recode(codes: np.ndarray, lookup: Sequence[int] | np.ndarray) -> np.ndarray:
    """`lookup[codes]`, in which -1 stays -1."""
    return np.append(np.asarray(lookup), -1).astype(np.int32)[codes]


def count(codes: np.ndarray, size: int) -> list[int]:
    """How many rows have each code below `size`."""
    counts = np.zeros(size + 1, np.int64)
    np.add.at(counts, codes, 1)  # Unlike bincount, this takes -1 and makes no 64-bit copy of the codes.
    return counts[:size].tolist()
