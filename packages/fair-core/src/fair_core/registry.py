"""Finds plugins by entry point, and imports only those that are asked for."""

from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, Literal

from fair_core.errors import FairError, suggest

Kind = Literal["method", "backbone", "head", "dataset", "metric", "selector", "command"]

# Where the project's optional backbones and commands live, for the message when one is not installed.
_PROVIDERS = {
    "bert": "fair-bert",
    **dict.fromkeys(("resnet", "audio"), "fair-vision"),
    **dict.fromkeys(("audit", "sweep", "compare"), "fair-analysis"),
}


@cache
def _entry_points() -> EntryPoints:
    return entry_points()


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else point.module


def plugin_names(kind: Kind) -> list[str]:
    """The names of the installed plugins of one kind. Imports none of them."""
    return sorted(_entry_points().select(group=f"fair.{kind}s").names)


def load_plugin(kind: Kind, name: str) -> Any:
    """The class (for a command, the Click command) that is registered under `name`."""
    points = list(_entry_points().select(group=f"fair.{kind}s", name=name))
    if not points and kind in ("backbone", "command") and name in _PROVIDERS:
        package = _PROVIDERS[name]
        raise FairError(
            f"The {kind} {name!r} comes with {package}, which is not installed. "
            f"In a checkout of fair, run: pip install packages/{package}"
        )
    if not points:
        raise FairError(f"Unknown {kind} {name!r}. {suggest(name, plugin_names(kind), f'Installed {kind}s')}")
    if len(points) > 1:
        packages = " and ".join(sorted(map(_package, points)))
        raise FairError(f"The packages {packages} both provide the {kind} {name!r}. Uninstall one of them.")
    try:
        return points[0].load()
    except Exception as error:  # Another package's import can raise anything.
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            raise missing_torch() from error
        raise FairError(
            f"The {kind} {name!r} from {_package(points[0])} fails on import "
            f"({type(error).__name__}: {error}). Repair or reinstall that package."
        ) from error


def missing_torch() -> FairError:
    return FairError(
        "Training and predicting need torch, which is not installed. "
        "In a checkout of fair, run: pip install 'packages/fair-core[train]'"
    )
