"""Metrics from confusion counts, and their combination into performance, fairness and DTO. Needs no torch."""

from fair_core.metrics.counts import MIN_CELL, RATES, Cells, Counts, Rate, mean_defined, ratio, share_right
from fair_core.metrics.groups import few_rows, group_rates, rate_of, undefined_cells
from fair_core.metrics.scores import Outcome, roc_auc
from fair_core.metrics.scoring import LOPSIDED, REPORTED, MetricSettings, Scorer, jsonable

__all__ = [
    "LOPSIDED",
    "MIN_CELL",
    "RATES",
    "REPORTED",
    "Cells",
    "Counts",
    "MetricSettings",
    "Outcome",
    "Rate",
    "Scorer",
    "few_rows",
    "group_rates",
    "jsonable",
    "mean_defined",
    "rate_of",
    "ratio",
    "roc_auc",
    "share_right",
    "undefined_cells",
]
