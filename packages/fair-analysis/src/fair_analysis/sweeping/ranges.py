"""The settings that a sweep draws from a method's declared ranges."""

import math
from collections.abc import Collection
from typing import Any

from fair_core import Method, Range

_GOLDEN = (math.sqrt(5) - 1) / 2


def spread(method: Method, n: int, given: Collection[str] = ()) -> list[dict[str, Any]]:
    """Up to `n` settings of the ranged options that are not `given`, and one empty one if there are none.

    The first range, the strength, rises. Any others are dealt out across it as a Latin hypercube, so that
    each method gets the same number of settings. Once the strength is given, the others keep their defaults.
    """
    options = sorted(method.ranges, key=lambda option: option != "strength")
    if not options or options[0] in given:
        return [{}]
    columns = {option: _values(method, option, n) for option in options if option not in given}
    size = max(map(len, columns.values()))
    settings: list[dict[str, Any]] = [{} for _ in range(size)]
    for axis, (option, values) in enumerate(columns.items()):
        for setting, place in zip(settings, _order(size, axis), strict=True):
            setting[option] = values[place * len(values) // size]
    return settings


def _values(method: Method, option: str, n: int) -> list[Any]:
    span: Range = method.ranges[option]
    is_standard = option == "strength" and span.low == 0 < span.high  # Every study has that model already.
    values = span.values(n + 1)[1:] if is_standard else span.values(n)
    field = type(method.options).model_fields.get(option)
    return sorted(set(map(round, values))) if field and field.annotation in (int, int | None) else values


def _order(size: int, axis: int) -> list[int]:
    """A permutation that keeps the middle in the middle, and on the first axis everything in its place."""
    strides = [stride for stride in range(1, size + 1) if math.gcd(stride, size) == 1]
    stride = min(strides, key=lambda stride: abs(stride - size * (axis * _GOLDEN % 1)))
    middle = size // 2
    return [(middle + (place - middle) * stride) % size for place in range(size)]
