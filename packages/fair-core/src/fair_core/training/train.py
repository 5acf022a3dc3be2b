"""Training, epoch by epoch, up to the one that dev selects."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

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

    @classmethod
    def of(cls, learner: Learner, made: Pass) -> Self:
        return cls(
            head={key: tensor.clone() for key, tensor in learner.network.state_dict().items()},
            backbone=learner.tuning.backbone.state() if learner.tuning else None,
            masses=None if learner.masses is None else torch.from_numpy(learner.masses).float(),
            class_shares=torch.from_numpy(learner.class_shares),
            dev_logits=made.dev.logits,
            test_logits=made.test.logits,
        )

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
    notes: tuple[str, ...]


def train(prepared: Prepared, config: Config) -> Trained:
    """Train with those methods of `config` that act before or during training."""
    config = config.training()
    with collect_notes() as notes, using_threads(config.train.threads):
        training = _Training(Plan(prepared, config))
        chosen = training.run()
    learner = training.learner
    return Trained(
        settings=config.to_dict(),
        network=learner.network.eval(),
        backbone=learner.tuning.backbone if learner.tuning else prepared.backbone,
        width=learner.task.width,
        snapshot=training.snapshots[chosen],
        records=tuple(training.records),
        chosen=chosen,
        notes=tuple(notes),
    )


class _Training:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.judge, config = plan, Judge(plan), plan.config
        kind = Descent if "gradients" in config.head.offers else Learner
        self.learner = kind(plan, plan.train)
        # When cross-fitting, one more learner for each fold, which trains without it, in step.
        folds = plan.folds(plan.train, config.train.folds) if config.train.folds else np.array([])
        self.held_out = [(folds == k, kind(plan, plan.train[folds != k])) for k in np.unique(folds)]
        self.pin = config.select.pin.get("train")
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
        if self.pin and self.records[-1].name != self.pin:
            names = listing((record.name for record in self.records), 5)
            raise FairError(f"select.pin asks for {self.pin!r}, but training gave {names}. Correct the pin.")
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
        if self.pin:
            return self.records[-1].name == self.pin
        return len(self.records) - 1 - self._best() >= (self.plan.config.train.patience or 0)

    def _best(self) -> int:
        kept = list(self.snapshots)
        return kept[self.judge.choose([self.records[i] for i in kept], max(map(recall, self.records)))]

    def _score(self, name: str) -> None:
        made = self._pass()
        if not made.dev.logits.isfinite().all():
            raise FairError(
                f"The model's outputs are NaN or infinite after {name}. Lower train.learning_rate."
            )
        self.records.append(self.judge.record("train", name, made, self.learner.log))
        self._keep(Snapshot.of(self.learner, made))

    def _keep(self, snapshot: Snapshot) -> None:
        if self.pin:  # Training ends at that epoch, so no earlier one can be chosen.
            self.snapshots.clear()
        self.snapshots[len(self.records) - 1] = snapshot
        if len(self.snapshots) * snapshot.size > _KEPT_BYTES:
            kept = list(self.snapshots)
            winners = self.judge.contenders([self.records[i] for i in kept], max(map(recall, self.records)))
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
