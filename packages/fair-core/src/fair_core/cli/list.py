"""`fair list`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from fair_core.cli.output import console, text_table
from fair_core.errors import FairError, suggest
from fair_core.registry import Kind, load_plugin, plugin_names

if TYPE_CHECKING:
    from pydantic import BaseModel

_KINDS: tuple[Kind, ...] = ("method", "backbone", "head", "dataset", "metric", "selector")


@click.command("list")
@click.argument("name", required=False)
def command(name: str | None) -> None:
    """List the installed plugins, or show the options of one.

    NAME may also be a kind, such as methods, or a section of the config: data, train, metrics or select.
    """
    from fair_core.config.schema import DataSettings, SelectSettings, TrainSettings
    from fair_core.metrics import MetricSettings

    sections: dict[str, type[BaseModel]] = {
        "data": DataSettings,
        "train": TrainSettings,
        "metrics": MetricSettings,
        "select": SelectSettings,
    }
    kinds = [kind for kind in _KINDS if name in (None, f"{kind}s") and plugin_names(kind)]
    owners = [kind for kind in _KINDS if name in plugin_names(kind)]
    if name is not None and not (kinds or owners or name in sections):
        known = [*(name for kind in _KINDS for name in plugin_names(kind)), *sections]
        raise FairError(f"Nothing is called {name!r}. {suggest(name, known, 'Installed')}")
    for kind in kinds:
        rows = ([plugin, _summary(kind, plugin)] for plugin in plugin_names(kind))
        console().print(text_table(f"{kind.capitalize()}s", ["name", "what it is"], rows, left=2))
    for kind in owners:
        _describe(kind, name or "")
    if name in sections:
        _options(name, sections[name])


def _summary(kind: Kind, name: str) -> str:
    try:
        return load_plugin(kind, name).summary()
    except FairError as error:
        return str(error)


def _describe(kind: Kind, name: str) -> None:
    from fair_core.hookspecs import hooks_of

    cls, out = load_plugin(kind, name), console()
    out.print(f"{name} ({kind}): {cls.summary()}", style="bold")
    ranges = getattr(cls, "ranges", {})
    facts = {
        "Paper": cls.paper,
        "Hooks": ", ".join(hooks_of(cls(cls.options_model().model_construct()))),
        "Implies": ", ".join(getattr(cls, "implies", ())),
        "A sweep tries": "; ".join(
            f"{key} from {span.low:g} to {span.high:g}" for key, span in ranges.items()
        ),
    }
    out.print("".join(f"{label}: {text}\n" for label, text in facts.items() if text))
    _options({"method": name, "selector": "select"}.get(kind, kind), cls.options_model())


def _options(section: str, model: type[BaseModel]) -> None:
    from pydantic_core import to_json

    rows = []
    for name, field in model.model_fields.items():
        default = (
            "required"
            if field.is_required()
            else to_json(field.get_default(call_default_factory=True)).decode()
        )
        rows.append([f"{section}.{name}", default.strip('"'), field.description or ""])
    table = text_table("Options, for --set KEY=VALUE", ["key", "default", "meaning"], rows, left=3)
    console().print(table if rows else "It has no options.")
