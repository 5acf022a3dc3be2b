"""Turns counts and outcomes into the reported set of metrics, with performance, fairness and DTO."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from fair_core.errors import FairError
from fair_core.hookspecs import Hooks
from fair_core.metrics.builtin import WorstGroup
from fair_core.metrics.counts import MIN_CELL, Counts
from fair_core.metrics.scores import Outcome
from fair_core.plugins import BaseOptions, Metric
from fair_core.registry import load_plugin

LOPSIDED = 0.85  # Where one class holds more of the rows, performance defaults to balanced accuracy.

REPORTED = (
    "accuracy",
    "balanced_accuracy",
    "macro_f1",
    "roc_auc",
    "tpr_gap",
    "fpr_gap",
    "positive_rate_gap",
    "ppv_gap",
    "npv_gap",
    "tpr_difference",
    "fpr_difference",
    "positive_rate_difference",
    "worst_group",
    "max_violation",
)


class MetricSettings(BaseOptions):
    performance: str | None = Field(
        None,
        description="The performance metric. Default: accuracy, or balanced_accuracy "
        "where one class holds over 85% of the train rows.",
    )
    fairness: str = Field("tpr_gap", description="The fairness metric. For a gap, fairness is 1 minus it.")
    min_cell: float = Field(MIN_CELL, ge=0, description="A cell with fewer rows stays out of the gaps.")
    gap_form: Literal["range", "fairlib"] = Field(
        "range",
        description="A class's gap: highest group minus lowest, or fairlib's sum of distances from the mean.",
    )
    extra: tuple[str, ...] = Field((), description="More metrics to compute, such as leakage.")


class Scorer:
    """Computes the reported metrics under one choice of settings. `plugins` are unpackaged metrics."""

    def __init__(
        self, settings: MetricSettings, positive: int | None = None, plugins: Iterable[Metric] = ()
    ) -> None:
        self.settings, self.positive = settings, positive
        self.performance, self.fairness = settings.performance or "accuracy", settings.fairness
        self.metrics: dict[str, Metric] = {plugin.name: plugin for plugin in plugins}
        self._asked = {self.performance, self.fairness, *settings.extra, *self.metrics}
        for name in (*REPORTED, self.performance, self.fairness, *settings.extra):
            if name not in self.metrics:
                self.metrics[name] = load_plugin("metric", name)()
                self.metrics[name].name = name
        if self.metrics[self.performance].measures != "performance":
            raise FairError(f"{self.performance} does not measure performance. Try accuracy or macro_f1.")
        if self.metrics[self.fairness].measures == "performance":
            raise FairError(f"{self.fairness} does not measure fairness. Try tpr_gap or positive_rate_gap.")
        self._hooks = {name: Hooks([m]) for name, m in self.metrics.items() if not m.from_counts()}

    def counts(self, table: np.ndarray, sizes: np.ndarray | None = None) -> Counts:
        """A table, or a stack of them, under these settings."""
        return Counts(table, self.positive, self.settings.min_cell, self.settings.gap_form, sizes)

    def count(self, outcome: Outcome, n_classes: int, n_groups: int) -> Counts:
        plain = Counts.of(
            outcome.labels, outcome.predictions, outcome.groups, n_classes, n_groups, weights=outcome.weights
        )
        return self.counts(plain.table, plain.sizes)

    def score(self, counts: Counts, outcome: Outcome, *, full: bool = True) -> dict[str, float]:
        """Every metric of one model. Unless `full`, those that need the rows are NaN if not asked for."""
        evaluated: dict[str, Any] = {}
        for name in self._hooks:
            if full or name in self._asked:
                evaluated |= self._evaluate(name, outcome)
        if self.performance in self._hooks:
            groups = [outcome.take(outcome.groups == group) for group in range(len(counts.table) - 1)]
            performances = [self._evaluate(self.performance, rows)[self.performance] for rows in groups]
            evaluated["worst_group"] = WorstGroup().compute(counts, np.array([*performances, math.nan]))
        return {name: float(value) for name, value in self.figures(counts, evaluated).items()}

    def figures(
        self, counts: Counts, known: Mapping[str, Any] | None = None, names: Iterable[str] | None = None
    ) -> dict[str, np.ndarray]:
        """Metrics of a table or a stack: all, or `names` with performance, fairness and DTO.

        `known` holds the figures that the counts cannot give. Those that it lacks are NaN.
        """
        values = dict(known or {})
        for name in self.metrics if names is None else (*names, self.performance, self.fairness):
            if name not in values:
                values[name] = self._compute(name, counts)
        performance, fairness = values[self.performance], values[self.fairness]
        if self.metrics[self.fairness].measures == "gap":
            fairness = 1 - fairness
        dto = np.hypot(1 - performance, 1 - fairness)
        ordered = {name: values[name] for name in self.metrics if name in values} | values
        return {"performance": performance, "fairness": fairness, "dto": dto} | ordered

    def _evaluate(self, name: str, outcome: Outcome) -> Mapping[str, float]:
        figures = next(self._hooks[name].answers("evaluate", outcome=outcome), None) or {}
        if name not in figures:
            raise FairError(f"The metric {name!r} must define compute(), or return {name!r} from evaluate().")
        return figures

    def _compute(self, name: str, counts: Counts) -> np.ndarray:
        metric, stack = self.metrics[name], counts.table.shape[:-3]
        if not metric.from_counts():
            return np.full(stack, np.nan)
        if isinstance(metric, WorstGroup):
            return metric.compute(counts, self._compute(self.performance, counts.by_group()))
        if metric.vectorised:
            return metric.compute(counts)
        tables = (
            replace(counts, table=counts.table[at], sizes=None if counts.sizes is None else counts.sizes[at])
            for at in np.ndindex(stack)
        )
        return np.array([metric.compute(table) for table in tables], dtype=float).reshape(stack)


def jsonable(value: Any) -> Any:
    """`value` in JSON's own types, with null for an undefined figure."""
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
