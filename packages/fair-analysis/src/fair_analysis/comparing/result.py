"""What `compare` returns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from rich.console import Console
from rich.text import Text

from fair_analysis.comparing import page, reports, tables, wording
from fair_analysis.comparing.deployment import Deployment
from fair_analysis.comparing.selecting import Curve, Model, Selection, Setting
from fair_analysis.comparing.trials import AXES, FIGURES, GUARDED
from fair_analysis.formats import printed, visible
from fair_analysis.paths import write_report, writer_for
from fair_core.cli import console
from fair_core.metrics import jsonable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Figures are fractions, on test unless their name says dev, and NaN where they are undefined."""

    selection: Selection
    metrics: Mapping[str, str]  # The names behind "performance" and "fairness". Empty ones for a table.
    deployment: Deployment | None  # None where the best is from a table, or no seed meets the rule.
    notes: tuple[str, ...]
    files: tuple[Path, ...] = ()  # The tables that were read, which `save` never replaces.
    installed: tuple[str, ...] = ()  # Those of the metrics that a config can name.

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each method's chosen setting (under "pareto", its front), with the best method on dev first."""
        curves = {curve.method: curve for curve in self.selection.curves}
        return pd.DataFrame(
            _setting_row(setting) | {"area": curves[setting.label.method].area}
            for setting in self.selection.rows
        )

    @cached_property
    def settings(self) -> pd.DataFrame:
        """Every setting, and whether it is `eligible`, on its method's dev `front`, and `chosen`."""
        return pd.DataFrame(
            _setting_row(setting) | _standing(setting, curve)
            for curve in self.selection.curves
            for setting in curve.settings
        )

    @cached_property
    def runs(self) -> pd.DataFrame:
        """Each run's chosen model, in the shape that `compare` reads."""
        return pd.DataFrame(_model_row(model) for s in self.selection.settings for model in s.models)

    @property
    def verdict(self) -> str:
        """Which method to use, what it costs against Standard, and the run to deploy."""
        return "\n".join(wording.verdict(self))

    def to_records(self) -> list[dict[str, Any]]:
        """What `fair compare --json` prints. The row that `deployment` belongs to has it under "deploy"."""
        records = self.table.to_dict("records")
        for record, setting in zip(records, self.selection.rows, strict=True):
            if self.deployment and setting is self.selection.best:
                record["deploy"] = _deploy_record(self.deployment)
        return jsonable(records)

    def save(self, path: str | os.PathLike) -> None:
        """Write what the name ends in: a table (.md, .csv, .tex, .json), a plot (.png, .pdf, .svg), the
        report (.html), or the config of the model to deploy (.yaml).

        A plot shows the trade-off or, if its name ends in "strength", the figures against strength.
        """
        write_report(path, writer_for(path, reports.WRITERS, self.files)(self, Path(path)))

    def plot(self) -> Figure:
        """The trade-off: each method's Pareto front and chosen setting, and the utopia point."""
        from fair_analysis.comparing.plots.tradeoff import tradeoff

        return tradeoff(self.selection, self.metrics)

    def plot_strength(self) -> Figure:
        """Each method's performance and fairness against its strength."""
        from fair_analysis.comparing.plots.strength import strengths

        return strengths(self.selection, self.metrics)

    def show(self) -> None:
        """Print the table and the verdict."""
        self._print(console())

    def _print(self, out: Console) -> None:
        for part in tables.terminal(self, out.width):
            out.print(part)
        for position, line in enumerate(wording.verdict(self)):  # Unbroken, so that a path can be copied.
            out.print(Text(visible(line), "" if position else "bold"), soft_wrap=True)

    def __str__(self) -> str:
        return printed(self._print)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return page.to_fragment(self)


def _deploy_record(deployment: Deployment) -> dict[str, Any]:
    record = {key: getattr(deployment, key) for key in ("seed", "selected", "dev", "test", "command")}
    return {"run": str(deployment.folder) if deployment.folder else None} | record


def _setting_row(setting: Setting) -> dict[str, Any]:
    return {
        "method": setting.label.method,
        "setting": setting.label.setting,
        "seeds": len(setting.models),
        **setting.test,
        **{f"dev_{name}": setting.dev[name] for name in FIGURES},
    }


def _standing(setting: Setting, curve: Curve) -> dict[str, Any]:
    return {
        "strength": setting.label.strength,
        "eligible": setting.eligible,
        "front": setting in curve.front,
        "chosen": setting is curve.chosen,
    }


def _model_row(model: Model) -> dict[str, Any]:
    trial = model.trial
    row: dict[str, Any] = {"method": trial.label.method, "setting": trial.label.setting, "seed": trial.seed}
    for split, figures in (("dev", model.dev), ("test", model.test)):
        row |= {f"{split}_{name}": figures[name] for name in AXES}
    if GUARDED in model.dev:
        row |= {f"dev_{GUARDED}": model.dev[GUARDED], "chance": trial.chance}
    if run := trial.run:
        row |= {"stage": run.history.stages[model.entry], "candidate": run.history.names[model.entry]}
        row |= {"saved": model.entry == trial.saved, "run": str(run.folder) if run.folder else None}
    return row
