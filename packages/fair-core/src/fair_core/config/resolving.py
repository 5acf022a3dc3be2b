"""From a tree of settings to a `Config`, gathering every fault on the way."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from fair_core.config.conflicts import conflicts
from fair_core.config.resolved import Config
from fair_core.config.schema import (
    IN_MEMORY,
    DataSettings,
    RunSettings,
    SelectSettings,
    TrainSettings,
    as_list,
)
from fair_core.config.settings import CHOICES, SECTIONS, SOURCES, Settings, method_list, nest, overlay
from fair_core.errors import FairError, suggest
from fair_core.metrics import MetricSettings, Scorer
from fair_core.plugins import Backbone, Dataset, Head, Method, Metric, Plugin, Selector
from fair_core.registry import Kind, load_plugin, plugin_names, registered_name
from fair_core.tables.spelling import fold

_BASES: dict[Kind, type[Plugin]] = {
    "method": Method,
    "backbone": Backbone,
    "head": Head,
    "dataset": Dataset,
    "metric": Metric,
    "selector": Selector,
}
_KEYS = (*SECTIONS, "methods", *RunSettings.model_fields)
_MOST_FAULTS = 20


class Resolver:
    """`objects` are unpackaged plugins, which the settings may name."""

    def __init__(self, objects: tuple[Plugin, ...] = ()) -> None:
        self.faults: list[str] = []
        self.objects: list[Plugin] = []
        for plugin in objects:
            self._adopt(plugin)

    def resolve(self, settings: Settings) -> Config:
        settings = nest(settings)
        for key in [key for key in settings if key not in ("methods", *RunSettings.model_fields)]:
            if key in (*SECTIONS, *plugin_names("method")) and not isinstance(settings[key], Mapping):
                self.faults.append(f"{key} is a section, not a value. Set one of its keys: {key}.KEY=VALUE.")
                del settings[key]
        dataset, settings = self._dataset(settings)
        data, tables = self._data(settings.get("data", {}), dataset)
        select = dict(settings.get("select", {}))
        own = {key: select.pop(key) for key in SelectSettings.model_fields if key in select}
        top = {key: settings[key] for key in RunSettings.model_fields if key in settings}
        head = "mlp" if settings.get("data", {}).get("score") is None else "score"
        parts = {
            "data": data,
            "backbone": self.chosen("backbone", "backbone", settings.get("backbone", {}), "table"),
            "head": self.chosen("head", "head", settings.get("head", {}), head),
            "methods": self.methods(settings),
            "train": self._checked(TrainSettings, "train.", settings.get("train", {})),
            "metrics": self._metrics(settings.get("metrics", {})),
            "selector": self.chosen("selector", "select", select, "dto"),
            "select": self._checked(SelectSettings, "select.", own),
            **dict(self._checked(RunSettings, "", top) or {}),
        }
        self.raise_faults()
        config = Config(dataset=dataset, tables=tables, objects=tuple(self.objects), **parts)
        self.faults += conflicts(config)
        self.raise_faults()
        return config

    def raise_faults(self) -> None:
        faults = list(dict.fromkeys(self.faults))
        if len(faults) == 1:
            raise FairError(faults[0])
        if faults:
            lines = "".join(f"\n- {fault}" for fault in faults[:_MOST_FAULTS])
            raise FairError(f"The settings have {len(faults)} faults:{lines}")

    def chosen(self, kind: Kind, section: str, values: Mapping[str, Any], default: str) -> Any:
        """The plugin that a section names, with the section's other keys as its options."""
        options = dict(values)
        choice = options.pop(CHOICES[section], None)
        return self._configured(self._find(kind, default if choice is None else choice), section, options)

    def methods(self, settings: Settings) -> tuple[Method, ...]:
        found: dict[str, Method] = {}

        def add(choice: Any) -> None:
            if (method := self._find("method", choice)) and method.name not in found:
                for implied in method.implies:
                    add(implied)
                found[method.name] = method

        for choice in method_list(settings.get("methods")):
            add(choice)
        for key in settings.keys() - {*_KEYS, *found}:
            if key in plugin_names("method"):
                self.faults.append(f"{key} has settings, but is not among the methods. Add --method {key}.")
            else:
                self.faults.append(f"Unknown key {key!r}. {suggest(key, [*_KEYS, *found], 'The keys')}")
        return tuple(self._configured(method, name, settings.get(name, {})) for name, method in found.items())

    def _dataset(self, settings: Settings) -> tuple[Dataset | None, Settings]:
        """The dataset that stands in for a file, if any, and the settings with its defaults under them."""
        source = settings.get("data", {}).get("source")
        names = [*plugin_names("dataset"), *(o.name for o in self.objects if isinstance(o, Dataset))]
        found = None
        if source is None:
            backbone = self._find("backbone", settings.get("backbone", {}).get("name") or "table")
            if backbone and not backbone.demo:
                self.faults.append(f"The backbone {backbone.name!r} has no demo. Give a table with --data.")
            found = backbone and backbone.demo and backbone.demo()
        elif isinstance(source, Dataset | type) or (isinstance(source, str) and source in names):
            found = self._find("dataset", source)
            settings = overlay(settings, {"data": {"source": found and found.name}})
        elif "dataset" in settings:
            self.faults.append(
                "The section 'dataset' holds a named dataset's options, but the data is a file."
            )
        if not found:
            return None, settings
        settings = _over_defaults(settings, nest(found.defaults))
        return self._configured(found, "dataset", settings.get("dataset", {})), settings

    def _data(self, section: Mapping[str, Any], dataset: Dataset | None) -> tuple[Any, dict[str, Any]]:
        values, tables = dict(section), {}
        for key in SOURCES:
            source = values.get(key)
            if source is None or (key == "source" and dataset):
                continue
            if not isinstance(source, str | os.PathLike):
                values[key], tables[key] = IN_MEMORY, source
            elif source == IN_MEMORY:
                option = "data" if key == "source" else key
                self.faults.append(f"This config's run was given its data in memory. Add --{option} FILE.")
            else:
                values[key] = str(Path(os.path.expanduser(source)).absolute())  # noqa: PTH111
        if values.get("source") is not None or dataset:
            for key, what in (("label", "the column to predict"), ("protected", "the column of groups")):
                if values.get(key) is None:
                    self.faults.append(f"Name {what} with --{key}.")
        return self._checked(DataSettings, "data.", values), tables

    def _metrics(self, section: Mapping[str, Any]) -> Any:
        def named(choice: Any) -> Any:
            return getattr(self._find("metric", choice), "name", "tpr_gap")

        values, before = dict(section), len(self.faults)
        values |= {key: named(values[key]) for key in ("performance", "fairness") if values.get(key)}
        values["extra"] = [named(choice) for choice in as_list(values.get("extra") or [])]
        settings = self._checked(MetricSettings, "metrics.", values)
        if len(self.faults) == before:
            with self._gathering():
                Scorer(settings, None, [plugin for plugin in self.objects if isinstance(plugin, Metric)])
        return settings

    def _find(self, kind: Kind, choice: Any) -> Any:
        """A plugin object, or a class if it is yet to be given its options. None after a fault."""
        with self._gathering():
            if isinstance(choice, type) and issubclass(choice, _BASES[kind]):
                choice = choice()
            if isinstance(choice, _BASES[kind]):
                return self._adopt(choice)
            if not isinstance(choice, str):
                base = _BASES[kind].__name__
                raise FairError(f"A {kind} is a name or a fair_core.{base}, not {repr(choice)[:80]}.")
            for plugin in self.objects:
                if isinstance(plugin, _BASES[kind]) and plugin.name == choice:
                    return plugin
            cls = load_plugin(kind, choice)
            plugin = cls(cls.options_model().model_construct())
            plugin.name = choice
            return plugin
        return None

    def _adopt(self, plugin: Plugin) -> Plugin:
        """Keep an object under a name that a saved config cannot mistake for another plugin's."""
        kind = next((kind for kind, base in _BASES.items() if isinstance(plugin, base)), None)
        if kind is None:
            raise FairError(f"{repr(plugin)[:80]} is not a plugin object.")
        plugin = copy.copy(plugin)
        if name := registered_name(kind, type(plugin)):
            plugin.name = name
        elif plugin.name in (*plugin_names(kind), *(_KEYS if kind == "method" else ())):
            raise FairError(
                f"The name {plugin.name!r} is taken. Give {type(plugin).__name__} another `name`."
            )
        others = [o for o in self.objects if o.name != plugin.name or not isinstance(o, _BASES[kind])]
        self.objects = [*others, plugin]
        return plugin

    def _configured(self, plugin: Any, section: str, values: Any) -> Any:
        if plugin is None:
            return None
        given = {name: getattr(plugin.options, name) for name in plugin.options.model_fields_set}
        plugin = copy.copy(plugin)
        plugin.options = self._checked(type(plugin.options), f"{section}.", given | dict(values))
        return plugin

    def _checked(self, model: type[BaseModel], prefix: str, values: Mapping[str, Any]) -> Any:
        try:
            return model.model_validate(values)
        except ValidationError as error:
            for fault in error.errors(include_url=False):
                key = (prefix + ".".join(map(str, fault["loc"]))).rstrip(".")[:200]
                cause = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
                if fault["type"] == "extra_forbidden":
                    cure = suggest(str(fault["loc"][-1]), model.model_fields, "The options")
                    self.faults.append(f"Unknown option {key}. {cure}")
                elif fault["loc"] and fault["type"] != "missing":
                    self.faults.append(f"{key} is {repr(fault['input'])[:80]}: {cause}.")
                else:
                    self.faults.append(f"{key}: {cause}.")
            return None

    @contextmanager
    def _gathering(self) -> Iterator[None]:
        try:
            yield
        except FairError as error:
            self.faults.append(str(error))


def _over_defaults(settings: Settings, defaults: Settings) -> Settings:
    """The user's `settings` on top of a dataset's."""
    given, usual = settings.get("data", {}), defaults.get("data", {})
    if given.get("label") and fold(str(given["label"])) != fold(str(usual.get("label"))):
        defaults = overlay(defaults, {"data": {"positive": None}})  # It is a class of the usual label.
    settings = overlay(defaults, settings)
    if usual.get("ignore"):  # Ignoring one more column must not free these.
        kept = [] if given.get("inputs") else as_list(usual["ignore"])
        ignore = [str(name) for name in (*kept, *as_list(given.get("ignore") or []))]
        settings = overlay(settings, {"data": {"ignore": list(dict.fromkeys(ignore))}})
    return settings
