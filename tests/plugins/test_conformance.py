"""Registering a method or a backbone puts it under these tests."""

import pytest
import torch
from backbones.conftest import cells, tiny  # noqa: F401

from fair_core import load_plugin, plugin_names
from fair_core.encoding import ModuleBackbone
from fair_core.testing import BACKBONE_CHECKS, check_backbone, check_method

TINY_MODELS = {"bert": "bert", "resnet": "resnet", "audio": "hubert"}
QUICK = {"width": 16, "steps": 2, "cross_fit": False}


@pytest.mark.parametrize("name", plugin_names("method"))
def test_method(name):
    options = load_plugin("method", name).options_model().model_fields
    check_method(name, {f"{name}.{key}": value for key, value in QUICK.items() if key in options})


@pytest.mark.parametrize("name", [name for name in plugin_names("backbone") if name not in TINY_MODELS])
def test_backbone_on_its_demo(name):
    check_backbone(name)


@pytest.mark.parametrize("finetune", [False, True])
@pytest.mark.parametrize("name", TINY_MODELS)
def test_pretrained_backbone(name, finetune, tiny, cells):  # noqa: F811
    backbone = load_plugin("backbone", name)(model=tiny(TINY_MODELS[name]), finetune=finetune)
    check_backbone(backbone, {"x": cells(TINY_MODELS[name], 20)})


@pytest.mark.parametrize("check", BACKBONE_CHECKS)
@pytest.mark.parametrize("finetune", [False, True])
def test_a_torch_module(finetune, check):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2))
    check(ModuleBackbone(module, finetune=finetune), {"x": torch.randn(40, 3).numpy()})
