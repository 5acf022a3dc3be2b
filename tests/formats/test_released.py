"""Runs that a release stored must open in every later one. Never change the folders beside this file.

`rows.csv` has the synthetic test rows that each run in `1/` was scored on.
"""

from pathlib import Path

import pandas as pd
import pytest

import fair_core

HERE = Path(__file__).parent
RUNS = ["mlp", "linear", "trees", "score"]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_of_format_1_predicts_what_it_stored(name):
    run, rows = fair_core.load(HERE / "1" / name), pd.read_csv(HERE / "1" / "rows.csv")
    made, stored = run.predict(rows), run.test_scores
    assert made.prediction.tolist() == stored.prediction.tolist()
    assert made["probability:yes"].to_numpy() == pytest.approx(stored["probability:yes"].to_numpy(), abs=1e-5)
    assert run.test["accuracy"] == pytest.approx((made.prediction == rows.hired).mean())
    assert (run.history.counts("test", [run.history.selected])[0] == run.test_counts["sex"][0].table).all()


@pytest.mark.parametrize("name", RUNS)
def test_its_config_is_still_understood(name):
    folder = HERE / "1" / name
    config = fair_core.Config.resolve(fair_core.gather_settings(folder, data=HERE / "1" / "rows.csv"))
    assert config.title == fair_core.load(folder).title
