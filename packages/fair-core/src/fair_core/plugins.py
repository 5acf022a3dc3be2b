"""The base class of each kind of plugin. `hookspecs.py` has the hooks that they implement."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel

if TYPE_CHECKING:
    from torch import Tensor, nn

    from fair_core.config.resolved import Config
    from fair_core.data.prepare import Prepared
    from fair_core.metrics import Counts
    from fair_core.nn import Activations, Compute, Network
    from fair_core.tables import Source, Table


class BaseOptions(BaseModel, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True):
    """The base of every options model: unknown keys, NaN and infinity are refused."""


@dataclass(frozen=True)
class State:
    """What a fitted part saves in a run folder: JSON values and tensors, and so nothing that executes."""

    tensors: dict[str, Tensor] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Range:
    """The values of one option that a sweep tries."""

    low: float
    high: float
    log: bool = False

    def values(self, n: int) -> list[float]:
        """Up to `n` distinct values from `low` to `high`. One value alone is the middle."""
        places = np.linspace(0, 1, n) if n > 1 else np.array([0.5])
        if self.log:
            values = self.low * (self.high / self.low) ** places
        else:
            values = self.low + (self.high - self.low) * places
        return sorted({float(f"{value:.3g}") for value in values})


class Plugin:
    """A subclass names its options model with the annotation `options: ItsOptions`.

    The first line of its docstring is its summary in `fair list`. The constructor only stores options.
    """

    options: BaseModel
    paper: ClassVar[str] = ""
    name: str  # The entry point's name. An unpackaged plugin goes by its class name, in lower case.

    def __init__(self, options: BaseModel | None = None, /, **values: Any) -> None:
        self.options = options or self.options_model()(**values)
        self.name = getattr(self, "name", type(self).__name__.lower())

    @classmethod
    def options_model(cls) -> type[BaseModel]:
        owner = next(base for base in cls.__mro__ if "options" in inspect.get_annotations(base))
        if owner is Plugin:
            return BaseOptions
        model = inspect.get_annotations(owner)["options"]
        return getattr(sys.modules[owner.__module__], model) if isinstance(model, str) else model

    @classmethod
    def summary(cls) -> str:
        return (cls.__doc__ or "").strip().partition("\n")[0]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.options.__repr_str__(', ')})"  # type: ignore[misc]


Feature = Literal["gradients", "hidden", "weights"]
RANKS = ("mix", "erase", "refit", "offsets")


class Method(Plugin):
    """A way to reduce unfairness. It implements any of `setup`, `sample`, `loss` and `post_process`.

    Each fit works on a copy of the method, so a hook may keep state on `self`.
    """

    ranges: ClassVar[Mapping[str, Range]] = {}  # What a sweep tries, by option.
    implies: ClassVar[Sequence[str]] = ()  # Methods that are added to a run that names this one.
    # What the head must offer. `setup` and `loss` imply "gradients", and `sample` "weights".
    needs: ClassVar[Sequence[Feature]] = ()
    changes_head: ClassVar[bool] = False  # If so, `setup` runs again, with no rows, when a run is loaded.
    rank: ClassVar[Literal["mix", "erase", "refit", "offsets"]] = "refit"  # `post_process`'s turn.

    def predicts_with_group(self) -> bool:
        """Whether the model needs each row's group at prediction. If no method does, it is withheld."""
        return False

    def apply(self, state: State, activations: Activations) -> Activations:
        """Carry out a candidate that `post_process` yielded, on any rows. It must depend on `state` alone."""
        raise NotImplementedError(f"{type(self).__name__} yields candidates, so it must define apply().")


class Recipe(Method):
    """Stands for a short search. Each config that it yields is fitted, and the best on dev is the run."""

    def configs(self, prepared: Prepared, config: Config) -> Iterable[Mapping[str, Any]]:
        """Changes to `config`, which names no methods, in the form that `Config.changed` takes."""
        raise NotImplementedError


class Head(Plugin):
    """The classifier on top of the backbone's vectors."""

    offers: ClassVar[Sequence[Feature]] = ("gradients", "hidden", "weights")

    def build(self, width: int, n_classes: int) -> Network:
        """An untrained network. Its `state_dict()` is what a run saves."""
        raise NotImplementedError

    def fit(
        self, vectors: Tensor, labels: Tensor, weights: Tensor, n_classes: int, rng: np.random.Generator
    ) -> Iterator[tuple[str, Network]]:
        """Train a head that offers no gradients. Yields named networks, which stand in for epochs.

        It may replace `self.options` with those that it found. When cross-fitting, the folds then share them.
        """
        raise NotImplementedError


class Dataset(Plugin):
    """A table that `--data NAME` stands for."""

    # Settings in the form of a config file, such as {"data": {"label": "y"}}. The user's own win.
    defaults: ClassVar[Mapping[str, Any]] = {}

    def load(self) -> Source:
        """The table, or its path. A `split` column fixes its splits."""
        raise NotImplementedError


@dataclass(frozen=True)
class Tuning:
    """A backbone opened for training on one table."""

    backbone: Backbone  # A copy whose `encode` and `state` follow `module`'s weights. The run saves it.
    module: nn.Module  # Its parameters that require gradients are trained.
    width: int
    learning_rate: float
    # For batches of the table's row numbers, each batch's vectors with gradients. Lazy: a batch goes
    # through `module` only when it is asked for, while later ones may be decoded in the background.
    vectors: Callable[[Sequence[np.ndarray]], Iterator[Tensor]]


class Backbone(Plugin):
    """Turns input columns into vectors."""

    demo: ClassVar[type[Dataset] | None] = None  # The synthetic set for a run with no data.
    uses_precision: ClassVar[bool] = True  # Whether its vectors depend on `Compute.precision`.
    inputs_named = False  # Set before `fit`: whether the user named the inputs, or they are just the rest.

    def fit(self, table: Table, inputs: Sequence[str], train: np.ndarray) -> list[str]:
        """Check the `inputs` columns and learn from the `train` rows alone. Returns the columns it will read.

        It may replace `self.options` with resolved ones, such as a model's revision; the run records them.
        """
        raise NotImplementedError

    def encode(self, table: Table, compute: Compute) -> np.ndarray:
        """Every row's vector: float32, (rows, width). Notes about the rows go through `note`."""
        raise NotImplementedError

    def state(self) -> State:
        """All that `restore` needs, beside the options, to encode as this backbone does."""
        raise NotImplementedError

    def restore(self, state: State) -> None:
        raise NotImplementedError

    def is_tuned(self) -> bool:
        """Whether the options ask for the backbone to be trained with the head."""
        return False

    def tuning(self, table: Table, compute: Compute) -> Tuning:
        """Called for each fit where `is_tuned()`. It leaves `self` as it was."""
        raise NotImplementedError

    def fingerprint(self, table: Table, columns: Sequence[str]) -> str:
        """A hash of what `encode` reads in `columns`, by which a sweep knows that its data has changed."""
        return table.fingerprint(columns)

    def tally(self, table: Table) -> dict[str, int]:
        """Rows that `predict` should report, counted by a phrase such as "have an unseen 'job'"."""
        return {}


class Metric(Plugin):
    """A figure of a model. It defines `compute` or, if the counts are not enough, implements `evaluate`."""

    # "performance": higher is better. "gap": 0 is fair, and fairness is 1 minus it. "fairness": 1 is fair.
    measures: ClassVar[Literal["performance", "gap", "fairness"]] = "gap"
    vectorised: ClassVar[bool] = False  # Whether `compute` takes a stack of tables at once.

    def compute(self, counts: Counts) -> Any:
        """The figure for one table of counts, NaN where it is undefined."""
        raise NotImplementedError

    @classmethod
    def from_counts(cls) -> bool:
        return cls.compute is not Metric.compute


class Selector(Plugin):
    """A rule that chooses among candidates. It implements `select`."""
