from pathlib import Path

import pytest
from compare.made import COLUMNS, results

from fair_analysis import compare
from fair_core import FairError

HEADER = ",".join(COLUMNS)
ROW = "adv,a,0,0.8,0.9,0.8,0.9"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("method,score\nadv,1", [], "it has no dev_performance"),
        (HEADER, [], "no rows"),
        (f"{HEADER}\nadv,a,0,80,90,80,90", [], "dev_performance is 80 in line 2"),
        (f"{HEADER}\n{ROW}\nadv,b,0,0.8,high,0.8,0.9", [], "line 3"),
        (f"{HEADER}\n{ROW}\n{ROW}", [], "Seed 0 of adv (a) occurs more than once"),
        (f"{HEADER}\nadv,a,0.5,0.8,0.9,0.8,0.9", [], "not a whole number"),
        (f"{HEADER}\n{ROW}\n,a,0,0.8,0.9,0.8,0.9", [], "no method in line 3"),
        (f"{HEADER}\n{ROW}", ["--fairness", "ppv_gap"], "holds no counts"),
        (f"{HEADER}\n{ROW}", ["--select", "paretto"], "Did you mean 'pareto'"),
        (f"{HEADER}\n{ROW}", ["--min-fairness", "90"], "Give a fraction"),
        (f"{HEADER}\n{ROW}", ["--min-fairness", "nan"], "Give a fraction"),
        (f"{HEADER}\n{ROW}", ["--out", "table.docx"], "Cannot tell the format"),
        (f"{HEADER}\n{ROW}", ["--out", "runs.csv"], "replace its own input"),
        (f"{HEADER}\n{ROW}", ["--out", "deploy.yaml"], "no run to deploy"),
        (f"{HEADER}\n{ROW}", ["--out", "strength.png"], "more than one strength"),
        (f"{HEADER}\n{ROW}", ["absent"], "Cannot find absent"),
        (f"{HEADER}\n{ROW}", ["."], "holds no runs"),
    ],
)
def test_a_mistake_gets_one_message(fair, tmp_path, content, options, message):
    (tmp_path / "runs.csv").write_text(content + "\n")
    result = fair("compare", "runs.csv", *options, status=2)
    assert message in result.stderr
    assert (result.stdout, [path.name for path in tmp_path.iterdir()]) == ("", ["runs.csv"])


@pytest.mark.parametrize(
    "name", ["study.json", "failed.json", "trials/0-0/run.json", "trials/0-0/config.yaml"]
)
def test_a_report_never_replaces_a_part_of_a_study_or_a_run(fair, study, name):
    assert (
        "belongs to a stored run or study" in fair("compare", study, "--out", study / name, status=2).stderr
    )
    for _ in range(2):
        fair("compare", study, "--out", Path(name).name)


def test_mistakes_in_python(study):
    for sources, options, message in [
        ([], {}, "nothing to compare"),
        ([3], {}, "Cannot compare 3"),
        ([study], {"fairness": "tpr_gapp"}, "Did you mean 'tpr_gap'"),
        ([study], {"performance": "tpr_gap"}, "does not measure performance"),
        ([study], {"performance": len}, "a name or a fair_core.Metric"),
    ]:
        with pytest.raises(FairError, match=message):
            compare(*sources, **options)


def test_a_table_may_leave_out_setting_and_seed_and_call_a_method_none(tmp_path):
    table = results(*[("none", "", 0, 0.8, 0.9, 0.8, 0.9)] * 2).drop(columns=["setting", "seed"])
    table.to_csv(tmp_path / "runs.csv", index=False)
    assert compare(tmp_path / "runs.csv").table[["method", "seeds"]].to_numpy().tolist() == [["none", 2]]


def test_a_table_beside_runs_cannot_be_checked_and_says_so(study):
    comparison = compare(study, results(("theirs", "", 0, 0.99, 0.99, 0.9, 0.9)))
    assert (comparison.table["method"][0], comparison.deployment) == ("theirs", None)
    assert "does not say what data" in comparison.notes[0]
