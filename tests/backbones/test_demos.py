import pandas as pd
import pytest

from fair_core import load_plugin


@pytest.mark.parametrize(("name", "family"), [("bert", "bert"), ("resnet", "vit"), ("audio", "wav2vec2")])
def test_a_backbone_runs_with_no_data_and_says_so(name, family, tiny, fair):
    options = ("--set", f"backbone.model={tiny(family)}", "--set", "train.epochs=1")
    result = fair("run", "--backbone", name, *options, "--json")
    assert "synthetic" in result.stderr
    assert result.json["test"]["tpr_gap"] is not None


@pytest.mark.parametrize("name", ["bert", "resnet", "audio"])
def test_the_group_follows_the_class_in_train_alone(name):
    demo = load_plugin("backbone", name).demo()
    rows = pd.DataFrame(demo.load())
    follows = (rows[demo.label[0]] == demo.label[1]) == (rows[demo.group[0]] == demo.group[1])
    shares = follows.groupby(rows["split"]).mean().to_dict()
    assert shares == {"train": 0.85, "dev": 0.5, "test": 0.5}


def test_standard_is_biased_on_the_text_demo_and_the_methods_help(fair):
    command = ("run", "--backbone", "bert", "--set", "backbone.model=sentence-transformers/all-MiniLM-L6-v2")
    standard = fair(*command, "--json").json["test"]
    debiased = fair(*command, "--method", "adv", "--method", "inlp", "--json").json["test"]
    assert debiased["tpr_gap"] < standard["tpr_gap"] / 2
    assert standard["tpr_gap"] > 0.2
    assert debiased["accuracy"] > standard["accuracy"]
