"""Each run's method and setting, from its config."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fair_analysis.comparing.trials import STANDARD, Label
from fair_core import Run

# The data's place is no setting, as its content is checked by hash. The rest is in the method's name.
_NO_SETTING = {"seed", "train.threads", "train.device", "data.source", "data.dev", "data.test"}
_NO_SETTING |= {"methods", "head.model"}


def _given_config(run: Run) -> dict[str, Any]:
    """The run's config or, where a recipe searched for it, the recipe's."""
    return run.record["recipe"]["config"] if "recipe" in run.record else run.config


def labels_of(runs: Sequence[Run]) -> list[Label]:
    """A setting names its methods' strengths, and each key that has more than one value among `runs`."""
    flat = [_flattened(_given_config(run)) for run in runs]
    # A recipe's config is as it was given, with no default filled in, so it is held against its own kind.
    # So is each head's, as the heads fill in other defaults.
    kinds = [("recipe" in run.record, _given_config(run)["head"]["model"]) for run in runs]
    varying = {
        kind: _varying(f for f, own in zip(flat, kinds, strict=True) if own == kind) for kind in set(kinds)
    }
    methods = [_methods(run) for run in runs]
    strengths: dict[tuple[tuple[str, ...], str], set[str]] = defaultdict(set)
    for names, settings in zip(methods, flat, strict=True):
        for key in _strength_keys(names, settings):
            strengths[names, key].add(settings[key])

    labels = []
    for run, names, settings, kind in zip(runs, methods, flat, kinds, strict=True):
        config, keys = _given_config(run), _strength_keys(names, settings)
        head = config["head"]["model"]
        method = "+".join(names if head == "mlp" else (head, *names)) or STANDARD
        shown = sorted(settings.keys() & varying[kind] - set(keys))
        setting = " ".join(f"{key}={settings[key]}" for key in (*keys, *shown))
        swept = max(keys, key=lambda key: len(strengths[names, key]), default="")
        labels.append(Label(method, setting, not names, number(settings.get(swept, "")), swept))
    return labels


def number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _varying(configs: Iterable[Mapping[str, str]]) -> set[str]:
    values = Counter(key for key, _ in {item for settings in configs for item in settings.items()})
    return {key for key, count in values.items() if count > 1}


def _methods(run: Run) -> tuple[str, ...]:
    implied = () if "recipe" in run.record else run.record["implied"]
    return tuple(name for name in _given_config(run)["methods"] if name not in implied)


def _strength_keys(methods: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    return [key for name in methods if (key := f"{name}.strength") in settings]


def _flattened(config: Mapping[str, Any]) -> dict[str, str]:
    settings: dict[str, Any] = {}
    for section, content in config.items():
        if isinstance(content, dict):
            settings |= {f"{section}.{key}": value for key, value in content.items()}
        else:
            settings[section] = content
    return {key: _text(value) for key, value in settings.items() if key not in _NO_SETTING}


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
