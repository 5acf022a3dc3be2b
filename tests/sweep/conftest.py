from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fair_analysis import sweep


@pytest.fixture(scope="session")
def table():
    rng, n = np.random.default_rng(0), 600
    group = rng.integers(2, size=n)
    label = (rng.random(n) < 0.3 + 0.4 * group).astype(int)
    inputs = {"a": rng.normal(2.0 * label), "b": rng.normal(2.0 * group), "c": rng.normal(size=n)}
    return pd.DataFrame(inputs | {"y": label, "g": np.array(["north", "south"])[group]}).round(6)


@pytest.fixture
def small(table, tmp_path):
    """A sweep of tiny models, by default in this process and into `tmp_path / "study"`."""

    def run(tries, set=None, **arguments):
        usual = {"data": table, "label": "y", "protected": "g", "trials": 2, "seeds": 1}
        usual |= {"out": tmp_path / "study"} | ({} if "scheduler" in arguments else {"jobs": 1})
        tiny = {"train.epochs": 2, "train.batch_size": 128, "train.learning_rate": 0.05, "head.width": 8}
        return sweep(tries=tries, set=tiny | (set or {}), **usual | arguments)

    return run


@pytest.fixture
def contents():
    """The bytes of every trial's files."""

    def read(study):
        trials = Path(study, "trials")
        return {str(file.relative_to(trials)): file.read_bytes() for file in trials.glob("[!.]*/*")}

    return read
