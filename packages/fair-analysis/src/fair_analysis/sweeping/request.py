"""What a sweep is asked for: the settings of a run, and the section `sweep`, which says what to vary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError

from fair_analysis.keys import dotted
from fair_core import BaseOptions, FairError, Plugin, gather_settings, parse_value, suggest

_NO_GRID = {
    "seed": "Use --seeds.",
    "methods": "Name each with --try.",
    **dict.fromkeys(("head", "head.model"), "Name each head with --try, as in --try trees+thresholds."),
    **dict.fromkeys(("data", "dataset"), "A study is of one dataset. Run a sweep for each."),
}


def listed(value: Any) -> list[Any]:
    """One value, or several, as a list. numpy's numbers become Python's."""
    value = value.tolist() if hasattr(value, "tolist") else value
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | type)
    return list(value) if several else [value]


Several = Annotated[list[Any], BeforeValidator(listed)]


class Search(BaseOptions):
    tries: Several = Field([], alias="try", description="Methods, combinations such as bteo+adv, or all.")
    trials: int = Field(5, ge=1, le=10_000, description="Settings from each method's declared ranges.")
    seeds: int = Field(3, ge=1, le=10_000, description="Runs of each setting.")
    grid: dict[str, Annotated[Several, Field(min_length=1)]] = Field({}, description="Values to try, by key.")


@dataclass(frozen=True)
class Request:
    search: Search
    settings: dict[str, Any]  # Of a run, but with sections for any of the methods.
    objects: tuple[Plugin, ...]
    insisted: frozenset[str]  # The keys given as arguments. Those of a config file may concern no trial.

    @classmethod
    def gather(cls, search: Mapping[str, Any], objects: Iterable[Plugin], **arguments: Any) -> Self:
        """`search` holds keys of the section `sweep`, and `arguments` are those of `gather_settings`."""
        given = {f"sweep.{key}": value for key, value in search.items() if value is not None}
        changes = dict(arguments.pop("set", None) or {})
        settings = gather_settings(set=given | changes, **arguments)
        checked = _checked(settings.pop("sweep", {}))
        for key in checked.grid:
            section = key.partition(".")[0]
            if cure := _NO_GRID.get(section if section in ("data", "dataset") else key):
                raise FairError(f"--grid cannot vary {key}. {cure}")
            if key in changes:
                raise FairError(f"Both --set and --grid give {key}. Drop one.")
        if not checked.tries:
            raise FairError("Name the methods to compare with --try, as in --try adv or --try all.")
        insisted = {*dotted(changes), *(search.get("grid") or ())}
        return cls(checked, settings, tuple(objects), frozenset(insisted))


def parse_grid(texts: Iterable[str]) -> dict[str, list[Any]]:
    """`adv.strength=0.1,1` as a key and its values. A key that is given again gains values."""
    grid: dict[str, list[Any]] = {}
    for text in texts:
        key, _, values = (part.strip() for part in text.partition("="))
        parsed = parse_value(f"[{values}]")
        if not (key and parsed and isinstance(parsed, list)):
            raise FairError(
                f"Cannot read --grid {text[:100]!r}. Give a key and its values, as in adv.strength=0.1,1,10."
            )
        grid.setdefault(key, []).extend(parsed)
    return grid


def _checked(section: Any) -> Search:
    try:
        return Search.model_validate(section)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, ("sweep", *fault["loc"])))[:200]
        if fault["type"] == "extra_forbidden":
            known = [field.alias or name for name, field in Search.model_fields.items()]
            cure = suggest(str(fault["loc"][-1]), known, "The options")
            raise FairError(f"Unknown option {key}. {cure}") from error
        raise FairError(
            f"{key} is {repr(fault['input'])[:80]}: {fault['msg'].removeprefix('Input ')}."
        ) from error
