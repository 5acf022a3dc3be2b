"""A study's folder. One process writes it at a time, and each trial appears in it whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter

from fair_core import FairError, listing, load, note, staged

if TYPE_CHECKING:
    from fair_analysis.sweeping.trial import Stamp, Trial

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


_FAILURES = TypeAdapter(list[Failure])


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.trials, self.stale = path, path / "trials", path / "stale"

    def index(self) -> Index | None:
        """None for a folder that is new or empty. One that holds anything but a study is refused."""
        with self._using():
            names = [entry.name for entry in _entries(self.path)]
        if not names:
            return None
        if "study.json" not in names:
            raise FairError(
                f"{self.path} is not a study: it holds {listing(names, 3)}, but no study.json. Choose "
                "another folder."
            )
        with self._reading("study.json") as content:
            if (version := json.loads(content)["format"]) > FORMAT:
                raise FairError(
                    f"The study {self.path} has format {version}, and this version of fair reads up to "
                    f"{FORMAT}. Upgrade fair."
                )
            return Index.model_validate_json(content)

    def finished(self) -> list[Path]:
        return [entry for entry in _entries(self.trials) if entry.is_dir()]

    def failures(self) -> list[Failure]:
        if not (self.path / "failed.json").exists():
            return []
        with self._reading("failed.json") as content:
            return _FAILURES.validate_json(content)

    @contextmanager
    def claimed(self, index: Index) -> Iterator[None]:
        """Be the one writer of the folder, which must be new or a study of the same data."""
        lock = FileLock(self.path / ".lock")
        with self._using():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                note(f"Another sweep is writing {self.path}. Waiting for it to end.")
                lock.acquire()
        try:
            with self._using():
                self._begin(index)
            yield
        finally:
            lock.release()

    def pending(self, trials: Sequence["Trial"]) -> list["Trial"]:
        """Those of `trials` that are still to run. Stored ones that are stale are set aside."""
        from fair_analysis.sweeping.trial import Standing

        wanted, standing = {trial.name for trial in trials}, Standing(trials)
        moved: dict[str, int] = {}
        with self._using():
            for folder in self.finished():
                stamp = _intact(folder)
                change = stamp and folder.name not in wanted and standing.objection(stamp)
                if change or not stamp:
                    reason = f"{change} has changed" if change else f"{folder.name} is not an intact trial"
                    moved[reason] = moved.get(reason, 0) + 1
                    self._set_aside(folder)
            for folder in _entries(self.stale):
                if folder.name in wanted and not (self.trials / folder.name).exists() and _intact(folder):
                    folder.rename(self.trials / folder.name)
            done = {folder.name for folder in self.finished()}
            pending = [trial for trial in trials if trial.name not in done]
            if pending or moved:
                (self.path / "report.html").unlink(missing_ok=True)
        if moved:
            count = sum(moved.values())
            note(f"Moved {count:,} earlier trial{'s' * (count > 1)} to {self.stale}: {listing(moved, 5)}.")
        return pending

    def add(self, trial: "Trial", files: Mapping[str, bytes]) -> None:
        with staged(self.trials / trial.name) as folder:
            folder.mkdir()
            for name, content in {**files, "trial.json": trial.stamp.model_dump_json().encode()}.items():
                (folder / Path(name).name).write_bytes(content)

    def report(self, failures: Sequence[Failure]) -> None:
        """Replace the list of failed trials."""
        if failures:
            self._write("failed.json", _FAILURES.dump_json(list(failures), indent=2, exclude_none=True))
        else:
            (self.path / "failed.json").unlink(missing_ok=True)

    def _begin(self, index: Index) -> None:
        before = self.index()
        if before and before != index and (self.finished() or _entries(self.stale)):
            what = "inputs" if before.data_hash == index.data_hash else "rows, labels, groups or splits"
            raise FairError(
                f"The data has changed: the study {self.path} was made with other {what}, and its trials "
                "cannot be compared with new ones. Choose another --out, or give the same data."
            )
        for partial in (*self.path.glob(".partial-*"), *self.trials.glob(".partial-*")):
            shutil.rmtree(partial, ignore_errors=True)
        if before != index:
            self._write("study.json", index.model_dump_json(indent=2).encode())
        self.trials.mkdir(exist_ok=True)

    def _set_aside(self, folder: Path) -> None:
        self.stale.mkdir(exist_ok=True)
        target = self.stale / folder.name
        if target.exists():
            target.rename(f"{target}-{os.urandom(4).hex()}")
        folder.rename(target)

    def _write(self, name: str, content: bytes) -> None:
        with staged(self.path / name) as path:
            path.write_bytes(content + b"\n")

    @contextmanager
    def _reading(self, name: str) -> Iterator[Any]:
        with self._using():
            content = (self.path / name).read_bytes()
        try:
            yield content
        except FairError:
            raise
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise FairError(
                f"The study {self.path} is damaged: cannot read {name}. Restore that file from a copy, or "
                "sweep into another folder."
            ) from error

    @contextmanager
    def _using(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FairError(
                f"Cannot keep a study in {self.path}: {error.strerror or error}. Free some space or choose "
                "another folder."
            ) from error


def _entries(folder: Path) -> list[Path]:
    """A name that begins with a full stop is unfinished, or none of ours."""
    return sorted(entry for entry in folder.iterdir() if entry.name[0] != ".") if folder.exists() else []


def _intact(folder: Path) -> "Stamp | None":
    """A trial's stamp, if all its files are as they were saved."""
    from fair_analysis.sweeping.trial import Stamp

    try:
        for name, checksum in load(folder).record["files"].items():
            with (folder / Path(name).name).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
                    return None
        return Stamp.model_validate_json((folder / "trial.json").read_bytes())
    except (OSError, ValueError):
        return None
