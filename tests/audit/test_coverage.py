"""Seeded simulations: the 95% intervals hold the true figure at least 93% of the time."""

from collections import defaultdict

import numpy as np
import pytest
from scipy.stats import binom, norm

from fair_analysis import audit
from fair_analysis.auditing.gaps import disparity, extremes
from fair_analysis.auditing.impact import impact_ratios, lowest_ratio
from fair_analysis.auditing.intervals import Estimate, auc_interval, difference, wilson
from fair_analysis.auditing.tally import Tally
from fair_core.metrics import RATES, Counts, MetricSettings, Scorer, roc_auc

ENOUGH = 0.93


def covers(estimate, truth):
    return (estimate.low - 1e-12 <= truth) & (truth <= estimate.high + 1e-12)


def test_intervals_equal_newcombes_published_examples():
    """His two papers of 1998, with the continuity correction."""
    one = wilson(np.array([81 / 263, 0, 1 / 29]), np.array([263, 20, 29]))
    np.testing.assert_allclose(
        [one.low, one.high], [[0.2535, 0, 0.0018], [0.3682, 0.2005, 0.1963]], atol=1e-4
    )
    two = difference(wilson(56 / 70, 70), wilson(48 / 80, 80))
    assert (two.low, two.high) == pytest.approx((0.0428, 0.3422), abs=1e-4)


@pytest.mark.parametrize("size", [1, 3, 10, 30, 200])
def test_a_rate_is_covered_at_any_true_value(size):
    hits, truths = np.arange(size + 1)[:, None], np.linspace(0, 1, 2001)
    exact = (binom.pmf(hits, size, truths) * covers(wilson(hits / size, size), truths)).sum(0)
    assert exact.min() >= 0.945


@pytest.mark.parametrize("size", [15, 300])
@pytest.mark.parametrize(("rate", "heavier"), [(0.5, 1), (0.03, 1), (0.02, 10), (0.5, 0.1)])
def test_a_weighted_rate_is_covered(size, rate, heavier):
    """Positive rows weigh `heavier` times more, as in a case-control sample. Each group is one trial."""
    rng, trials = np.random.default_rng(0), 2000
    hits = (rng.random(size * trials) < rate) * 1
    weights = rng.lognormal(0, 0.7, len(hits)) * np.where(hits, heavier, 1)
    tally = Tally.of(hits, hits, np.repeat(np.arange(trials), size), 2, trials, weights)
    truth = rate * heavier / (rate * heavier + 1 - rate)
    assert covers(tally.shares("positive_rate").estimate()[:-1, 1], truth).mean() >= ENOUGH


@pytest.mark.parametrize(
    ("positives", "negatives", "shift"), [(3, 8, 1), (10, 300, 2), (100, 100, 0), (20, 20, 3)]
)
def test_roc_auc_is_covered(positives, negatives, shift):
    rng, is_positive = np.random.default_rng(0), np.arange(positives + negatives) < positives
    areas = [roc_auc(is_positive, rng.normal(shift * is_positive)) for _ in range(2000)]
    assert (
        covers(auc_interval(np.array(areas), positives, negatives), norm.cdf(shift / 2**0.5)).mean() >= ENOUGH
    )


# Each group's rows, each group's recall of every class, the classes' shares, and the spread of the weights.
SCENARIOS = {
    "two equal groups": ([400, 400], [0.8, 0.8], [0.5, 0.5], 0),
    "six equal groups, some rare": ([2000, 500, 100, 40, 12, 4], [0.8] * 6, [0.7, 0.3], 0),
    "unequal groups, some rare": ([900, 200, 30, 8], [0.9, 0.75, 0.6, 0.5], [0.7, 0.3], 0),
    "rare errors": ([3000, 150, 60], [0.99] * 3, [0.9, 0.1], 0),
    "equal groups with weights": ([600, 200, 40], [0.8] * 3, [0.5, 0.5], 1),
    "unequal groups with weights": ([600, 200, 40], [0.85, 0.7, 0.6], [0.7, 0.3], 1),
    "three classes": ([500, 300, 60], [0.8, 0.8, 0.6], [0.5, 0.3, 0.2], 0),
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_gaps_and_impact_ratios_are_covered(scenario, monkeypatch):
    monkeypatch.setattr("fair_analysis.auditing.gaps._DRAWS", 1)
    sizes, recalls, shares, scatter = SCENARIOS[scenario]
    n_groups, n_classes, rng = len(sizes), len(shares), np.random.default_rng(0)
    settings = {"positive": 1 if n_classes == 2 else None, "min_cell": 0}
    right = np.eye(n_classes)
    chances = [
        np.array(shares)[:, None] * (right * r + (1 - right) * (1 - r) / (n_classes - 1)) for r in recalls
    ]
    true = Counts(np.array([*(c * n for c, n in zip(chances, sizes, strict=True)), 0 * right]), **settings)
    truths = Scorer(MetricSettings()).figures(true) | {f"{r}_difference": true.difference(r) for r in RATES}
    selected = true.rate("positive_rate")[:-1, 1]
    truths |= {f"ratio {g}": rate / selected.max() for g, rate in enumerate(selected)}
    truths["impact_ratio"] = selected.min() / selected.max()

    covered, groups, large = defaultdict(list), np.repeat(np.arange(n_groups), sizes), true.group_sizes > 0
    for _ in range(300):
        cells = np.concatenate(
            [rng.choice(c.size, n, p=c.ravel()) for c, n in zip(chances, sizes, strict=True)]
        )
        weights = rng.lognormal(0, scatter, len(cells)) if scatter else None
        tally = Tally.of(*np.divmod(cells, n_classes), groups, n_classes, n_groups, weights, **settings)
        found = {name: e for rate in RATES for name, e in disparity(tally, rate).metrics.items()}
        found |= {name: Estimate(np.nan, *bounds) for name, bounds in extremes(tally).items()}
        selection = tally.shares("positive_rate")
        ratios = impact_ratios(selection, large)
        found |= {f"ratio {g}": ratios[g, 1] for g in range(n_groups)}
        found["impact_ratio"] = lowest_ratio(selection, large, slice(1, 2))
        for name, estimate in found.items():
            if not np.isnan(estimate.low):
                covered[name].append(covers(estimate, truths[name]))
    rates = {name: np.mean(hits) for name, hits in covered.items()}
    assert min(map(len, covered.values())) > 100
    assert min(rates.values()) >= ENOUGH, rates


def test_intervals_are_no_wider_than_theory_asks(rows):
    frame = rows(("a", 1, 1, 8000), ("a", 1, 0, 2000), ("b", 1, 1, 7000), ("b", 1, 0, 3000))
    metrics = audit(frame, label="y", prediction="p", protected="g").metrics.loc["g"]
    widths = (metrics["high"] - metrics["low"]) / 2 / 1.96
    assert widths["tpr_difference"] == pytest.approx(np.sqrt((0.16 + 0.21) / 1e4), rel=0.02)
    assert widths["impact_ratio"] == pytest.approx(0.875 * np.sqrt(0.2 / 8000 + 0.3 / 7000), rel=0.02)


@pytest.mark.parametrize(("weighted", "near"), [(False, 0.07), (True, 0.15)])
def test_the_gap_by_chance_is_the_mean_gap_with_the_groups_shuffled(weighted, near):
    """With weights the draws use effective sizes, which err on the small side."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(4), [1500, 400, 200, 150])
    labels = rng.integers(2, size=len(groups))
    predictions = np.where(rng.random(len(groups)) < 0.75, labels, 1 - labels)
    weights = rng.lognormal(0, 0.6, len(groups)) if weighted else None
    chance = audit(label=labels, prediction=predictions, protected=groups, weight=weights).metrics["chance"]
    tables = [
        Counts.of(labels, predictions, rng.permutation(groups), 2, 4, weights).table for _ in range(1000)
    ]
    shuffled = Counts(np.array(tables), positive=1, min_cell=0)
    for rate in RATES:
        assert chance["group", f"{rate}_gap"] == pytest.approx(shuffled.gap(rate).mean(), rel=near)
        assert chance["group", f"{rate}_difference"] == pytest.approx(
            shuffled.difference(rate).mean(), rel=near
        )
