"""Scores candidates on dev and on test, and chooses among them by dev alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fair_core.metrics import Counts, Outcome, Scorer
from fair_core.nn import Activations
from fair_core.runs.history import Record, Scored
from fair_core.selection import Chooser, Dto, chance, eligible
from fair_core.training.decision import Decision, fit_decision, probabilities
from fair_core.training.plan import Plan


@dataclass(frozen=True)
class Pass:
    """A model's pass over the dev and the test rows."""

    dev: Activations
    test: Activations
    class_shares: np.ndarray  # That its logits were fitted under.


def no_rows(like: Activations) -> Activations:
    """The pass over an empty test split, made here so that no plugin is ever handed zero rows."""
    return like.replace(like.logits[:0], lambda: like.hidden[:0])


class Judge:
    def __init__(self, plan: Plan) -> None:
        config = plan.config
        self.plan = plan
        self.scorer = Scorer(config.metrics, plan.coding.positive, config.metric_objects)
        self.chooser = Chooser(config.selector)
        labels, groups = plan.prepared.labels[plan.dev], plan.prepared.groups[plan.dev]
        self._chance = chance(self._count(Outcome(labels, labels, groups)))
        asked = [self.scorer.performance, self.scorer.fairness, *config.metrics.extra]
        self._needs_scores = not all(self.scorer.metrics[name].from_counts() for name in asked)

    def decision(self, dev: Activations, class_shares: np.ndarray) -> Decision:
        plan = self.plan
        return fit_decision(plan.config, plan.coding, class_shares, dev.logits, plan.labels[plan.dev])

    def score(
        self, activations: Activations, rows: np.ndarray, decision: Decision, full: bool = False
    ) -> Scored:
        def hidden() -> np.ndarray:
            return activations.hidden.cpu().numpy()

        outcome = Outcome(
            self.plan.prepared.labels[rows],
            decision(activations.logits).cpu().numpy(),
            self.plan.prepared.groups[rows],
            probabilities(activations.logits) if full or self._needs_scores else None,
            hidden=hidden if "hidden" in self.plan.config.head.offers else None,
        )
        counts = self._count(outcome)
        return Scored.of(counts, self.scorer.score(counts, outcome, full=full))

    def record(self, stage: str, name: str, made: Pass, log: dict[str, float], full: bool = False) -> Record:
        """Unless `full`, metrics that need more than counts are computed only if the run names them."""
        decision = self.decision(made.dev, made.class_shares)
        dev = self.score(made.dev, self.plan.dev, decision, full)
        test = self.score(made.test, self.plan.test, decision, full)
        return Record(stage, name, dev, test, log)

    def choose(self, records: Sequence[Record], reference: float) -> int:
        """The best on dev that the guard allows. While none meets the rule's floors, the best by DTO."""
        recalls = np.array([recall(record) for record in records])
        allowed = eligible(recalls, reference, self._chance, self.plan.config.select.guard)
        if not allowed.any():
            allowed[:] = True
        candidates = [record.dev.metrics for record in records]
        chosen = self.chooser.choose(candidates, allowed)
        if chosen is None:
            chosen = Chooser(Dto()).choose(candidates, allowed)
        assert chosen is not None  # `Dto` has no floors.
        return chosen

    def contenders(self, records: Sequence[Record], reference: float) -> set[int]:
        """Those of `records` that may yet win, as a later, better reference bars the less accurate ones."""
        left, found = list(range(len(records))), set()
        while left:
            best = left[self.choose([records[i] for i in left], reference)]
            found.add(best)
            left = [i for i in left if recall(records[i]) > recall(records[best])]
        return found

    def _count(self, outcome: Outcome) -> Counts:
        coding = self.plan.coding
        return self.scorer.count(outcome, len(coding.classes), len(coding.groups))


def recall(record: Record) -> float:
    """The figure that the guard goes by."""
    return record.dev.metrics["balanced_accuracy"]
