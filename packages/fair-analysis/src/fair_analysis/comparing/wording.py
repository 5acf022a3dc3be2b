"""A comparison in plain words. Figures are percentages, as in the paper's tables."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from fair_analysis.comparing.deployment import Deployment
from fair_analysis.comparing.rules import MARGIN, Rule
from fair_analysis.comparing.selecting import Setting
from fair_analysis.comparing.trials import AXES

if TYPE_CHECKING:
    from fair_analysis.comparing.result import Comparison

_DECIMALS = re.compile(r"(?<==)-?\d+\.\d{7,}(?=\s|$)")
_AIMS = {"dto": "the lowest DTO", "performance": "the best performance", "fairness": "the best fairness"}


def percent(value: float) -> str:
    """A half rounds up, whichever side of it the float has fallen."""
    return "undefined" if math.isnan(value) else f"{100 * value + 1e-9:.2f}"


def short(setting: str) -> str:
    """`setting` with its long decimals cut to six significant digits. CSV and JSON keep them all."""
    return _DECIMALS.sub(lambda found: f"{float(found[0]):.6g}", setting)


def titled(setting: Setting) -> str:
    method, name = setting.label.method, setting.label.setting
    return f"{method} ({short(name)})" if name else method


def _floors(rule: Rule) -> str:
    return " and ".join(f"{name} of at least {100 * floor:g}%" for name, floor in rule.floors.items())


def demand(rule: Rule) -> str:
    """What a setting can fail to meet."""
    parts = [] if rule.selector.name in _AIMS else [f"the rule {rule.selector.name}"]
    return " with ".join(filter(None, [*parts, _floors(rule)])) or "the rule"


def axis_names(metrics: Mapping[str, str]) -> dict[str, str]:
    return {
        name: f"{name.title()} ({metric})" if metric else name.title() for name, metric in metrics.items()
    }


def caption(comparison: Comparison) -> str:
    rule, metrics = comparison.selection.rule, comparison.metrics
    aim = _AIMS.get(rule.selector.name, f"the rule {rule.selector.name}")
    chosen = "Each method's Pareto front on dev" if rule.pareto else f"Chosen and ranked on dev, by {aim}"
    sentences = [
        f"{chosen}, with {_floors(rule)}." if rule.floors else f"{chosen}.",
        "Test figures in percent, as mean ± standard deviation over seeds.",
    ]
    if metrics["fairness"]:
        sentences.append("Performance is {performance}, and fairness goes by {fairness}.".format_map(metrics))
    sentences.append("DTO is the distance from perfect, and area is that under the method's trade-off curve.")
    return " ".join(sentences)


def verdict(comparison: Comparison) -> Iterator[str]:
    """Which method to use, what it costs against Standard, and the run to deploy."""
    selection = comparison.selection
    best, baseline = selection.best, selection.baseline
    assert best is not None
    yield f"Use {titled(best)}."
    if best is baseline:
        if len(selection.curves) > 1:
            yield "No debiasing method does better on dev."
    elif baseline is None:
        yield "There is no Standard run here to measure its cost against."
    else:
        yield from _cost(best, baseline)
    for name, floor in selection.rule.floors.items():
        if not best.test[name] >= floor - MARGIN:
            yield f"It meets the {name} floor on dev, but on test its {name} is {percent(best.test[name])}."
    if comparison.deployment:
        yield from deploying(comparison.deployment)


def deploying(deployment: Deployment) -> Iterator[str]:
    stages = ", ".join(
        name if stage == "train" else f"{stage}: {name}" for stage, name in deployment.selected.items()
    )
    figures = " and ".join(f"{name} {percent(deployment.test[name])}" for name in AXES)
    model = f"seed {deployment.seed}, {stages}, with test {figures}"
    if deployment.run:
        yield f"Deploy {deployment.folder or 'comparison.deployment.run'}: {model}."
    else:
        yield f"Deploy {model}. That model was not saved. To train it:"
        yield deployment.command or 'comparison.save("deploy.yaml") writes its config.'
    if idle := [stage for stage, name in deployment.selected.items() if name == "none"]:
        yield f"For this seed dev chose to apply no {' and no '.join(idle)}: the model is as without it."
    if deployment.reads_group:
        yield "It reads each person's group when it predicts, which the law may not allow."


def _cost(best: Setting, baseline: Setting) -> Iterator[str]:
    changes, unsure = [], []
    for name in ("fairness", "performance"):
        before, after = baseline.test[name], best.test[name]
        if math.isnan(after - before):
            changes.append(f"the change in {name} is undefined")
        elif percent(before) == percent(after):
            changes.append(f"{name} stays at {percent(after)}")
        else:
            changes.append(
                f"{name} {'rises' if after > before else 'falls'} by {percent(abs(after - before))} points "
                f"({percent(before)} to {percent(after)})"
            )
            error = math.hypot(*(s.test[f"{name}_std"] / math.sqrt(len(s.models)) for s in (best, baseline)))
            if abs(after - before) < 2 * error:
                unsure.append(name)
    yield f"Against {baseline.label.method}, on test, {' and '.join(changes)}."
    if best.dev["dto"] < baseline.dev["dto"] and best.test["dto"] > baseline.test["dto"]:
        yield (
            f"It led on dev, with a DTO of {percent(best.dev['dto'])} against "
            f"{percent(baseline.dev['dto'])}, but test does not bear that out. "
            "Before you deploy it, choose again on more dev rows."
        )
    if min(len(best.models), len(baseline.models)) < 2:
        yield "One seed cannot tell such a change from luck."
    elif unsure:
        yield f"The change in {' and in '.join(unsure)} is within the noise between seeds."
