"""Paths as users type them, and the saving of a report: whole, and never in place of what it came from."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from fair_core import FairError, listing, staged

Writer = TypeVar("Writer")

# What shows a folder to be a run or a study, and those of its files that a report could be named as.
_STORED = {
    "history.safetensors": ("run.json", "config.yaml", "model.json", "trial.json"),
    "trials": ("study.json", "failed.json"),
}


def expanded(path: str | os.PathLike) -> Path:
    """`path` with its `~` spelled out."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path's own raises for an unknown user.


def writer_for(
    path: str | os.PathLike, writers: Mapping[str, Writer], sources: Iterable[object] = ()
) -> Writer:
    """The one of `writers`, keyed like ".csv", that `path` names. Refuses to replace one of `sources`."""
    target = expanded(path)
    if target.suffix.lower() not in writers:
        raise FairError(f"Cannot tell the format of {path}. End its name with one of: {listing(writers)}.")
    for source in sources:
        if isinstance(source, str | os.PathLike) and _same_file(expanded(source), target):
            raise FairError(f"The report would replace its own input, {path}. Choose another name.")
    for sign, names in _STORED.items():
        if target.name.lower() in names and os.path.exists(target.parent / sign):  # noqa: PTH110 - never raises.
            raise FairError(f"{path} belongs to a stored run or study. Choose another name.")
    return writers[target.suffix.lower()]


def _same_file(source: Path, target: Path) -> bool:
    try:
        return source.samefile(target)
    except (OSError, ValueError):
        return False


def write_report(path: str | os.PathLike, content: str | bytes) -> None:
    """Write the file whole or not at all. A CSV gets the BOM without which Excel garbles × and ≥."""
    if isinstance(content, str):
        content = content.encode("utf-8-sig" if Path(path).suffix.lower() == ".csv" else "utf-8")
    with staged(expanded(path)) as target:
        target.write_bytes(content)
