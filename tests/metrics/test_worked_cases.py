"""Cases small enough to work by hand, among them those that other toolkits get wrong."""

import math

import numpy as np
import pytest

from fair_core import FairError, Metric
from fair_core.metrics import Counts, MetricSettings, Outcome, Scorer, group_rates, jsonable, undefined_cells


def counted(labels, predictions, groups, **settings):
    """Each argument has one character a row. The group ? is unknown."""
    classes, names = sorted({*labels, *predictions}), sorted(set(groups) - {"?"})
    codes = (
        np.array([known.index(c) if c in known else -1 for c in column])
        for column, known in ((labels, classes), (predictions, classes), (groups, names))
    )
    return Counts.of(*codes, len(classes), len(names), **settings)


def figures(counts, **settings):
    return Scorer(MetricSettings(**settings)).figures(counts)


def recalls(*cells, **settings):
    """Counts in which each group has (found, rows) of class 1, and 100 rows of class 0 that are all right."""
    table = [[[100, 0], [rows - found, found]] for found, rows in cells]
    return Counts(np.array([*table, [[0, 0], [0, 0]]]), positive=1, **settings)


@pytest.mark.parametrize(
    ("labels", "predictions", "groups", "gap"),
    [
        ("1212", "1211", "aabb", math.sqrt(1 / 2)),
        ("012012", "012011", "aaabbb", math.sqrt(1 / 3)),
        ("0100", "0100", "aabb", 0),
    ],
)
def test_tpr_gap(labels, predictions, groups, gap):
    assert figures(counted(labels, predictions, groups))["tpr_gap"] == pytest.approx(gap)


def test_a_rate_with_no_rows_is_undefined_and_listed():
    counts = counted("0100", "0100", "aabb", positive=1)
    assert undefined_cells(counts, "01", "ab") == [("1", "b")]
    assert np.isnan(counts.rate("tpr")[1, 1])
    assert jsonable(figures(counts))["tpr_difference"] is None


def test_opposite_decisions_are_the_widest_parity_difference():
    assert figures(counted("ynyn", "yynn", "aabb"))["positive_rate_difference"] == 1


def test_a_predicted_class_that_no_label_has_is_an_error_of_the_model():
    found = figures(counted("0101", "0102", "aabb", positive=1))
    assert (found["accuracy"], found["balanced_accuracy"], found["tpr_difference"]) == (0.75, 0.75, 1)


@pytest.mark.parametrize("groups", ["aaaa", "????", "abab"])
def test_a_gap_with_nothing_to_compare_never_reads_as_fair(groups):
    found = figures(counted("0101", "0101", groups))
    assert np.isnan([found["tpr_gap"], found["fairness"], found["dto"], found["max_violation"]]).all()
    assert found["accuracy"] == 1


def test_unknown_rows_count_for_performance_but_not_for_gaps():
    counts = counted("010101", "010110", "aabb??")
    found = figures(counts)
    assert (found["accuracy"], found["tpr_gap"], found["worst_group"]) == (4 / 6, 0, 1)
    assert group_rates(counts, "01", "ab").query("group.isna()")["accuracy"].tolist() == [0, 0]


def test_a_fourteen_point_difference_is_a_gap_of_a_tenth():
    found = figures(recalls((80, 100), (66, 100)))
    assert found["tpr_difference"] == pytest.approx(0.14)
    assert found["tpr_gap"] == pytest.approx(0.099, abs=1e-4) == found["fpr_gap"]
    assert found["max_violation"] == pytest.approx(0.07)
    assert found["worst_group"] == pytest.approx(0.83)
    assert found["dto"] == pytest.approx(math.hypot(54 / 400, 0.14 / math.sqrt(2)))


@pytest.mark.parametrize(
    ("cells", "min_cell", "difference"),
    [
        ([(80, 100), (60, 100), (0, 29)], 30, 0.2),
        ([(80, 100), (60, 100), (0, 30)], 30, 0.8),
        ([(80, 100), (60, 100), (0, 29)], 0, 0.8),
        ([(80, 100), (5, 10), (0, 9)], 30, 0.3),
        ([(80, 100), (5, 10), (0, 10)], 30, 0.8),
    ],
)
def test_small_cells_are_left_out_except_the_two_largest(cells, min_cell, difference):
    assert recalls(*cells, min_cell=min_cell).difference("tpr") == pytest.approx(difference)


def test_a_cell_is_small_by_its_rows_not_its_weight():
    groups, ones = np.repeat([0, 1, 2], [40, 40, 2]), np.ones(82, int)
    counts = Counts.of(ones, (groups < 2) * 1, groups, 2, 3, np.where(groups == 2, 1e3, 0.01), positive=1)
    assert counts.difference("tpr") == 0


def test_fairlibs_form_sums_distances_from_the_pooled_rate():
    counts = recalls((90, 100), (60, 100), (30, 100), gap_form="fairlib")
    assert counts.gap("tpr") == pytest.approx(0.6 / math.sqrt(2))
    counts = recalls((90, 100), (90, 100), (30, 100), gap_form="fairlib")
    assert counts.gap("tpr") == pytest.approx(0.8 / math.sqrt(2))


def test_ppv_gap_is_undefined_when_a_large_group_never_receives_a_class():
    assert np.isnan(recalls((50, 100), (60, 100), (0, 100)).gap("ppv"))
    assert recalls((50, 100), (60, 100), (1, 100)).gap("ppv") > 0


def test_any_negative_group_is_unknown_and_a_class_out_of_range_is_refused():
    zeros = np.zeros(3, int)
    assert Counts.of(zeros, zeros, np.array([0, -1, -2]), 2, 2).group_sizes.tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match="invalid entry"):
        Counts.of(np.array([0, 0, -1]), zeros, np.array([0, 1, 1]), 2, 2)


def test_a_huge_table_is_refused_before_it_is_allocated():
    with pytest.raises(FairError, match="too many"):
        Counts.shape(1_000, 4_000)


def test_a_users_metric_of_the_counts_serves_as_fairness():
    class ErrorGap(Metric):
        def compute(self, counts):
            return counts.gap(lambda c: (c.fp + c.fn, c.tp + c.fp + c.fn + c.tn))

    scorer = Scorer(MetricSettings(fairness="errorgap"), plugins=[ErrorGap()])
    stack = np.stack([recalls((100, 100), (found, 100)).table for found in (100, 60)])
    assert scorer.figures(scorer.counts(stack))["fairness"] == pytest.approx([1, 0.8])


def test_worst_group_follows_the_performance_metric():
    labels, groups = np.array([0, 1, 0, 1, 0, 1]), np.array([0, 0, 1, 1, 1, 1])
    scores = np.array([0.1, 0.4, 0.1, 0.2, 0.3, 0.4])
    outcome = Outcome(labels, labels, groups, np.c_[1 - scores, scores])
    scorer = Scorer(MetricSettings(performance="roc_auc"))
    assert scorer.score(scorer.count(outcome, 2, 2), outcome)["worst_group"] == 0.75


@pytest.mark.parametrize("settings", [{"performance": "tpr_gap"}, {"fairness": "accuracy"}])
def test_a_metric_in_the_wrong_role_is_refused(settings):
    with pytest.raises(FairError, match="does not measure"):
        Scorer(MetricSettings(**settings))


def test_leakage_tells_a_layer_that_holds_the_group_from_one_that_does_not():
    rng = np.random.default_rng(0)
    groups, noise = rng.integers(2, size=600), rng.normal(size=(600, 4))
    scorer = Scorer(MetricSettings(extra=("leakage",)))

    def leakage(hidden):
        outcome = Outcome(groups, groups, groups, hidden=lambda: hidden)
        return scorer.score(scorer.count(outcome, 2, 2), outcome)["leakage"]

    assert leakage(noise + 4 * groups[:, None]) > 0.95
    assert leakage(noise) < 0.58
