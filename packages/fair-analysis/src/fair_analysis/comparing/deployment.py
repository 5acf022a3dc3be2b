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
        config, changes = dict(run.config), dict[str, Any]()
        if not saved:
            changes["select.pin"] = selected
        if added := [name for name in metrics if name not in run.history.metric_names]:
            changes["metrics.extra"] = [*config["metrics"]["extra"], *added]
        for dotted, value in changes.items():
            section, key = dotted.split(".")
            config[section] = config[section] | {key: value}
        command = None
        if run.folder:
            sets = [
                word for key, value in changes.items() for word in ("--set", f"{key}={json.dumps(value)}")
            ]
            command = shlex.join(["fair", "run", str(run.folder / "config.yaml"), *sets])
        dev, test = ({name: float(of[name][entry]) for name in FIGURES} for of in (trial.dev, trial.test))
        method, setting = trial.label[:2]
        kept, with_group = run if saved else None, run.record.get("with_group", False)
        return cls(method, setting, trial.seed, selected, dev, test, kept, config, command, with_group)

    @property
    def folder(self) -> Path | None:
        return self.run.folder if self.run else None
