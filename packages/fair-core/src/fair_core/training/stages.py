"""Post-processing: each method's candidates in turn, with a selection after each."""

import copy
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from fair_core.config.schema import UNCHANGED
from fair_core.errors import FairError, listing
from fair_core.hookspecs import Hooks, call, hooks_of
from fair_core.messages import progress
from fair_core.nn import Activations
from fair_core.plugins import RANKS, Method, State
from fair_core.runs.history import Record
from fair_core.training.arguments import Candidate, Fitted, Split, Task
from fair_core.training.judge import Judge, Pass, no_rows, recall
from fair_core.training.plan import Plan, stream
from fair_core.training.train import Trained


class Stages:
    """The model from training onwards. `current` is its pass so far, and `records[chosen]` its record."""

    def __init__(self, plan: Plan, trained: Trained) -> None:
        self.plan, self.trained, self.judge = plan, trained, Judge(plan)
        self.network = copy.deepcopy(trained.network).to(plan.compute.device)
        self.records, self.chosen = list(trained.records), trained.chosen
        self.path = {"train": self.records[self.chosen].name}
        self.steps: list[tuple[Method, State]] = []
        self.notes: list[str] = []  # Those that were made on the way to this model.
        self.remarks: list[str] = []  # What the chosen candidates say of themselves.
        self.reference = max(map(recall, trained.records))  # For the guard.
        self.current = Pass(
            dev=self._through(plan.dev, trained.snapshot.dev_logits),
            test=self._through(plan.test, trained.snapshot.test_logits),
            class_shares=trained.snapshot.class_shares.numpy(),
        )

    @property
    def selected(self) -> Record:
        return self.records[self.chosen]

    @torch.no_grad()
    def run(self) -> None:
        methods = [method for method in self.plan.config.methods if "post_process" in hooks_of(method)]
        for method in sorted(copy.deepcopy(methods), key=lambda method: RANKS.index(method.rank)):
            self._stage(method)
        # A search keeps every setting's stages, but only a stage needs the pass over the train rows.
        vars(self).pop("_trained_on", None)
        last = self.selected
        self.records[self.chosen] = self.judge.record(
            last.stage, last.name, self.current, last.log, full=True
        )

    def _stage(self, method: Method) -> None:
        """Take up the pinned or the best of the method's candidates, unless the model so far is better."""
        pin = self.plan.config.select.pin.get(method.name)
        self.path[method.name] = UNCHANGED
        if pin == UNCHANGED:
            return
        first = len(self.records)
        candidates = self._try(method, pin)
        rivals = [self.chosen, *range(first, len(self.records))]
        if pin:
            best = rivals[-1]
        else:
            best = rivals[self.judge.choose([self.records[i] for i in rivals], self.reference)]
        if best == self.chosen:
            return
        winner = candidates[self.records[best].name]
        self.current, self.chosen = self._apply(method, winner), best
        self.path[method.name] = winner.name
        self.steps.append((method, winner.state))
        if winner.note:
            self.remarks.append(winner.note)

    def _try(self, method: Method, pin: str | None) -> dict[str, Candidate]:
        """The method's candidates by name, up to the pinned one. Each is scored into `records`."""
        hook = Hooks([method])["post_process"][0]
        rng = stream(self.plan.config.seed, f"{method.name} post_process")
        candidates: dict[str, Candidate] = {}
        with progress(method.name, None) as advance:
            for candidate in call(hook, fitted=self._fitted(), rng=rng) or ():
                name = candidate.name
                if name in candidates or name == UNCHANGED:
                    raise FairError(f"{method.name} must give its candidate {name!r} a name of its own.")
                candidates[name] = candidate
                self.records.append(self.judge.record(method.name, name, self._apply(method, candidate), {}))
                advance(status=name)
                if name == pin:
                    break
        if pin is not None and pin not in candidates:
            raise FairError(f"select.pin asks for {pin!r}, but {method.name} gave {listing(candidates, 5)}.")
        return candidates

    def _apply(self, method: Method, candidate: Candidate) -> Pass:
        dev = method.apply(candidate.state, self.current.dev)
        test = method.apply(candidate.state, self.current.test) if len(self.plan.test) else no_rows(dev)
        if candidate.dev_logits is not None:
            dev = dev.replace(candidate.dev_logits)
        if dev.logits.isnan().any():
            raise FairError(
                f"{method.name} made the model's outputs NaN in {candidate.name}. Lower its strength."
            )
        shares = self.current.class_shares if candidate.class_shares is None else candidate.class_shares
        return Pass(dev, test, shares)

    def _fitted(self) -> Fitted:
        plan, current, masses = self.plan, self.current, self.trained.snapshot.masses
        seen = self._trained_on
        for method, state in self.steps:
            seen = method.apply(state, seen)
        train = self._split(seen, plan.train, self._task.groups)
        if masses is not None:
            train = replace(train, weights=masses.to(plan.compute.device))

        def score(logits: Tensor) -> dict[str, float]:
            dev = current.dev.replace(logits)
            return self.judge.score(dev, plan.dev, self.judge.decision(dev, current.class_shares)).metrics

        decision = self.judge.decision(current.dev, current.class_shares)
        return Fitted(
            task=self._task,
            train=train,
            dev=self._split(current.dev, plan.dev, plan.groups[plan.dev]),
            decide=decision,
            score=score,
            shifts=decision.shifts(current.dev.logits),
            has_threshold=plan.config.threshold is not None,
        )

    def _split(self, activations: Activations, rows: np.ndarray, groups: np.ndarray) -> Split:
        plan = self.plan
        return Split(
            activations=activations,
            labels=plan.tensor(plan.labels[rows]),
            groups=plan.tensor(groups),
            weights=torch.ones(len(rows), device=plan.compute.device),
            folds=lambda k: plan.tensor(plan.folds(rows, k)),
        )

    @cached_property
    def _task(self) -> Task:
        """Kept, as with `train.infer_groups` it costs the fit of a probe."""
        return self.plan.task(self.plan.train, self.trained.width)

    @cached_property
    def _trained_on(self) -> Activations:
        plan = self.plan
        return Activations.of(
            self.network, self._vectors, plan.visible_groups(plan.train), plan.tensor(plan.train)
        )

    @cached_property
    def _vectors(self) -> Tensor:
        table = self.plan.prepared.table
        if table is None:
            return self.plan.vectors
        return self.plan.tensor(self.trained.backbone.encode(table, self.plan.compute))

    def _through(self, rows: np.ndarray, logits: Tensor) -> Activations:
        """The pass whose `logits` training has already scored. The rest is computed only if a stage asks."""
        groups, at = self.plan.visible_groups(rows), self.plan.tensor(rows)
        return Activations(
            self.network,
            vectors=lambda: self._vectors.index_select(0, at),
            groups=groups,
            hidden=lambda: Activations.of(self.network, self._vectors, groups, at).hidden,
            logits=logits.to(self.plan.compute.device),
        )
