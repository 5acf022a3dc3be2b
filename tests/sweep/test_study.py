import json
import os
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fair_core
from fair_analysis import Study, compare
from fair_analysis.sweeping import api, work
from fair_core import FairError, Method, collect_notes, hookimpl

FIXTURE = Path(__file__).with_name("study-format-1")


def methods(study):
    return sorted(study.trials["method"])


def counted(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(arguments) or real(*arguments))
    return calls


def test_one_command_goes_from_a_file_to_a_report_and_a_run_to_deploy(fair, table, tmp_path):
    table.to_csv("data.csv", index=False)
    shown = fair(
        *("sweep", "--data", "data.csv", "--label", "y", "--protected", "g", "--try", "bteo", "--seeds", 2),
        *("--grid", "bteo.strength=0.5,1", "--set", "train.epochs=3", "--jobs", 1, "--out", "study"),
    ).stdout
    study = Study("study")
    assert methods(study) == ["bteo"] * 4 + ["standard"] * 2
    (deployed,) = [name for name in study.names if name in "".join(shown.split())]
    assert len(study.run(deployed).predict(table)) == len(table)
    assert "bteo" in (tmp_path / "study" / "report.html").read_text()
    cells = [f"{value}".encode() for value in table["a"][:50]]
    stored = b"".join(file.read_bytes() for file in study.folder.rglob("*") if file.is_file())
    assert not any(cell in stored for cell in cells)
    assert not any(value.tobytes() in stored for value in table["a"].to_numpy()[:50])


def test_each_trial_equals_the_run_of_its_own_config(small, table):
    study = small(["bteo+inlp", "gate-soft", "trees"], trials=1, seed=4)
    assert methods(study) == ["bteo+inlp", "gate+gate-soft", "standard", "standard"]
    for name in study.names:
        alone = fair_core.run(table, config=study.folder / "trials" / name / "config.yaml")
        assert alone.config["seed"] == 4
        pd.testing.assert_frame_equal(alone.history.frame(), study.run(name).history.frame())
        pd.testing.assert_frame_equal(alone.test_scores, study.run(name).test_scores)


def test_data_is_prepared_once_and_post_processing_reuses_its_model(small, monkeypatch):
    prepares, trainings = counted(monkeypatch, api, "prepare"), counted(monkeypatch, work, "train")
    study = small(["inlp", "bteo+inlp"], seeds=2, grid={"inlp.strength": [1, 2], "bteo.strength": [1]})
    assert (len(study), len(prepares), len(trainings)) == (10, 1, 4)


def test_a_grid_over_the_preparation_prepares_once_for_each_value(small, monkeypatch):
    prepares = counted(monkeypatch, api, "prepare")
    study = small("bteo", grid={"threshold": [0.2, 0.8]})
    assert (len(study), len(prepares)) == (6, 2)
    rates = {
        study.run(n).config["threshold"]: study.run(n).test_scores["prediction"].eq("1").mean()
        for n in study.names
    }
    assert rates["0.2"] > rates["0.8"]


def test_a_recipe_can_be_tried_on_data_in_memory(small):
    class Either(fair_core.Recipe):
        def configs(self, prepared, config):
            return [{"methods": ["bteo"]}, {"methods": ["jb"]}]

    study = small(Either)
    assert not study.failed and methods(study)[0] in ("bteo", "jb")


def test_arrays_need_no_folder_and_the_study_shows_in_a_notebook(small, table):
    arrays = {"x": table[["a", "b"]].to_numpy(), "y": table["y"].to_numpy(), "g": np.array(table["g"])}
    study = small("bteo", data=arrays, out=None)
    assert len(study) == 3 and repr(study).endswith(": 3 trials>")
    assert "<table" in study._repr_html_() and "bteo" in study._repr_html_()
    pd.testing.assert_frame_equal(compare(study).table, study.compare().table)


def test_more_seeds_and_methods_extend_a_study_to_what_one_sweep_gives(small, contents, tmp_path):
    assert small("bteo").ran == 3
    assert small("inlp").ran == 2
    extended = small(["bteo", "inlp"], seeds=2)
    assert extended.ran == 5 and small("bteo").ran == 0
    assert contents(extended) == contents(small(["inlp", "bteo"], seeds=2, out=tmp_path / "whole"))


def test_a_value_is_one_trial_however_it_is_spelled(small):
    assert small("bteo", grid={"bteo.strength": [1, 1.0]}).ran == 2
    assert small("bteo", trials=1).ran == 0


def test_a_trial_depends_on_the_code_that_post_processes(small, monkeypatch, tmp_path):
    small("inlp", trials=1)
    (tmp_path / "stages.py").write_text("# Another version.")
    with monkeypatch.context() as patch:
        patch.setattr("fair_core.training.stages.__file__", str(tmp_path / "stages.py"))
        patch.setattr("fair_analysis.sweeping.trial.source_hash", fair_core.source_hash.__wrapped__)
        assert small("inlp", trials=1).ran == 2


def test_a_tilde_is_the_home_folder(small, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    small("standard", out="~/study")
    Study("~/study").compare().save("~/table.md")
    assert sorted(path.name for path in (tmp_path / "home").iterdir()) == ["study", "table.md"]
    assert small("standard", out="~nobody-at-all").folder.name == "~nobody-at-all"


def test_a_changed_setting_reruns_its_trials_and_sets_aside_the_rest_that_had_it(small, contents):
    first = contents(small(["bteo", "jb"]))
    assert small("bteo", set={"bteo.mode": "reweight"}).ran == 2
    with collect_notes() as notes:
        changed = small("bteo", set={"train.epochs": 1})
    assert changed.ran == 3 and methods(changed) == ["bteo", "bteo", "standard"]
    assert "Moved 5 earlier trials" in notes[0] and "train.epochs has changed" in notes[0]
    restored = small(["bteo", "jb"])
    assert restored.ran == 0 and contents(restored) == first


def test_changed_code_reruns_that_method_and_no_table_mixes_its_versions(small, tmp_path):
    def version(weight):
        path = tmp_path / "mine.py"
        path.write_text(
            "from fair_core import Method, hookimpl\n"
            "class Mine(Method):\n"
            "    @hookimpl\n"
            f"    def loss(self, step): return {{'mine': {weight} * step.row_losses.square().mean()}}\n"
        )
        return runpy.run_path(str(path))["Mine"]

    assert small([version(1), "bteo"], seeds=2).ran == 8
    assert small(version(1)).ran == 0
    changed = small(version(2))
    assert changed.ran == 1 and methods(changed).count("mine") == 1 and methods(changed).count("bteo") == 4


def test_changed_code_of_an_installed_method_is_noticed_when_it_is_not_tried(small, monkeypatch):
    from fair_analysis.sweeping import trial

    small("eocla")
    real = trial.source_hash
    monkeypatch.setattr(trial, "source_hash", lambda cls: "new" if cls.__name__ == "EOCla" else real(cls))
    assert methods(small("standard")) == ["standard"]


@pytest.mark.parametrize(("column", "what"), [("y", "rows, labels"), ("a", "other inputs")])
def test_changed_data_is_refused_and_moved_data_is_not(small, table, contents, tmp_path, column, what):
    for name in ("here", "there"):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    before = contents(small("standard", data=tmp_path / "here.csv"))
    assert small("standard", data=tmp_path / "there.csv").ran == 0
    changed = table.copy()
    changed.loc[0, column] = 1 - changed.loc[0, column]
    changed.to_csv(tmp_path / "here.csv", index=False)
    with pytest.raises(FairError, match=f"The data has changed.*{what}"):
        small("standard", data=tmp_path / "here.csv")
    assert contents(tmp_path / "study") == before


def test_a_failed_trial_is_reported_stops_no_other_and_is_tried_again(small, monkeypatch):
    class Flaky(Method):
        @hookimpl
        def sample(self, sample):
            if "FLAKY" in os.environ:
                raise KeyError("<b>oops")

    monkeypatch.setenv("FLAKY", "1")
    with collect_notes() as notes:
        study = small([Flaky, (Flaky, "inlp"), "bteo"])
    assert methods(study) == ["bteo", "bteo", "standard"] and len(study.failed) == 3
    assert "3 of 6 trials failed" in notes[-1] and "KeyError: '<b>oops'" in notes[-1]
    assert "<b>oops" not in study._repr_html_()
    assert "in sample" in json.loads((study.folder / "failed.json").read_text())[0]["traceback"]
    monkeypatch.delenv("FLAKY")
    again = small([Flaky, (Flaky, "inlp"), "bteo"])
    assert again.ran == 3 and not again.failed


def test_a_sweep_in_which_everything_fails_is_an_error(small):
    with pytest.raises(FairError, match=r"(?s)3 of 3 trials failed.*select\.pin"):
        small("bteo", set={"select.pin.train": "epoch 99"})


@pytest.mark.parametrize("name", ["run.json", "model.safetensors", "test_scores.parquet", "trial.json"])
def test_a_damaged_trial_is_run_again(small, contents, name):
    study = small("bteo", trials=1)
    before, file = contents(study), study.folder / "trials" / study.names[0] / name
    file.write_bytes(file.read_bytes()[:-9])
    assert small("bteo", trials=1).ran == 1 and contents(study) == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 1, "data_h', "is damaged: cannot read study.json"),
        ('{"format": 1}', "is damaged"),
        ("[]", "is damaged"),
        ('{"format": 2}', "has format 2"),
        (None, "is not a study"),
    ],
)
def test_a_damaged_or_newer_study_is_refused_by_name(small, tmp_path, text, message):
    folder = shutil.copytree(FIXTURE, tmp_path / "study")
    (folder / "study.json").write_text(text) if text else (folder / "study.json").unlink()
    for attempt in (lambda: Study(folder), lambda: small("bteo")):
        with pytest.raises(FairError, match=f"{folder} {message}"):
            attempt()


def test_a_file_is_no_place_for_a_study(small, tmp_path):
    (tmp_path / "file").write_text("mine")
    for out in (tmp_path / "file", tmp_path / "file" / "study"):
        with pytest.raises(FairError, match=r"a study in .*: Not a directory"):
            small("bteo", out=out)


def test_a_study_of_format_1_still_opens(table):
    study = Study(FIXTURE)
    assert methods(study) == ["bteo", "standard"]
    assert sorted(record["method"] for record in study.compare().to_records()) == ["bteo", "standard"]
    for name in study.names:
        scores = study.run(name).test_scores
        predicted = study.run(name).predict(table.iloc[scores["row"]])
        assert predicted["probability:1"].to_numpy() == pytest.approx(scores["probability:1"], abs=1e-5)


def test_a_study_of_format_1_can_be_extended(small, tmp_path):
    shutil.copytree(FIXTURE, tmp_path / "study")
    assert {"jb", "standard"} <= set(methods(small("jb")))
