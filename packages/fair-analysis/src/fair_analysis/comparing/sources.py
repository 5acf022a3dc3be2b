"""Finds the runs and tables that a user names."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fair_analysis.paths import expanded
from fair_analysis.studies import StoredStudy, subfolders
from fair_core import FairError, Run, listing, load, note, progress

Source = str | os.PathLike | Run | pd.DataFrame


@dataclass(frozen=True)
class Found:
    runs: list[Run]
    tables: list[Path | pd.DataFrame]


def gather(sources: Iterable[Source | Iterable[Source]]) -> Found:
    """Every run and table in `sources`. What is named twice counts once."""
    runs: dict[object, Run | Path] = {}  # These two are keyed by where they really lie.
    tables: dict[object, Path | pd.DataFrame] = {}
    for source in _flattened(sources):
        if isinstance(source, Run):
            runs.setdefault(os.path.realpath(source.folder) if source.folder else id(source), source)
        elif isinstance(source, pd.DataFrame):
            tables.setdefault(id(source), source)
        elif os.path.isdir(path := expanded(source)):  # noqa: PTH112 - Path's own raises for a bad name.
            for folder in _run_folders(path):
                runs.setdefault(os.path.realpath(folder), folder)
        elif os.path.exists(path):  # noqa: PTH110
            tables.setdefault(os.path.realpath(path), path)
        else:
            raise FairError(f"Cannot find {path}. Give the folder of a study or a run, or a CSV of results.")
    if not (runs or tables):
        raise FairError("There is nothing to compare. Give a study, some runs, or a CSV of results.")
    loaded = []
    with progress("Reading runs", len(runs)) as advance:
        for run in runs.values():
            loaded.append(run if isinstance(run, Run) else load(run))
            advance()
    return Found(loaded, list(tables.values()))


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
            return _trials(StoredStudy(folder))
        if (folder / "run.json").is_file():
            return [folder]
        runs = [child for child in subfolders(folder) if (child / "run.json").is_file()]
    except OSError as error:
        raise FairError(f"Cannot read {folder}: {error.strerror}. Check its permissions.") from error
    if not runs:
        raise FairError(f"{folder} holds no runs. Give a folder that `fair sweep` or `fair run` wrote.")
    return runs


def _trials(study: StoredStudy) -> list[Path]:
    study.index()  # Refuses a damaged study, or a newer one.
    if failed := [failure.trial for failure in study.failures()]:
        causes = study.path / "failed.json"
        note(f"Trials that failed are missing here: {listing(failed, 5)}. The causes are in {causes}.")
    trials = study.finished()
    if not trials:
        raise FairError(f"The study {study.path} has no finished trial. Run its `fair sweep` command again.")
    return trials
