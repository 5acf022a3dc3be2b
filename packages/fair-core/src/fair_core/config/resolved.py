"""A checked config, with its plugins loaded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from fair_core.config.schema import DataSettings, SelectSettings, TrainSettings
from fair_core.config.settings import Settings, nest, overlay
from fair_core.hookspecs import hooks_of
from fair_core.metrics import MetricSettings
from fair_core.plugins import Backbone, Dataset, Head, Method, Metric, Plugin, Selector


@dataclass(frozen=True)
class Config:
    """All that a run depends on. `to_dict` gives the form of a config file."""

    data: DataSettings
    dataset: Dataset | None
    backbone: Backbone
    head: Head
    methods: tuple[Method, ...]
    train: TrainSettings
    metrics: MetricSettings
    selector: Selector
    select: SelectSettings
    threshold: str | None
    seed: int
    tables: Mapping[str, Any]  # Data that came in memory, by its key: source, dev or test.
    objects: tuple[Plugin, ...]  # The plugins that came as objects rather than names.

    @classmethod
    def resolve(cls, settings: Settings, objects: tuple[Plugin, ...] = ()) -> "Config":
        """Check `settings`, and raise one error that lists all their faults. No data is read."""
        from fair_core.config.resolving import Resolver

        return Resolver(objects).resolve(settings)

    def to_dict(self) -> Settings:
        def options(plugin: Plugin) -> dict[str, Any]:
            return plugin.options.model_dump(mode="json")

        return {
            "data": self.data.model_dump(mode="json"),
            **({"dataset": options(self.dataset)} if self.dataset and options(self.dataset) else {}),
            "backbone": {"name": self.backbone.name} | options(self.backbone),
            "head": {"model": self.head.name} | options(self.head),
            "methods": [method.name for method in self.methods],
            **{method.name: options(method) for method in self.methods},
            "train": self.train.model_dump(mode="json"),
            "metrics": self.metrics.model_dump(mode="json"),
            "select": {"rule": self.selector.name} | options(self.selector) | self.select.model_dump(),
            "threshold": self.threshold,
            "seed": self.seed,
        }

    def changed(self, changes: Mapping[str, Any]) -> "Config":
        """A checked copy with other values, by dotted keys: `{"methods": ["adv"], "adv.strength": 2}`."""
        tables = nest({f"data.{key}": table for key, table in self.tables.items()})
        return self.resolve(overlay(overlay(self.to_dict(), tables), nest(changes)), self.objects)

    def preparation(self) -> Settings:
        """The settings that `prepare` depends on. Configs in which they are equal can share its result."""
        settings = self.to_dict()
        shared = {key: settings.get(key) for key in ("data", "dataset", "backbone", "threshold")}
        return shared | {"precision": self.train.precision}

    def training(self) -> Self:
        """This config without the methods that only post-process. Equal ones train the same model."""
        methods = tuple(method for method in self.methods if set(hooks_of(method)) - {"post_process"})
        pin = {stage: name for stage, name in self.select.pin.items() if stage == "train"}
        return replace(self, methods=methods, select=self.select.model_copy(update={"pin": pin}))

    @property
    def title(self) -> str:
        """The methods, as `bteo+adv`."""
        return "+".join(method.name for method in self.methods) or "standard"

    @property
    def metric_objects(self) -> list[Metric]:
        return [plugin for plugin in self.objects if isinstance(plugin, Metric)]
