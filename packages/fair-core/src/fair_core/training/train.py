"""Training, epoch by epoch, up to the one that dev selects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fair_core.config.resolved import Config
from fair_core.data.prepare import Prepared
from fair_core.errors import FairError, listing
from fair_core.messages import collect_notes, note, progress
from fair_core.nn import Activations, Network
from fair_core.nn.compute import using_threads
from fair_core.plugins import Backbone, State
from fair_core.runs.history import Record
from fair_core.training.checkpoint import Checkpoint
from fair_core.training.descent import Descent
from fair_core.training.judge import Judge, Pass, no_rows, recall
from fair_core.training.learner import Learner
from fair_core.training.plan import Plan

_KEPT_BYTES = 256e6  # Of snapshots. Past this, only those that may yet win are kept.


@dataclass(frozen=True)
class Snapshot:
    """One epoch's model."""

    head: dict[str, Tensor]
    backbone: State | None
    masses: Tensor | None
    class_shares: Tensor
    dev_logits: Tensor
    test_logits: Tensor

    @property
    def size(self) -> int:
        tensors = [*self.head.values(), *(self.backbone.tensors.values() if self.backbone else ())]
        return sum(
            t.nbytes for t in (*tensors, self.masses, self.dev_logits, self.test_logits) if t is not None
        )


@dataclass(frozen=True)
class Trained:
    """The selected epoch's model, and every epoch's record. `fit` can post-process it many times over."""

    settings: dict[str, Any]
    network: Network
    backbone: Backbone
    width: int
    snapshot: Snapshot
    records: tuple[Record, ...]
    chosen: int
    notes: tuple[str, ...] = field(default=())


def train(prepared: Prepared, config: Config) -> Trained:
    """Train with those methods of `config` that act before or during training."""
    config = config.training()
    with collect_notes() as notes, using_threads(config.train.threads):
        training = _Training(Plan(prepared, config))
        chosen = training.run()
    learner = training.learner
    backbone = learner.tuning.backbone if learner.tuning else prepared.backbone
    parts = (learner.network.eval(), backbone, learner.task.width, training.snapshots[chosen])
    return Trained(config.to_dict(), *parts, tuple(training.records), chosen, tuple(notes))


class _Training:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.judge, config = plan, Judge(plan), plan.config
        kind = Descent if "gradients" in config.head.offers else Learner
        self.learner = kind(plan, plan.train)
        # When cross-fitting, one more learner for each fold, which trains without it, in step.
        folds = plan.folds(plan.train, config.train.folds) if config.train.folds else np.array([])
        self.held_out = [(folds == k, kind(plan, plan.train[folds != k])) for k in np.unique(folds)]
        self.records: list[Record] = []
        self.snapshots: dict[int, Snapshot] = {}

    def run(self) -> int:
        """Train, leave the learner at the selected epoch, and return that epoch's position."""
        checkpoint = Checkpoint(self.plan) if self.learner.tuning else None
        if checkpoint and (saved := checkpoint.load(Snapshot)):
            assert isinstance(self.learner, Descent)
            self.learner.resume(saved["learner"])
            self.records, self.snapshots = saved["records"], saved["snapshots"]
            note(f"Resuming after epoch {len(self.records)}, where this run was interrupted.")
        total = self.plan.config.train.epochs if isinstance(self.learner, Descent) else None
        with progress("Training", total) as advance:
            epochs = self._epochs()
            while not self._done() and (name := next(epochs, None)) is not None:
                self._score(name)
                if checkpoint:
                    assert isinstance(self.learner, Descent)
                    checkpoint.save(
                        learner=self.learner.state(), records=self.records, snapshots=self.snapshots
                    )
                advance(status=f"dev DTO {self.records[-1].dev.metrics['dto']:.3f}")
        chosen = self._best()
        self._restore(self.snapshots[chosen])
        if checkpoint:
            checkpoint.remove()
        return chosen

    def _epochs(self) -> Iterator[str]:
        learners = [self.learner, *(learner for _, learner in self.held_out)]
        return (names[0] for names in zip(*(learner.epochs() for learner in learners), strict=False))

    def _done(self) -> bool:
        if not self.records:
            return False
        if pin := self.plan.config.select.pin.get("train"):
            return self.records[-1].name == pin
        return len(self.records) - 1 - self._best() >= (self.plan.config.train.patience or 0)

    def _best(self) -> int:
        if pin := self.plan.config.select.pin.get("train"):
            if self.records[-1].name != pin:
                names = listing((record.name for record in self.records), 5)
                raise FairError(f"select.pin asks for {pin!r}, but training gave {names}. Correct the pin.")
            return len(self.records) - 1
        kept = list(self.snapshots)
        return kept[self.judge.choose([self.records[i] for i in kept], max(map(recall, self.records)))]

    def _score(self, name: str) -> None:
        learner, made = self.learner, self._pass()
        if not made.dev.logits.isfinite().all():
            raise FairError(
                f"The model's outputs are NaN or infinite after {name}. Lower train.learning_rate."
            )
        self.snapshots[len(self.records)] = Snapshot(
            {key: tensor.clone() for key, tensor in learner.network.state_dict().items()},
            learner.tuning.backbone.state() if learner.tuning else None,
            None if learner.masses is None else torch.from_numpy(learner.masses).float(),
            *(torch.from_numpy(learner.class_shares), made.dev.logits, made.test.logits),
        )
        self.records.append(self.judge.record("train", name, made, learner.log))
        if len(self.snapshots) * self.snapshots[len(self.records) - 1].size > _KEPT_BYTES:
            kept = list(self.snapshots)
            winners = self.judge.contenders([self.records[i] for i in kept], max(map(recall, self.records)))
            if "train" in self.plan.config.select.pin:
                winners = {len(kept) - 1}
            self.snapshots = {kept[i]: self.snapshots[kept[i]] for i in sorted(winners)}

    def _pass(self) -> Pass:
        """In fp32, as the model will predict, so that a pinned epoch gives the very figures of its record."""
        plan = self.plan

        def through(learner: Learner, rows: np.ndarray) -> Activations:
            groups = plan.visible_groups(rows)
            if learner.tuning and plan.prepared.table:
                vectors = learner.tuning.backbone.encode(plan.prepared.table.take(rows), plan.compute)
                return Activations.of(learner.network, plan.tensor(vectors), groups)
            return Activations.of(learner.network, plan.vectors, groups, plan.tensor(rows))

        dev = through(self.learner, plan.dev)
        for rows, learner in self.held_out:
            dev.logits[plan.tensor(rows)] = through(learner, plan.dev[rows]).logits
        test = through(self.learner, plan.test) if len(plan.test) else no_rows(dev)
        return Pass(dev, test, self.learner.class_shares)

    def _restore(self, snapshot: Snapshot) -> None:
        learner = self.learner
        if not isinstance(learner, Descent):
            network = self.plan.config.head.build(learner.task.width, learner.task.n_classes)
            learner.network = network.to(self.plan.compute.device)
        learner.network.load_state_dict(snapshot.head)
        if learner.tuning and snapshot.backbone:
            learner.tuning.backbone.restore(snapshot.backbone)
