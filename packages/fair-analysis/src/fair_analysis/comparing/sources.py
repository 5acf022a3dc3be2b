"""Finds the runs and tables that a user names."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from fair_core import FairError, Run, listing, load, note, progress

STUDY_FORMAT = 1

Source = str | os.PathLike | Run | pd.DataFrame


@dataclass
class Found:
    runs: list[Run] = field(default_factory=list)
    tables: list[Path | pd.DataFrame] = field(default_factory=list)


def gather(sources: Iterable[Source | Iterable[Source]]) -> Found:
    """Every run and table in `sources`. What is named twice counts once."""
    found, folders, seen = Found(), [], set[object]()

    def is_new(key: object) -> bool:
        return key not in seen and not seen.add(key)  # type: ignore[func-returns-value]

    for source in _flattened(sources):
        if isinstance(source, Run):
            if is_new(os.path.realpath(source.folder) if source.folder else id(source)):
                found.runs.append(source)
        elif isinstance(source, pd.DataFrame):
            found.tables.append(source)
        elif os.path.isdir(path := Path(os.path.expanduser(source))):  # noqa: PTH111, PTH112 - these never raise.
            folders += [folder for folder in _run_folders(path) if is_new(os.path.realpath(folder))]
        elif not os.path.exists(path):  # noqa: PTH110
            raise FairError(f"Cannot find {path}. Give the folder of a study or a run, or a CSV of results.")
        elif is_new(os.path.realpath(path)):
            found.tables.append(path)
    with progress("Reading runs", len(folders)) as advance:
        for folder in folders:
            found.runs.append(load(folder))
            advance()
    if not (found.runs or found.tables):
        raise FairError("There is nothing to compare. Give a study, some runs, or a CSV of results.")
    return found


def _flattened(sources: Iterable[Any]) -> Iterator[Source]:
    for source in sources:
        if isinstance(source, Source):
            yield source
        elif isinstance(source, Iterable) and not isinstance(source, bytes | dict):
            yield from _flattened(source)
        else:
            raise FairError(f"Cannot compare {repr(source)[:80]}. Give paths, runs, a study or a DataFrame.")


def _run_folders(folder: Path) -> list[Path]:
    """The runs of a study, or of a folder that is a run or holds some."""
    try:
        if (folder / "study.json").is_file():
            return _trials(folder)
        if (folder / "run.json").is_file():
            return [folder]
        runs = [child for child in _finished(folder) if (child / "run.json").is_file()]
    except OSError as error:
        raise FairError(f"Cannot read {folder}: {error.strerror}. Check its permissions.") from error
    if not runs:
        raise FairError(f"{folder} holds no runs. Give a folder that `fair sweep` or `fair run` wrote.")
    return runs


def _finished(folder: Path) -> list[Path]:
    with os.scandir(folder) as children:
        names = [child.name for child in children if child.is_dir() and not child.name.startswith(".")]
    return [folder / name for name in sorted(names)]


def _trials(study: Path) -> list[Path]:
    index, failures = study / "study.json", study / "failed.json"
    reading = index
    try:
        written = json.loads(index.read_bytes())["format"]
        if written > STUDY_FORMAT:
            raise FairError(
                f"The study {study} has format {written}, and this version of fair reads up to "
                f"{STUDY_FORMAT}. Upgrade fair."
            )
        reading = failures
        failed = [each["trial"] for each in json.loads(failures.read_bytes())] if failures.exists() else []
    except FairError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FairError(
            f"The study {study} is damaged: cannot read {reading.name}. Restore it from a copy, or compare "
            f"the runs in {study / 'trials'}."
        ) from error
    if failed:
        note(f"Trials that failed are missing here: {listing(failed, 5)}. The causes are in {failures}.")
    trials = _finished(study / "trials") if (study / "trials").is_dir() else []
    if not trials:
        raise FairError(f"The study {study} has no finished trial. Run its `fair sweep` command again.")
    return trials
