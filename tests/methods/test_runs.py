"""The methods inside real runs: what each promises, and that any of them compose."""

from functools import cache
from itertools import combinations, product

import numpy as np
import pytest

import fair_core
from fair_core import Config, Recipe, fit, gather_settings, hooks_of, load_plugin, plugin_names, prepare

METHODS = {name: load_plugin("method", name)() for name in plugin_names("method")}
METHODS = {name: method for name, method in METHODS.items() if not isinstance(method, Recipe)}
PAPER = "bd cb jb bteo adv eadv dadv aadv adadv gate fairbatch fairscl eocla inlp gate-soft".split()  # noqa: SIM905


def stage(method):
    hooks = hooks_of(method)
    return "post" if "post_process" in hooks else "pre" if hooks == ["sample"] else "during"


PRE, DURING, POST = ([n for n in METHODS if stage(METHODS[n]) == s] for s in ("pre", "during", "post"))
# Every method of a stage meets every method of each other stage in some triple.
TRIPLES = [
    (PRE[(i + j) % len(PRE)], during, post)
    for (i, during), (j, post) in product(enumerate(DURING), enumerate(POST))
]


@cache
def awkward():
    """Three classes and three groups, with an empty cell, a cell of one row and some unknown groups."""
    rng = np.random.default_rng(0)
    y, g = rng.integers(3, size=240), rng.choice(np.array(["a", "b", "c", None]), 240)
    g[(y > 0) & (g == "c")] = "a"
    split = np.tile(["train", "train", "dev", "test"], 60)
    y[0], g[0] = 1, "c"
    x = rng.normal(size=(240, 6)) + 2 * np.eye(6)[y] + np.eye(6)[3] * (g == "a")[:, None]
    small = {"train.epochs": 2, "train.batch_size": 60, "train.precision": "fp32", "head.width": 8}
    return ready({"x": x, "y": y, "g": g, "split": split}, small)


@cache
def biased(fairness="tpr_gap", known=1.0):
    """In train the group gives the class away 85% of the time, and is far easier to see than the class."""
    rng = np.random.default_rng(0)
    split = np.repeat(["train", "dev", "test"], [2000, 1500, 3000])
    y = rng.integers(2, size=len(split))
    g = np.where(rng.random(len(y)) < 0.85, y, 1 - y)
    x = rng.normal(size=(len(y), 4)) + np.column_stack([2.2 * y, 4 * g, 0 * y, 0 * y])
    hidden = (split == "train") & (rng.random(len(y)) >= known)
    data = {"x": x, "y": y, "g": np.where(hidden, None, g), "split": split}
    settings = {"train.epochs": 20, "train.patience": 20, "train.batch_size": 128, "train.precision": "fp32"}
    return ready(data, settings | {"head.width": 16, "metrics.fairness": fairness})


def ready(data, settings):
    config = Config.resolve(gather_settings(data=data, label="y", protected="g", set=settings))
    return prepare(config), config


def run(case, names, **changes):
    """Discriminators are kept as narrow as the head, for speed."""
    prepared, config = case
    narrow = {f"{n}.width": 16 for n in names if "width" in METHODS[n].options_model().model_fields}
    with fair_core.quiet():
        return fit(prepared, config.changed({"methods": list(names)} | narrow | changes))


def probabilities(result):
    return result.test_scores.filter(like="probability").to_numpy()


def test_the_papers_methods_are_registered_with_a_range_and_a_source():
    for name in PAPER:
        assert "strength" in METHODS[name].ranges
        assert METHODS[name].paper


@pytest.mark.parametrize("names", [*combinations(METHODS, 2), *TRIPLES], ids="+".join)
def test_methods_run_together(names):
    result = run(awkward(), names)
    assert np.isfinite(probabilities(result)).all()
    assert {name for name in names if name in POST} <= set(result.selected)


@pytest.mark.parametrize("name", PAPER)
def test_strength_0_changes_nothing(name):
    off = run(awkward(), [name], **{f"{name}.strength": 0})
    np.testing.assert_array_equal(probabilities(off), probabilities(run(awkward(), METHODS[name].implies)))


@cache
def standard():
    return run(biased(), [])


@pytest.mark.parametrize("name", [name for name in PAPER if name not in ("bd", "gate")])
def test_at_its_default_a_method_shrinks_the_gap_and_keeps_the_task(name):
    result = run(biased(), [name])
    assert standard().test["tpr_gap"] > 0.25
    assert result.test["tpr_gap"] < 0.7 * standard().test["tpr_gap"]
    assert result.test["accuracy"] > 0.8


@pytest.mark.parametrize("name", ["bteo", "adv", "aadv", "fairbatch", "eocla", "fairscl", "inlp"])
def test_a_tenth_of_the_group_labels_is_enough(name):
    assert run(biased(known=0.1), [name]).test["tpr_gap"] < 0.7 * standard().test["tpr_gap"]


@pytest.mark.parametrize("name", ["aadv", "fairbatch", "eocla", "fairscl", "inlp"])
def test_a_method_follows_the_runs_criterion(name):
    """Equal recall leaves the rates far apart here, because the groups' base rates are."""
    for_parity, for_recall = run(biased("positive_rate_gap"), [name]), run(biased(), [name])
    assert for_parity.test["positive_rate_gap"] < for_recall.test["positive_rate_gap"] - 0.15


def test_gate_learns_a_rule_that_differs_between_the_groups():
    rng = np.random.default_rng(0)
    x, g = rng.normal(size=(1000, 2)), rng.integers(2, size=1000)
    case = ready({"x": x, "y": (x[:, 0] > 0) ^ g, "g": g}, {"train.epochs": 5, "head.width": 16})
    assert run(case, []).test["accuracy"] < 0.6
    assert run(case, ["gate"]).test["accuracy"] > 0.9
