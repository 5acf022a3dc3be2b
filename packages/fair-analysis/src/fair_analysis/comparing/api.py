"""`compare`."""

import math
from collections.abc import Iterable
from pathlib import Path

from fair_analysis.comparing import stored, tabulated
from fair_analysis.comparing.cautions import note_cautions, unmet_error
from fair_analysis.comparing.deployment import Deployment
from fair_analysis.comparing.result import Comparison
from fair_analysis.comparing.rules import BUILT_IN, rule_for
from fair_analysis.comparing.selecting import Selection
from fair_analysis.comparing.sources import Source, gather
from fair_analysis.comparing.trials import AXES
from fair_core import FairError, Metric, Selector, collect_notes, note


def compare(
    *sources: Source | Iterable[Source],
    select: str | Selector | None = None,
    min_performance: float | None = None,
    min_fairness: float | None = None,
    performance: str | Metric | None = None,
    fairness: str | Metric | None = None,
) -> Comparison:
    """Choose each method's epochs and setting on dev, and report its test figures. Nothing is trained.

    `sources` are studies, runs, their folders, and files or DataFrames with a row for each run.
    `select` is "dto", "performance", "fairness", "pareto" or another rule, and the floors hold on dev.
    The rule and the two metrics default to those that the runs were trained under.
    """
    with collect_notes() as notes:
        found = gather(sources)
        if found.tables and (performance or fairness):
            raise FairError(
                "A table of results holds no counts, so its metrics cannot be changed. "
                "Leave out --performance and --fairness."
            )
        rule = rule_for(select, {"performance": min_performance, "fairness": min_fairness}, found.runs)
        trials = [trial for table in found.tables for trial in tabulated.trials_of(table)]
        metrics = dict.fromkeys(AXES, "")
        installed = []
        if found.runs:
            stored.refuse_other_data(found.runs)
            asked = {"performance": performance, "fairness": fairness}
            measure = stored.Measure(found.runs, asked, complete=rule.selector.name not in BUILT_IN)
            trials += stored.trials_of(found.runs, measure)
            metrics = {name: measure.settings[name] for name in AXES}
            installed = measure.installed()
        selection = Selection(trials, rule)
        for name, metric in metrics.items():
            if all(math.isnan(setting.dev[name]) for setting in selection.settings):
                raise FairError(
                    f"{metric or name} is undefined on dev for every setting, so none can be chosen. "
                    f"Measure {name} by another metric, or on more rows."
                )
        if len(found.tables) + bool(found.runs) > 1:
            note("A table does not say what data or metrics it comes from. Check that all are the same.")
        if selection.best is None:
            raise unmet_error(selection, trials)
        model = selection.choose(selection.best.models)
        note_cautions(selection, model)
    files = tuple(table for table in found.tables if isinstance(table, Path))
    deployment = Deployment.of(model.trial, model.entry, installed) if model else None
    return Comparison(
        selection, metrics, deployment, notes=tuple(notes), files=files, installed=tuple(installed)
    )
