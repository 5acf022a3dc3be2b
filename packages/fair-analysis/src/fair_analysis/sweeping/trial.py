"""One run of a sweep, named after everything that its result depends on."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from fair_analysis.keys import dotted
from fair_analysis.sweeping.grid import Setting
from fair_core import Config, FairError, Plugin, Prepared, Recipe, fit, load_plugin, source_hash

# The study's hashes stand for the data, wherever it lies.
_NO_EFFECT = re.compile(r"data\.(source|dev|test)$|dataset\.|train\.device$")
_IDENTITY = ("methods", "head.model", "seed")


class Stamp(BaseModel, frozen=True):
    """What a trial's folder keeps in `trial.json`."""

    facts: dict[str, Any]  # The settings by dotted key, and each plugin's code under "code KIND NAME".
    varied: list[str]  # The keys whose values the sweep chose.

    def fixed(self) -> dict[str, str]:
        """The facts that the user chose. A head's options are its own, whatever other heads call theirs."""
        head = f"head {self.facts.get('head.model')}."
        return {
            head + key.removeprefix("head.") if key.startswith("head.") else key: json.dumps(value)
            for key, value in self.facts.items()
            if key not in (*self.varied, *_IDENTITY)
        }


@dataclass(frozen=True)
class Trial:
    name: str
    config: Config
    stamp: Stamp
    data: int  # Which of the sweep's preparations it trains on.
    training: str  # Trials that share this start from one model.


def plugins_of(config: Config) -> dict[str, Plugin]:
    """The plugins whose code makes the run, by the key of that code in a stamp."""
    kinds: list[tuple[str, Plugin]] = [
        ("backbone", config.backbone),
        ("head", config.head),
        ("selector", config.selector),
        *(("method", method) for method in config.methods),
        *(("metric", metric) for metric in config.metric_objects),
    ]
    return {f"code {kind} {plugin.name}": plugin for kind, plugin in kinds}


def code_of(config: Config) -> dict[str, str]:
    code: dict[str, Any] = {key: type(plugin) for key, plugin in plugins_of(config).items()}
    code["code training"] = fit  # Its module draws on the rest: training, post-processing and selection.
    return {key: source_hash(each)[:16] for key, each in code.items()}


def is_recipe(config: Config) -> bool:
    return any(isinstance(method, Recipe) for method in config.methods)


def trials_of(settings: Sequence[Setting], data: Sequence[Prepared], seeds: int) -> list[Trial]:
    """Every setting with the first seed, then with the next, so that an unfinished study is balanced."""
    rounds = zip(*(_seeded(setting, data, seeds) for setting in settings), strict=True)
    return list({trial.name: trial for trials in rounds for trial in trials}.values())


def _seeded(setting: Setting, data: Sequence[Prepared], seeds: int) -> Iterator[Trial]:
    config = setting.config
    number = [prepared.settings for prepared in data].index(config.preparation())
    # The order of a sum depends on the threads, so their number never follows --jobs or the machine.
    train = config.train.model_copy(update={"threads": config.train.threads or 1})
    config = replace(config, train=train, tables={key: {} for key in config.tables})
    facts = dotted(replace(config, backbone=data[number].backbone).to_dict())
    facts = {key: value for key, value in facts.items() if not _NO_EFFECT.match(key)}
    facts |= {"train.precision": data[number].compute.precision} | code_of(config)
    title = config.title if config.head.name in ("mlp", "score") else f"{config.head.name}+{config.title}"
    chosen = [str(facts.get(key, value)) for key, value in setting.values.items()]  # 1 and 1.0 are one.
    label = re.sub(r"[^a-z0-9.+-]+", "_", "-".join([title, *chosen]).lower())
    start = config if is_recipe(config) else config.training()
    training = _digest([start.to_dict(), code_of(start)])
    for seed in range(config.seed, config.seed + seeds):
        stamp = Stamp(facts=facts | {"seed": seed}, varied=list(setting.values))
        name = f"{label[:80].lstrip('.')}-seed{seed}-{_digest(stamp.facts)}"
        yield Trial(name, replace(config, seed=seed), stamp, data=number, training=f"{training} {seed}")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


class Standing:
    """Tells which trials of an earlier command may stand in one table with those of this one."""

    def __init__(self, trials: Sequence[Trial]) -> None:
        self._values: defaultdict[str, set[str]] = defaultdict(set)
        for trial in trials:
            for key, value in trial.stamp.fixed().items():
                self._values[key].add(value)

    def objection(self, stamp: Stamp) -> str | None:
        """The first of the trial's fixed settings, or of its plugins' code, that has changed since."""
        for key, value in stamp.fixed().items():
            if key not in self._values and key.startswith("code "):
                self._values[key] = _installed_code(key)
            if self._values[key] and value not in self._values[key]:
                return f"the code of {key.split()[-1]}" if key.startswith("code ") else key
        return None


def _installed_code(key: str) -> set[str]:
    """Empty for a plugin that is not at hand, whose trials then have no other version to be mixed with."""
    kind: Any
    kind, _, name = key.removeprefix("code ").partition(" ")
    with suppress(FairError):
        return {json.dumps(source_hash(load_plugin(kind, name))[:16])}
    return set()
