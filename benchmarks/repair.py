"""`ThresholdsClassifier` beside Fairlearn's two repairs, on the same scikit-learn model. Means of 5 seeds.

The two post-processors get the model fitted on train, and the dev rows. ExponentiatedGradient trains on both.
Seconds are CPU time, and include the model's own fit. Name `logistic` or `trees` to run only that model.
A difference in DTO comes with its standard error over the seeds.
"""

import sys
import time
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from peers import SHARED_DATA, print_table
from scipy.stats import sem
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from tradeoff import ADULT, COMPAS, SEEDS, Bench

import fair_core
from fair_core.metrics import Counts
from fair_core.tables import read_table
from fair_methods import ThresholdsClassifier

MODELS = {
    "logistic": lambda seed: LogisticRegression(max_iter=1000),
    "trees": lambda seed: HistGradientBoostingClassifier(random_state=seed),
}
CRITERIA = {
    "equalized_odds": ("tpr", EqualizedOdds),
    "demographic_parity": ("positive_rate", DemographicParity),
}
# Each of Fairlearn's repairs is set beside ours that reads as much of the group at prediction.
RIVALS = {"ThresholdOptimizer": "ours, group recorded", "ExponentiatedGradient": "ours, group inferred"}


class Rows(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    groups: np.ndarray


def splits(name, seed):
    """The `Rows` of train, dev and test. COMPAS keeps its two large groups; a seed draws its split."""
    arguments = ADULT
    if name == "COMPAS":
        table = read_table(COMPAS["data"])
        kept = table.categories("race").match(["African-American", "Caucasian"]) >= 0
        columns = {column: np.asarray(table[column])[kept] for column in table.names}
        arguments = COMPAS | {"data": columns, "set": {"data.split_seed": seed}}
    data = Bench(**arguments).prepared
    vectors = data.vectors.astype(float)  # ThresholdOptimizer fails on float32 scores.
    return [Rows(vectors[at], data.labels[at], data.groups[at]) for at in (data.train, data.dev, data.test)]


def timed_fit(estimator, x, y, **more):
    started = time.process_time()
    estimator.fit(x, y, **more)
    return time.process_time() - started


def contest(model, criterion, seed, train, dev, test):
    """Yields each repair's name, its test predictions and the seconds of its fit."""
    rate, constraint = CRITERIA[criterion]
    base = MODELS[model](seed)
    own = timed_fit(base, train.x, train.y)
    yield "none", base.predict(test.x), own

    for group in ("recorded", "inferred"):
        ours = ThresholdsClassifier(base, cv="prefit", fairness=f"{rate}_gap", group=group)
        seconds = timed_fit(ours, dev.x, dev.y, protected=dev.groups)
        yield f"ours, group {group}", ours.predict(test.x, protected=test.groups), own + seconds

    theirs = ThresholdOptimizer(
        estimator=base, constraints=criterion, prefit=True, predict_method="predict_proba"
    )
    seconds = timed_fit(theirs, dev.x, dev.y, sensitive_features=dev.groups)
    drawn = theirs.predict(test.x, sensitive_features=test.groups, random_state=seed)
    yield "ThresholdOptimizer", drawn, own + seconds

    x, y, groups = map(np.concatenate, zip(train, dev, strict=True))
    theirs = ExponentiatedGradient(MODELS[model](seed), constraint())
    seconds = timed_fit(theirs, x, y, sensitive_features=groups)
    yield "ExponentiatedGradient", theirs.predict(test.x, random_state=seed), seconds


def rows(name, model, criterion):
    figures, dtos = defaultdict(list), defaultdict(list)
    for seed in SEEDS:
        train, dev, test = splits(name, seed)
        for repair, predictions, seconds in contest(model, criterion, seed, train, dev, test):
            counts = Counts.of(test.y, predictions.astype(int), test.groups, 2, 2)
            error, gap = 100 * (predictions != test.y).mean(), 100 * counts.gap(CRITERIA[criterion][0])
            dtos[repair].append(np.hypot(error, gap))
            figures[repair].append([100 - error, gap, dtos[repair][-1], seconds])
    for repair, found in figures.items():
        behind = ""
        if repair in RIVALS:
            by_seed = np.subtract(dtos[repair], dtos[RIVALS[repair]])
            behind = f"{by_seed.mean():+.2f} ± {sem(by_seed):.2f}"
        yield name, model, criterion, repair, *(f"{mean:.2f}" for mean in np.mean(found, 0)), behind


def main():
    if not SHARED_DATA.is_dir():
        print("Skipped: the real data sets are not in ../shared/data.")
        return
    cases = [("logistic", "equalized_odds"), ("logistic", "demographic_parity"), ("trees", "equalized_odds")]
    cases = [case for case in cases if case[0] in (sys.argv[1:] or MODELS)]
    header = ["data", "model", "criterion", "repair", "accuracy", "gap", "DTO", "seconds", "DTO minus ours"]
    with fair_core.quiet():
        cells = (row for name in ("COMPAS", "Adult") for case in cases for row in rows(name, *case))
        print_table(header, cells)


if __name__ == "__main__":
    main()
