import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import norm

from fair_core.metrics import Counts
from fair_methods.post.offsets import Goal, Objective, fit_offsets


def scores(rows=40_000, lean=1.0, share=0.5):
    """Log odds that are normal, with means of ±1 by class, plus ±`lean` by group."""
    rng = np.random.default_rng(0)
    labels, groups = (rng.random(rows) < share).astype(int), rng.integers(2, size=rows)
    odds = 2 * labels - 1 + lean * (2 * groups - 1) + rng.standard_normal(rows)
    return np.column_stack([np.zeros(rows), odds]), np.eye(2)[groups], labels, groups


def counted(logits, members, labels, groups, goal):
    repaired = logits + members @ fit_offsets(logits, members, labels, groups, goal)
    return Counts.of(labels, repaired.argmax(1), groups, logits.shape[1], members.shape[1], positive=1)


def test_offsets_undo_a_known_lean():
    offsets = fit_offsets(*scores(), Goal())
    assert offsets[:, 1] - offsets[:, 0] == pytest.approx([1, -1], abs=0.06)


def test_the_dto_is_that_of_a_search_over_all_pairs_of_thresholds():
    logits, _, labels, groups = rows = scores(share=0.3)
    logits[:, 1] += (groups == 0) * (0.5 - labels)  # Group 0 is harder, so no thresholds close the gap.
    cuts, means = np.linspace(-3, 3, 301), np.array([[-1.5, -0.5], [0, 2]])
    tnr, tpr = (norm.cdf(cuts - means[:, :1]), norm.sf(cuts - means[:, 1:]))
    accuracy, pairs = 0.7 * tnr + 0.3 * tpr, np.subtract.outer
    squares = (1 - np.add.outer(*accuracy) / 2) ** 2 + (pairs(*tpr) ** 2 + pairs(*tnr) ** 2) / 2
    counts = counted(*rows, Goal())
    dto = np.hypot(1 - counts.overall.tp.sum() / len(labels), counts.gap("tpr"))
    assert dto == pytest.approx(np.sqrt(squares.min()), abs=0.006)


@pytest.mark.parametrize("rate", ["tpr", "fpr", "positive_rate"])
def test_each_criterion_closes_its_own_difference_and_not_the_others(rate):
    logits, members, labels, groups = scores(lean=0.3)
    logits[:, 1] += (groups == 1) * (2 * labels - 1.0)
    kept = (groups == 0) | (labels == 0) | (np.arange(len(labels)) % 3 == 0)
    rows = [column[kept] for column in (logits, members, labels, groups)]
    counts = counted(*rows, Goal(strength=5, fairness=f"{rate}_difference", positive=1))
    differences = {name: counts.difference(name) for name in ("tpr", "fpr", "positive_rate")}
    assert differences.pop(rate) < 0.015
    assert min(differences.values()) > 0.04


def test_an_operating_point_keeps_its_selection_rate():
    logits, members, labels, groups = scores(lean=0.5)
    logits[:, 1] -= 1.5
    before = (logits.argmax(1) == 1).mean()
    held, free = (counted(logits, members, labels, groups, Goal(keeps_rate=keep)) for keep in (True, False))
    assert held.table[..., 1].sum() / len(labels) == pytest.approx(before, abs=0.01)
    assert held.gap("tpr") < 0.02
    assert free.table[..., 1].sum() / len(labels) > before + 0.2


def test_a_gap_is_not_closed_by_giving_everyone_one_class():
    logits, members, labels, groups = scores(rows=10_000, lean=0, share=0.17)
    logits[:, 1] = np.where(groups == 0, logits[:, 1], np.random.default_rng(1).normal(-1, 1, len(labels)))
    before = Counts.of(labels, logits.argmax(1), groups, 2, 2)
    after = counted(logits, members, labels, groups, Goal(strength=3))
    gains = [(c.overall.tp / (c.overall.tp + c.overall.fn)).mean() - 0.5 for c in (before, after)]
    assert gains[1] > gains[0] / 2


@pytest.mark.parametrize(
    "goal",
    [
        Goal(),
        Goal(strength=2, fairness="fpr_gap", balanced=True),
        Goal(fairness="positive_rate_gap", keeps_rate=True),
    ],
)
def test_the_gradient_is_that_of_the_value(goal):
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(3, size=600), rng.integers(-1, 4, size=600)
    logits, members = rng.normal(np.eye(3)[labels]), rng.dirichlet(np.ones(4), 600)
    objective, at = Objective(logits, members, labels, groups, goal), rng.normal(size=12)
    expected = approx_fprime(at, lambda x: objective(x)[0], 1e-3)
    np.testing.assert_allclose(objective(at)[1], expected, atol=0.02 * np.abs(expected).max())


def test_with_no_two_groups_to_compare_nothing_moves():
    logits, members, labels, groups = scores(rows=200)
    for known in (np.zeros_like(groups), np.full_like(groups, -1), labels):
        assert not fit_offsets(logits, members, labels, known, Goal()).any()


def test_the_scale_of_the_scores_does_not_matter():
    logits, *rest = scores(rows=2000)
    np.testing.assert_allclose(
        fit_offsets(100 * logits, *rest, Goal()), 100 * fit_offsets(logits, *rest, Goal()), rtol=1e-2
    )


def test_a_guess_at_the_group_does_not_buy_accuracy_with_a_wider_gap():
    logits, _, labels, groups = scores(lean=0.2)
    logits[:, 1] += np.random.default_rng(1).normal(0, 2, len(labels))
    guess = norm.cdf(np.random.default_rng(2).normal(0.3 * groups + labels - 0.65))
    before = Counts.of(labels, logits.argmax(1), groups, 2, 2)
    after = counted(logits, np.column_stack([1 - guess, guess]), labels, groups, Goal())
    assert after.gap("tpr") < before.gap("tpr") + 0.005


def test_a_faint_guess_gets_offsets_at_most_twice_as_far_apart_as_the_true_groups():
    logits, members, labels, groups = scores(rows=5000, lean=0.5)
    true, faint = (fit_offsets(logits, m, labels, groups, Goal()) for m in (members, 0.48 + 0.04 * members))
    assert np.ptp(faint, axis=0) == pytest.approx(2 * np.ptp(true, axis=0), rel=0.01)
