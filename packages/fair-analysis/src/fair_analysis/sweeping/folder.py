"""Writes a study's folder. One process does so at a time, and each trial appears whole or not at all."""

import hashlib
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fair_analysis.studies import FAILURES, Failure, Index, StoredStudy, subfolders
from fair_analysis.sweeping.trial import Stamp, Standing, Trial
from fair_core import FairError, listing, load, note, staged


class StudyFolder(StoredStudy):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.stale = path / "stale"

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

    def pending(self, trials: Sequence[Trial]) -> list[Trial]:
        """Those of `trials` that are still to run. Stored ones that are stale are set aside."""
        wanted, standing = {trial.name for trial in trials}, Standing(trials)
        moved: Counter[str] = Counter()  # By the reason.
        with self._using():
            for folder in self.finished():
                stamp = _intact(folder)
                if stamp is None:
                    moved[f"{folder.name} is not an intact trial"] += 1
                    self._set_aside(folder)
                elif folder.name not in wanted and (change := standing.objection(stamp)):
                    moved[f"{change} has changed"] += 1
                    self._set_aside(folder)
            for folder in subfolders(self.stale):
                if folder.name in wanted and not (self.trials / folder.name).exists() and _intact(folder):
                    folder.rename(self.trials / folder.name)
            done = {folder.name for folder in self.finished()}
            pending = [trial for trial in trials if trial.name not in done]
            if pending or moved:
                (self.path / "report.html").unlink(missing_ok=True)
        if count := moved.total():
            note(f"Moved {count:,} earlier trial{'s' * (count > 1)} to {self.stale}: {listing(moved, 5)}.")
        return pending

    def add(self, trial: Trial, files: Mapping[str, bytes]) -> None:
        with staged(self.trials / trial.name) as folder:
            folder.mkdir()
            for name, content in {**files, "trial.json": trial.stamp.model_dump_json().encode()}.items():
                (folder / Path(name).name).write_bytes(content)

    def report(self, failures: Sequence[Failure]) -> None:
        """Replace the list of failed trials."""
        if failures:
            ordered = sorted(failures, key=lambda failure: failure.trial)
            self._write("failed.json", FAILURES.dump_json(ordered, indent=2, exclude_none=True))
        else:
            (self.path / "failed.json").unlink(missing_ok=True)

    def _begin(self, index: Index) -> None:
        before = self.index()
        if before and before != index and (self.finished() or subfolders(self.stale)):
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
    def _using(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FairError(
                f"Cannot keep a study in {self.path}: {error.strerror or error}. Free some space or choose "
                "another folder."
            ) from error


def _intact(folder: Path) -> Stamp | None:
    """A trial's stamp, if all its files are as they were saved."""
    try:
        for name, checksum in load(folder).record["files"].items():
            with (folder / Path(name).name).open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != checksum:
                    return None
        return Stamp.model_validate_json((folder / "trial.json").read_bytes())
    except (OSError, ValueError):
        return None
