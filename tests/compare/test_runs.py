"""Comparisons of runs that were really trained."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from compare.made import people
from sklearn.metrics import f1_score

import fair_core
from fair_analysis import compare
from fair_core import FairError, Metric

AXES = ["performance", "fairness"]


def test_under_their_own_rule_runs_stand_for_their_saved_models(fair, study, runs):
    frame = pd.DataFrame(
        {"method": run.title, "strength": run.config.get("adv", {}).get("strength", 0), "dev": run.dev["dto"]}
        | {name: run.test[name] for name in AXES}
        for run in runs
    )
    grouped = frame.groupby(["method", "strength"])
    means = grouped.mean().sort_values("dev").groupby("method").head(1)

    rows = fair("compare", study, "--json").json
    assert [row["method"] for row in rows] == [method for method, _ in means.index]
    for name in AXES:
        assert [row[name] for row in rows] == pytest.approx(list(means[name]))
        assert [row[f"{name}_std"] for row in rows] == pytest.approx(
            list(grouped.std().loc[means.index, name])
        )
    assert fair_core.load(rows[0]["deploy"]["run"]).test["dto"] == rows[0]["deploy"]["test"]["dto"]
    assert f"Deploy {rows[0]['deploy']['run']}: seed" in fair("compare", study).stdout


def test_every_kind_of_source_gives_the_same_table(study, runs, tmp_path):
    comparison = compare(study)
    comparison.runs.to_csv(tmp_path / "runs.csv", index=False)
    folders = [run.folder for run in runs]
    for sources in (
        runs[::-1],
        folders,
        [study / "trials"],
        [study, runs, str(study)],
        [tmp_path / "runs.csv"],
    ):
        pd.testing.assert_frame_equal(compare(*sources).table, comparison.table)


class Parity(Metric):
    measures = "fairness"

    def compute(self, counts):
        rates = counts.table[:2, :, 1].sum(1) / counts.table[:2].sum((1, 2))
        return rates.min() / rates.max()


def test_other_metrics_match_those_of_the_rows(runs):
    run = runs[0]
    pinned = fair_core.Run(
        run.record | {"config": run.config | {"select": run.config["select"] | {"pin": run.selected}}},
        run.history,
        test_scores=None,
        model=None,
    )
    scores = run.test_scores
    rates = (scores["prediction"] == "yes").groupby(scores["group:sex"], observed=True).mean()
    groups = scores.groupby("group:sex", observed=True)
    f1 = [
        f1_score(rows["label"], rows["prediction"], average="macro")
        for rows in (scores, *dict(list(groups)).values())
    ]
    for fairness, expected in [
        ("positive_rate_difference", 1 - np.ptp(rates)),
        (Parity(), rates.min() / rates.max()),
        ("worst_group", min(f1[1:])),
    ]:
        row = compare(pinned, performance="macro_f1", fairness=fairness).table.loc[0]
        assert list(row[AXES]) == pytest.approx([f1[0], expected])


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("methods", [["adv"], ["bteo", "inlp"]])
def test_the_command_trains_the_very_model_that_was_reported(fair, config, tmp_path, precision, methods):
    changes = {"methods": methods, "train.precision": precision} | (
        {"inlp.strength": 6} if "inlp" in methods else {}
    )
    changed = config.changed(changes)
    run = fair_core.fit(fair_core.prepare(changed), changed)
    run.save(tmp_path / "it's a run")
    questions = [("performance", "tpr_gap"), ("fairness", "positive_rate_gap"), ("fairness", "ppv_gap")]
    unsaved = 0
    for n, (select, gap) in enumerate(questions):
        comparison = compare(run, select=select, fairness=gap, performance="macro_f1")
        deployment = comparison.deployment
        if deployment.run is None:
            unsaved += 1
            assert deployment.command in str(comparison).splitlines()
            again = fair(*shlex.split(deployment.command)[1:], "--out", f"again{n}", "--json").json
            for split in ("dev", "test"):
                reported = getattr(deployment, split)
                figures = [again[split]["macro_f1"], 1 - again[split][gap]]
                assert figures == [reported[name] for name in AXES]
            comparison.save("deploy.yaml")
            assert fair("run", "deploy.yaml", "--out", f"yaml{n}", "--json").json["test"] == again["test"]
    assert unsaved


def test_the_runs_own_rule_and_metrics_are_the_default(fit):
    own = {"select.rule": "fairness", "select.min_performance": 0.6, "metrics.fairness": "positive_rate_gap"}
    run = fit(own)
    comparison = compare(run)
    assert comparison.deployment.run is run
    assert comparison.table.loc[0, "fairness"] == run.test["fairness"]
    assert "the best fairness, with performance of at least 60%" in str(comparison)
    assert "at least 50%" in str(compare(run, min_performance=0.5))


def test_runs_with_other_metrics_are_all_scored_alike(fit, runs):
    odd = fit(
        {
            "methods": ["bteo"],
            "metrics.gap_form": "fairlib",
            "metrics.fairness": "ppv_gap",
            "select.pin": {"train": "epoch 3"},
        }
    )
    comparison = compare(runs[:3], odd)
    plain = fit({"methods": ["bteo"], "select.pin": {"train": "epoch 3"}})
    assert comparison.table.set_index("method").loc["bteo", "fairness"] == plain.test["fairness"]
    assert any("differ in fairness" in note for note in comparison.notes)


def test_a_metric_that_needs_the_rows_is_read_where_it_was_stored(runs):
    comparison = compare(runs[0], performance="roc_auc", select="fairness")
    assert comparison.table.loc[0, "performance"] == runs[0].test["roc_auc"]
    assert "only for each run's saved model" in comparison.notes[0]
    with pytest.raises(FairError, match=r"metrics\.extra=leakage"):
        compare(runs[0], fairness="leakage")
    with pytest.raises(FairError, match=r"metrics\.extra=leakage"):
        compare(runs[0], performance="roc_auc", fairness="leakage")


def test_methods_and_settings_are_named_from_the_configs(fit, runs):
    more = [
        fit({"methods": ["gate-soft"], "gate-soft.steps": 1}),
        fit({"methods": ["adv"], "adv.strength": 0.1, "train.learning_rate": 0.01}),
        fit({"methods": ["adv"], "adv.strength": 0.1, "seed": 7}),
    ]
    more[-1].config["train"] |= {"threads": 64, "device": "cuda:1"}
    settings = compare(runs[:6], more).settings
    assert set(zip(settings["method"], settings["setting"], settings["seeds"], strict=True)) == {
        ("standard", "train.learning_rate=0.003", 3),
        ("adv", "adv.strength=0.1 train.learning_rate=0.003", 4),
        ("adv", "adv.strength=0.1 train.learning_rate=0.01", 1),
        ("gate-soft", "gate-soft.strength=1 train.learning_rate=0.003", 1),
    }


def test_another_head_is_named_and_can_stand_as_standard(made):
    runs = [made([(0.9, 0.6)]), made([(0.8, 0.8)], "thresholds")]
    for run in runs:
        run.config["head"] = {"model": "trees"}
    comparison = compare(runs)
    assert list(comparison.table["method"]) == ["trees+thresholds", "trees"]
    assert "Against trees" in comparison.verdict


def test_a_recipes_seeds_stay_together_whichever_method_won(made):
    searched = [made([(0.9, 0.8)], method, seed=seed) for seed, method in enumerate(["adv", "bteo"])]
    for run in searched:
        given = made([(1, 1)], "auto", seed=run.config["seed"]).config
        run.record["recipe"] = {"name": "auto", "config": given | {"train": dict.fromkeys(given["train"])}}
    rows = compare(searched, made([(0.9, 0.6)])).table[["method", "setting", "seeds"]]
    assert rows.to_numpy().tolist() == [["auto", "auto.strength=1", 2], ["standard", "", 1]]


def test_a_copy_of_a_run_is_not_another_seed(runs, tmp_path):
    shutil.copytree(runs[0].folder, tmp_path / "copy")
    comparison = compare(runs[:3], tmp_path / "copy")
    assert comparison.table.loc[0, "seeds"] == 3
    assert "copy repeats" in comparison.notes[0]


def test_runs_on_different_data_are_refused(runs):
    def run_on(data, **settings):
        quick = {"train.epochs": 1, "head.width": 4}
        return fair_core.run(data, label="hired", protected="sex", seed=9, set=quick | settings)

    data = pd.read_csv(runs[0].config["data"]["source"], dtype=str)
    assert len(compare(runs[0], run_on(data.drop(columns="b"))).settings) == 2
    for other, cause in [
        (run_on(people(seed=1)), "labels, groups or splits differ"),
        (run_on(data, **{"data.split_seed": 1}), "split_seed is 0 in one and 1 in the other"),
        (run_on(data.assign(a=data["b"])), "the same input columns hold other values"),
    ]:
        with pytest.raises(FairError, match=f"different data: .*{cause}"):
            compare(runs[0], other)


def test_a_study_tells_of_its_failed_trials_and_hides_its_unfinished_ones(fair, study, tmp_path):
    copy = shutil.copytree(study, tmp_path / "copy")
    (copy / "trials" / ".partial-1").mkdir()
    (copy / "failed.json").write_text(json.dumps([{"trial": "eocla-0", "error": "NaN"}]))
    result = fair("compare", copy, "--json")
    assert "failed are missing here: eocla-0" in result.stderr
    assert {row["seeds"] for row in result.json} == {3}

    for name, content, message in [
        ("trials/0-0/history.safetensors", "", "0-0 is damaged"),
        ("failed.json", "[1]", "cannot read failed.json"),
        ("study.json", '{"format": 2}', "has format 2, and this version of fair reads up to 1"),
        ("study.json", "{", "cannot read study.json"),
    ]:
        (copy / name).write_text(content)
        assert message in fair("compare", copy, status=2).stderr


def test_comparing_needs_no_torch_and_works_with_a_plugin_package(study, tmp_path):
    info = tmp_path / "theirs-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[fair.metrics]\nhalf = theirs:Half\n[fair.selectors]\nlast = theirs:Last\n"
    )
    (tmp_path / "theirs.py").write_text(
        "from fair_core import Metric, Selector, hookimpl\n"
        "class Half(Metric):\n"
        "    def compute(self, counts): return 0.25\n"
        "class Last(Selector):\n"
        "    @hookimpl\n"
        "    def select(self, candidates): return len(candidates) - 1\n"
    )
    script = "import sys; sys.modules['torch'] = None; from fair_core.cli.main import main; main()"
    options = ["--select", "last", "--fairness", "half", "--json", "--out", "a.html", "--out", "a.svg"]
    done = subprocess.run(
        [sys.executable, "-c", script, "compare", study, *options],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    rows = json.loads(done.stdout)
    assert {row["fairness"] for row in rows} == {0.75}
    assert (rows[0]["method"], rows[0]["deploy"]["seed"]) == ("bteo+inlp", 2)
    assert """'metrics.extra=["half"]'""" in rows[0]["deploy"]["command"]


def test_an_unmet_floor_names_the_nearest_that_any_epoch_gets(made):
    runs = [made([(0.95, 0.9)]), made([(0.95, 0.85), (0.8, 0.78)], "adv")]
    with pytest.raises(FairError, match=r"nearest in fairness is adv.* fairness 0\.9800"):
        compare(runs, min_fairness=0.999)


def test_a_deployed_model_that_skips_its_method_says_so(fit):
    run = fit({"methods": ["inlp"], "inlp.strength": 0})
    assert "dev chose to apply no inlp" in compare([run]).verdict


def test_a_setting_does_not_name_what_only_another_head_sets_otherwise(made):
    runs = [made([(0.9, 0.8)]), made([(0.9, 0.8)])]
    runs[1].config["head"] = {"model": "trees"}
    runs[1].config["train"]["learning_rate"] = 0.1
    assert [row["setting"] for row in compare(runs).to_records()] == ["", ""]
