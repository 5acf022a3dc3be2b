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
from fair_core.messages import note, progress
from fair_core.nn import Activations
from fair_core.plugins import RANKS, Method, State
from fair_core.training.arguments import Candidate, Fitted, Split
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
        snapshot = trained.snapshot
        dev, test = (
            self._through(plan.dev, snapshot.dev_logits),
            self._through(plan.test, snapshot.test_logits),
        )
        self.current = Pass(dev, test, snapshot.class_shares.numpy())

    @torch.no_grad()
    def run(self) -> None:
        methods = [method for method in self.plan.config.methods if "post_process" in hooks_of(method)]
        for method in sorted(copy.deepcopy(methods), key=lambda method: RANKS.index(method.rank)):
            self._stage(method)
        final = self.records[self.chosen]
        self.records[self.chosen] = self.judge.record(
            final.stage, final.name, self.current, final.log, full=True
        )

    def _stage(self, method: Method) -> None:
        pin = self.plan.config.select.pin.get(method.name)
        self.path[method.name] = UNCHANGED
        if pin == UNCHANGED:
            return
        reference, first = max(map(recall, self.trained.records)), len(self.records)
        rng = stream(self.plan.config.seed, f"{method.name} post_process")
        candidates: dict[str, Candidate] = {}
        with progress(method.name, None) as advance:
            for candidate in call(Hooks([method])["post_process"][0], fitted=self._fitted(), rng=rng) or ():
                if candidate.name in candidates or candidate.name == UNCHANGED:
                    raise FairError(
                        f"{method.name} must give its candidate {candidate.name!r} a name of its own."
                    )
                candidates[candidate.name] = candidate
                self.records.append(
                    self.judge.record(method.name, candidate.name, self._apply(method, candidate), {})
                )
                advance(status=candidate.name)
                if candidate.name == pin:
                    break
        if pin is not None and pin not in candidates:
            raise FairError(f"select.pin asks for {pin!r}, but {method.name} gave {listing(candidates, 5)}.")
        rivals = [self.records[self.chosen], *self.records[first:]]
        if best := len(rivals) - 1 if pin else self.judge.choose(rivals, reference):
            winner = candidates[rivals[best].name]
            self.current, self.chosen = self._apply(method, winner), first + best - 1
            self.path[method.name] = winner.name
            self.steps.append((method, winner.state))
            if winner.note:
                note(winner.note)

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
        task, train = plan.task(plan.train, self.trained.width), self._trained_on
        for method, state in self.steps:
            train = method.apply(state, train)

        def split(activations: Activations, rows: np.ndarray, groups: np.ndarray) -> Split:
            labels = plan.tensor(plan.labels[rows])
            ones = torch.ones(len(rows), device=labels.device)
            return Split(
                activations, labels, plan.tensor(groups), ones, lambda k: plan.tensor(plan.folds(rows, k))
            )

        def score(logits: Tensor) -> dict[str, float]:
            dev = current.dev.replace(logits)
            return self.judge.score(dev, plan.dev, self.judge.decision(dev, current.class_shares))[1]

        decision = self.judge.decision(current.dev, current.class_shares)
        seen = split(train, plan.train, task.groups)
        return Fitted(
            task,
            seen if masses is None else replace(seen, weights=masses.to(plan.compute.device)),
            split(current.dev, plan.dev, plan.groups[plan.dev]),
            decision,
            score,
            decision.shifts(current.dev.logits),
            plan.config.threshold is not None,
        )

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
            lambda: self._vectors.index_select(0, at),
            groups,
            lambda: Activations.of(self.network, self._vectors, groups, at).hidden,
            logits.to(self.plan.compute.device),
        )
