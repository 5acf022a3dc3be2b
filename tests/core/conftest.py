import numpy as np
import pandas as pd
import pytest

import fair_core


def make_people(n=600, seed=0):
    rng = np.random.default_rng(seed)
    woman = rng.random(n) < 0.5
    hired = rng.random(n) < np.where(woman, 0.3, 0.7)
    return pd.DataFrame(
        {
            "skill": (rng.normal(size=n) + 1.5 * hired).round(3),
            "proxy": (rng.normal(size=n) + 2 * woman).round(3),
            "city": rng.choice(["Oslo", "Lima", "Pune"], n),
            "age": rng.integers(18, 70, n),
            "sex": np.where(woman, "Female", "Male"),
            "hired": np.where(hired, "yes", "no"),
            "split": rng.choice(["train", "dev", "test"], n, p=[0.5, 0.25, 0.25]),
        }
    )


@pytest.fixture
def people():
    return make_people()


@pytest.fixture
def people_csv(tmp_path, people):
    people.to_csv(tmp_path / "people.csv", index=False)
    return ["--data", "people.csv", "--label", "hired", "--protected", "sex", "--set", "train.epochs=4"]


def arguments(data, set=None, **more):
    small = {"train.epochs": 4} | ({} if {"score", "head"} & more.keys() else {"head.width": 16})
    return {"data": data, "label": "hired", "protected": "sex", "set": small | (set or {})} | more


@pytest.fixture
def quick():
    """`fair_core.run` on a table like `people`, with a small head."""
    return lambda data, **more: fair_core.run(**arguments(data, **more))


@pytest.fixture
def configured():
    return lambda data, **more: fair_core.Config.resolve(fair_core.gather_settings(**arguments(data, **more)))


@pytest.fixture
def prepared(configured):
    return lambda data, **more: fair_core.prepare(configured(data, **more))
