"""Finds plugins by entry point, and imports only those that are asked for."""

import hashlib
import inspect
import re
import sys
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from pathlib import Path
from typing import Any, Literal

from fair_core.errors import FairError, suggest

Kind = Literal["method", "backbone", "head", "dataset", "metric", "selector", "command"]

# Where the project's optional backbones and commands live, for the message when one is not installed.
_PROVIDERS = {
    "bert": "fair-bert",
    **dict.fromkeys(("resnet", "audio"), "fair-vision"),
    **dict.fromkeys(("audit", "sweep", "compare"), "fair-analysis"),
}
_CRITERIA = {
    **dict.fromkeys(("equalisedodds", "equalizedodds"), "tpr_gap"),
    "equalopportunity": "tpr_difference",
    "predictiveequality": "fpr_difference",
    **dict.fromkeys(("demographicparity", "statisticalparity"), "positive_rate_gap"),
    "predictiveparity": "ppv_difference",
}

_scan = cache(entry_points)  # Each call would read every installed package's metadata.


@cache
def _entry_points(kind: Kind) -> EntryPoints:
    return _scan().select(group=f"fair.{kind}s")


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def plugin_names(kind: Kind) -> list[str]:
    """The names of the installed plugins of one kind. Imports none of them."""
    return sorted(_entry_points(kind).names)


def registered_name(kind: Kind, cls: type) -> str | None:
    """The name under which `cls` is installed, if it is."""
    points = _entry_points(kind).select(value=f"{cls.__module__}:{cls.__qualname__}")
    return next(iter(sorted(points.names)), None)


def load_plugin(kind: Kind, name: str) -> Any:
    """The class (for a command, the Click command) that is registered under `name`."""
    points = list(_entry_points(kind).select(name=name))
    if not points and kind in ("backbone", "command") and name in _PROVIDERS:
        package = _PROVIDERS[name]
        raise FairError(
            f"The {kind} {name!r} comes with {package}, which is not installed. "
            f"In a checkout of fair, run: pip install packages/{package}"
        )
    if not points and kind == "metric" and (metric := _CRITERIA.get(re.sub("[^a-z]", "", name.lower()))):
        raise FairError(f"{name!r} names a criterion. Its metric is called {metric}.")
    if not points:
        raise FairError(f"Unknown {kind} {name!r}. {suggest(name, plugin_names(kind), f'Installed {kind}s')}")
    if len(points) > 1:
        packages = " and ".join(sorted(map(_package, points)))
        raise FairError(f"The packages {packages} both provide the {kind} {name!r}. Uninstall one of them.")
    try:
        loaded = points[0].load()
    except (Exception, SystemExit) as error:  # Another package's import can raise anything.
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            raise missing_torch() from error
        raise FairError(
            f"The {kind} {name!r} from {_package(points[0])} fails on import "
            f"({type(error).__name__}: {error}). Repair or reinstall that package."
        ) from error
    if kind != "command":
        from fair_core import plugins  # Too slow an import for `fair --help`.

        if not (isinstance(loaded, type) and issubclass(loaded, getattr(plugins, kind.capitalize()))):
            raise FairError(f"The {kind} {name!r} must be a subclass of fair_core.{kind.capitalize()}.")
    return loaded


@cache
def source_hash(cls: type) -> str:
    """A hash of the code of a plugin: of its module, and of the modules of its package that this draws on."""
    digest, files = hashlib.sha256(), _source_files(cls.__module__)
    for file in files:
        digest.update(file.read_bytes())
    if not files:  # A class from a notebook has no file, but its functions have their compiled code.
        for base in cls.__mro__:
            for code in (v.__code__ for v in vars(base).values() if inspect.isfunction(v)):
                constants = [c for c in code.co_consts if not inspect.iscode(c)]
                digest.update(code.co_code + repr((constants, code.co_names)).encode())
    return digest.hexdigest()


def _source_files(module: str) -> list[Path]:
    package = module.partition(".")[0]
    waiting, found = [module], set()
    while waiting:
        name = waiting.pop()
        if name.partition(".")[0] != package or name in found or name not in sys.modules:
            continue
        found.add(name)
        for value in vars(sys.modules[name]).values():
            if inspect.ismodule(value):
                waiting.append(value.__name__)
            elif callable(value):
                waiting.append(str(getattr(value, "__module__", "")))
    files = (getattr(sys.modules[name], "__file__", None) for name in sorted(found))
    return [Path(file) for file in files if file and Path(file).is_file()]


def missing_torch() -> FairError:
    return FairError(
        "Training and predicting need torch, which is not installed. "
        "In a checkout of fair, run: pip install 'packages/fair-core[train]'"
    )
