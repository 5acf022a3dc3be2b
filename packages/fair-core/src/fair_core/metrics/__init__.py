"""Metrics from confusion counts, and their combination into performance, fairness and DTO. Needs no torch."""

from fair_core.metrics.counts import MIN_CELL, RATES, Cells, Counts, Rate, mean_defined, ratio, share_right
from fair_core.metrics.groups import group_rates, undefined_cells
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
    "group_rates",
    "jsonable",
    "mean_defined",
    "ratio",
    "roc_auc",
    "share_right",
    "undefined_cells",
]
