"""The six hooks. An implementation is marked `@hookimpl` and takes only the arguments that it needs.

Methods are called in the order in which the run names them. `rng` is a stream of the method's own, so its
draws never move the batches or another method's draws.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pluggy

from fair_core.errors import FairError

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from fair_core.metrics import Outcome
    from fair_core.nn import Network
    from fair_core.plugins import Plugin
    from fair_core.training.arguments import Candidate, Fitted, Sample, Step, Task, Trainable

hookspec = pluggy.HookspecMarker("fair")
hookimpl = pluggy.HookimplMarker("fair")


class Specs:
    @hookspec
    def setup(self, task: Task, network: Network, rng: np.random.Generator) -> Sequence[Trainable] | None:
        """Once, before training. Return the method's own modules, or replace parts of `network`.

        The core moves the modules to the device, trains them on the summed loss and checkpoints them,
        buffers included: keep there any state that must outlive an interruption. Torch's global generator
        is the method's own during the call.
        """

    @hookspec
    def sample(
        self, sample: Sample, task: Task, losses: np.ndarray | None, rng: np.random.Generator
    ) -> Sample | None:
        """Before each epoch. Return the train rows to visit and their weights, or None to change nothing.

        The first method gets every train row with weight 1, and each later one its predecessor's answer.
        `losses` holds each train row's latest unweighted loss (NaN if it has never been visited), and is
        None before the first epoch.
        """

    @hookspec
    def loss(self, step: Step, rng: np.random.Generator) -> Mapping[str, Tensor] | None:
        """Each step, after the one forward pass. Return named scalars, which are added to the task loss.

        `step.reweight` changes the task loss row by row. The call runs under autocast.
        """

    @hookspec
    def post_process(self, fitted: Fitted, rng: np.random.Generator) -> Iterable[Candidate] | None:
        """After training, in the order of `Method.rank`. Yield candidates, which `Method.apply` carries out.

        `select` then chooses among them and the stage's input, and the winner is the next stage's input.
        """

    @hookspec
    def evaluate(self, outcome: Outcome) -> Mapping[str, float] | None:
        """For each candidate, on dev and on test. Return named figures, NaN where undefined."""

    @hookspec
    def select(self, candidates: Sequence[Mapping[str, float]]) -> int | None:
        """After each epoch and stage. Return the best candidate's position, or None if none will do.

        `candidates` are the dev metrics of the eligible models. Test figures are never passed.
        """


class _Manager(pluggy.PluginManager):
    """Skips Python's own attributes, which are most of any object's. A sweep builds thousands of managers."""

    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        return None if name.startswith("__") else super().parse_hookimpl_opts(plugin, name)

    def parse_hookspec_opts(self, module_or_class: Any, name: str) -> Any:
        return None if name.startswith("__") else super().parse_hookspec_opts(module_or_class, name)


class Hooks:
    """Calls the hooks of some plugins, one at a time, so that the caller can fold their answers."""

    def __init__(self, plugins: Iterable[Plugin]) -> None:
        self._manager = _Manager("fair")
        self._manager.add_hookspecs(Specs)
        try:
            for plugin in plugins:
                self._manager.register(plugin, plugin.name)
            self._manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise FairError(f"A plugin does not fit the hooks: {error}") from error

    def __getitem__(self, hook: str) -> list[pluggy.HookImpl]:
        """The implementations of `hook`, first registered first. Pluggy itself calls them last first."""
        return getattr(self._manager.hook, hook).get_hookimpls()

    def answers(self, hook: str, **arguments: Any) -> Iterator[Any]:
        return (call(implementation, **arguments) for implementation in self[hook])


def call(implementation: pluggy.HookImpl, **arguments: Any) -> Any:
    """Call one implementation with those of the `arguments` that it takes."""
    return implementation.function(*(arguments[name] for name in implementation.argnames))


def hooks_of(plugin: Plugin) -> list[str]:
    """The names of the hooks that `plugin` implements."""
    hooks = Hooks([plugin])
    return [name for name in vars(Specs) if not name.startswith("_") and hooks[name]]
