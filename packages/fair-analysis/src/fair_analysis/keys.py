"""Settings by their dotted keys, as `--set` and `--grid` name them."""

from collections.abc import Mapping
from typing import Any


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`{"train": {"epochs": 5}}` as `{"train.epochs": 5}`."""
    flat = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat.update({f"{key}.{option}": each for option, each in value.items()})
        else:
            flat[str(key)] = value
    return flat
