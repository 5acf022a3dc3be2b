import math

import numpy as np
import pytest

from fair_core import Chooser, chance, eligible, learned_nothing, load_plugin
from fair_core.metrics import Counts


def candidates(*pairs):
    return [{"performance": p, "fairness": f, "dto": math.hypot(1 - p, 1 - f)} for p, f in pairs]


def choose(rule, among, allowed=None, **floors):
    return Chooser(load_plugin("selector", rule)(**floors)).choose(among, allowed)


FRONT = candidates((0.95, 0.7), (0.9, 0.9), (0.85, 1 - 0.07), (0.6, 0.99))


@pytest.mark.parametrize(
    ("rule", "floors", "chosen"),
    [
        ("dto", {}, 1),
        ("performance", {}, 0),
        ("fairness", {}, 3),
        ("fairness", {"min_performance": 0.85}, 2),
        ("performance", {"min_fairness": 0.93}, 2),
        ("dto", {"min_performance": 0.92}, 0),
        ("fairness", {"min_performance": 0.96}, None),
    ],
)
def test_each_rule_and_floor(rule, floors, chosen):
    assert choose(rule, FRONT, **floors) == chosen


def test_a_tie_goes_to_the_other_figure_and_then_to_the_earliest():
    assert choose("performance", candidates((0.9, 0.7), (0.9, 0.8), (0.9, 0.8))) == 1


@pytest.mark.parametrize("rule", ["dto", "fairness"])
def test_undefined_fairness_never_wins(rule):
    assert choose(rule, candidates((0.99, math.nan), (0.6, 0.5))) == 1
    assert choose(rule, candidates((0.7, math.nan), (0.8, math.nan))) == 1
    assert choose(rule, candidates((0.99, math.nan)), min_fairness=0) is None


def test_the_guard_keeps_a_constant_model_from_winning():
    among = candidates((0.93, 0.85), (0.9, 1.0), (0.91, 0.9))
    assert choose("dto", among) == 1
    assert choose("dto", among, eligible([0.8, 0.5, 0.7], 0.8, 0.5)) == 2
    assert choose("dto", among, np.zeros(3, bool)) is None


def test_half_of_the_references_gain_is_enough():
    assert eligible([0.65, 0.649, math.nan], 0.8, 0.5).tolist() == [True, False, False]


@pytest.mark.parametrize("reference", [0.5, 0.4, math.nan])
def test_a_reference_without_a_gain_excludes_nothing(reference):
    assert eligible([0.3, 0.6], reference, 0.5).all()


def test_chance_counts_only_the_classes_that_occur():
    assert chance(Counts(np.array([[[3, 0, 1], [1, 3, 0], [0, 0, 0]]]))) == 0.5


def test_guessing_has_learned_nothing_and_a_weak_model_has():
    rng = np.random.default_rng(0)

    def verdicts(recall):
        tables = ([rng.multinomial(900, [0.7, 0.3]), rng.multinomial(100, recall)] for _ in range(400))
        return np.mean([learned_nothing(Counts(np.array([table]))) for table in tables])

    assert 0.95 < verdicts([0.7, 0.3]) < 1
    assert verdicts([0.45, 0.55]) < 0.01
    assert learned_nothing(Counts(np.array([[[900, 0], [100, 0]]])))
