"""An attribute's figures for programs: nested dicts for JSON, and labelled tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fair_analysis.auditing.attribute import GROUP_FIGURES, Attribute, Scope
from fair_analysis.auditing.intervals import Estimate
from fair_analysis.auditing.scores import Calibration


def _spread_out(a: Attribute, scope: Scope) -> dict[str, Estimate]:
    """Every figure in full shape, with a last column for a group's own: its positive class's, if any."""
    shape = len(a.groups), len(scope.classes)
    figures = {}
    for name in GROUP_FIGURES:
        found = a.figures.get(name, Estimate(np.nan))
        own = {"impact_ratio": scope.leading, "accuracy": 0}.get(name, scope.positive)
        parts = []
        for part in (found.value, found.low, found.high):
            full = np.broadcast_to(part, shape)
            parts.append(np.column_stack([full, np.full(len(full), np.nan) if own is None else full[:, own]]))
        figures[name] = Estimate(*parts)
    return figures


def _intervals(estimates: Mapping[str, Estimate]) -> dict[str, list[float]]:
    return {name: [e.low, e.high] for name, e in estimates.items() if not np.isnan(e.low)}


def _flagged(a: Attribute, g: int, c: int | None) -> bool | None:
    return None if c is None or np.isnan(a.figures["impact_ratio"].value[g, c]) else bool(a.flagged[g, c])


def _curve(curves: Calibration, g: int) -> list[dict[str, Any]]:
    seen = curves.observed[g]
    return [
        {
            "band": curves.bands[b],
            "count": int(curves.rows[g, b]),
            "mean_score": curves.mean_score[g, b],
            "base_rate": seen.value[b],
            "interval": [seen.low[b], seen.high[b]],
        }
        for b in np.flatnonzero(~np.isnan(seen.value))
    ]


def attribute_record(a: Attribute, scope: Scope) -> dict[str, Any]:
    figures = _spread_out(a, scope)

    def cell(g: int, c: int) -> dict[str, Any]:
        found = {name: Estimate(e.value[g, c], e.low[g, c], e.high[g, c]) for name, e in figures.items()}
        return {name: e.value for name, e in found.items()} | {"intervals": _intervals(found)}

    def of_class(g: int, c: int) -> dict[str, Any]:
        rates = {name: shares for name, shares in a.shares.items() if name not in ("accuracy", "base_rate")}
        return cell(g, c) | {
            "flagged": _flagged(a, g, c),
            "rows": {name: shares.rows[g, c] for name, shares in rates.items()},
            "compared": [name for name, shares in rates.items() if shares.compared[g, c]],
            "calibration": _curve(a.calibration[c], g) if c in a.calibration else None,
        }

    def group(g: int) -> dict[str, Any]:
        marks = {"small": a.sizes[g] < scope.min_group, "flagged": _flagged(a, g, scope.leading)}
        classes = {name: of_class(g, c) for c, name in enumerate(scope.classes)}
        return {"count": a.sizes[g], **marks, **cell(g, -1), "classes": classes}

    return {
        "unknown": a.sizes[-1],
        "metrics": {name: estimate.value for name, estimate in a.metrics.items()},
        "intervals": _intervals(a.metrics),
        "chance": a.chance,
        "groups": {a.groups[g]: group(g) for g in a.present if g < len(a.groups) - 1},
        "unknown_group": group(-1) if a.sizes[-1] else None,
    }


def group_frame(a: Attribute, scope: Scope) -> pd.DataFrame:
    """A row for each group, with its own figures."""
    columns = {"attribute": a.name, "group": a.groups, "count": a.sizes, "small": a.sizes < scope.min_group}
    flags = pd.array([_flagged(a, g, scope.leading) for g in range(len(a.groups))], "boolean")
    values = {name: estimate.value[:, -1] for name, estimate in _spread_out(a, scope).items()}
    return pd.DataFrame(columns | {"flagged": flags} | values).iloc[a.present]


def metric_frame(a: Attribute) -> pd.DataFrame:
    chance = a.chance
    rows = [
        (name, float(e.value), float(e.low), float(e.high), chance.get(name, np.nan))
        for name, e in a.metrics.items()
    ]
    return pd.DataFrame(rows, columns=["figure", "value", "low", "high", "chance"]).assign(attribute=a.name)


def figure_frame(a: Attribute, scope: Scope) -> pd.DataFrame:
    """A row for each figure of each group and class."""
    rows = []
    for g in a.present:
        start = {"attribute": a.name, "group": a.groups[g]}
        rows.append(start | {"figure": "count", "value": a.sizes[g], "small": a.sizes[g] < scope.min_group})
        for name in GROUP_FIGURES:
            if name in a.figures:
                for c, class_name in enumerate([None] if name == "accuracy" else scope.classes):
                    rows.append(start | {"class": class_name} | _figure_row(a, scope, name, g, c))
    return pd.DataFrame(rows)


def _figure_row(a: Attribute, scope: Scope, name: str, g: int, c: int) -> dict[str, Any]:
    found = a.figures[name][g, c]
    row = {"figure": name, "value": found.value, "low": found.low, "high": found.high}
    if name in a.shares:
        row["rows"] = a.shares[name].rows[g, c]
    elif name == "impact_ratio":
        row |= {"rows": a.sizes[g], "flagged": _flagged(a, g, c)}
    if "rows" in row:
        row["small"] = row["rows"] < scope.min_group
    return row
