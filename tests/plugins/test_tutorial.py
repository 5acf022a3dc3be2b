"""docs/plugins.md, followed to the letter, builds and installs examples/fair-example."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import fair_core
from fair_core.testing import check_method

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "fair-example"
PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', PAGE, re.MULTILINE | re.DOTALL)


def test_the_tutorial_shows_the_example_whole():
    shown = {title: text for _, title, text in BLOCKS if title not in ("", "try_it.py")}
    files = [EXAMPLE / "pyproject.toml", *EXAMPLE.glob("src/**/*.py"), *EXAMPLE.glob("tests/*.py")]
    assert shown == {path.relative_to(EXAMPLE).as_posix(): path.read_text() for path in files}


def test_the_tutorial_works_as_written(tmp_path):
    folder, target = tmp_path / "work", tmp_path / "installed"
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(target),
        "PIP_TARGET": str(target),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # To pip this means: build with the hatchling that is installed.
    }
    output = ""
    for language, title, text in BLOCKS:
        if title:
            (folder / title).parent.mkdir(parents=True, exist_ok=True)
            (folder / title).write_text(text)
        else:
            assert language == "sh"
            command = ["bash", "-ec", text]
            done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
            output += done.stdout
    off, on = map(float, re.findall(r"<Run meanmatch: .* fairness ([\d.]+)", output))
    assert on > off + 0.1
    assert "meanmatch.strength" in output and "2 passed" in output
    assert (target / "fair_example").is_dir() and "meanmatch" not in fair_core.plugin_names("method")

    run = fair_core.load(folder / "matched")
    assert sum(run.record["rows"].values()) == 3000 and run.protected == ["background"]
    scores = run.test_scores
    right = scores["label"] == scores["prediction"]
    recalls = right.groupby([scores["group:background"], scores["label"]]).mean().unstack()
    assert run.test["fairness"] == pytest.approx((recalls.min() / recalls.max()).min())
    history = run.history.frame()
    assert (history["loss_meanmatch"] > 0).all()
    assert run.history.selected == np.argmax(history["dev_performance"] + 0.5 * history["dev_fairness"])


def test_the_fault_that_the_tutorial_suggests_is_caught(tmp_path):
    source = (EXAMPLE / "src" / "fair_example" / "method.py").read_text()
    (tmp_path / "faulty.py").write_text(source.replace(" if len(cell)", ""))
    with pytest.raises(AssertionError, match=r"(?s)empty_cells: FairError: The loss.*one_group_batches"):
        check_method(runpy.run_path(str(tmp_path / "faulty.py"))["MeanMatch"]())
