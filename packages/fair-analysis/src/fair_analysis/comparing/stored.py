"""Stored runs as trials, all scored under one choice of metrics."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fair_analysis.comparing.naming import labels_of
from fair_analysis.comparing.trials import FIGURES, GUARDED, Label, Trial, with_dto
from fair_core import FairError, Metric, Run, chance, eligible, note, plugin_names, progress
from fair_core.metrics import REPORTED, Counts, MetricSettings, Scorer

_COUNTING = ("min_cell", "gap_form", "positive")  # Under other values of these, no stored gap holds.


def place(run: Run) -> str:
    return str(run.folder or f"the unsaved run {run.title}")


def refuse_other_data(runs: Sequence[Run]) -> None:
    """Runs may read different columns, but the rows, labels, groups and splits must be the same."""
    readers: dict[tuple, Run] = {}
    for run in runs:
        reads = (*run.record["inputs"], run.config["backbone"]["name"], run.config["data"]["score"])
        other = readers.setdefault(reads, run)
        if run.record["data_hash"] != runs[0].record["data_hash"]:
            other, cause = runs[0], _difference(runs[0], run)
        elif run.record["inputs_hash"] != other.record["inputs_hash"]:
            cause = "the same input columns hold other values"
        else:
            continue
        raise FairError(
            f"{place(other)} and {place(run)} were run on different data: {cause}. "
            "Compare each data set apart."
        )


def _difference(one: Run, other: Run) -> str:
    for key in ("label", "protected", "cut", "unit", "split_seed"):
        values = [run.config["data"][key] for run in (one, other)]
        if values[0] != values[1]:
            return f"data.{key} is {values[0]} in one and {values[1]} in the other"
    return "their rows, labels, groups or splits differ"


def _own_settings(run: Run) -> dict[str, Any]:
    return run.config["metrics"] | {"positive": run.positive}


class Measure:
    """The metrics that are asked for. What is not named is as in the runs.

    With `complete`, each entry has every reported metric, as a rule of another package may read any.
    """

    def __init__(
        self, runs: Sequence[Run], asked: Mapping[str, str | Metric | None], complete: bool = False
    ) -> None:
        for key, metric in asked.items():
            if not isinstance(metric, str | Metric | None):
                raise FairError(f"{key} is a name or a fair_core.Metric, not {repr(metric)[:80]}.")
        self._objects = [metric for metric in asked.values() if isinstance(metric, Metric)]
        self._classes, self._complete = runs[0].classes, complete
        self.settings: dict[str, Any] = {key: getattr(m, "name", m) for key, m in asked.items() if m}
        own = [_own_settings(run) for run in runs]
        for key in ("performance", "fairness", *_COUNTING):
            if key not in self.settings:
                values = Counter(settings[key] for settings in own)
                self.settings[key] = max(sorted(values, key=str), key=values.__getitem__)
                if len(values) > 1:
                    note(
                        f"The runs differ in {key}. All are scored with the commonest, {self.settings[key]}."
                    )
        self.performance: str = self.settings["performance"]
        self.fairness: str = self.settings["fairness"]

    @cached_property
    def scorer(self) -> Scorer:
        """Built on demand, as runs that are scored as they were stored need no metric installed."""
        settings = dict(self.settings)
        positive = settings.pop("positive")
        index = None if positive is None else self._classes.index(positive)
        return Scorer(MetricSettings(**settings), index, self._objects)

    def figures(self, run: Run, split: Literal["dev", "test"]) -> dict[str, np.ndarray]:
        """Every entry's figures. Only those that the run did not store are computed from its counts."""
        own, figures = _own_settings(run), run.history.metrics(split)
        changed = {key for key, value in self.settings.items() if own[key] != value}
        if changed or self._objects:
            stale = {*FIGURES, *(metric.name for metric in self._objects if metric.from_counts())}
            if "performance" in changed:
                stale.add("worst_group")
            if changed.intersection(_COUNTING):
                stale |= figures.keys() - self._never_stale
            figures = {name: values for name, values in figures.items() if name not in stale}
            wanted = {self.performance, self.fairness, *(REPORTED if self._complete else ())}
            if missing := wanted - figures.keys():
                figures |= run.history.rescored(split, self.scorer, sorted(missing))
            else:
                fairness = figures[self.fairness]
                is_gap = self.scorer.metrics[self.fairness].measures == "gap"
                figures |= with_dto(figures[self.performance], 1 - fairness if is_gap else fairness)
        return figures if self._complete else {name: figures[name] for name in (*FIGURES, GUARDED)}

    @cached_property
    def _never_stale(self) -> set[str]:
        metrics = self.scorer.metrics.items()
        return {name for name, m in metrics if name == GUARDED or not m.from_counts()}

    def partly_stored(self, run: Run) -> list[str]:
        """Which of the two metrics need the rows, and were not computed for each entry."""
        own = run.config["metrics"]
        tracked = {own["performance"], own["fairness"], *own["extra"]}
        untracked = [name for name in (self.performance, self.fairness) if name not in tracked]
        return [name for name in untracked if not self.scorer.metrics[name].from_counts()]

    def installed(self) -> list[str]:
        """The metrics that a config can name."""
        return [name for name in (self.performance, self.fairness) if name in plugin_names("metric")]


def trials_of(runs: Sequence[Run], measure: Measure) -> list[Trial]:
    unique: dict[tuple[str, str, int], tuple[Label, Run]] = {}
    repeats = []
    for label, run in zip(labels_of(runs), runs, strict=True):
        _, first = unique.setdefault((label.method, label.setting, run.config["seed"]), (label, run))
        if first is not run:
            repeats.append(f"{place(run)} repeats {place(first)}")
    if repeats:
        note(f"Runs that repeat another's config and seed are left out: {len(repeats):,}. {repeats[0]}.")

    trials, chances = [], dict[bool, float]()
    with progress("Scoring runs", len(unique)) as advance:
        for label, run in unique.values():
            folded = bool(run.config["train"]["folds"])  # Cross-fitting scores more rows as dev.
            if folded not in chances:
                chances[folded] = float(chance(Counts(run.history.counts("dev", [0])[0])))
            dev, test = measure.figures(run, "dev"), measure.figures(run, "test")
            entries = _entries(run, dev, chances[folded], measure)
            guard = run.config["select"]["guard"]
            trials.append(Trial(label, run.config["seed"], dev, test, entries, chances[folded], guard, run))
            advance()
    return trials


def _entries(run: Run, dev: Mapping[str, np.ndarray], by_chance: float, measure: Measure) -> np.ndarray:
    history, select = run.history, run.config["select"]
    partial = measure.partly_stored(run)
    for name in partial:
        if name not in history.metric_names:
            raise FairError(
                f"{name} cannot be computed from counts, and {place(run)} did not store it. "
                f"Train the runs with --set metrics.extra={name}."
            )
        note(f"{name} is stored only for each run's saved model, so epochs are not chosen anew.")
    if partial or select["pin"]:
        return np.array([history.selected])
    best_epoch = dev[GUARDED][: history.stages.count("train")].max()
    allowed = eligible(dev[GUARDED], best_epoch, by_chance, select["guard"])
    allowed[history.selected] = False
    return np.concatenate([[history.selected], np.flatnonzero(allowed)])
