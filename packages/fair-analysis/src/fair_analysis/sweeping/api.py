"""One sweep, start to end."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fair_analysis.paths import expanded
from fair_analysis.studies import Failure, Index
from fair_analysis.sweeping import local
from fair_analysis.sweeping.dispatch import Workers, dispatch
from fair_analysis.sweeping.folder import StudyFolder
from fair_analysis.sweeping.grid import Setting, expand
from fair_analysis.sweeping.request import Request
from fair_analysis.sweeping.sending import code_travelling
from fair_analysis.sweeping.study import Study
from fair_analysis.sweeping.trial import Trial, trials_of
from fair_core import (
    Dataset,
    FairError,
    Head,
    Method,
    Plugin,
    Prepared,
    collect_notes,
    listing,
    note,
    prepare,
)
from fair_core.tables import Source

if TYPE_CHECKING:
    from distributed import Client

Part: TypeAlias = str | Method | Head | type[Method] | type[Head]


def sweep(
    data: Source | Dataset | None = None,
    *,
    label: str | None = None,
    protected: str | Sequence[str] | None = None,
    tries: Part | Sequence[Part | Sequence[Part]] | None = None,
    trials: int | None = None,
    seeds: int | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    jobs: int | None = None,
    scheduler: str | Client | None = None,
    fork: bool = False,
    out: str | os.PathLike | None = None,
    plugins: Iterable[Plugin] = (),
    **settings: Any,
) -> Study:
    """Train Standard, and each of `tries` at `trials` strengths (5), with `seeds` seeds (3) each.

    A try is "all", a method or a head by name or as an object, or a combination: "bteo+adv", or a tuple.
    `grid` gives values to try by dotted key, as in `{"adv.strength": [0.1, 1]}`. `settings` are any other
    arguments of `fair_core.run`. Trials that `out` already holds are kept. Without `out`, the study lasts
    until Python exits. The trials run in `jobs` processes (one a core), or on the Dask `scheduler`.
    `fork` lets them start as copies of this one. That is sooner, and safe if it has trained nothing yet.
    """
    if jobs is not None and (scheduler is not None or not isinstance(jobs, int) or jobs < 1):
        raise FairError(f"--jobs is {jobs!r}. Give 1 or more, and not together with --scheduler.")
    search = {"try": tries, "trials": trials, "seeds": seeds, "grid": grid}
    request = Request.gather(search, plugins, data=data, label=label, protected=protected, **settings)
    with collect_notes(), ExitStack() as stack:
        planned = expand(request)
        folder = StudyFolder(_scratch() if out is None else expanded(out))
        folder.index()  # Refuses a folder that is no study, before any data is read.
        if scheduler is not None:
            from fair_analysis.sweeping import cluster

            client = stack.enter_context(cluster.connected(scheduler))
        prepared, index = _prepare(planned)
        wanted = trials_of(planned, prepared, request.search.seeds)
        objects = {id(each): each for setting in planned for each in setting.config.objects}.values()
        stack.enter_context(code_travelling(objects))
        stack.enter_context(folder.claimed(index))
        pending = folder.pending(wanted)
        folder.report([])
        if kept := len(wanted) - len(pending):
            note(f"{kept:,} of the {len(wanted):,} trials are already in {folder.path}.")
        failures = []
        if pending and scheduler is not None:
            failures = dispatch(pending, partial(cluster.on_cluster, client, prepared, folder.path), folder)
        elif pending:
            failures = dispatch(pending, _workers(prepared, pending, jobs, fork), folder)
        _report(failures, len(wanted), folder)
        return Study(folder.path, objects, ran=len(pending) - len(failures))


def _scratch() -> Path:
    folder = tempfile.mkdtemp(prefix="fair-study-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _prepare(planned: Sequence[Setting]) -> tuple[list[Prepared], Index]:
    """The data, read and encoded once for each backbone's setting."""
    prepared: list[Prepared] = []
    for setting in planned:
        if setting.config.preparation() not in [each.settings for each in prepared]:
            prepared.append(prepare(setting.config))
    indexes = {Index(data_hash=each.data_hash, inputs_hash=each.inputs_hash) for each in prepared}
    if len(indexes) > 1:
        raise FairError("The backbones of this --grid read different inputs. Run a sweep for each.")
    return prepared, indexes.pop()


def _workers(prepared: Sequence[Prepared], pending: Sequence[Trial], jobs: int | None, fork: bool) -> Workers:
    threads = max(trial.config.train.threads or 1 for trial in pending)
    jobs = min(jobs or local.usual_jobs(prepared[0].compute.device, threads), len(pending))
    if jobs == 1:
        return partial(local.in_this_process, prepared)
    fork = fork and local.can_fork(prepared)
    return partial(local.in_processes, prepared, jobs=jobs, threads=threads, fork=fork)


def _report(failures: Sequence[Failure], total: int, folder: StudyFolder) -> None:
    trials_by_error: dict[str, list[str]] = {}
    for failure in sorted(failures, key=lambda failure: failure.trial):
        trials_by_error.setdefault(failure.error, []).append(failure.trial)
    lines = "".join(f"\n- {listing(names, 2)}: {error}" for error, names in list(trials_by_error.items())[:5])
    text = f"{len(failures):,} of {total:,} trials failed. {folder.path / 'failed.json'} lists them.{lines}"
    if len(failures) == total:
        raise FairError(text)
    if failures:
        note(text)
