import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import fair_core
from fair_core import FairClassifier, FairError, dto_scorer, fairness_scorer
from fair_core.encoding import ModuleBackbone

SMALL = {"head.width": 16, "train.epochs": 6, "train.batch_size": 128, "train.learning_rate": 0.02}


def small(methods=None, **parameters):
    return FairClassifier(methods, set=SMALL, **parameters)


def pipeline(classifier):
    encoder = make_column_transformer((OneHotEncoder(), ["district"]), remainder=StandardScaler())
    return make_pipeline(encoder, classifier)


@pytest.mark.filterwarnings("ignore:No groups were given")
@parametrize_with_checks([small(), small(["bteo", "gate", "inlp"])])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked_as_scikit_learn_does():
    check_dataframe_column_names_consistency("FairClassifier", small())


def test_it_trains_the_model_that_run_trains(loans):
    X, y, groups = loans
    frame = X.assign(repaid=y, region=groups)
    arguments = {"label": "repaid", "protected": "region", "methods": "adv", "set": SMALL, "seed": 3}
    run = fair_core.run(frame[:2000], test=frame[2000:], **arguments)
    model = small("adv", random_state=3).fit(X[:2000], y[:2000], protected=groups[:2000])
    assert model.run_.dev == run.dev
    assert model.predict(X[2000:]).tolist() == run.test_scores["prediction"].tolist()
    assert np.allclose(model.predict_proba(X[2000:])[:, 1], run.test_scores["probability:yes"], atol=1e-6)


def test_no_row_is_kept_for_a_test(loans):
    X, y, groups = loans
    run = small().fit(X, y, protected=groups).run_
    assert run.record["rows"] == {"train": 2400, "dev": 600, "test": 0}
    assert np.isnan(run.test["accuracy"])
    assert run.notes == [] and "dev performance 0.8" in repr(run)
    crossed = small().set_params(train__folds=2).fit(X, y, protected=groups).run_
    assert crossed.record["rows"]["train"] == 3000


def test_a_units_rows_stay_on_one_side_and_a_search_routes_them(loans, routing):
    X, y, groups = loans
    unit = np.repeat(range(5), [100, 200, 400, 800, 1500])
    assert small().fit(X, y, unit=unit).run_.record["rows"]["dev"] in np.bincount(unit)
    passed = {"protected": groups, "unit": unit}
    every = [(np.arange(3000), np.arange(100))]
    [fitted] = cross_validate(pipeline(small()), X, y, params=passed, cv=every, return_estimator=True)[
        "estimator"
    ]
    assert fitted[-1].run_.record["rows"]["dev"] in np.bincount(unit)
    assert fitted[-1].run_.protected == ["region"]
    with pytest.raises(FairError, match="differ in length"):
        small().fit(X, y, unit=unit[:10])


def test_a_method_makes_held_out_predictions_fairer(loans):
    X, y, groups = loans
    plain, balanced = (
        fairness_scorer()(
            small(methods).fit(X[:1500], y[:1500], protected=groups[:1500]),
            *(X[1500:], y[1500:]),
            protected=groups[1500:],
        )
        for methods in (None, "bteo")
    )
    assert balanced > plain + 0.15


def test_a_search_routes_the_groups_through_a_pipeline(loans, routing):
    X, y, groups = loans
    grid = {"fairclassifier__bteo__strength": [0, 1]}
    search = GridSearchCV(pipeline(small("bteo")), grid, scoring=dto_scorer(), cv=GroupKFold(2))
    search.fit(X, y, protected=groups, groups=np.arange(len(X)) // 10)
    assert search.best_params_ == {"fairclassifier__bteo__strength": 1}
    assert search.best_estimator_[-1].run_.config["bteo"]["strength"] == 1
    assert "bteo.strength" not in SMALL


@pytest.mark.parametrize("alias", ["protected", "region"])
def test_a_model_that_reads_the_group_is_routed_it_at_prediction(loans, routing, alias):
    X, y, groups = loans
    model = small("gate").set_fit_request(protected=alias).set_predict_request(protected=alias)
    scorer = fairness_scorer().set_score_request(protected=alias)
    halves = [(np.arange(1500), np.arange(1500, 3000))]
    for estimator in (model, pipeline(model)):
        result = cross_validate(
            *(estimator, X, y),
            scoring={"fairness": scorer},
            params={alias: groups},
            cv=halves,
            return_estimator=True,
            error_score="raise",
        )
        [fitted] = result["estimator"]
        key = "protected" if estimator is model else alias
        right = fitted.predict(X[1500:], **{key: groups[1500:]}) == y[1500:]
        recalls = right.groupby([y[1500:], groups[1500:]]).mean().unstack()
        gap = np.sqrt(((recalls["A"] - recalls["B"]) ** 2).mean())
        assert result["test_fairness"] == pytest.approx([1 - gap])


def test_the_default_score_is_routed_the_group_too(loans, routing):
    X, y, groups = loans
    result = cross_validate(pipeline(small("gate")), X, y, params={"protected": groups}, cv=2)
    assert result["test_score"].min() > 0.8


def test_a_model_that_reads_the_group_never_predicts_without_it(loans):
    X, y, groups = loans
    model = small("gate").fit(X, y, protected=groups)
    with pytest.raises(FairError, match=r"gate predicts with each row's group \(region\)"):
        model.predict(X)
    swapped = groups.map({"A": "B", "B": "A"})
    assert (model.predict(X, protected=groups) != model.predict(X, protected=swapped)).any()


def test_named_columns_need_no_routing_and_are_no_inputs(loans):
    X, y, groups = loans
    frame = X.assign(region=groups)
    search = GridSearchCV(
        small(protected="region"), {"methods": ["gate"]}, scoring=dto_scorer(protected="region"), cv=2
    ).fit(frame, y)
    assert search.best_estimator_.run_.record["inputs"] == list(X)
    passed = small("gate").fit(X, y, protected=groups)
    assert np.array_equal(search.predict_proba(frame), passed.predict_proba(X, protected=groups))


def test_groups_come_in_any_form_and_are_matched_by_name(loans):
    X, y, groups = loans
    both = pd.DataFrame({"region": groups, "senior": X["years_in_job"] > 3})
    model = small("gate").fit(X, y, protected=both)
    assert len(model.run_.record["groups"]) == 4
    expected = model.predict_proba(X, protected=both)
    for form in (both[["senior", "region"]], both.to_numpy(), both.to_numpy().tolist(), dict(both.items())):
        assert np.array_equal(model.predict_proba(X, protected=form), expected)


def test_a_measurement_is_cut_even_if_it_is_an_input_too(loans):
    X, y, _ = loans
    with pytest.raises(FairError, match="looks like a measurement"):
        small().fit(X, y, protected=X["income"])
    run = small(cut={"income": [30000]}).fit(X, y, protected=X["income"]).run_
    assert run.record["groups"] == ["<30000", "≥30000"]
    assert run.record["inputs"] == list(X)


@pytest.mark.parametrize("names", [(10, 9), (True, False), ("b", "A"), (-1.0, 1.0), ("10", "9")])
def test_probabilities_follow_the_classes_whatever_their_type(loans, names):
    X, y, _ = loans
    y = np.where(y == "yes", *names)
    model = small().fit(X, y)
    predictions = model.predict(X)
    assert predictions.dtype == y.dtype and (predictions == y).mean() > 0.8
    assert np.array_equal(model.classes_[model.predict_proba(X).argmax(1)], predictions)


def test_columns_called_like_roles_are_inputs(loans):
    X, y, groups = loans
    renamed = X.set_axis(["class", "group", "debt_ratio", "split"], axis=1)
    models = [small().fit(frame, y, protected=groups.to_numpy()) for frame in (X, renamed)]
    assert np.array_equal(models[0].predict_proba(X), models[1].predict_proba(renamed))


def test_a_frame_may_have_empty_cells_and_unknown_groups(loans):
    X, y, groups = loans
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.05)
    model = small("bteo").fit(X, y, protected=groups.mask(X.index % 7 == 0))
    assert model.score(X, y) > 0.7


def test_a_backbone_takes_arrays_of_any_shape():
    images = np.random.default_rng(0).normal(size=(400, 1, 2, 2))
    y = images[:, 0, 0, 0] > 0
    assert small(backbone=ModuleBackbone(torch.nn.Flatten())).fit(images, y).score(images, y) > 0.9


def test_a_backbone_takes_a_list_of_texts():
    texts, y = ["no", "certainly"] * 200, [0, 1] * 200
    lengths = ModuleBackbone(torch.nn.Identity(), lambda batch: torch.tensor([len(t) - 5.0 for t in batch]))
    model = small("bteo", backbone=lengths).fit(texts, y, protected=list("aabb") * 100)
    assert model.predict(["ok", "absolutely"]).tolist() == [0, 1]


def test_a_fitted_model_survives_pickle_and_a_run_folder(loans, tmp_path):
    X, y, groups = loans
    model = clone(small(["adv", "gate-soft", "inlp"])).set_params(inlp__strength=2, **{"gate-soft__steps": 2})
    expected = model.fit(X, y, protected=groups).predict(X, protected=groups)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X, protected=groups), expected)
    loaded = fair_core.load(model.run_.save(tmp_path / "run"))
    assert loaded.predict(X.assign(region=groups))["prediction"].tolist() == expected.tolist()


def test_methods_without_groups_are_warned_of(loans):
    with pytest.warns(UserWarning, match="No groups were given, so bteo has none to compare"):
        small("bteo").fit(*loans[:2])


def test_bad_input_names_its_cause(loans):
    X, y, groups = loans
    for model, arguments, protected, message in [
        (small(), (X, y), groups[::-1], "different indexes"),
        (small(), (X, y[::-1]), None, "different indexes"),
        (small(), (X, y), groups[:10], "X has 3,000 rows, but 'region' has 10"),
        (small(), (X, y), "region", "give protected to the constructor"),
        (small(protected="distrct"), (X, y), None, "Did you mean 'district'"),
        (small(protected="district"), (X, y), groups, "given twice"),
        (small(protected="region"), (X[["income"]].to_numpy(), y), None, "X is no DataFrame"),
        (small(), (X, y.mask(X.index < 50, "YES")), None, "another spelling"),
        (small("adv").set_params(adv__strenght=1), (X, y), groups, "Did you mean 'strength'"),
    ]:
        with pytest.raises(FairError, match=message):
            model.fit(*arguments, protected=protected)


def test_an_error_speaks_of_the_users_own_column_and_of_the_parameter():
    X = pd.DataFrame({"age": np.arange(200) % 50 + 18})
    with pytest.raises(FairError, match=r"Column 'age' looks like .* cut=\{'age': \[34,51\]\}"):
        FairClassifier().fit(X, np.arange(200) % 2, protected=X.age)
