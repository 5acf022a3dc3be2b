"""What a worker does with one trial. It touches no study: the run goes back as bytes."""

import sys
import tempfile
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cloudpickle
from threadpoolctl import threadpool_limits

from fair_analysis.studies import Failure
from fair_analysis.sweeping.trial import Trial, code_of, is_recipe, plugins_of
from fair_core import FairError, Prepared, Trained, fit, listing, quiet, train

_one_at_a_time = threading.Lock()  # Torch's random generator and its threads belong to the whole process.


@dataclass(frozen=True)
class Task:
    trial: Trial
    start: bytes | None = None  # The model of the trial that went first.
    share: bool = False  # Whether other trials wait for this one's model.


@dataclass(frozen=True)
class Outcome:
    files: dict[str, bytes] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    failure: Failure | None = None
    start: bytes | None = None


def carry_out(task: Task, data: Sequence[Prepared]) -> Outcome:
    """Whatever goes wrong in the trial is its `failure`. Only a full disk or Ctrl-C is raised."""
    trial, start = task.trial, None
    prepared, config = data[trial.data], trial.config
    with _one_at_a_time, quiet(), threadpool_limits(config.train.threads):
        try:
            _check_code(trial)
            trained = None
            if task.start:
                trained = _unpack(task.start, prepared)
            elif not is_recipe(config):
                trained = train(prepared, config)
                start = _pack(trained, prepared) if task.share else None
            run = fit(prepared, config, start_from=trained)
        except (Exception, SystemExit) as error:
            return Outcome(failure=failure_of(trial, error), start=start)
        with tempfile.TemporaryDirectory(prefix="fair-trial-") as scratch:
            try:
                files = {file.name: file.read_bytes() for file in run.save(Path(scratch, "run")).iterdir()}
            except Exception as error:  # A plugin's state may be one that cannot be saved.
                if isinstance(error, OSError) or isinstance(error.__cause__, OSError):
                    raise
                return Outcome(failure=failure_of(trial, error), start=start)
    return Outcome(files, tuple(text for text in run.notes if text not in prepared.notes), start=start)


def failure_of(trial: Trial, error: BaseException) -> Failure:
    if isinstance(error, FairError):
        return Failure(trial=trial.name, error=str(error))
    story = "".join(traceback.format_exception(error))
    return Failure(trial=trial.name, error=f"{type(error).__name__}: {error}", traceback=story)


def died(trial: Trial) -> Outcome:
    error = "Its process died. If memory ran out, run fewer trials at once."
    return Outcome(failure=Failure(trial=trial.name, error=error))


def _check_code(trial: Trial) -> None:
    """A worker imports the plugins for itself, unless their classes came with the task."""
    sent = {key for key, plugin in plugins_of(trial.config).items() if not _importable(type(plugin))}
    other = []
    for key, code in code_of(trial.config).items():
        if key not in sent and code != trial.stamp.facts[key]:
            other.append(key.split()[-1])
    if other:
        raise FairError(
            f"The worker has another version of the code of {listing(other)}. Install the same on every "
            "machine, restart the workers, and run the sweep again."
        )


def _importable(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    return cls.__module__ != "__main__" and getattr(module, cls.__name__, None) is cls


def _pack(trained: Trained, prepared: Prepared) -> bytes:
    """Without a frozen backbone, which every worker has."""
    backbone = None if trained.backbone is prepared.backbone else trained.backbone
    return cloudpickle.dumps(vars(trained) | {"backbone": backbone})


def _unpack(start: bytes, prepared: Prepared) -> Trained:
    trained = Trained(**cloudpickle.loads(start))
    return replace(trained, backbone=trained.backbone or prepared.backbone)
