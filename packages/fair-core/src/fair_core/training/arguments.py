"""What the hooks of methods are given and what they return. Classes and groups are codes; -1 is unknown."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from fair_core.metrics import MIN_CELL
from fair_core.nn import Activations
from fair_core.plugins import State


@dataclass(frozen=True)
class Task:
    """What is being learned. `labels` and `groups` are those of the train rows."""

    labels: np.ndarray
    groups: np.ndarray
    n_classes: int
    n_groups: int
    fairness: str = "tpr_gap"  # The name of the metric that the run is judged by.
    positive: int | None = None
    performance: str = "accuracy"
    min_cell: float = MIN_CELL  # A cell with fewer rows stays out of the gaps.
    width: int = 0  # Of the backbone's vectors.
    redraws: bool = True  # Whether `sample` is called for each epoch. A head without gradients calls it once.


@dataclass(frozen=True)
class Trainable:
    """A method's own module. The core trains it with Adam; one with no parameters is only checkpointed."""

    module: nn.Module
    learning_rate: float = 1e-3


@dataclass(frozen=True)
class Sample:
    """An epoch's rows, as positions in `Task.labels` that may repeat, and a weight for each."""

    rows: np.ndarray
    weights: np.ndarray


@dataclass
class Step:
    """One batch's forward pass. Every tensor has a row for each row of the batch."""

    vectors: Tensor
    hidden: Tensor  # In the compute type, which may be bf16.
    logits: Tensor
    row_losses: Tensor  # Unweighted cross-entropy.
    labels: Tensor
    groups: Tensor
    weights: Tensor  # The sample's weights, with a mean of 1 over the epoch.
    rows: Tensor  # Positions in `Task.labels`.
    n_classes: int
    n_groups: int
    task_weights: Tensor  # `weights`, times whatever `reweight` was given.

    def reweight(self, factors: Tensor) -> None:
        """Multiply each row's task loss by its factor. No gradient flows to the factors."""
        self.task_weights = self.task_weights * factors.detach()


@dataclass(frozen=True)
class Split:
    """The model's pass over the train or the dev rows, and what is known about those rows."""

    activations: Activations
    labels: Tensor  # A dev row whose class no train row has is -1.
    groups: Tensor
    weights: Tensor  # Each row's mass in the selected epoch's sample, with a mean of 1. All 1 on dev.
    folds: Callable[[int], Tensor]  # For k: each row's fold, stratified, with a unit's rows in one fold.


@dataclass(frozen=True)
class Fitted:
    """The selected model so far."""

    task: Task
    train: Split
    dev: Split
    decide: Callable[[Tensor], Tensor]  # The predictions for some logits, under the run's decision rule.
    score: Callable[[Tensor], dict[str, float]]  # The dev metrics that some dev logits would get.
    shifts: Tensor | float = 0.0  # `decide` picks the highest of the logits plus these, ties apart.
    has_threshold: bool = False  # Whether the user chose that operating point, which a method should keep.


@dataclass(frozen=True)
class Candidate:
    """One way to change the model. `Method.apply` carries out its `state`, and the run saves the winner's."""

    name: str  # Unique within the stage, such as "round 3".
    state: State
    # Where the state was fitted on dev: out-of-fold dev logits, which are then scored in place of its own.
    dev_logits: Tensor | None = None
    # Where the logits were refitted under other class shares than the sample's: those shares.
    class_shares: np.ndarray | None = None
    note: str = ""  # What the run's summary says of it if it is chosen.
