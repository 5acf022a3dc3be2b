"""A head that is being trained on some rows, and the kind that fits itself without gradients."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from fair_core.errors import FairError
from fair_core.hookspecs import Hooks, call
from fair_core.nn import Network, seeded
from fair_core.plugins import Head, Method
from fair_core.training.arguments import Sample, Task, Trainable
from fair_core.training.plan import Plan, stream


def build_network(
    head: Head, methods: Sequence[Method], task: Task, seed: int
) -> tuple[Network, list[Trainable]]:
    """An untrained network after the `setup` of `methods`, and those methods' own modules."""
    with seeded(stream(seed, "head")):
        network = head.build(task.width, task.n_classes)
    trainables: list[Trainable] = []
    for hook in Hooks(methods)["setup"]:
        rng = stream(seed, f"{hook.plugin_name} setup")
        with seeded(rng):
            trainables += call(hook, task=task, network=network, rng=rng) or ()
    return network, trainables


class Learner:
    """Iterating over `epochs()` trains. After each, the attributes describe the model as it then is."""

    network: Network
    class_shares: np.ndarray  # Of the loss that the model was trained on.

    def __init__(self, plan: Plan, rows: np.ndarray) -> None:
        self.plan, self.rows, self.seed, prepared = plan, rows, plan.config.seed, plan.prepared
        self.tuning = (
            None if prepared.table is None else prepared.backbone.tuning(prepared.table, plan.compute)
        )
        self.task = plan.task(rows, self.tuning.width if self.tuning else plan.vectors.shape[1])
        self.methods = copy.deepcopy(plan.config.methods)
        self.hooks = Hooks(self.methods)
        self.masses: np.ndarray | None = None  # Each row's total weight, where a method has changed any.
        self.log: dict[str, float] = {}

    def epochs(self) -> Iterator[str]:
        """Yields each epoch's name."""
        self._draw(1, None)
        masses = np.ones(len(self.rows)) if self.masses is None else self.masses
        used, plan = masses > 0, self.plan
        vectors, labels = plan.vectors[self.rows[used]], plan.tensor(self.task.labels[used])
        weights = plan.tensor(masses[used] / masses[used].mean()).float()
        rng = stream(self.seed, "head")
        for name, network in plan.config.head.fit(vectors, labels, weights, self.task.n_classes, rng):
            self.network = network.to(plan.compute.device)
            yield name

    def _draw(self, epoch: int, losses: np.ndarray | None) -> Sample:
        """The epoch's sample: each method's `sample` in turn, then weights with a mean of 1."""
        whole = sample = Sample(np.arange(len(self.rows)), np.ones(len(self.rows)))
        for hook in self.hooks["sample"]:
            rng = stream(self.seed, f"{hook.plugin_name} sample", epoch)
            sample = call(hook, sample=sample, task=self.task, losses=losses, rng=rng) or sample
            weights = np.asarray(sample.weights)
            valid = (
                weights.shape == np.shape(sample.rows) and np.isfinite(weights).all() and (weights >= 0).all()
            )
            if not (valid and weights.sum() > 0):
                raise FairError(
                    f"The method {hook.plugin_name!r} returned a sample that cannot be trained on. "
                    "It needs one finite weight of 0 or more for each row, and some above 0."
                )
        self.masses = None
        if sample is not whole:
            sample = Sample(np.asarray(sample.rows, np.int64), sample.weights / np.mean(sample.weights))
            masses = np.bincount(sample.rows, sample.weights, len(self.rows))
            self.masses = masses / masses.mean()
        self._weigh_classes(sample.rows, sample.weights)
        return sample

    def _weigh_classes(self, rows: np.ndarray, weights: np.ndarray) -> None:
        totals = np.bincount(self.task.labels[rows], weights, self.task.n_classes)
        self.class_shares = totals / totals.sum()
