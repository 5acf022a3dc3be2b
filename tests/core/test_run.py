"""What a run promises: figures that are right, reproducible, selected on dev, and what it predicts."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score, recall_score, roc_auc_score

import fair_core
from fair_core import FairError
from fair_core.metrics import MetricSettings, Scorer

METHODS = ["bteo", "adv", "inlp"]
METHOD_OPTIONS = [part for name in METHODS for part in ("--method", name)]


def test_reported_figures_equal_scikit_learns_on_the_predictions(people, quick):
    run = quick(people, methods=METHODS)
    for split, reported in (("dev", run.dev), ("test", run.test)):
        rows = people[people.split == split]
        made = run.predict(rows)
        truth, guess = rows.hired, made.prediction.astype(str)
        recalls = [
            recall_score(truth[rows.sex == g], guess[rows.sex == g], average=None) for g in set(rows.sex)
        ]
        gap = np.sqrt(np.mean((recalls[0] - recalls[1]) ** 2))
        assert reported["accuracy"] == pytest.approx(accuracy_score(truth, guess))
        assert reported["roc_auc"] == pytest.approx(roc_auc_score(truth, made["probability:yes"]))
        assert reported["dto"] == pytest.approx(np.hypot(1 - reported["accuracy"], gap))


@pytest.mark.parametrize(
    "more", [{}, {"threshold": "tpr=0.8"}, {"methods": METHODS}, {"set": {"train.folds": 2}}]
)
def test_the_test_rows_change_nothing_about_the_model(people, quick, more):
    spoiled, test = people.copy(), people.split == "test"
    spoiled.loc[test, "hired"] = np.random.default_rng(1).choice(["yes", "no", "a new class"], test.sum())
    spoiled.loc[test, ["sex", "city", "skill"]] = ["Another", "Elsewhere", 1000.0]
    first, second = quick(people, **more), quick(spoiled, **more)
    assert first.selected == second.selected
    assert second.dev == pytest.approx(first.dev)
    assert np.array_equal(first.predict(people).iloc[:, 1:], second.predict(people).iloc[:, 1:])
    assert second.test["accuracy"] < first.test["accuracy"]


def test_a_stored_config_reproduces_the_run_in_a_new_process(fair, fair_process, people_csv, tmp_path):
    fair("run", *people_csv, *METHOD_OPTIONS, "--seed", 3, "--set", "head.dropout=0.1", "--out", "first")
    fair_process("run", "first/config.yaml", "--out", "second")
    for name in ("model.safetensors", "history.safetensors", "test_scores.parquet", "config.yaml"):
        assert (tmp_path / "first" / name).read_bytes() == (tmp_path / "second" / name).read_bytes()
    fair("run", "first", "--seed", 4, "--out", "third")
    assert (tmp_path / "first/model.safetensors").read_bytes() != (
        tmp_path / "third/model.safetensors"
    ).read_bytes()


def test_predict_in_a_new_process_gives_the_reported_predictions(
    fair, fair_process, people, people_csv, tmp_path
):
    result = fair("run", *people_csv, *METHOD_OPTIONS, "--out", "run", "--json").json
    rows = people[people.split == "test"].sample(frac=1, random_state=0)
    new = rows[["age", "city", "proxy", "skill"]].assign(city=rows.city.str.upper() + " ", note="=1+1")
    new.to_csv(tmp_path / "new.csv", index=False, sep=";")
    fair_process("predict", "run", "--data", "new.csv", "--out", "out.csv")
    out = pd.read_csv(tmp_path / "out.csv")
    stored = fair_core.load(tmp_path / "run").test_scores.set_index("row").loc[rows.index]
    pd.testing.assert_frame_equal(out[new.columns], new.reset_index(drop=True))
    assert out.prediction.tolist() == stored.prediction.tolist()
    assert out["probability:yes"].to_numpy() == pytest.approx(stored["probability:yes"].to_numpy(), abs=1e-5)
    assert accuracy_score(rows.hired, out.prediction) == pytest.approx(result["test"]["accuracy"])


def test_predict_reports_the_share_of_unseen_categories(people, quick, caplog):
    run, new = quick(people), people.head(40).copy()
    new.loc[:9, "city"] = "Atlantis"
    assert len(run.predict(new)) == 40
    assert "10 of 40 rows (25.0%) have a value of 'city' that training never saw" in caplog.text
    with pytest.raises(FairError, match="skill"):
        run.predict(new.drop(columns="skill"))


def test_only_a_method_that_predicts_with_the_group_reads_it(people, quick):
    blind, gated = quick(people, methods="adv"), quick(people, methods="gate")
    assert (blind.record["with_group"], gated.record["with_group"]) == (False, True)
    blind.predict(people.drop(columns="sex"))
    with pytest.raises(FairError, match="sex"):
        gated.predict(people.drop(columns="sex"))


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_any_entry_of_the_history_can_be_pinned(people, quick, precision):
    settings = {"inlp.strength": 2, "train.precision": precision}
    run = quick(people, methods="inlp", set=settings)
    assert run.history.stages == ["train"] * 4 + ["inlp"] * 2
    for entry in range(len(run.history)):
        pinned = quick(people, methods="inlp", set=settings | {"select.pin": run.history.pin(entry)})
        assert np.array_equal(pinned.test_counts["sex"][0].table, run.history.counts("test", [entry])[0])
    with pytest.raises(FairError, match="epoch 9"):
        quick(people, set={"select.pin": {"train": "epoch 9"}})


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_history_can_be_scored_again_and_its_best_is_the_selected_one(people, quick, precision):
    history = quick(people, set={"train.precision": precision, "train.epochs": 8}).history
    assert history.metrics("dev")["dto"].argmin() == history.selected
    again = history.rescored("dev", Scorer(MetricSettings(performance="macro_f1", fairness="ppv_gap"), 1))
    assert again["performance"] == pytest.approx(history.metrics("dev")["macro_f1"])
    assert again["fairness"] == pytest.approx(1 - history.metrics("dev")["ppv_gap"])


def test_training_stops_after_patience_and_keeps_the_winner_when_memory_is_short(people, quick, monkeypatch):
    settings = {"train.epochs": 60, "train.patience": 3, "train.precision": "fp32"}
    run = quick(people, set=settings)
    assert len(run.history) == run.history.selected + 4 < 60
    monkeypatch.setattr("fair_core.training.train._KEPT_BYTES", 0)
    pd.testing.assert_frame_equal(quick(people, set=settings).test_scores, run.test_scores)


def test_fit_from_a_trained_model_equals_a_whole_run(people, configured, quick):
    config = configured(people, methods=["adv", "inlp"])
    data = fair_core.prepare(config)
    trained = fair_core.train(data, config.changed({"methods": ["adv"]}))
    for _ in range(2):
        run = fair_core.fit(data, config, trained)
        pd.testing.assert_frame_equal(run.test_scores, quick(people, methods=["adv", "inlp"]).test_scores)
    with pytest.raises(ValueError, match="another config"):
        fair_core.fit(data, config.changed({"seed": 1}), trained)
    with pytest.raises(ValueError, match="another config"):
        fair_core.fit(data, config.changed({"data.ignore": "age"}))


def test_an_unmet_floor_is_reported_and_a_met_one_holds(people, quick):
    with pytest.raises(FairError, match=r"No model meets .*min_performance=0\.999"):
        quick(people, set={"select.rule": "fairness", "select.min_performance": 0.999})
    run = quick(people, set={"select.rule": "fairness", "select.min_performance": 0.7, "train.epochs": 8})
    dev = run.history.metrics("dev")
    assert run.dev["fairness"] == dev["fairness"][dev["performance"] >= 0.7].max()


def test_a_label_with_three_percent_positives_gives_a_useful_model():
    rng = np.random.default_rng(0)
    y, g = rng.random(6000) < 0.03, rng.integers(2, size=6000)
    x = rng.normal(size=(6000, 4)) + y[:, None]
    run = fair_core.run({"x": x, "y": y, "g": g}, label="y", protected="g")
    scores = run.test_scores
    assert "balanced accuracy" in " ".join(run.notes)
    assert run.test["performance"] == pytest.approx(balanced_accuracy_score(scores.label, scores.prediction))
    assert run.test["performance"] > 0.75  # The best possible is 0.84.


def test_a_model_at_chance_says_so(people, quick):
    noise = people.assign(hired=np.random.default_rng(3).permutation(people.hired.tolist()))
    assert "learned nothing" in " ".join(quick(noise).notes)
    assert "learned nothing" not in " ".join(quick(people).notes)


def test_several_protected_columns_are_reported_alone_and_together(people, quick):
    people.loc[::10, "sex"] = None
    run = quick(people, protected=["sex", "age"], cut={"age": [40]})
    test, counts = people[people.split == "test"], run.groups.drop_duplicates(["attribute", "group"])
    sizes = counts.set_index(["attribute", "group"]).group_count
    assert sizes["age", "<40"] == (test.age < 40).sum()
    assert sizes["sex × age", "Female × ≥40"] == ((test.age >= 40) & (test.sex == "Female")).sum()
    assert counts[counts.group.isna()].group_count.tolist() == [test.sex.isna().sum()] * 2
    assert run.test["tpr_gap"] == pytest.approx(run.test_counts["sex × age"][0].gap("tpr"))


def test_the_summary_prints_names_as_text(fair, people, tmp_path):
    people["sex"] = people.sex.map({"Female": "[bold]f[/]", "Male": "<b>m</b>"})
    people.to_csv(tmp_path / "p.csv", index=False)
    printed = fair(
        "run", "--data", "p.csv", "--label", "hired", "--protected", "sex", "--set", "train.epochs=1"
    )
    (folder,) = (tmp_path / "runs").iterdir()
    assert "[bold]f[/]" in printed.stdout
    assert folder.name in printed.stdout
    assert "&lt;b&gt;m" in fair_core.load(folder)._repr_html_()


def test_the_demo_is_biased_and_a_method_helps(fair):
    standard, debiased = (fair("run", *more, "--json") for more in ([], ["--method", "bteo"]))
    assert "synthetic demo" in standard.stderr
    assert debiased.json["test"]["tpr_gap"] < standard.json["test"]["tpr_gap"] / 2


def test_real_tables_train_to_useful_models_on_defaults(shared_data):
    adult = fair_core.run(shared_data / "adult/adult.csv", label="income", protected="sex")
    german = [  # One split tests on only 200 rows.
        fair_core.run(
            shared_data / "german/german.csv", label="credit", protected="sex", set={"data.split_seed": n}
        )
        for n in range(4)
    ]
    assert adult.test["accuracy"] >= 0.85
    assert min(run.test["roc_auc"] for run in german) > 0.7
    assert np.mean([run.test["balanced_accuracy"] for run in german]) > 0.62
