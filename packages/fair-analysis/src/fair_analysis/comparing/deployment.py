"""The one model to deploy, and how to get it."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from fair_analysis.comparing.trials import FIGURES, Trial
from fair_core import Run


@dataclass(frozen=True)
class Deployment:
    """The best seed on dev of the chosen setting."""

    method: str
    setting: str
    seed: int
    selected: Mapping[str, str]  # The choice in each stage, such as {"train": "epoch 7", "inlp": "round 3"}.
    dev: Mapping[str, float]
    test: Mapping[str, float]
    run: Run | None  # None where the model was not saved. `config` then trains it.
    config: dict[str, Any]
    command: str | None  # Trains it, where the run that it comes from is in a folder.
    reads_group: bool  # Whether prediction needs a protected column.

    @classmethod
    def of(cls, trial: Trial, entry: int, metrics: Sequence[str]) -> Self | None:
        """None for a table's row. The config keeps the run's own metrics, as training may depend on them."""
        run = trial.run
        if run is None:
            return None
        saved = entry == trial.saved
        selected = run.selected if saved else run.history.pin(entry)
        changes: dict[str, Any] = {} if saved else {"select.pin": selected}
        if added := [name for name in metrics if name not in run.history.metric_names]:
            changes["metrics.extra"] = [*run.config["metrics"]["extra"], *added]
        return cls(
            method=trial.label.method,
            setting=trial.label.setting,
            seed=trial.seed,
            selected=selected,
            dev={name: float(trial.dev[name][entry]) for name in FIGURES},
            test={name: float(trial.test[name][entry]) for name in FIGURES},
            run=run if saved else None,
            config=_changed(run.config, changes),
            command=_command(run.folder, changes) if run.folder else None,
            reads_group=run.record["with_group"],
        )

    @property
    def folder(self) -> Path | None:
        return self.run.folder if self.run else None


def _changed(config: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    changed = dict(config)
    for dotted, value in changes.items():
        section, key = dotted.split(".")
        changed[section] = changed[section] | {key: value}
    return changed


def _command(folder: Path, changes: Mapping[str, Any]) -> str:
    words = ["fair", "run", str(folder / "config.yaml")]
    for key, value in changes.items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    return shlex.join(words)
