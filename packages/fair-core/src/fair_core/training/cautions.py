"""What a reader must know beside a run's figures."""

import numpy as np

from fair_core.messages import note
from fair_core.metrics import few_rows
from fair_core.runs.history import History
from fair_core.selection import learned_nothing
from fair_core.training.judge import Judge


def note_cautions(history: History, judge: Judge) -> None:
    plan, metric = judge.plan, judge.scorer.fairness
    dev = judge.scorer.counts(history.counts("dev", [history.selected])[0])
    test = judge.scorer.counts(history.counts("test", [history.selected])[0])
    if metric.endswith("_difference") and plan.coding.positive is None:
        note(f"No class is positive, so {metric} is that of the worst class. To name one, give --positive.")
    if fewest := few_rows(dev, metric):
        can_fold = plan.prepared.vectors is not None and not (plan.config.train.folds or plan.coding.score)
        cure = " With --set train.folds=5 they rest on the train rows too." if can_fold else ""
        note(
            f"The dev gap compares rates over as few as {fewest} of a group's rows, "
            f"so choices by it are noisy.{cure}"
        )
    if fewest := few_rows(test, metric):
        note(f"The test gap compares rates over as few as {fewest} of a group's rows, so it may be far off.")
    # Test counts too: the best of many epochs often beats chance on dev by luck alone.
    for split, counts in (("test", test), ("dev", dev)):
        if np.count_nonzero(counts.table.sum((0, 2))) > 1 and learned_nothing(counts):
            note(f"The model has learned nothing: on {split} it is no better than chance, fair or not.")
            break
