import json
from functools import partial

import pytest
from compare.made import by_hand, people

import fair_core

TRIED = [
    {},
    *({"methods": ["adv"], "adv.strength": strength} for strength in (0.1, 1, 5)),
    {"methods": ["bteo"]},
    {"methods": ["bteo", "inlp"], "inlp.strength": 4},
]


@pytest.fixture(scope="session")
def config(tmp_path_factory):
    data = tmp_path_factory.mktemp("data") / "people.csv"
    people().to_csv(data, index=False)
    small = {"train.epochs": 8, "train.batch_size": 128, "train.precision": "fp32", "head.width": 16}
    small["train.learning_rate"] = 0.003
    return fair_core.Config.resolve(
        fair_core.gather_settings(data=data, label="hired", protected="sex", set=small)
    )


@pytest.fixture(scope="session")
def fit(config):
    prepared = fair_core.prepare(config)
    return lambda changes: fair_core.fit(prepared, config.changed(changes))


@pytest.fixture(scope="session")
def study(fit, tmp_path_factory):
    """Three seeds of six settings, really trained."""
    folder = tmp_path_factory.mktemp("study")
    (folder / "study.json").write_text(json.dumps({"format": 1, "data_hash": "", "inputs_hash": ""}))
    for n, changes in enumerate(TRIED):
        for seed in range(3):
            fit(changes | {"seed": seed}).save(folder / "trials" / f"{n}-{seed}")
    return folder


@pytest.fixture(scope="session")
def runs(study):
    return [fair_core.load(folder) for folder in sorted((study / "trials").iterdir())]


@pytest.fixture(scope="session")
def made(runs):
    return partial(by_hand, runs[0])
