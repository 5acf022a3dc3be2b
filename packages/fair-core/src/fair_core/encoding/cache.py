"""Vectors on disk: one SQLite file for each model and setting, with a row for each distinct input.

SQLite's transactions make it safe under concurrent runs and kills. Inputs are stored only as hashes.
"""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fair_core.errors import FairError, suggest
from fair_core.files import cache_folder
from fair_core.messages import note

Row = tuple[bytes, bytes, str]  # An input's digest, its float32 vector, and a remark such as "are empty".

_FORMAT = 1  # Raise it when the same key would give other vectors.
_LOOKUP = 500  # Digests in one query.
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS vectors (digest BLOB PRIMARY KEY, vector BLOB NOT NULL, remark TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS about (id INTEGER PRIMARY KEY, json TEXT NOT NULL);
"""


class VectorCache:
    """A cache that cannot be read or written costs time and a note, never the run."""

    def __init__(self, model: str, settings: Mapping[str, Any]) -> None:
        """`settings` holds all that the vectors depend on. `model` is only shown by `fair cache`."""
        key = hashlib.sha256(json.dumps([_FORMAT, settings], sort_keys=True).encode()).hexdigest()[:24]
        self.path = cache_folder("vectors") / f"{key}.sqlite"
        self._about = json.dumps({"model": model, **settings})

    def read(self, digests: Sequence[bytes]) -> Iterator[Row]:
        with self._tolerant():
            if not self.path.exists():
                return
            with closing(self._connect()) as database:
                for start in range(0, len(digests), _LOOKUP):
                    some = digests[start : start + _LOOKUP]
                    query = f"SELECT * FROM vectors WHERE digest IN ({','.join('?' * len(some))})"
                    yield from database.execute(query, some).fetchall()

    def write(self, rows: Iterable[Row]) -> None:
        """A stored vector is never replaced, so every run sees the same one."""
        with self._tolerant(), closing(self._connect()) as database, database:
            database.execute("INSERT OR IGNORE INTO about VALUES (0, ?)", [self._about])
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", rows)

    @contextmanager
    def turn(self, digests: Iterable[bytes]) -> Iterator[None]:
        """Wait while another run encodes the same inputs. Runs on other inputs go ahead."""
        name = hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:2]  # A bounded number of lock files.
        with ExitStack() as stack:
            with self._tolerant():
                self._make_folder()
                lock = FileLock(self.path.with_suffix(f".{name}.lock"))
                try:
                    stack.enter_context(lock.acquire(timeout=1))
                except Timeout:
                    note("Another run is encoding with this model. Waiting for its vectors.")
                    stack.enter_context(lock.acquire())
            yield

    def _make_folder(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # Vectors reveal their inputs.

    def _connect(self) -> sqlite3.Connection:
        self._make_folder()
        database = sqlite3.connect(self.path, timeout=60)
        database.executescript(_SCHEMA)
        return database

    @contextmanager
    def _tolerant(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            note(
                f"Cannot use the vector cache in {self.path.parent} "
                f"({getattr(error, 'strerror', None) or error}), so rows are encoded afresh. "
                "Run `fair cache --clear`, or set FAIR_CACHE to another folder."
            )


@dataclass(frozen=True)
class CacheEntry:
    """The vectors of one model and setting. A damaged entry, or a checkpoint, has no `model`."""

    path: Path
    size: int
    rows: int = 0
    model: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.model or ("(unfinished fine-tuning)" if self.path.suffix == ".pt" else "(damaged)")

    def describe(self) -> str:
        """The settings in a line, with the weights' commit or hash cut short."""
        shown = {name: value for name, value in self.settings.items() if value is not None}
        if "weights" in shown:
            shown["weights"] = shown["weights"].rpartition("@")[2].removeprefix("sha256-")[:7]
        return " ".join(f"{name}={value}" for name, value in shown.items())

    def remove(self) -> None:
        try:
            for path in self.path.parent.glob(f"{self.path.stem}.*"):  # With its journal and its locks.
                path.unlink(missing_ok=True)
        except OSError as error:
            raise FairError(f"Cannot delete {self.path}: {error.strerror}. Check who owns it.") from error


def cache_entries(model: str | None = None) -> list[CacheEntry]:
    """Every entry, or those of `model`, which must have some."""
    entries = []
    for path in sorted(cache_folder("vectors").glob(f"{'[0-9a-f]' * 24}.sqlite")):
        entry = CacheEntry(path, path.stat().st_size)
        with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(path, timeout=60)) as database:
            [(rows, about)] = database.execute("SELECT (SELECT count(*) FROM vectors), json FROM about")
            settings = json.loads(about)
            entry = CacheEntry(path, entry.size, rows, settings.pop("model"), settings)
        entries.append(entry)
    if model is None:
        checkpoints = sorted(cache_folder("checkpoints").glob(f"{'[0-9a-f]' * 32}.pt"))
        return entries + [CacheEntry(path, path.stat().st_size) for path in checkpoints]
    if chosen := [entry for entry in entries if entry.model in (model, str(Path(model).resolve()))]:
        return chosen
    known = sorted({entry.model for entry in entries if entry.model})
    raise FairError(f"The cache has no vectors of {model!r}. {suggest(model, known, 'Cached models')}")
