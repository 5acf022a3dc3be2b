"""The HTML report, and what a notebook shows."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fair_analysis.comparing import tables, wording
from fair_analysis.comparing.deployment import Deployment
from fair_analysis.comparing.fronts import front
from fair_analysis.comparing.looks import looks
from fair_analysis.comparing.rules import PARETO
from fair_analysis.comparing.selecting import Curve, Model, Setting
from fair_analysis.comparing.trials import AXES, FIGURES, GUARDED
from fair_analysis.formats import templates, visible
from fair_core import notebook_html
from fair_core.metrics import jsonable

if TYPE_CHECKING:
    from fair_analysis.comparing.result import Comparison


def _render(comparison: Comparison, template: str, **more: object) -> str:
    page = templates("fair_analysis.comparing").get_template(template)
    return page.render(
        verdict=list(wording.verdict(comparison)),
        caption=wording.caption(comparison),
        header=tables.HEADER,
        rows=tables.cells(comparison),
        notes=comparison.notes,
        **more,
    )


def to_fragment(comparison: Comparison) -> str:
    """With no script, which notebooks do not run."""
    from fair_analysis.comparing.plots.style import image

    plot = base64.b64encode(image(comparison.plot(), "png", dpi=130)).decode()
    return notebook_html(_render(comparison, "notebook.html", plot=plot))


def to_html(comparison: Comparison) -> str:
    from markupsafe import Markup
    from plotly.offline import get_plotlyjs

    selection = comparison.selection
    rule, styles = selection.rule, looks(selection)
    study = {
        "rule": PARETO if rule.pareto else rule.selector.name,
        "floors": rule.floors,
        "standard": selection.standard and visible(selection.standard),
        "axes": {name: visible(text) for name, text in wording.axis_names(comparison.metrics).items()},
        "methods": [
            _method(curve, selection.methods.index(curve.method), comparison.installed)
            | styles[curve.method]._asdict()
            for curve in selection.curves
        ],
    }
    data = json.dumps(jsonable(study), separators=(",", ":")).replace("<", r"\u003c")
    return _render(comparison, "report.html", data=Markup(data), plotly=Markup(get_plotlyjs()))


def _method(curve: Curve, simplicity: int, metrics: Sequence[str]) -> dict[str, Any]:
    return {
        "name": visible(curve.method),
        "simplicity": simplicity,  # Its place where methods tie.
        "strengthName": visible(max(setting.label.strength_name for setting in curve.settings)),
        "settings": [
            _setting(setting, metrics) | {"given": setting is curve.chosen} for setting in curve.settings
        ],
    }


def _setting(setting: Setting, metrics: Sequence[str]) -> dict[str, Any]:
    return {
        "name": visible(wording.short(setting.label.setting)),
        "strength": setting.label.strength,
        "bar": setting.bar,
        "seeds": [_seed(model, metrics) for model in setting.models],
    }


def _seed(model: Model, metrics: Sequence[str]) -> dict[str, Any]:
    """Only entries on the trial's dev front can win under the report's rules, so the rest are left out."""
    trial, allowed = model.trial, model.allowed
    on_front = allowed[front(trial.dev["performance"][allowed], trial.dev["fairness"][allowed])]
    kept = {model.entry, *on_front.tolist()}
    entries = [entry for entry in allowed.tolist() if entry in kept]

    def described(entry: int) -> dict[str, Any]:
        deployment = Deployment.of(trial, entry, metrics)
        return {
            "dev": {name: trial.dev[name][entry] for name in FIGURES},
            "test": {name: trial.test[name][entry] for name in AXES},
            "recall": trial.dev[GUARDED][entry] if GUARDED in trial.dev else np.nan,
            "deploy": list(map(visible, wording.deploying(deployment))) if deployment else [],
        }

    return {
        "eligible": model.eligible,
        "given": entries.index(model.entry),
        "entries": list(map(described, entries)),
    }
