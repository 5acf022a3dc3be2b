"""`ThresholdsClassifier` beside Fairlearn's two repairs, on the same scikit-learn model. Means of 5 seeds.

The two post-processors get the model fitted on train, and the dev rows. ExponentiatedGradient trains on both.
Seconds are CPU time, and include the model's own fit. Name `logistic` or `trees` to run only that model.
"""

import sys
import time
from collections import defaultdict

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from peers import SHARED_DATA, print_table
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


def splits(name, seed):
    """(x, y, groups) of train, dev and test. COMPAS keeps its two large groups; a seed draws its split."""
    arguments = ADULT
    if name == "COMPAS":
        table = read_table(COMPAS["data"])
        kept = table.categories("race").match(["African-American", "Caucasian"]) >= 0
        columns = {column: np.asarray(table[column])[kept] for column in table.names}
        arguments = COMPAS | {"data": columns, "set": {"data.split_seed": seed}}
    data = Bench(**arguments).prepared
    vectors = data.vectors.astype(float)  # ThresholdOptimizer fails on float32 scores.
    return [(vectors[at], data.labels[at], data.groups[at]) for at in (data.train, data.dev, data.test)]


def contest(model, criterion, seed, train, dev, test):
    """Yields each repair's name, its test predictions and the seconds of its fit."""
    (rate, constraint), (x, y, groups), (new_x, _, new_groups) = CRITERIA[criterion], dev, test

    def timed(estimator, *rows, **more):
        started = time.process_time()
        return estimator.fit(*rows, **more), time.process_time() - started

    base, own = timed(MODELS[model](seed), *train[:2])
    yield "none", base.predict(new_x), own
    theirs = ThresholdOptimizer(
        estimator=base, constraints=criterion, prefit=True, predict_method="predict_proba"
    )
    theirs, seconds = timed(theirs, x, y, sensitive_features=groups)
    drawn = theirs.predict(new_x, sensitive_features=new_groups, random_state=seed)
    yield "ThresholdOptimizer", drawn, own + seconds
    for group in ("recorded", "inferred"):
        ours = ThresholdsClassifier(base, cv="prefit", fairness=f"{rate}_gap", group=group)
        ours, seconds = timed(ours, x, y, protected=groups)
        yield f"ours, group {group}", ours.predict(new_x, protected=new_groups), own + seconds
    x, y, groups = map(np.concatenate, zip(train, dev, strict=True))
    theirs = ExponentiatedGradient(MODELS[model](seed), constraint())
    theirs, seconds = timed(theirs, x, y, sensitive_features=groups)
    yield "ExponentiatedGradient", theirs.predict(new_x, random_state=seed), seconds


def rows(name, model, criterion):
    found = defaultdict(list)
    for seed in SEEDS:
        *_, (_, labels, groups) = parts = splits(name, seed)
        for repair, predictions, seconds in contest(model, criterion, seed, *parts):
            gap = Counts.of(labels, predictions.astype(int), groups, 2, 2).gap(CRITERIA[criterion][0])
            error = (predictions != labels).mean()
            found[repair].append([100 - 100 * error, 100 * gap, 100 * np.hypot(error, gap), seconds])
    for repair, figures in found.items():
        yield name, model, criterion, repair, *(f"{figure:.2f}" for figure in np.mean(figures, 0))


def main():
    if not SHARED_DATA.is_dir():
        print("Skipped: the real data sets are not in ../shared/data.")
        return
    cases = [("logistic", "equalized_odds"), ("logistic", "demographic_parity"), ("trees", "equalized_odds")]
    cases = [case for case in cases if case[0] in (sys.argv[1:] or MODELS)]
    with fair_core.quiet():
        cells = [row for name in ("COMPAS", "Adult") for case in cases for row in rows(name, *case)]
    print_table(["data", "model", "criterion", "repair", "accuracy", "gap", "DTO", "seconds"], cells)


if __name__ == "__main__":
    main()
