"""Scores candidates on dev and on test, and chooses among them by dev alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fair_core.metrics import Counts, Outcome, Scorer
from fair_core.nn import Activations
from fair_core.runs.history import Record, Scored
from fair_core.selection import Chooser, Dto, eligible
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
        self._chance = 1 / len(np.unique(plan.prepared.labels[plan.dev]))
        asked = [self.scorer.performance, self.scorer.fairness, *config.metrics.extra]
        self._needs_scores = not all(self.scorer.metrics[name].from_counts() for name in asked)

    def decision(self, dev: Activations, class_shares: np.ndarray) -> Decision:
        plan = self.plan
        return fit_decision(plan.config, plan.coding, class_shares, dev.logits, plan.labels[plan.dev])

    def score(
        self, activations: Activations, rows: np.ndarray, decision: Decision, full: bool = False
    ) -> tuple[Counts, dict[str, float]]:
        prepared, coding = self.plan.prepared, self.plan.coding
        outcome = Outcome(
            prepared.labels[rows],
            decision(activations.logits).cpu().numpy(),
            prepared.groups[rows],
            probabilities(activations.logits) if full or self._needs_scores else None,
            hidden=(lambda: activations.hidden.cpu().numpy())
            if "hidden" in self.plan.config.head.offers
            else None,
        )
        counts = self.scorer.count(outcome, len(coding.classes), len(coding.groups))
        return counts, self.scorer.score(counts, outcome, full=full)

    def record(self, stage: str, name: str, made: Pass, log: dict[str, float], full: bool = False) -> Record:
        """Unless `full`, metrics that need more than counts are computed only if the run names them."""
        decision = self.decision(made.dev, made.class_shares)
        dev = Scored.of(*self.score(made.dev, self.plan.dev, decision, full))
        test = Scored.of(*self.score(made.test, self.plan.test, decision, full))
        return Record(stage, name, dev, test, log)

    def choose(self, records: Sequence[Record], reference: float) -> int:
        return self.choose_among([record.dev.metrics for record in records], reference)

    def choose_among(self, candidates: Sequence[dict[str, float]], reference: float) -> int:
        """The best dev metrics that the guard allows. While none meets the rule's floors, the best by DTO."""
        recalls = np.array([metrics["balanced_accuracy"] for metrics in candidates])
        allowed = eligible(recalls, reference, self._chance, self.plan.config.select.guard)
        allowed |= ~allowed.any()
        chosen = self.chooser.choose(candidates, allowed)
        return chosen if chosen is not None else Chooser(Dto()).choose(candidates, allowed) or 0

    def contenders(self, records: Sequence[Record], reference: float) -> set[int]:
        """Those of `records` that may yet win, as a later, better reference bars the less accurate ones."""
        left, found = list(range(len(records))), set()
        while left:
            best = left[self.choose([records[i] for i in left], reference)]
            found.add(best)
            left = [i for i in left if recall(records[i]) > recall(records[best])]
        return found


def recall(record: Record) -> float:
    """The figure that the guard goes by."""
    return record.dev.metrics["balanced_accuracy"]
