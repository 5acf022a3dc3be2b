"""Each run's method and setting, from its config."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from fair_analysis.comparing.trials import STANDARD, Label
from fair_analysis.keys import dotted
from fair_core import Run

# The data's place is no setting, as its content is checked by hash. The rest is in the method's name.
_NO_SETTING = {"seed", "train.threads", "train.device", "data.source", "data.dev", "data.test"}
_NO_SETTING |= {"methods", "head.model"}


@dataclass(frozen=True)
class _Described:
    head: str
    methods: tuple[str, ...]  # Without those that another implies.
    settings: dict[str, str]
    strength_keys: list[str]
    # Settings are held only against those of the same kind of run. A recipe's config is as it was given,
    # with no default filled in, and each head fills in defaults of its own.
    kind: tuple[bool, str]

    @classmethod
    def of(cls, run: Run) -> Self:
        """A run that a recipe searched for goes by the recipe's config."""
        recipe = run.record.get("recipe")
        config, implied = (recipe["config"], ()) if recipe else (run.config, run.record["implied"])
        head = config["head"]["model"]
        methods = tuple(name for name in config["methods"] if name not in implied)
        settings = {key: _text(value) for key, value in dotted(config).items() if key not in _NO_SETTING}
        strength_keys = [key for name in methods if (key := f"{name}.strength") in settings]
        return cls(head, methods, settings, strength_keys, kind=(bool(recipe), head))


def labels_of(runs: Sequence[Run]) -> list[Label]:
    """A setting names its methods' strengths, and each key that has more than one value among `runs`."""
    described = [_Described.of(run) for run in runs]
    values: defaultdict[tuple, set[str]] = defaultdict(set)  # By the kind of run, and the key.
    strengths: defaultdict[tuple, set[str]] = defaultdict(set)  # By the methods, and the key.
    for run in described:
        for key, value in run.settings.items():
            values[run.kind, key].add(value)
        for key in run.strength_keys:
            strengths[run.methods, key].add(run.settings[key])

    labels = []
    for run in described:
        varying = {key for key in run.settings if len(values[run.kind, key]) > 1}
        keys = [*run.strength_keys, *sorted(varying - set(run.strength_keys))]
        swept = max(run.strength_keys, key=lambda key: len(strengths[run.methods, key]), default="")
        label = Label(
            method="+".join(run.methods if run.head == "mlp" else (run.head, *run.methods)) or STANDARD,
            setting=" ".join(f"{key}={run.settings[key]}" for key in keys),
            plain=not run.methods,
            strength=number(run.settings.get(swept, "")),
            strength_name=swept,
        )
        labels.append(label)
    return labels


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _text(value: Any) -> str:
    """As `--set` takes it. Two values never share a spelling, or their seeds would be averaged together."""
    if value is None:
        return "null"
    if isinstance(value, str):
        return value
    if isinstance(value, bool | int | float):
        return repr(value).lower().removesuffix(".0")
    if not value:
        return repr(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
