"""What an audit prints and writes, and `--fail-if`."""

import csv
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.cells import cell_len
from rich.console import Console

from fair_analysis import audit
from fair_core import FairError

SCORED = ("loans.csv", "--score", "score", "--threshold", 0.5, "--label", "y", "--protected", "sex")
OUT = ("--out", "r.html", "--out", "r.md", "--out", "r.csv", "--out", "r.json")
NAMES = [
    "<script>alert(1)</script>",
    '"><img src=x>',
    "[red]a[/b] :cat:",
    "=1+1",
    "$x$ | *y*",
    "{{ 7*7 }} {0}",
]


@pytest.fixture
def command(fair, loans):
    loans.to_csv("loans.csv", index=False)
    return lambda *arguments, status=0: fair("audit", *SCORED, *arguments, status=status)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= set(dict(attributes))

    def handle_data(self, text):
        self.texts.append(text.strip())


def test_json_has_the_fixed_shape(command):
    found = command("--protected", "age", "--cut", "age=40", "--json", *OUT).json
    assert found["rows"] == 600
    assert list(found["attributes"]) == ["sex", "age", "sex × age"]
    both = found["attributes"]["sex × age"]
    assert both["unknown"] == 0
    metrics = "performance fairness dto accuracy balanced_accuracy macro_f1 roc_auc tpr_gap fpr_gap ppv_gap "
    metrics += "npv_gap positive_rate_gap tpr_difference fpr_difference positive_rate_difference worst_group"
    assert all(0 < both["metrics"][name] < 1 for name in [*metrics.split(), "max_violation"])
    group = both["groups"]["Female × <40"]
    for name in ["selection_rate", "impact_ratio", "tpr", "fpr", "ppv", "npv", "accuracy", "roc_auc"]:
        low, high = group["intervals"][name]
        assert low < group[name] == group["classes"]["1"][name] < high
    gaps = [name for name in both["metrics"] if name.endswith(("_gap", "_difference"))]
    assert set(gaps) == set(both["chance"]) < set(both["intervals"])
    assert json.loads(Path("r.json").read_text()) == found


def test_every_report_gives_the_same_figures(command):
    printed = command(*OUT).stdout
    fpr = json.loads(Path("r.json").read_text())["attributes"]["sex"]["groups"]["Male"]["fpr"]
    for text in (printed, Path("r.html").read_text("utf-8"), Path("r.md").read_text("utf-8")):
        assert f"{fpr:.1%} for Male" in text
        assert "Female is flagged" in text
        assert "compliant" not in text.lower()
    table = pd.read_csv("r.csv")
    assert table.query("group == 'Male' and `class` == 1 and figure == 'fpr'")[
        "value"
    ].item() == pytest.approx(fpr)


def test_the_html_report_is_self_contained_and_opens_with_the_findings(command):
    command("--out", "r.html")
    html = Path("r.html").read_text("utf-8")
    assert (
        html.index("Female is flagged") < html.index("<figure>") < html.index("<svg") < html.index("<table>")
    )
    assert not Page(html).attributes & {"src", "href"}
    assert not re.search(r"url\(|@import|\bnan\b", html)


def test_names_stay_text_everywhere(fair):
    rng = np.random.default_rng(0)
    groups, labels = np.repeat([*NAMES, "\x1b[2J"], 60), rng.choice(NAMES[:2], 420)
    frame = pd.DataFrame({NAMES[2]: groups, NAMES[5]: labels, "s": rng.random(420) + (groups == NAMES[0])})
    frame.to_parquet("t.parquet")
    columns = ("--protected", NAMES[2], "--label", NAMES[5], "--score", "s", "--threshold", 0.6)
    printed = fair("audit", "t.parquet", *columns, "--positive", NAMES[0], *OUT).stdout
    assert all(name in printed for name in NAMES)
    assert "\x1b" not in printed
    markdown = MarkdownIt().enable("table").render(Path("r.md").read_text("utf-8"))
    for page in (Page(Path("r.html").read_text("utf-8")), Page(markdown)):
        assert not page.tags & {"script", "img", "em", "a"}
        assert set(NAMES) <= set(page.texts)
    with Path("r.csv").open(encoding="utf-8-sig") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+1" in cells
    assert "=1+1" not in cells


def test_reports_hold_no_input_rows(fair, loans):
    loans = loans.assign(name=[f"secret{n}" for n in loans.index], score=loans["score"] + 1.234e-7)
    loans.to_csv("loans.csv", index=False)
    fair("audit", *SCORED, "--protected", "region", *OUT)
    for path in OUT[1::2]:
        text = Path(path).read_text("utf-8")
        assert "secret" not in text
        assert sum(f"{score:.10f}" in text for score in loans["score"]) < 10  # A mean can equal a score.


@pytest.mark.parametrize("width", [60, 80, 120])
def test_the_terminal_report_fits_and_cuts_no_figure(loans, width):
    loans["region"] += " of a long name"
    result = audit(loans, label="y", score="score", threshold=0.5, protected=["sex", "region"])
    console = Console(width=width)
    with console.capture() as capture:
        console.print(result)

    def figures(text):
        return sorted(re.findall(r"\d+\.\d+–[\d.]+|\d+\.\d%", text))

    assert max(map(cell_len, capture.get().splitlines())) <= width
    assert figures(capture.get()) == figures(str(result))
    assert "…" not in capture.get()


def test_a_notebook_shows_the_report_without_restyling_itself(loans):
    result = audit(loans, prediction="p", protected="sex")
    html = result._repr_html_()
    assert "<body" not in html and "mathjax_ignore" in html
    assert "Female is flagged" in html
    assert all(rule.startswith(".fair-audit") for rule in re.findall(r"^.*\{.*\}$", html, re.MULTILINE))
    assert repr(result).startswith("<Audit of 600 rows. By sex, ")


def test_a_report_never_replaces_its_input_or_takes_an_unknown_format(command):
    assert "its own input" in command("--out", "loans.csv", status=2).stderr
    assert ".html, .md, .csv, .json" in command("--out", "r.html", "--out", "r.pdf", status=2).stderr
    assert [path.name for path in Path().iterdir()] == ["loans.csv"]


def test_fail_if_sets_the_status_and_still_reports(command):
    command("--fail-if", "tpr_difference>0.9", "--fail-if", "accuracy < 50%")
    failed = command(
        "--fail-if", "tpr_difference>0.9", "--fail-if", "fpr_difference>0.1", "--json", *OUT, status=1
    )
    assert "Failed fpr_difference>0.1: by sex" in failed.stderr
    assert failed.json == json.loads(Path("r.json").read_text())
    assert "Did you mean 'tpr_difference'" in command("--fail-if", "tpr_diference>0.1", status=2).stderr


@pytest.fixture(scope="module")
def tenth():
    """TPR is 0.4 and 0.3, whose difference in floats is just over 0.1. There are no negatives."""
    predictions = np.repeat([1, 0, 1, 0], [40, 60, 30, 70])
    return audit(label=[1] * 200, prediction=predictions, protected=np.repeat(["a", "b"], 100))


@pytest.mark.parametrize(
    ("test", "fails"),
    [
        ("tpr_difference>0.1", False),
        ("tpr_difference>=0.1", True),
        (" TPR_difference > 9.9% ", True),
        ("tpr_difference_low>0", False),
        ("tpr_difference_high>.2", True),
        ("impact_ratio<8e-1", True),
        ("impact_ratio<=0.7", False),
        ("fpr_difference>1", True),
        ("fpr_difference<0", True),
        ("roc_auc<0.5", True),
    ],
)
def test_a_test_fails_where_it_holds_or_is_undefined(tenth, test, fails):
    assert bool(tenth.failures(test)) == fails


@pytest.mark.parametrize(
    "test",
    ["", "tpr_gap", "tpr_gap=0.1", "tpr_gap>10", "tpr_gap>nan", "dto_low>0", "9" * 10**5],
    ids=lambda test: test[:20],
)
def test_a_test_that_cannot_be_meant_is_refused(tenth, test):
    with pytest.raises(FairError, match="--fail-if"):
        tenth.failures(test)


def near_tests():
    names = st.sampled_from(["tpr_gap", "dto", "impact_ratio", "roc_auc", "accuracy_low", "_high", "İ"])
    signs, numbers = (
        st.sampled_from([">", "<=", " >= ", "=", "><", ""]),
        st.text("0123456789.e-% ٣²\0", max_size=6),
    )
    return st.tuples(names, signs, numbers | st.floats().map(str)).map("".join)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.text() | near_tests())
def test_any_test_is_answered_or_refused(tenth, test):
    try:
        answer = tenth.failures(test)
    except FairError as error:
        assert "--fail-if" in str(error)
    else:
        assert re.search("[<>]", test)
        assert len(answer) <= 1


def test_a_pipe_with_a_legacy_encoding_gets_the_report(fair_process, loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv")
    assert "Female is flagged" in fair_process("audit", *SCORED, env={"PYTHONIOENCODING": "cp1252"}).stdout
