"""Whole runs on fine-tuned encoders, and on a user's own module."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import fair_core
from fair_core import FairError, Method, hookimpl, plugin_names
from fair_core.encoding import ModuleBackbone
from fair_core.nn import Compute
from fair_core.tables import read_table

ROLES = {"label": "y", "protected": "g", "inputs": "x"}
QUICK = {"train.epochs": 2, "train.precision": "fp32"}
FP32 = Compute.resolve("cpu", "fp32")


def labelled(inputs):
    rows = np.arange(len(inputs))
    return {"x": inputs, "y": rows % 2, "g": np.array(["a", "b"])[rows // 2 % 2]}


def points(rows=240):
    """The class shows in the second number alone."""
    x = np.random.default_rng(0).normal(size=(rows, 2)).astype(np.float32)
    x[:, 1] += np.arange(rows) % 2 * 6 - 3
    return labelled(x)


def blind():
    """A module that sees the first number alone, until it is trained."""
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.1))
    nn.init.zeros_(module[0].weight[:, 1])
    return module


def assert_predicts_as_reported(run, data):
    scores = run.test_scores[::-1]
    predicted = run.predict({name: np.asarray(data[name])[scores["row"]] for name in ("x", "g")})
    np.testing.assert_allclose(predicted["probability:1"], scores["probability:1"], atol=1e-5)


class Interrupt(Method):
    epochs_left = None

    @hookimpl
    def sample(self):
        if Interrupt.epochs_left == 0:
            raise KeyboardInterrupt
        Interrupt.epochs_left -= 1


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("family", ["bert", "resnet", "vit", "wav2vec2", "whisper"])
def test_a_fine_tuned_run_learns_saves_and_predicts(family, precision, backbone, cells, tmp_path, cache):
    data, model = labelled(cells(family, 60)), backbone(family, finetune=True, learning_rate=1e-3)
    settings = {"train.epochs": 3, "train.batch_size": 4, "train.precision": precision}
    run = fair_core.run(data, **ROLES, methods="adv", backbone=model, set=settings, out=tmp_path / "run")
    assert run.test["accuracy"] > 0.9
    loaded = fair_core.load(tmp_path / "run")
    assert_predicts_as_reported(loaded, data)
    assert not cache.exists()
    table, frozen = read_table(data), backbone(family)
    frozen.fit(table, ["x"], np.arange(60))
    assert np.abs(loaded.model.backbone.encode(table, FP32) - frozen.encode(table, FP32)).max() > 1e-3


@pytest.mark.parametrize("family", ["bert", "resnet", "wav2vec2"])
def test_training_sees_the_frozen_vectors_whatever_the_padding(family, backbone, cells, encode):
    table, model = read_table({"x": cells(family)}), backbone(family, finetune=True)
    model.fit(table, ["x"], np.arange(12))
    tuning = model.tuning(table, FP32)
    tuning.module.train = lambda mode: None  # No dropout.
    rows = np.array([7, 0, 3, 3, 11, 4, 9, 2, 1])
    [vectors] = tuning.vectors([rows])
    assert vectors.requires_grad
    np.testing.assert_allclose(vectors.detach(), encode(backbone(family), table)[rows], atol=1e-4)


def test_only_the_top_layers_are_trained_and_saved(backbone, cells):
    model = backbone("bert", finetune=True, top_layers=1)
    run = fair_core.run(
        labelled([*cells("bert", 38), "a " * 99, "u " * 99]), **ROLES, backbone=model, set=QUICK
    )
    names = list(run.model.backbone.state().tensors)
    assert len(names) == 16
    assert all(".layer.1." in name for name in names)
    assert [note for note in run.notes if "truncated" in note] == [
        "2 of 40 texts were truncated to 64 tokens."
    ]


@pytest.mark.parametrize("own", [False, True])
def test_an_interrupted_run_resumes_to_the_same_model(own, backbone, cells, fair):
    data = points() if own else labelled(cells("bert", 40))

    def run(epochs_left):
        Interrupt.epochs_left = epochs_left
        model = ModuleBackbone(blind(), finetune=True) if own else backbone("bert", finetune=True)
        settings = QUICK | {"train.epochs": 3, "select.pin": {"train": "epoch 3"}}
        return fair_core.run(data, **ROLES, methods=["adv", Interrupt()], backbone=model, set=settings)

    unbroken = run(3)
    with pytest.raises(KeyboardInterrupt):
        run(2)
    assert "unfinished fine-tuning" in fair("cache").stdout
    pd.testing.assert_frame_equal(run(1).test_scores, unbroken.test_scores, check_exact=True)
    with pytest.raises(KeyboardInterrupt):
        run(2)
    fair("cache", "--clear")
    with pytest.raises(KeyboardInterrupt):
        run(1)


def test_a_frozen_run_predicts_only_with_the_weights_it_was_trained_on(fair, tiny, cells, tmp_path):
    shutil.copytree(tiny("bert"), "model")
    pd.DataFrame(labelled(cells("bert", 40))).to_csv("a.csv", index=False)
    options = "--label y --protected g --backbone bert --set backbone.model=model --set train.epochs=2"
    fair("run", "--data", "a.csv", *options.split(), "--out", "run")
    fair("predict", "run", "--data", "a.csv", "--out", "b.csv")
    assert len(pd.read_csv("b.csv")["prediction"]) == 40
    shutil.copy(Path(tiny("bert", seed=1)) / "model.safetensors", "model")
    refused = fair("predict", "run", "--data", "a.csv", "--out", "c.csv", status=2)
    assert "not those of the revision" in refused.stderr


@pytest.mark.parametrize("finetune", [False, True])
@pytest.mark.parametrize("method", plugin_names("method"))
def test_every_method_works_on_a_module(method, finetune, tmp_path):
    data, module = points(), nn.Linear(2, 8)
    torch.manual_seed(0)
    module.reset_parameters()
    backbone = ModuleBackbone(module, finetune=finetune)
    run = fair_core.run(data, **ROLES, methods=method, backbone=backbone, set=QUICK, out=tmp_path / "run")
    assert run.test["accuracy"] > 0.8
    assert_predicts_as_reported(fair_core.load(tmp_path / "run", [ModuleBackbone(nn.Linear(2, 8))]), data)


def test_fine_tuning_teaches_a_copy_of_the_module_what_it_could_not_see():
    module = blind()
    frozen, tuned = (
        fair_core.run(points(), **ROLES, backbone=ModuleBackbone(module, **options), set=QUICK)
        for options in ({}, {"finetune": True, "learning_rate": 0.05})
    )
    assert frozen.test["accuracy"] < 0.7 < 0.95 < tuned.test["accuracy"]
    assert not module[0].weight[:, 1].any()
    assert module.training


def test_a_module_gets_columns_side_by_side_or_what_collate_makes(encode):
    columns = {"a": [1, 2], "b": np.array([[3, 4], [5, 6]])}
    assert encode(ModuleBackbone(nn.Identity()), columns).tolist() == [[1, 3, 4], [2, 5, 6]]

    def collate(texts, numbers):
        return {"input": torch.tensor([len(text) * n for text, n in zip(texts, numbers, strict=True)])}

    own = ModuleBackbone(nn.Identity(), collate, batch_size=2)
    assert encode(own, {"t": ["a", "abc", "ab"], "n": [1, 2, 5]}).tolist() == [[1], [6], [10]]
    assert own.encode(read_table({"t": ["42"], "n": [3]}), FP32).tolist() == [[6]]


@pytest.mark.parametrize(
    ("module", "cells", "message"),
    [
        (nn.Identity(), ["a", "b"], "give ModuleBackbone a collate function"),
        (nn.Identity(), [1.0, None, 2.0], "missing or infinite value"),
        (nn.LSTM(1, 2), [1, 2], "returned tuple"),
        (nn.Flatten(0), np.ones((2, 3)), r"returned the shape \(6,\)"),
        (nn.Threshold(1, np.nan), [2, 0], "no finite vector"),
    ],
)
def test_a_module_that_does_not_fit_its_input_is_explained(module, cells, message, encode):
    with pytest.raises(FairError, match=message):
        encode(ModuleBackbone(module), cells)


def test_loading_needs_a_module_of_the_same_build(tmp_path):
    fair_core.run(points(), **ROLES, backbone=ModuleBackbone(blind()), set=QUICK, out=tmp_path / "run")
    with pytest.raises(FairError, match="do not fit this module"):
        fair_core.load(tmp_path / "run", [ModuleBackbone(nn.Linear(2, 3))]).predict(points())
    with pytest.raises(FairError, match="plugins"):
        fair_core.load(tmp_path / "run").predict(points())
