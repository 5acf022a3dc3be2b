"""Settings: their order of precedence, and one clear message for their faults."""

import contextlib
import subprocess
import sys
from typing import ClassVar

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fair_core import Config, Dataset, FairError, gather_settings, parse_assignment, parse_value, to_yaml

CONFIG = """
data: {source: people.csv, label: no, protected: sex, positive: 010}
methods: [adv]
adv: {strength: 1e-3}
train: {epochs: 7, patience: 2}
seed: 4
"""


def resolve(*arguments, **keywords):
    return Config.resolve(gather_settings(*arguments, **keywords))


def test_options_beat_the_file_and_leave_the_rest_of_it(tmp_path):
    (tmp_path / "c.yaml").write_text(CONFIG)
    config = resolve(tmp_path / "c.yaml", set={"train.epochs": 9}, protected=["race"])
    assert (config.train.epochs, config.train.patience, config.seed) == (9, 2, 4)
    assert (config.data.label, config.data.positive, config.data.protected) == ("no", "010", ("race",))
    assert config.data.source == str(tmp_path / "people.csv")
    assert config.methods[0].options.strength == 0.001
    assert resolve(tmp_path / "c.yaml", methods=["gate-soft+bteo"]).title == "gate+gate-soft+bteo"


@pytest.mark.parametrize(
    "name", ["no", "1e3", "010", "null", "1.50", "a: b", "*x", "2020-01-01", "größe", "a.b"]
)
def test_any_name_survives_a_saved_config(tmp_path, name):
    config = resolve(
        data="people.csv", label=name, protected=[name + " "], cut={name: [1, 2.5]}, methods="adv"
    )
    (tmp_path / "c.yaml").write_text(to_yaml(config.to_dict()), encoding="utf-8")
    assert resolve(tmp_path / "c.yaml").to_dict() == config.to_dict()


def test_all_faults_are_reported_at_once_before_any_data_is_read(fair):
    options = ["--method", "advv", "--method", "inlp", "--set", "inlp.strenght=1", "--set", "train.epochs=0"]
    error = fair("run", "--data", "absent.csv", "--label", "y", *options, "--threshold", "x", status=2).stderr
    for part in (
        "Did you mean 'adv'",
        "Did you mean 'strength'",
        "train.epochs is 0",
        "--protected",
        "tpr=0.9",
    ):
        assert part in error
    assert "absent.csv" not in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--data", "absent.csv"], "absent.csv does not exist"),
        (["--data", "adlt"], "does not exist"),
        (["--label", "hird"], "Did you mean 'hired'"),
        (["--ignore", "agee"], "Did you mean 'age'"),
        (["--input", "hired"], "second role"),
        (["--cut", "skill=1"], "neither the label nor protected"),
        (["--set", "adv.strength=1"], "Add --method adv"),
        (["--set", "trian.epochs=1"], "Did you mean 'train'"),
        (["--set", "train=5"], "section"),
        (["--set", "epochs"], "train.epochs=20"),
        (["--set", "train.learning_rate=nan"], "finite"),
        (["--set", "train.device=cuda:9"], "no such GPU"),
        (["--set", "select.pin.inlp=none"], "stages are train"),
        (["--fairness", "accuracy"], "does not measure fairness"),
        (["--threshold", "3"], "between 0 and 1"),
        (["--method", "inlp", "--set", "train.folds=3"], "train.folds"),
        (["absent.yaml"], "absent.yaml"),
        (["people.csv"], "--data"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_run(fair, people_csv, tmp_path, options, message):
    result = fair("run", *people_csv, *options, "--json", status=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert [path.name for path in tmp_path.iterdir()] == ["people.csv"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: !!python/object/apply:os.getpid []", "tags"),
        ("a: &a [1, 1]\nb: [*a, *a]", "aliases"),
        ("seed: " + "[" * 5000, "nested"),
        ("#" * 2_000_000, "bytes long"),
        ("seed: 1\nseed: 2", "twice"),
    ],
    ids=lambda value: value[:10],
)
def test_a_hostile_config_is_refused(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(FairError, match=message):
        resolve(tmp_path / "c.yaml")


def test_a_config_from_data_in_memory_does_not_run_the_demo(people, quick):
    with pytest.raises(FairError, match="in memory"):
        resolve(quick(people).config)


def test_values_read_as_people_mean_them():
    texts = ["5", "1e-3", "true", "null", "no", "007", "a: b", "[a, 2]", "'5'"]
    assert list(map(parse_value, texts)) == [5, 0.001, True, None, "no", "007", "a: b", ["a", 2], "5"]


WORDS = "data source label cut train epochs methods adv strength backbone name head model select rule pin "
WORDS += "metrics extra performance seed threshold dataset ignore score"
KEYS = st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), min_size=1, max_size=4).map(".".join)
PIECES = st.sampled_from(
    [*"[]{}:,'\"&*!-? 01", "null", "adv", "1e999", "true", "[[]]", "{a: 1}", "{1: 2}", "[adv]"]
)
VALUES = st.lists(PIECES | st.text(max_size=2), max_size=4).map("".join)


@settings(max_examples=600, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(KEYS, VALUES).map("=".join), min_size=1, max_size=3))
def test_no_assignment_gives_a_traceback(assignments):
    with contextlib.suppress(FairError):
        config = resolve(set=dict(map(parse_assignment, assignments)))
        assert config.changed({}).to_dict() == config.to_dict()


def test_list_shows_options_defaults_and_the_paper(fair):
    assert {"adv", "table", "mlp", "tpr_gap", "dto"} <= set(fair("list").stdout.split())
    shown = fair("list", "adv").stdout
    assert "adv.strength" in shown
    assert "Paper:" in shown
    assert "train.patience" in fair("list", "train").stdout
    assert "Did you mean 'inlp'" in fair("list", "inlpp", status=2).stderr


def test_help_imports_nothing_heavy():
    code = "import sys; from fair_core.cli.main import main\n"
    code += "main(['--help'], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "Cannot be loaded" not in printed
    assert not {"torch", "pandas", "numpy", "pydantic"} & set(printed.split())


@pytest.mark.parametrize(("label", "positive"), [(None, "kept"), ("Outcome ", "kept"), ("other", None)])
def test_a_datasets_positive_class_goes_with_its_own_label(label, positive):
    class Made(Dataset):
        defaults: ClassVar = {"data": {"label": "outcome", "protected": "sex", "positive": "kept"}}

    assert resolve(data=Made(), label=label).data.positive == positive
