"""The choice of an entry in each trial, of a setting in each method, and of the best method: on dev alone."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Protocol, TypeVar

import numpy as np

from fair_analysis.comparing.fronts import area, front
from fair_analysis.comparing.rules import Rule
from fair_analysis.comparing.trials import AXES, GUARDED, STANDARD, Label, Trial
from fair_core import Chooser, FairError, eligible, load_plugin, plugin_names

Figures = Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Model:
    """The entry that is chosen in a trial, from the `allowed` ones."""

    trial: Trial
    allowed: np.ndarray
    entry: int
    dev: Figures
    eligible: bool

    @cached_property
    def test(self) -> Figures:
        return {name: float(values[self.entry]) for name, values in self.trial.test.items()}


@dataclass(frozen=True, eq=False)
class Setting:
    """Its seeds' models. `dev` holds their means, and a figure that one of them lacks is undefined."""

    label: Label
    models: Sequence[Model]
    dev: Figures
    bar: float  # The mean dev balanced accuracy that the guard asks for. NaN where there is no guard.
    eligible: bool

    @cached_property
    def test(self) -> Figures:
        """The means and their sample standard deviations. DTO is that of the means, as in the paper."""
        figures = {}
        for name in AXES:
            values = [model.test[name] for model in self.models]
            figures[name] = mean = fmean(values)
            squares = sum((value - mean) ** 2 for value in values)
            figures[f"{name}_std"] = math.sqrt(squares / (len(values) - 1)) if len(values) > 1 else math.nan
        return figures | {"dto": math.hypot(1 - figures["performance"], 1 - figures["fairness"])}


@dataclass(frozen=True, eq=False)
class Curve:
    """A method's settings."""

    method: str
    settings: Sequence[Setting]
    front: Sequence[Setting]  # The eligible ones on its dev Pareto front, least fair first.
    chosen: Setting | None  # None where no setting meets the rule.

    @cached_property
    def area(self) -> float:
        return area(*(np.array([s.test[name] for s in self.front]) for name in AXES))


class _Judged(Protocol):
    @property
    def dev(self) -> Figures: ...
    @property
    def eligible(self) -> bool: ...


Judged = TypeVar("Judged", bound=_Judged)
Item = TypeVar("Item")


class Selection:
    """`curves` has the methods from best to worst on dev, and last those that do not meet the rule."""

    def __init__(self, trials: Sequence[Trial], rule: Rule) -> None:
        self.rule = rule
        self._chooser, self._by_dto = Chooser(rule.selector), Chooser(load_plugin("selector", "dto")())
        plain = sorted({trial.label.method for trial in trials if trial.label.plain})
        self.standard = STANDARD if STANDARD in plain else next(iter(plain), None)
        self._reference = _reference([trial for trial in trials if trial.label.method == self.standard])

        ordered = sorted(trials, key=_order)  # So that a tie does not go by the order of the arguments.
        seeds = _grouped(ordered, lambda trial: (trial.label.method, trial.label.setting))
        methods = _grouped(map(self._setting, seeds), lambda setting: setting.label.method)
        self.methods = [settings[0].label.method for settings in methods]  # The simpler first.
        self.curves = self._ranked([self._curve(settings) for settings in methods])
        self.best = self.curves[0].chosen

    @cached_property
    def settings(self) -> list[Setting]:
        return [setting for curve in self.curves for setting in curve.settings]

    @cached_property
    def rows(self) -> list[Setting]:
        """What the table lists: each method's chosen setting, or its front."""
        if self.rule.pareto:
            return [s for curve in self.curves for s in curve.front if self.rule.clears(s.dev)]
        return [curve.chosen for curve in self.curves if curve.chosen]

    @cached_property
    def baseline(self) -> Setting | None:
        """Standard under the rule or, where it does not meet the rule, by DTO."""
        for curve in self.curves:
            if curve.method == self.standard:
                nearest = self._by_dto.choose([setting.dev for setting in curve.settings])
                return curve.chosen or curve.settings[nearest or 0]
        return None

    def choose(self, candidates: Sequence[Judged]) -> Judged | None:
        allowed = [candidate for candidate in candidates if candidate.eligible]
        position = self._position([candidate.dev for candidate in allowed])
        return None if position is None else allowed[position]

    def _position(self, candidates: Sequence[Figures]) -> int | None:
        cleared = np.array([self.rule.clears(dev) for dev in candidates]) if self.rule.floors else None
        try:
            return self._chooser.choose(candidates, cleared)
        except KeyError as error:
            if all(error.args[0] in dev for dev in candidates) or error.args[0] not in plugin_names("metric"):
                raise
            raise FairError(
                f"The rule {self.rule.selector.name} reads {error.args[0]}, which some of these results "
                "do not hold. Choose another rule with --select."
            ) from error

    def _guarded(self, recall: np.ndarray | float, trial: Trial) -> np.ndarray:
        return eligible(recall, self._reference, trial.chance, trial.guard) | np.isnan(recall)

    def _model(self, trial: Trial) -> Model:
        """As in training, a trial in which nothing meets the rule is represented by its best DTO."""
        allowed, passes = trial.entries, True
        if GUARDED in trial.dev:
            kept = self._guarded(trial.dev[GUARDED][allowed], trial)
            passes = bool(kept.any())
            allowed = allowed[kept] if passes else allowed
        rows = zip(*(values[allowed].tolist() for values in trial.dev.values()), strict=True)
        candidates = [dict(zip(trial.dev, row, strict=True)) for row in rows]
        position = self._position(candidates) if len(candidates) > 1 else 0
        if position is None:
            position = self._by_dto.choose(candidates) or 0
        return Model(trial, allowed, entry=int(allowed[position]), dev=candidates[position], eligible=passes)

    def _setting(self, trials: Sequence[Trial]) -> Setting:
        first, seeds = trials[0], [trial.seed for trial in trials]
        if len(set(seeds)) < len(seeds):
            raise FairError(
                f"Seed {max(seeds, key=seeds.count)} of {first.label.method} ({first.label.setting}) "
                "occurs more than once. Give each run one row, and compare each data set apart."
            )
        models = [self._model(trial) for trial in trials]
        # Rounded, so that equal means tie whatever their terms, and the rule's second figure decides.
        dev = {name: round(fmean(m.dev.get(name, math.nan) for m in models), 12) for name in first.dev}
        gain = first.guard * (self._reference - first.chance)
        bar = first.chance + gain if gain > 0 else math.nan
        passes = bool(self._guarded(dev.get(GUARDED, math.nan), first))
        return Setting(first.label, models, dev, bar=bar, eligible=passes)

    def _curve(self, settings: Sequence[Setting]) -> Curve:
        placed = [s for s in settings if s.eligible and not math.isnan(s.dev["dto"])]
        positions = front(*(np.array([s.dev[name] for s in placed]) for name in AXES))
        on_front = [placed[position] for position in positions]
        chosen = self.choose(on_front if self.rule.pareto else settings)
        return Curve(settings[0].label.method, settings, on_front, chosen)

    def _ranked(self, curves: Sequence[Curve]) -> list[Curve]:
        left, ranked = {curve.method: curve for curve in curves}, []
        while best := self.choose([curve.chosen for curve in left.values() if curve.chosen]):
            ranked.append(left.pop(best.label.method))
        return [*ranked, *sorted(left.values(), key=lambda curve: curve.chosen is None)]


def _order(trial: Trial) -> tuple:
    """The simpler first: Standard, then fewer methods, then the lower strength."""
    label = trial.label
    strength = -math.inf if math.isnan(label.strength) else label.strength
    return not label.plain, label.method.count("+"), label.method, strength, label.setting, trial.seed


def _grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _reference(standard: Sequence[Trial]) -> float:
    """The mean dev balanced accuracy of Standard's saved models, in its most accurate setting."""
    settings = _grouped((t for t in standard if GUARDED in t.dev), lambda trial: trial.label.setting)
    means = [fmean(trial.dev[GUARDED][trial.saved] for trial in trials) for trials in settings]
    return float(np.fmax.reduce(means, initial=math.nan))
