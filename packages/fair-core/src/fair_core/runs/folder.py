"""A run folder's files. `run.json` names the format, and holds a checksum of each other file."""

import hashlib
import json
import os
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from fair_core.config.text import to_yaml
from fair_core.errors import FairError
from fair_core.files import staged

FORMAT = 1


@cache
def versions(packages: frozenset[str]) -> dict[str, str]:
    """The installed versions of Python, of what every run uses, and of `packages`."""
    found = {"python": platform.python_version()}
    for package in sorted({"fair_core", "numpy", "scikit_learn", "torch", "transformers", *packages}):
        with suppress(metadata.PackageNotFoundError):
            found[package.replace("_", "-")] = metadata.version(package)
    return found


def refuse_existing(folder: Path) -> None:
    """Raise unless a run can be saved at `folder`."""
    try:
        nearest = next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())
        taken = folder.exists() and (not folder.is_dir() or any(folder.iterdir()))
    except (OSError, ValueError) as error:
        raise FairError(
            f"Cannot write {folder}: {getattr(error, 'strerror', error)}. Choose another."
        ) from error
    if taken:
        raise FairError(f"{folder} already exists, and a run overwrites nothing. Choose another --out.")
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise FairError(
            f"Cannot write {folder}: {nearest} is not a folder that you may write in. Choose another."
        )


def _checksum(record: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()


def write_folder(folder: Path, record: Mapping[str, Any], files: Mapping[str, bytes]) -> None:
    refuse_existing(folder)
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    index = json.loads(json.dumps({**record, "format": FORMAT, "files": hashes}))
    with staged(folder) as path:
        path.mkdir()
        (path / "run.json").write_bytes(json.dumps(index | {"checksum": _checksum(index)}).encode())
        (path / "config.yaml").write_bytes(to_yaml(index["config"]).encode())
        for name, content in files.items():
            (path / name).write_bytes(content)


class Folder:
    """A stored run. Each file is checked when it is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._absolute = path.absolute()  # The working folder may change before a file is read.
        if not os.path.isfile(path / "run.json"):  # noqa: PTH113 - Path's own raises for long names.
            cure = "Give the folder that `fair run` wrote."
            if os.path.isdir(path / "trials"):  # noqa: PTH112
                cure = f"Give one of the runs in {path / 'trials'}: `fair compare` names the one to deploy."
            raise FairError(f"{path} is not a run: it has no run.json. {cure}")
        with self.reading("run.json"):
            self.record: dict[str, Any] = json.loads((path / "run.json").read_bytes())
            if self.record["format"] > FORMAT:
                raise FairError(
                    f"The run {path} has format {self.record['format']}, and this version of fair reads "
                    f"up to {FORMAT}. Upgrade fair."
                )
            if self.record.pop("checksum") != _checksum(self.record):
                raise ValueError("it has changed since it was saved")

    def read(self, name: str) -> bytes:
        with self.reading(name):
            content = (self._absolute / name).read_bytes()
            if hashlib.sha256(content).hexdigest() != self.record["files"][name]:
                raise ValueError("it has changed since it was saved")
        return content

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Inside the block, whatever a damaged file makes a library raise names the run and the file."""
        try:
            yield
        except (FairError, ImportError):
            raise
        except Exception as error:
            cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
            raise FairError(
                f"The run {self.path} is damaged: cannot read {name} ({cause}). Restore it from a copy, or "
                "train it again from its config.yaml."
            ) from error
