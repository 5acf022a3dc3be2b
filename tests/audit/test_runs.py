"""`fair audit RUN`."""

import numpy as np
import pandas as pd
import pytest

import fair_core
from fair_analysis import audit
from fair_core.metrics import REPORTED


def trained(classes, **options):
    rng = np.random.default_rng(0)
    y, sex = rng.integers(len(classes), size=900), rng.choice(["f", "m", None], 900, p=[0.5, 0.4, 0.1])
    columns = {"x": y + rng.normal(size=900) / 2, "y": np.array(classes)[y], "age": rng.integers(18, 80, 900)}
    frame = pd.DataFrame(columns | {"sex": sex})
    return fair_core.run(frame, label="y", set={"train.epochs": 3}, **options)


@pytest.mark.parametrize("classes", [["no", "yes"], ["bad", "good"], ["a", "b", "c"]])
def test_the_audit_of_a_run_agrees_with_the_run(fair, classes):
    run = trained(classes, protected=["sex"])
    run.save("run")
    found = fair("audit", "run", "--json", "--out", "r.html").json
    metrics = found["attributes"]["sex"]["metrics"]
    assert [metrics[name] for name in REPORTED] == pytest.approx(
        [run.test[name] for name in REPORTED], abs=1e-4
    )
    assert found["attributes"]["sex"]["unknown"] == run.test_scores["group:sex"].isna().sum() > 0
    assert found == audit(run).to_dict()


def test_a_run_keeps_its_bins_and_takes_no_other_columns(fair):
    trained(["no", "yes"], protected=["sex", "age"], cut={"age": [30, 50]}).save("run")
    assert list(fair("audit", "run", "--json").json["attributes"]) == ["sex", "age", "sex × age"]
    found = fair("audit", "run", "--protected", "age", "--json").json["attributes"]
    assert {name: list(a["groups"]) for name, a in found.items()} == {"age": ["<30", "30–50", "≥50"]}
    assert "It has: sex, age" in fair("audit", "run", "--protected", "x", status=2).stderr
    assert "Leave out --label" in fair("audit", "run", "--label", "y", status=2).stderr


def test_a_stored_run_is_audited_without_torch(fair_process, tmp_path):
    trained(["no", "yes"], protected=["sex"]).save(tmp_path / "run")
    imports = fair_process("audit", "run", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "pandas" in imports
    assert "torch" not in imports


def test_a_mistyped_or_empty_folder_is_named(fair, tmp_path):
    assert "rnu does not exist" in fair("audit", "rnu", status=2).stderr
    (tmp_path / "empty").mkdir()
    assert "empty" in fair("audit", "empty", status=2).stderr
