"""What a study's folder holds, for all who read one. Only `sweeping.folder` writes it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from fair_core import FairError, listing

FORMAT = 1


class Index(BaseModel, frozen=True):
    """`study.json`."""

    format: int = FORMAT
    data_hash: str
    inputs_hash: str


class Failure(BaseModel, frozen=True):
    """An entry of `failed.json`. Only a bug has a traceback."""

    trial: str
    error: str
    traceback: str | None = None


FAILURES = TypeAdapter(list[Failure])


def subfolders(folder: Path) -> list[Path]:
    """A name that begins with a full stop is unfinished, or none of ours."""
    if not folder.exists():
        return []
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir() and not entry.name.startswith(".")]
    return [folder / name for name in sorted(names)]


class StoredStudy:
    def __init__(self, path: Path) -> None:
        self.path, self.trials = path, path / "trials"

    def index(self) -> Index | None:
        """None for a folder that is new or empty. One that holds anything but a study is refused."""
        with self._reading("study.json"):
            entries = self.path.iterdir() if self.path.exists() else ()
            names = sorted(entry.name for entry in entries if not entry.name.startswith("."))
            if not names:
                return None
            if "study.json" not in names:
                raise FairError(
                    f"{self.path} is not a study: it holds {listing(names, 3)}, but no study.json. Choose "
                    "another folder."
                )
            index = json.loads((self.path / "study.json").read_bytes())
            if index["format"] > FORMAT:
                raise FairError(
                    f"The study {self.path} has format {index['format']}, and this version of fair reads up "
                    f"to {FORMAT}. Upgrade fair."
                )
            return Index.model_validate(index)

    def finished(self) -> list[Path]:
        with self._reading("trials"):
            return subfolders(self.trials)

    def failures(self) -> list[Failure]:
        with self._reading("failed.json"):
            file = self.path / "failed.json"
            return FAILURES.validate_json(file.read_bytes()) if file.exists() else []

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except FairError:
            raise
        except OSError as error:
            raise FairError(
                f"Cannot read a study in {self.path}: {error.strerror or error}. Check the path and its "
                "permissions."
            ) from error
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise FairError(
                f"The study {self.path} is damaged: cannot read {name}. Restore that file from a copy, or "
                f"sweep into another folder. The runs in {self.trials} can still be compared."
            ) from error
