import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline

from fair_core import FairError, dto_scorer, fairness_scorer


class Echo(ClassifierMixin, BaseEstimator):
    def predict(self, X):
        return np.asarray(X)


def scored(scorer, labels, predictions, groups):
    return scorer(Echo(), predictions, labels, protected=groups)


def test_a_case_worked_by_hand():
    case = [1, 2, 1, 2], [1, 2, 1, 1], list("aabb")
    assert scored(fairness_scorer(guard=False), *case) == pytest.approx(1 - math.sqrt(0.5))
    assert scored(dto_scorer(guard=False), *case) == pytest.approx(-math.hypot(0.25, math.sqrt(0.5)))
    for positive, fairness in [(1, 1), (2, 0)]:
        assert scored(fairness_scorer("tpr_difference", positive=positive, guard=False), *case) == fairness


def test_unknown_groups_count_in_performance_alone():
    case = [0, 1, 0, 1, 1], [0, 1, 0, 1, 0], ["a", "a", "b", "b", None]
    assert scored(fairness_scorer(guard=False), *case) == 1
    assert scored(dto_scorer(guard=False), *case) == pytest.approx(-0.2)


def test_one_group_alone_never_reads_as_fair():
    assert math.isnan(scored(fairness_scorer(guard=False), [0, 1], [0, 1], ["a", "a"]))


def test_several_columns_are_scored_by_their_intersection():
    groups = pd.DataFrame({"sex": list("ffmm") * 2, "town": list("xyxy") * 2})
    labels, predictions = [0] * 4 + [1] * 4, [0] * 4 + [1, 0, 0, 1]
    scorer = fairness_scorer("tpr_difference", guard=False)
    assert [scored(scorer, labels, predictions, g) for g in (groups["sex"], groups["town"], groups)] == [
        1,
        1,
        0,
    ]


def test_a_lopsided_label_is_scored_by_balanced_accuracy():
    labels, predictions = np.tile([0] * 18 + [1, 1], 20), np.tile([0] * 19 + [1], 20)
    expected = balanced_accuracy_score(labels, predictions) - 1
    assert scored(dto_scorer(), labels, predictions, np.repeat(["a", "b"], 200)) == pytest.approx(expected)


def test_performance_may_need_the_probabilities(loans):
    X, y, groups = loans[0][["debt_ratio", "years_in_job"]], *loans[1:]
    model = LogisticRegression().fit(X, y)
    area = roc_auc_score(y, model.predict_proba(X)[:, 1])
    fairness = fairness_scorer()(model, X, y, protected=groups)
    scorer = pickle.loads(pickle.dumps(dto_scorer(performance="roc_auc")))
    assert scorer(model, X, y, protected=groups) == pytest.approx(-math.hypot(1 - area, 1 - fairness))


@pytest.mark.filterwarnings("ignore:One or more of the test scores are non-finite")
@pytest.mark.parametrize(("guard", "winner"), [(True, LogisticRegression), (False, DummyClassifier)])
def test_a_model_that_learned_nothing_does_not_win_a_search(loans, routing, guard, winner):
    X, y, groups = loans
    grid = {"model": [DummyClassifier(), LogisticRegression()]}
    search = GridSearchCV(
        Pipeline([("model", DummyClassifier())]), grid, scoring=fairness_scorer(guard=guard)
    )
    assert type(search.fit(X[["debt_ratio"]], y, protected=groups).best_params_["model"]) is winner


def test_missing_groups_and_wrong_metrics_name_the_cure(loans):
    X, y, _ = loans
    with pytest.raises(FairError, match="enable_metadata_routing=True"):
        cross_val_score(LogisticRegression(), X[["debt_ratio"]], y, scoring=dto_scorer(), error_score="raise")
    with pytest.raises(FairError, match="Did you mean 'tpr_gap'"):
        fairness_scorer("tpr_gp")
