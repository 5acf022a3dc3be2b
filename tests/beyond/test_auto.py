import numpy as np
import pandas as pd
import pytest
from beyond.skewed import skewed, usual

import fair_core
from fair_core import Config, gather_settings, prepare
from fair_methods.auto import Auto


def shortlist(data, **arguments):
    config = Config.resolve(gather_settings(data=data, label="y", protected="g", **arguments))
    return [config.changed(changes) for changes in Auto().configs(prepare(config), config)]


def test_it_beats_standard_and_saves_an_ordinary_run(tmp_path):
    fit = usual(rows=3000)
    run = fit("auto", head="mlp")
    assert run.test["dto"] < fit(head="mlp").test["dto"] - 0.04
    run.save(tmp_path / "run")
    again = fair_core.run(skewed(rows=3000), config=tmp_path / "run" / "config.yaml")
    assert "auto" not in again.config["methods"]
    pd.testing.assert_frame_equal(again.test_scores, run.test_scores)


def test_it_finds_a_head_that_suits_the_data():
    data = skewed(rows=2000)
    data["y"] = (data["x"][:, 0] > 0.7) ^ (data["x"][:, 1] > 0.7)
    run = fair_core.run(data, label="y", protected="g", methods="auto", set={"train.epochs": 1})
    assert run.config["head"]["model"] == "trees" and run.test["accuracy"] > 0.9


def test_it_does_not_claim_a_repair_that_dev_turned_down(caplog):
    data = skewed(rows=1000)
    run = fair_core.run(
        data | {"risk": 0.2 + 0.6 * data["y"]}, label="y", protected="g", score="risk", methods="auto"
    )
    assert run.selected["thresholds"] == "none"
    assert "chose the head score alone. thresholds brought no gain" in caplog.text


def test_trees_are_for_tables_and_a_chosen_head_is_kept():
    data = skewed(rows=2600)
    embedded = data | {"x": np.random.default_rng(0).standard_normal((2600, 200))}
    cases = [shortlist(data), shortlist(embedded), shortlist(data, head="trees", set={"head.depth": 2})]
    heads = [{config.head.name for config in configs} for configs in cases]
    assert heads == [{"linear", "trees", "mlp"}, {"linear", "mlp"}, {"trees"}]
    assert all(config.head.options.depth == 2 for config in cases[2])


def test_on_few_rows_no_head_competes_with_its_luckiest_epoch():
    assert {config.head.name for config in shortlist(skewed(rows=1000))} == {"linear", "trees"}


def test_where_dev_is_less_skewed_than_train_only_balanced_models_compete():
    def titles(dev_skew):
        parts = [skewed(2000), skewed(1000, seed=1, skew=dev_skew)]
        data = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        splits = np.repeat(["train", "dev", "test"], [2000, 700, 300])
        return {config.title for config in shortlist(data | {"split": splits})}

    assert titles(0) == {"bteo+thresholds"}
    assert titles(0.55) == {"thresholds", "bteo+thresholds"}


def test_a_floor_is_met():
    run = usual(skew=0.3)("auto", metrics__fairness="positive_rate_gap", select__min_fairness=0.96)
    plain = usual(skew=0.3)("auto", metrics__fairness="positive_rate_gap")
    assert plain.dev["fairness"] < 0.96 <= run.dev["fairness"]


def test_an_outside_score_is_only_repaired():
    data = skewed(rows=500)
    [config] = shortlist(data | {"risk": 0.2 + 0.5 * data["y"]}, score="risk")
    assert (config.title, config.head.name, config.train.folds) == ("thresholds", "score", None)


@pytest.mark.parametrize("rows", [40, 200])
def test_tiny_tables_and_unknown_groups(rows):
    data = skewed(rows=rows, n_groups=3)
    data["g"] = np.where(np.arange(rows) % 3, data["g"], np.nan)
    run = fair_core.run(data, label="y", protected="g", methods="auto", set={"train.epochs": 2})
    assert run.dev["accuracy"] > 0.6


def test_it_reads_the_group_at_prediction_only_if_allowed():
    data = skewed(rows=500)
    config = Config.resolve(gather_settings(data=data, label="y", protected="g"))
    for auto, reads in ((Auto(), False), (Auto(group="recorded"), True)):
        configs = map(config.changed, auto.configs(prepare(config), config))
        assert {each.methods[-1].predicts_with_group() for each in configs} == {reads}
