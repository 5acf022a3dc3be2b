from collections import Counter
from typing import ClassVar

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fair_analysis.sweeping.grid import expand
from fair_analysis.sweeping.ranges import spread
from fair_analysis.sweeping.request import Request, parse_grid
from fair_core import (
    BaseOptions,
    FairError,
    Method,
    Range,
    Recipe,
    hookimpl,
    load_plugin,
    parse_value,
    plugin_names,
)


class Options(BaseOptions):
    strength: float = 1.0
    depth: int = 3


class Toy(Method):
    options: Options
    ranges: ClassVar = {"depth": Range(1, 100, log=True), "strength": Range(0, 1)}

    @hookimpl
    def sample(self, sample):
        return sample


def planned(tries, trials=2, seeds=1, grid=None, plugins=(), **arguments):
    search = {"try": tries, "trials": trials, "seeds": seeds, "grid": grid}
    return [setting.config for setting in expand(Request.gather(search, plugins, **arguments))]


def strengths(configs):
    return [(c.title, *(method.options.strength for method in c.methods)) for c in configs]


def test_standard_comes_first_and_a_strength_of_zero_is_not_spent_on_it_again():
    assert strengths(planned(Toy, trials=4)) == [("standard",), *(("toy", s) for s in (0.25, 0.5, 0.75, 1))]


def test_further_ranges_are_dealt_across_the_strengths():
    drawn = spread(Toy(), 5)
    assert [setting["strength"] for setting in drawn] == [0.2, 0.4, 0.6, 0.8, 1]
    assert [setting["depth"] for setting in drawn] == [3, 100, 10, 1, 32]
    for n in range(1, 30):
        assert len({setting["strength"] for setting in spread(Toy(), n)}) == n


def test_a_combination_takes_every_pair_of_strengths():
    found = strengths(planned([("BTEO", Toy())]))[1:]
    assert found == [("bteo+toy", a, b) for a in (0.5, 1) for b in (0.5, 1)]


@pytest.mark.parametrize(
    "how",
    [
        {"tries": Toy(strength=0.3)},
        {"tries": Toy, "set": {"toy.strength": 0.3}},
        {"tries": "toy", "plugins": [Toy()], "grid": {"toy.strength": np.array([0.3])}},
    ],
)
def test_a_strength_that_is_given_replaces_the_ranges(how):
    _, config = planned(**how)
    assert config.methods[0].options == Options(strength=0.3)


def test_keys_go_only_to_the_trials_that_they_concern():
    grid = {"bteo.mode": ["reweight", "resample"], "train.epochs": [1, 2]}
    configs = planned(["adv", "bteo"], grid=grid, set={"adv.width": 7, "train.patience": 9})
    assert Counter(config.title for config in configs) == {"standard": 2, "adv": 4, "bteo": 8}
    assert {c.methods[0].options.width for c in configs if c.title == "adv"} == {7}
    assert {config.train.patience for config in configs} == {9}


def test_a_method_given_as_in_a_run_lies_beneath_every_try_but_not_standard():
    configs = planned(Toy, methods="bteo", set={"bteo.strength": 0.7})
    assert strengths(configs) == [("standard",), ("bteo", 0.7), ("bteo+toy", 0.7, 0.5), ("bteo+toy", 0.7, 1)]


def test_all_is_every_method_and_on_tables_the_heads_without_gradients_with_what_they_take():
    found = {
        (config.head.name, config.methods[-1].name if config.methods else "") for config in planned("all", 1)
    }
    methods = {name for name in plugin_names("method") if not issubclass(load_plugin("method", name), Recipe)}
    assert {method for head, method in found if head == "mlp"} == {"", *methods}
    assert {head for head, _ in found} == {"mlp", "trees", "linear"}
    assert found >= {(head, method) for head in ("trees", "linear") for method in ("", "bteo", "thresholds")}
    assert ("trees", "adv") not in found


def test_all_on_texts_keeps_to_the_one_head_and_on_scores_to_what_repairs_them():
    assert {config.head.name for config in planned("all", 1, backbone="bert")} == {"mlp"}
    repairs = planned("all", 1, data="scores.csv", label="y", protected="g", score="s")
    assert {(c.head.name, c.title) for c in repairs} == {("score", "standard"), ("score", "thresholds")}


def test_a_try_may_name_a_head_which_gets_only_its_own_options():
    standard, trees = planned("trees+bteo", 1, set={"head.width": 7})
    assert (standard.head.options.width, trees.head.name, trees.title) == (7, "trees", "bteo")


def test_a_config_file_says_what_to_try_and_arguments_win(tmp_path):
    path = tmp_path / "sweep.yaml"
    path.write_text("sweep: {try: [adv, bteo], trials: 1, grid: {adv.strength: [1, 2]}}\nadv: {width: 7}")
    assert strengths(planned(None, None, config=path)) == [("standard",), ("adv", 1), ("adv", 2), ("bteo", 1)]
    assert strengths(planned("bteo", config=path)) == [("standard",), ("bteo", 0.5), ("bteo", 1)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name the methods to compare with --try"),
        ("--try advv", "Did you mean 'adv'"),
        ("--try bteo,adv", "Repeat --try for each method"),
        ("--try adv+", "Unknown method ''"),
        ("--try trees+adv", "adv needs"),
        ("--try trees+linear", "names the heads trees, linear"),
        ("--try adv --set bteo.strength=1", "concerns no trial of this sweep. Add --try bteo"),
        ("--try adv --grid inlp.strength=1,2", "concerns no trial"),
        ("--try adv --set head.widht=1", "Did you mean 'width'"),
        ("--try all --set adv.widht=1", "Did you mean 'width'"),
        ("--try adv --grid strength=1,2", "Give METHOD.strength"),
        ("--try adv --grid adv.strength=1,-1", "adv.strength is -1"),
        ("--try adv --grid adv.strength", "Cannot read --grid"),
        ("--try adv --grid nonsense=1", "Unknown key 'nonsense'"),
        ("--try adv --grid seed=1,2", "Use --seeds"),
        ("--try adv --grid data.split_seed=1,2", "A study is of one dataset"),
        ("--try adv --grid adv.width=1 --set adv.width=2", "Both --set and --grid"),
        ("--try adv --set sweep.sedes=2", "Did you mean 'seeds'"),
        ("--try adv --trials 0", "sweep.trials is 0"),
        ("--try adv --jobs 0", "--jobs is 0"),
        ("--try bd+cb+jb+adv --trials 1000", "at most 100,000"),
    ],
)
def test_a_mistake_is_refused_before_any_data_is_read(fair, tmp_path, arguments, message):
    data = ["--data", "absent.csv", "--label", "y", "--protected", "g"]
    assert message in fair("sweep", *data, *arguments.split(), "--out", "study", status=2).stderr
    assert not (tmp_path / "study").exists()


def test_grid_values_are_read_as_a_config_would_spell_them():
    texts = ["a.b = 1e-3, 2,no", "a.b=true", "c=[x, y],[z]", "threshold=tpr=0.9,0.3"]
    expected = {"a.b": [0.001, 2, "no", True], "c": [["x", "y"], ["z"]], "threshold": ["tpr=0.9", 0.3]}
    assert parse_grid(texts) == expected


WORDS = ["adv", "head", "train", "sweep", "try", "grid", "strength", "model", "methods", "data", "select", ""]
keys = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3).map(".".join)
values = st.text("[]{},:'1-.a ", max_size=6) | st.sampled_from(["null", "true", "adv", "[1]", "{a: 1}"])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(keys, values, st.booleans())
def test_no_grid_or_setting_ends_in_a_traceback(key, value, as_grid):
    try:
        how = {"grid": parse_grid([f"{key}={value}"])} if as_grid else {"set": {key: parse_value(value)}}
        assert planned("adv", 1, **how)[0].title == "standard"
    except FairError as error:
        assert str(error)
