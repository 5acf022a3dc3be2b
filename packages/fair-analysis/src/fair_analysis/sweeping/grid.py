"""From a request to the config of every setting. No data is read."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from fair_analysis.keys import dotted
from fair_analysis.sweeping.ranges import spread
from fair_analysis.sweeping.request import Request
from fair_analysis.sweeping.tries import Tries, Try, name_of
from fair_core import Config, FairError, note, suggest

MOST_TRIALS = 100_000


@dataclass(frozen=True)
class Setting:
    config: Config  # With the first seed.
    values: dict[str, Any]  # What the sweep chose, by dotted key.


def expand(request: Request) -> list[Setting]:
    """Standard's settings first, then each try's. A key goes only to the trials that it concerns."""
    tries, search = Tries(request), request.search
    routed = {key: value for key, value in request.settings.items() if key not in tries.shared}
    fixed = {key: value for key, value in dotted(routed).items() if key not in ("methods", "head.model")}
    plain = [(each, tries.resolve(each)) for each in tries]
    _refuse_idle(request, [*fixed, *search.grid], tries, [config for _, config in plain])

    plans = []
    for each, config in plain:
        own = {key: value for key, value in fixed.items() if _concerns(key, config, tries)}
        grid = {key: values for key, values in search.grid.items() if _concerns(key, config, tries)}
        axes = list(_ranges(each, config, own, grid, search.trials))
        axes += [[{key: value} for value in values] for key, values in grid.items()]
        plans.append((each, own, axes))
    total = search.seeds * sum(math.prod(map(len, axes)) for _, _, axes in plans)
    if total > MOST_TRIALS:
        raise FairError(
            f"That is {total:,} trials, and a sweep takes at most {MOST_TRIALS:,}. Lower --trials or "
            "--seeds, or shorten --grid."
        )
    # Refuses a last seed out of range.
    tries.resolve(Try(), {"seed": tries.standard.seed + search.seeds - 1})
    settings = []
    for each, own, axes in plans:
        for choices in product(*axes):
            values = {key: value for choice in choices for key, value in choice.items()}
            settings.append(Setting(tries.resolve(each, own | values), values))
    return settings


def _concerns(key: str, config: Config, tries: Tries) -> bool:
    section, _, option = key.partition(".")
    if section == "head":
        return option in type(config.head.options).model_fields
    return section not in tries.method_names or any(method.name == section for method in config.methods)


def _refuse_idle(request: Request, keys: list[str], tries: Tries, configs: list[Config]) -> None:
    for key in keys:
        section, _, option = key.partition(".")
        if any(key in method.ranges for config in configs for method in config.methods):
            raise FairError(f"--grid needs to know whose {key}. Give METHOD.{key}, as in adv.strength=0.1,1.")
        if any(_concerns(key, config, tries) for config in configs):
            continue
        if section == "head":
            known = dict.fromkeys(name for c in configs for name in type(c.head.options).model_fields)
            raise FairError(
                f"No head of this sweep has the option {key}. {suggest(option, known, 'They have')}"
            )
        if key in request.insisted:
            raise FairError(f"{key} concerns no trial of this sweep. Add --try {section}, or drop it.")


def _ranges(
    each: Try, config: Config, own: Mapping[str, Any], grid: Mapping[str, Any], n: int
) -> Iterator[list[dict[str, Any]]]:
    """For each method that the try names, its settings. An option that the user gave is left as given."""
    for method in config.methods:
        if method.name not in map(name_of, each.methods):
            continue
        given = {key.partition(".")[2] for key in (*own, *grid) if key.startswith(f"{method.name}.")}
        strength = f"{method.name}.strength"
        if strength in own and strength not in grid:
            note(f"{strength} is set to {own[strength]}, so it is not swept.")
        settings = spread(method, n, given | method.options.model_fields_set)
        yield [{f"{method.name}.{option}": value for option, value in one.items()} for one in settings]
