"""A run folder appears whole or not at all, is never overwritten, and is refused by name when damaged."""

import errno
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import fair_core
from fair_core import FairError

FILES = ["run.json", "history.safetensors", "model.json", "model.safetensors", "test_scores.parquet"]


@pytest.fixture
def run(people, quick):
    return quick(people, methods="inlp", set={"select.pin": {"inlp": "round 1"}})


def test_a_loaded_run_equals_the_saved_one_and_can_be_saved_again(run, people, tmp_path):
    loaded = fair_core.load(fair_core.load(run.save(tmp_path / "a")).save(tmp_path / "b"))
    assert (loaded.test, loaded.dev, loaded.config, loaded.selected) == (
        run.test,
        run.dev,
        run.config,
        run.selected,
    )
    pd.testing.assert_frame_equal(loaded.history.frame(), run.history.frame())
    pd.testing.assert_frame_equal(loaded.predict(people), run.predict(people))
    pd.testing.assert_frame_equal(loaded.groups, run.groups)
    assert sorted(path.name for path in loaded.folder.iterdir()) == sorted([*FILES, "config.yaml"])


def test_a_loaded_run_outlasts_a_change_of_working_folder(run, people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loaded = fair_core.load(run.save("run"))
    monkeypatch.chdir(tmp_path.parent)
    pd.testing.assert_frame_equal(loaded.predict(people), run.predict(people))


def test_a_run_holds_no_input_rows(people, quick, tmp_path):
    people["name"] = [f"Person-{row}" for row in people.index]
    people["city"] = people.city.mask(people.index % 5 == 0, people.name)
    run = quick(people, out=tmp_path / "run")
    assert not any(b"Person-" in path.read_bytes() for path in run.folder.iterdir())
    assert list(run.test_scores) == [
        "row",
        "label",
        "prediction",
        "probability:no",
        "probability:yes",
        "group:sex",
    ]


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["cut", "changed", "lost"])
def test_a_damaged_run_is_refused_by_name(run, people, tmp_path, name, damage):
    path = run.save(tmp_path / "hurt") / name
    content = path.read_bytes()
    path.unlink()
    if damage != "lost":
        middle = len(content) // 2
        path.write_bytes(
            content[:middle] + (bytes([content[middle] ^ 1]) + content[middle + 1 :]) * (damage != "cut")
        )
    with pytest.raises(FairError, match=rf"hurt.*{name}"):
        loaded = fair_core.load(tmp_path / "hurt")
        loaded.predict(people), loaded.test_scores


def test_a_newer_format_is_refused(run, tmp_path):
    (run.save(tmp_path / "later") / "run.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(FairError, match=r"later has format 2.*Upgrade"):
        fair_core.load(tmp_path / "later")


def test_a_taken_folder_is_refused_before_any_work(fair, people_csv, tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").write_text("mine")
    for out, message in (("taken", "already exists"), ("people.csv/run", "not a folder")):
        assert message in fair("run", *people_csv, "--data", "absent.csv", "--out", out, status=2).stderr
    assert (tmp_path / "taken/notes.txt").read_text() == "mine"


def test_of_several_saves_at_once_exactly_one_wins(run, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        errors = [
            attempt.exception() for attempt in [pool.submit(run.save, tmp_path / "run") for _ in range(6)]
        ]
    assert sorted(type(error).__name__ for error in errors) == ["FairError"] * 5 + ["NoneType"]
    assert fair_core.load(tmp_path / "run").test == run.test


def test_a_full_disk_leaves_nothing_behind(run, tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill(path, content):
        if path.name == "model.safetensors":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(FairError, match="No space left"):
        run.save(tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_run_stopped_while_saving_leaves_no_run_and_the_next_works(
    fair, people_csv, tmp_path, sent, status
):
    code = f"""
import pathlib, signal
from fair_core.cli.main import main
write = pathlib.Path.write_bytes
pathlib.Path.write_bytes = lambda path, content: (write(path, content), signal.raise_signal({int(sent)}))
main({["run", *people_csv, "--out", "run"]})
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert not (tmp_path / "run").exists()
    assert fair("run", *people_csv, "--out", "run", "--json").json["run"] == "run"


def test_loading_needs_no_torch(run, tmp_path):
    folder = str(run.save(tmp_path / "run"))
    code = f"import sys, fair_core; fair_core.load({folder!r}).groups; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "pandas" in modules
    assert "torch" not in modules
