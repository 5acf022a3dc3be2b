"""What `audit` takes, and what it refuses."""

import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fair_analysis import audit
from fair_analysis.auditing.reports import WRITERS
from fair_core import FairError

NAMED = {"label": "y", "score": "score", "threshold": 0.5, "protected": ["sex", "region"], "weight": "weight"}


def same(result, expected):
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame())


def messy_forms(frame):
    plain, european = frame.to_csv(index=False), frame.to_csv(index=False, sep=";", decimal=",")
    book, parquet = io.BytesIO(), io.BytesIO()
    frame.to_excel(book, index=False, startrow=2)
    frame.assign(y=frame["y"].astype(float), sex=frame["sex"].astype("category")).to_parquet(parquet)
    respelled = frame.assign(sex=frame["sex"].mask(frame.index % 7 == 0, frame["sex"].str.lower() + " "))
    return {
        "european.csv": european.replace("\n", "\r\n").encode("cp1252"),
        "utf16.txt": frame.to_csv(index=False, sep="\t").encode("utf-16"),
        "titled.csv": ("Loans\n\n" + plain.replace("\n", "\n\n", 5)).encode("utf-8-sig"),
        "indexed.csv.gz": gzip.compress(frame.to_csv().encode()),
        "respelled.csv": respelled.rename(columns={"y": " Y", "score": "SCORE "})
        .to_csv(index=False)
        .encode(),
        "reversed.jsonl": frame[::-1].to_json(orient="records", lines=True).encode(),
        "book.xlsx": book.getvalue(),
        "typed.parquet": parquet.getvalue(),
    }


def test_messy_files_give_the_clean_tables_result(loans, tmp_path):
    clean = audit(loans, **NAMED)
    for name, content in messy_forms(loans).items():
        (tmp_path / name).write_bytes(content)
        same(audit(tmp_path / name, **NAMED), clean)
    assert "merged the spellings" in audit(tmp_path / "respelled.csv", **NAMED).notes[0]


def test_names_arrays_and_series_can_be_mixed(loans, tmp_path):
    expected = audit(loans, **NAMED)
    arrays = {role: loans[NAMED[role]].to_numpy() for role in ("label", "score", "weight")}
    loans.to_csv(tmp_path / "loans.csv", index=False)
    for data, changes in [
        (None, arrays | {"protected": loans[["sex", "region"]]}),
        (None, arrays | {"protected": {"sex": list(loans["sex"]), "region": loans["region"].to_numpy()}}),
        (None, arrays | {"protected": [loans["sex"], loans["region"]]}),
        (loans, {"score": list(loans["score"]), "protected": ["sex", loans["region"], "SEX"]}),
        (loans.to_dict("list"), {"label": loans[["y"]]}),
        (tmp_path / "loans.csv", {"score": arrays["score"][:, None]}),
    ]:
        same(audit(data, **NAMED | changes), expected)


def test_series_are_paired_by_their_index(loans):
    shuffled = loans.sample(frac=1, random_state=0)
    expected = audit(loans, label="y", prediction="p", protected="sex")
    for result in (
        audit(label=shuffled["y"], prediction=loans["p"], protected=loans["sex"][::-1]),
        audit(shuffled, label="y", prediction=loans["p"], protected="sex"),
    ):
        same(result, expected)
        assert "by their index" in result.notes[0]


def test_series_that_cannot_be_paired_are_refused(loans):
    test = loans.sample(100, random_state=0)
    with pytest.raises(FairError, match="different indexes"):
        audit(test, label="y", prediction=pd.Series(test["p"].to_numpy()), protected="sex")
    with pytest.raises(FairError, match="different indexes"):
        audit(label=test["y"].sort_index(), prediction=test["p"].to_numpy(), protected=test["sex"])


def test_a_group_called_na_or_unknown_is_a_group(tmp_path):
    (tmp_path / "t.csv").write_text("g,p\nNA,1\nEU,0\nunknown,1\n,0\n?,1\nEU,\n")
    result = audit(tmp_path / "t.csv", prediction="p", protected="g")
    found = result.to_dict()["attributes"]["g"]
    assert (result.rows, list(found["groups"]), found["unknown"]) == (5, ["EU", "NA", "unknown"], 2)
    assert "Left out 1 row with no prediction or score." in result.notes


def test_a_batch_in_which_nobody_is_selected_has_rates_of_zero():
    result = audit(prediction=["no"] * 4, protected=list("aabb"))
    assert result.groups["selection_rate"].tolist() == [0, 0]
    assert result.failures("impact_ratio<0.8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"prediction": "p"}, "one of --prediction"),
        ({"score": None, "prediction": "p"}, "--threshold applies to scores"),
        ({"score": None, "threshold": None, "prediction": "score"}, "with --score instead"),
        (
            {"score": None, "threshold": None, "prediction": "sex"},
            "share no value. 'y' has 0, 1; 'sex' has Female, Male",
        ),
        ({"threshold": float("nan")}, "as a threshold"),
        ({"label": "sex"}, "--positive: Female, Male"),
        ({"label": "yy"}, "Did you mean 'y'"),
        ({"label": [None] * 600}, "is empty"),
        ({"label": [0, 1]}, "differ in length"),
        ({"positive": "maybe"}, "The classes: 0, 1"),
        ({"favourable": "maybe"}, "The classes: 0, 1"),
        ({"protected": ()}, "--protected"),
        ({"protected": "age"}, "--cut age="),
        ({"cut": {"age": [40]}}, "no label, prediction or protected column"),
        ({"protected": "age", "cut": {"age": "old"}}, "rising numbers"),
        ({"protected": "age", "cut": "age=40"}, "edges by column"),
        ({"score": "sex"}, "is not a number"),
        ({"score": np.zeros((600, 2))}, "that of the positive class"),
        ({"score": np.r_[np.zeros(599), np.inf]}, "row 600 .* infinite"),
        ({"weight": np.r_[1, -1, np.ones(598)]}, "row 2 .* finite weight"),
        ({"weight": np.r_[np.nan, np.ones(599)]}, "row 1 .* finite weight"),
        ({"weight": np.zeros(600)}, "no scores in rows that count"),
        *(({"min_group": text}, "--min-group") for text in ("-1", "0.02", "101%", "nan", "inf", "few", "")),
    ],
)
def test_a_mistake_gets_its_cause_and_cure(loans, changes, message):
    with pytest.raises(FairError, match=message):
        audit(loans, **NAMED | changes)


def test_names_need_a_table_and_an_id_is_no_group():
    with pytest.raises(FairError, match="there is no table"):
        audit(prediction="p", protected=[1, 2])
    with pytest.raises(FairError, match=r"Cannot audit by 'group'.* too many"):
        audit(prediction=[1] * 6000, protected=[f"person {n}" for n in range(6000)])


CLASSES = st.sampled_from([0, 1, 1, "2", "yes", None])
ROW = st.tuples(
    st.sampled_from(["a", "a", "b", "c", None]),
    st.sampled_from(["x", None]),
    CLASSES,
    CLASSES,
    st.sampled_from([0.0, 0.5, 1.0, -3e300, None]),
    st.sampled_from([0, 1, 0.1, 1e-9, 1e9]),
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    st.lists(ROW, min_size=1, max_size=12),
    st.sampled_from([{"prediction": "p"}, {"score": "s"}, {"score": "s", "threshold": 0.5}]),
    st.fixed_dictionaries(
        {"protected": st.sampled_from(["g", "g", ["g", "h"]])},
        optional={
            "label": st.just("y"),
            "weight": st.just("w"),
            "positive": st.sampled_from([0, 1]),
            "favourable": st.just(0),
            "min_group": st.just(0),
        },
    ),
)
def test_any_small_table_is_reported_or_refused(rows, output, options):
    try:
        result = audit(pd.DataFrame(rows, columns=list("ghypsw")), **output, **options)
    except FairError:
        return
    figures = result.to_frame().dropna(subset="low")
    assert (figures["low"] - 1e-9 <= figures["value"]).all()
    assert (figures["value"] <= figures["high"] + 1e-9).all()
    for text in (str(result), WRITERS[".md"](result), WRITERS[".json"](result)):
        assert "nan" not in text.lower()


def test_an_audit_never_imports_torch_and_help_imports_no_numpy(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv")
    script = """
import sys
from fair_core.cli.main import main
main(["audit", "--help"], standalone_mode=False)
assert "numpy" not in sys.modules
main("audit loans.csv --score score --label y --protected sex --out a.html".split(), standalone_mode=False)
assert not {"torch", "sklearn", "scipy", "matplotlib"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
