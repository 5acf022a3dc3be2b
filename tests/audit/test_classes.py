"""Which labels and predictions are the same class."""

import numpy as np
import pytest

import fair_core
from fair_analysis import audit
from fair_analysis.auditing.checks import Check
from fair_core import FairError


@pytest.mark.parametrize(("labels", "predictions"), [((0, 1), (False, True)), (("no", "yes"), (0, 1))])
def test_truth_values_are_the_same_classes(loans, labels, predictions):
    spelled = loans.assign(y=np.array(labels)[loans.y], p=np.array(predictions)[loans.p])
    found, plain = (audit(data, label="y", prediction="p", protected="sex") for data in (spelled, loans))
    assert found.metrics.equals(plain.metrics)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"p": t.p + 1}, "share only one value"),
        (lambda t: {"p": np.ceil(t.score * 10)}, "share only one value.*--score"),
        (lambda t: {"p": t.p + 1, "y": np.array(["no", "yes"])[t.y]}, "share no value"),
        (lambda t: {"p": t.p.mask(t.p == 0)}, "either '1' or empty"),
        (lambda t: {"y": t.y.mask(t.index == 599, 300)}, "but for '300' at row"),
    ],
)
def test_classes_that_would_give_wrong_figures_are_refused(loans, change, message):
    with pytest.raises(FairError, match=message):
        audit(loans.assign(**change(loans)), label="y", prediction="p", protected="sex")


def test_fail_if_takes_a_rates_complement():
    assert Check.parse("fnr_difference>0.1").figure == "tpr_difference"
    assert Check.parse("tnr_gap_low>0.1").figure == "fpr_gap"


def test_a_runs_audit_names_its_label_and_the_source_of_its_scores(loans):
    run = fair_core.run(loans, label="y", protected="sex", score="score")
    scope = audit(run).scope
    assert scope.outcomes == ("y = 0", "y = 1")
    assert "derives from “score”" in scope.rule
