"""The rule that a comparison chooses by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from fair_analysis.comparing.trials import AXES
from fair_core import FairError, Run, Selector, load_plugin, note, plugin_names, suggest

PARETO = "pareto"
BUILT_IN = ("dto", "performance", "fairness")  # These read only performance, fairness and DTO.
MARGIN = 1e-12  # As in the core's rules: it keeps 1 - 0.07 from missing a floor of 0.93.


@dataclass(frozen=True)
class Rule:
    selector: Selector
    floors: Mapping[str, float]  # By the figure's name.
    pareto: bool = False  # Whether to list each method's whole front.

    def clears(self, dev: Mapping[str, float]) -> bool:
        return all(dev[name] >= floor - MARGIN for name, floor in self.floors.items())


def rule_for(select: str | Selector | None, floors: Mapping[str, float | None], runs: Sequence[Run]) -> Rule:
    """The rule that is named or, failing that, the one that all the runs were trained under, or else DTO."""
    given = {name: floor for name, floor in floors.items() if floor is not None}
    for name, floor in given.items():
        if isinstance(floor, bool) or not isinstance(floor, int | float) or not 0 <= floor <= 1:
            raise FairError(f"--min-{name} is {floor!r}. Give a fraction from 0 to 1, such as 0.9.")
    if isinstance(select, Selector):
        selector = select
    else:
        name, options = _own_rule(runs) if select is None else ("dto" if select == PARETO else select, {})
        selector = _installed(name, options)
    own = {name: getattr(selector.options, f"min_{name}", None) for name in AXES}
    # A selector is handed only candidates that clear the floors, so they hold for a rule that knows none.
    replaced = {f"min_{name}": floor for name, floor in given.items() if own[name] is not None}
    if replaced:
        name, selector = selector.name, type(selector)(selector.options.model_copy(update=replaced))
        selector.name = name
    kept = {name: floor for name, floor in own.items() if floor is not None}
    return Rule(selector, kept | given, select == PARETO)


def _own_rule(runs: Sequence[Run]) -> tuple[str, dict[str, Any]]:
    rules = [{k: v for k, v in run.config["select"].items() if k not in ("guard", "pin")} for run in runs]
    if not rules:
        return "dto", {}
    if any(rule != rules[0] for rule in rules):
        note("The runs were trained under different rules, so all are chosen anew by DTO. See --select.")
    elif rules[0]["rule"] not in plugin_names("selector"):
        note(f"The runs' rule, {rules[0]['rule']}, is not installed, so all are chosen anew by DTO.")
    else:
        return rules[0].pop("rule"), rules[0]
    return "dto", {}


def _installed(name: str, options: Mapping[str, Any]) -> Selector:
    names = plugin_names("selector")
    if name not in names:
        raise FairError(f"Unknown rule {name!r}. {suggest(str(name), [*names, PARETO], 'The rules')}")
    try:
        selector = load_plugin("selector", name)(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        raise FairError(
            f"The rule {name} cannot take its option {'.'.join(map(str, fault['loc']))} ({fault['msg']}). "
            "Choose another with --select or, in Python, pass the rule as an object."
        ) from error
    selector.name = name
    return selector
