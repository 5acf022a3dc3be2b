"""One tree of settings, gathered from a config file, arguments and dotted keys. Nothing is checked yet."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fair_core.config.schema import IN_MEMORY, DataSettings, as_list
from fair_core.config.text import MOST_DEPTH, read_yaml
from fair_core.errors import FairError, suggest

Settings = dict[str, Any]

CHOICES = {"backbone": "name", "head": "model", "select": "rule"}  # The key that names a section's plugin.
SECTIONS = ("data", "dataset", *CHOICES, "train", "metrics")
SOURCES = ("source", "dev", "test")

_ARGUMENTS = {
    "data": "data.source",
    **{name: f"data.{name}" for name in DataSettings.model_fields if name not in ("source", "split_seed")},
    "methods": "methods",
    "backbone": "backbone.name",
    "head": "head.model",
    "selector": "select.rule",
    "performance": "metrics.performance",
    "fairness": "metrics.fairness",
    "threshold": "threshold",
    "seed": "seed",
}


def gather_settings(
    config: str | os.PathLike | Mapping[str, Any] | None = None,
    set: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Settings:
    """The settings of `config`, then of the `arguments` of `fair_core.run`, then of `set`. The later win."""
    for name in arguments.keys() - _ARGUMENTS.keys():
        raise FairError(f"Unknown argument {name!r}. {suggest(name, [*_ARGUMENTS, 'set'], 'The arguments')}")
    base = nest(config or {}) if config is None or isinstance(config, Mapping) else _read(Path(config))
    given = {_ARGUMENTS[name]: value for name, value in arguments.items() if value is not None}
    return overlay(base, nest(given | dict(set or {})))


def nest(flat: Mapping[str, Any]) -> Settings:
    """`{"train.epochs": 5}` as `{"train": {"epochs": 5}}`, and `{"head": "mlp"}` as its long form."""
    tree: Settings = {}
    for key, value in flat.items():
        path = str(key).split(".", 2)  # The third part may be a column's name, dots and all.
        if len(path) == 1 and key in CHOICES and value is not None and not isinstance(value, Mapping):
            path.append(CHOICES[key])
        if path == ["data"] and isinstance(value, str | os.PathLike):
            path.append("source")
        for part in reversed(path):
            value = {part: value}
        tree = _merge(tree, value)
    return {key: value for key, value in tree.items() if value is not None or key in ("threshold", "methods")}


def overlay(base: Settings, changes: Settings) -> Settings:
    """`changes` on top of `base`. Where a plugin is replaced, the old one's options go with it."""
    base = dict(base)
    for section, key in CHOICES.items():
        old, new = (_choice(tree.get(section), key) for tree in (base, changes))
        if old is not None and new is not None and name_of(old) != name_of(new):
            base[section] = {k: v for k, v in base[section].items() if k in ("guard", "pin")}
    if "methods" in changes:
        before, after = ({name_of(m) for m in method_list(tree.get("methods"))} for tree in (base, changes))
        base = {key: value for key, value in base.items() if key not in before - after}
    return _merge(base, changes)


def method_list(methods: Any) -> list[Any]:
    """Names and objects, with `bteo+adv` as two names. Standard is the absence of any."""
    found: list[Any] = []
    for method in as_list([] if methods is None else methods):
        found += [part.strip().lower() for part in method.split("+")] if isinstance(method, str) else [method]
    return [method for method in found if method != "standard"]


def name_of(choice: Any) -> str:
    """The name of a plugin that is given by name, class or object."""
    return str(getattr(choice, "name", None) or getattr(choice, "__name__", str(choice)).lower())


def _choice(section: Any, key: str) -> Any:
    return section.get(key) if isinstance(section, Mapping) else None


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any], depth: int = 0) -> Settings:
    merged = dict(base)
    for key, value in changes.items():
        whole = (depth == 1 and key in SOURCES) or depth > MOST_DEPTH  # A table may be a dict of columns.
        both = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merge(base[key], value, depth + 1) if both and not whole else value
    return merged


def _read(path: Path) -> Settings:
    """A config file, or a run folder's. Its paths are relative to its own folder."""
    path = path / "config.yaml" if os.path.isdir(path) else path  # noqa: PTH112 - Path's raises for long names.
    settings = nest(read_yaml(path))
    for key in SOURCES:
        source = _choice(settings.get("data"), key)
        if isinstance(source, str) and source != IN_MEMORY and Path(source).suffix and source[0] != "~":
            settings["data"][key] = str(path.parent / source)
    return settings
