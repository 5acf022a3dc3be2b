"""One package's faults, or its absence, stay with the runs that name its plugins."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from fair_core import registry

QUICK = ("--set", "train.epochs=1", "--set", "train.batch_size=128")


def forget_plugins():
    registry._scan.cache_clear()
    registry._entry_points.cache_clear()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a package as pip would, where this process finds it."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def package(name, group, entry, source=""):
        info = site / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[fair.{group}]\n{entry} = {name}:Plugin\n")
        (site / f"{name}.py").write_text(source)
        forget_plugins()

    yield package
    sys.modules.pop("shaky", None)
    forget_plugins()


NAMING = {
    "methods": ["run", "--method", "faulty"],
    "backbones": ["run", "--backbone", "faulty"],
    "heads": ["run", "--set", "head.model=faulty"],
    "datasets": ["run", "--data", "faulty"],
    "metrics": ["run", "--fairness", "faulty"],
    "selectors": ["run", "--set", "select.rule=faulty"],
    "commands": ["faulty"],
}


@pytest.mark.parametrize("group", NAMING)
def test_a_plugin_that_fails_on_import_breaks_only_runs_that_name_it(fair, install, group):
    install("shaky", group, "faulty", "import a_module_that_is_gone")
    message = " ".join(fair(*NAMING[group], status=2).stderr.split())
    assert "'faulty' from shaky fails on import" in message and "a_module_that_is_gone" in message
    assert fair("run", "--method", "bteo", *QUICK, "--json").json["test"]["accuracy"] > 0.7
    assert "predict" in fair("--help").stdout


@pytest.mark.parametrize(
    "source", ["raise RuntimeError('no')", "def broken(:", "", "import sys; sys.exit(1)"]
)
def test_a_broken_plugin_is_listed_beside_the_others(fair, install, source):
    install("shaky", "methods", "faulty", source)
    listed = fair("list", "methods").stdout
    assert "fails on import" in listed and "inlp" in listed


def test_an_entry_point_of_the_wrong_type_is_refused(fair, install):
    install("confused", "methods", "faulty", "def Plugin(): ...")
    assert "must be a subclass of fair_core.Method" in fair(*NAMING["methods"], status=2).stderr
    assert "inlp" in fair("list", "methods").stdout


def test_two_packages_claiming_one_name_are_both_named(fair, install):
    install("rival", "methods", "adv")
    message = fair("run", "--method", "adv", status=2).stderr
    assert "fair-methods and rival both provide the method 'adv'" in message
    fair("run", "--method", "bteo", *QUICK)


def test_the_core_and_the_methods_need_no_other_package(tmp_path):
    """In an environment that has all of this one's packages but transformers and the other three of ours."""
    venv.create(tmp_path / "env", symlinks=True)
    [site] = (tmp_path / "env").glob("lib/python*/site-packages")
    absent = ("transformers", "huggingface_hub", "fair_bert", "fair_vision", "fair_analysis")
    for path in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(name in path.name for name in absent):
            (site / path.name).symlink_to(path)

    def python(*arguments):
        command = [tmp_path / "env" / "bin" / "python", "-I", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert "No module named 'transformers'" in python("-c", "import transformers").stderr
    methods = ("--method", "bteo+adv+inlp", "--set", "inlp.strength=2", "--set", "adv.width=8")
    done = python("-m", "fair_core", "run", *methods, *QUICK, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["test"]["accuracy"] > 0.7
    refused = python("-m", "fair_core", "run", "--backbone", "bert")
    assert refused.returncode == 2 and "comes with fair-bert" in refused.stderr
