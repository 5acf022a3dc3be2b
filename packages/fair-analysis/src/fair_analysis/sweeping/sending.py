"""Configs and data as bytes for another process, with the user's own classes in them."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cloudpickle

from fair_core import FairError, Plugin


def sendable(value: object) -> bytes:
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # An object's own pickling can raise anything.
        raise FairError(f"A plugin cannot be sent to a worker ({error}). Use --jobs 1.") from error


@contextmanager
def code_travelling(objects: Iterable[Plugin]) -> Iterator[None]:
    """Inside the block, the classes of a file of the user's are sent whole, as those of a notebook are."""
    names = {base.__module__ for plugin in objects for base in type(plugin).__mro__}
    names -= cloudpickle.list_registry_pickle_by_value()
    modules = [sys.modules[name] for name in names if _is_users(name)]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_users(module: str) -> bool:
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module.startswith("fair_") or module.partition(".")[0] in sys.stdlib_module_names:
        return False
    return {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
