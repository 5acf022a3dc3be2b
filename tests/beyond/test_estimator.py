import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from beyond.skewed import skewed
from fairlearn.metrics import demographic_parity_difference, equal_opportunity_difference
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from fair_core import FairError, collect_notes, dto_scorer
from fair_methods import ThresholdsClassifier

X, Y, G = skewed(rows=4000).values()
NEW_X, NEW_Y, NEW_G = skewed(rows=8000, seed=1).values()


def opportunity(predictions):
    return equal_opportunity_difference(NEW_Y, predictions, sensitive_features=NEW_G)


@pytest.mark.parametrize("base", [LogisticRegression(), LinearSVC()], ids=repr)
@pytest.mark.parametrize("group", ["inferred", "recorded"])
def test_it_closes_the_difference_that_fairlearn_measures(base, group):
    model = ThresholdsClassifier(base, fairness="tpr_difference", group=group).fit(X, Y, protected=G)
    predictions = model.predict(NEW_X, protected=NEW_G if group == "recorded" else None)
    assert opportunity(predictions) < 0.06 < 0.2 < opportunity(model.estimator_.predict(NEW_X))


def test_demographic_parity():
    model = ThresholdsClassifier(LogisticRegression(), fairness="positive_rate_gap", strength=5)
    (x, y, g), (new_x, new_y, new_g) = (skewed(seed=seed, skew=0.3).values() for seed in (0, 1))
    predictions = model.fit(x, y, protected=g).predict(new_x)
    assert demographic_parity_difference(new_y, predictions, sensitive_features=new_g) < 0.04


def test_the_offsets_are_fitted_on_scores_that_the_estimator_did_not_learn():
    memoriser = RandomForestClassifier(30, random_state=0)
    model = ThresholdsClassifier(memoriser, cv=3).fit(X, Y, protected=G)
    assert opportunity(model.predict(NEW_X)) < 0.6 * opportunity(model.estimator_.predict(NEW_X))


def test_a_prefit_estimator_is_untouched_at_strength_0_and_keeps_its_rate_under_a_threshold():
    base = LogisticRegression().fit(*list(skewed(seed=2).values())[:2])
    off = ThresholdsClassifier(base, cv="prefit", strength=0).fit(X, Y, protected=G)
    assert off.estimator_ is base
    np.testing.assert_array_equal(off.predict(NEW_X), base.predict(NEW_X))
    strict = ThresholdsClassifier(base, cv="prefit", threshold=0.8).fit(X, Y, protected=G).predict(NEW_X)
    assert strict.mean() == pytest.approx((base.predict_proba(NEW_X)[:, 1] >= 0.8).mean(), abs=0.02)
    assert opportunity(strict) < 0.08


def test_a_frame_with_text_columns_named_labels_and_missing_groups():
    def frame(x):
        return pd.DataFrame(
            {"a": x[:, 0], "b": x[:, 1], "area": np.where(x[:, 3] > x[:, 2], "north", "south")}
        )

    encoder = make_column_transformer((OneHotEncoder(), ["area"]), remainder="passthrough")
    groups = pd.Series(np.array(["f", "m"])[G], name="sex").mask(np.arange(len(G)) % 2 == 0)
    model = ThresholdsClassifier(make_pipeline(encoder, LogisticRegression()))
    model = pickle.loads(pickle.dumps(model.fit(frame(X), np.array(["no", "yes"])[Y], protected=groups)))
    assert (list(model.offsets_.index), list(model.offsets_.columns)) == (["f", "m"], ["no", "yes"])
    assert opportunity((model.predict(frame(NEW_X)) == "yes").astype(int)) < 0.08


def test_texts_need_a_probe_that_reads_them():
    def texts(x):
        return [f"{'he' if row[3] > row[2] else 'she'} level{round(row[1] - row[0]) + 20}" for row in x]

    base = make_pipeline(CountVectorizer(), LogisticRegression())
    with pytest.raises(FairError, match="probe="):
        ThresholdsClassifier(base).fit(texts(X), Y, protected=G)
    assert (
        opportunity(
            ThresholdsClassifier(base, probe=base).fit(texts(X), Y, protected=G).predict(texts(NEW_X))
        )
        < 0.08
    )


def test_a_search_routes_the_groups_through_a_pipeline():
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), ThresholdsClassifier(LogisticRegression(), cv=2))
        grid = {"thresholdsclassifier__strength": [0, 1]}
        search = GridSearchCV(pipeline, grid, scoring=dto_scorer(), cv=2).fit(X, Y, protected=G)
    assert search.best_params_ == {"thresholdsclassifier__strength": 1}


@pytest.mark.parametrize(
    ("arguments", "protected", "message"),
    [
        ({}, None, "group is needed"),
        ({}, np.zeros(len(Y)), "only group"),
        ({}, G[:10], "one group a row"),
        ({"fairness": "ppv_gap"}, G, "fairness='ppv_gap'"),
        ({"strength": -1, "group": "true"}, G, "strength=-1.*group='true'"),
        ({"cv": "prefit", "estimator": DecisionTreeClassifier().fit(X, Y + 1)}, G, "classes are 1, 2"),
        ({"estimator": StandardScaler()}, G, "gives no scores"),
        ({"estimator": LinearSVC(), "threshold": 0.3}, G, "threshold needs"),
    ],
)
def test_mistakes_are_named(arguments, protected, message):
    with pytest.raises(FairError, match=message):
        ThresholdsClassifier(**{"estimator": LogisticRegression()} | arguments).fit(X, Y, protected=protected)


def test_it_needs_no_torch():
    code = "import sys; from fair_methods import ThresholdsClassifier; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def with_group_column(x, groups):
    return pd.DataFrame(x).add_prefix("x").assign(region=np.where(groups == groups[0], "north", "south"))


def test_a_named_protected_column_is_no_input():
    frame = with_group_column(X, G)
    named = ThresholdsClassifier(LogisticRegression(), protected="region").fit(frame, Y)
    apart = ThresholdsClassifier(LogisticRegression()).fit(frame.iloc[:, :-1], Y, protected=frame["region"])
    expected = apart.predict_proba(frame.iloc[:, :-1])
    for rows in (frame, frame.assign(region="north"), frame.iloc[:, :-1]):
        np.testing.assert_allclose(named.predict_proba(rows), expected)


@pytest.mark.parametrize("with_column", [False, True])
def test_a_prefit_estimator_gets_the_columns_that_it_was_fitted_with(with_column):
    frame = pd.DataFrame(X).add_prefix("x").assign(region=G)
    base = LogisticRegression().fit(frame if with_column else frame.iloc[:, :-1], Y)
    model = ThresholdsClassifier(base, cv="prefit", protected="region", strength=0)
    with collect_notes() as notes:
        model.fit(frame, Y)
    assert (model.predict(frame) == base.predict(frame[base.feature_names_in_])).all()
    assert ("The estimator was fitted with region as an input." in notes) == with_column


def test_offsets_from_a_few_rows_get_a_caution():
    groups = np.where(np.arange(len(Y)) < 60, G, np.nan)
    fewest = pd.crosstab(Y[:60], G[:60]).loc[1].min()
    with collect_notes() as notes:
        ThresholdsClassifier(LogisticRegression(), fairness="tpr_difference").fit(X, Y, protected=groups)
    assert f"as few as {fewest} of a group's rows" in notes[0]
