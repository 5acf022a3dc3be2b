"""The audit's figures against published ones, cases worked by hand, Fairlearn and scikit-learn."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from fair_analysis import audit
from fair_core import FairError

COLUMNS = {"label": "y", "prediction": "p", "protected": "g"}
COMPAS = ("--score", "decile_score", "--threshold", 5, "--label", "two_year_recid", "--protected", "race")


def by_g(frame, **options):
    return audit(frame, **COLUMNS | options).to_dict()["attributes"]["g"]


def spelled(labels, predictions, groups):
    return pd.DataFrame({"y": labels.split(), "p": predictions.split(), "g": groups.split()})


def kinds(result, kind):
    return [(finding.figure, finding.groups) for finding in result.findings if finding.kind == kind]


def test_compas_gives_propublicas_figures(fair, shared_data):
    found = fair("audit", shared_data / "compas/compas.csv", *COMPAS, "--favourable", 0, "--json").json
    groups = found["attributes"]["race"]["groups"]
    black, white = groups["African-American"], groups["Caucasian"]
    assert [round(100 * group["fpr"], 2) for group in (black, white)] == [44.85, 23.45]
    assert [round(100 * (1 - group["tpr"]), 2) for group in (black, white)] == [27.99, 47.72]
    assert [round(100 * group["fnr"], 2) for group in (black, white)] == [27.99, 47.72]
    assert (black["flagged"], white["flagged"]) == (True, False)
    assert [f["groups"] for f in found["findings"] if f["kind"] == "flagged"] == [["African-American"]]


def test_labels_are_names_not_positions():
    metrics = by_g(spelled("1 2 1 2", "1 2 1 1", "a a b b"))["metrics"]
    assert metrics["tpr_gap"] == pytest.approx(math.sqrt(0.5))
    assert (
        by_g(spelled("no yes no yes", "no yes no no", "a a b b"))["metrics"]["tpr_gap"] == metrics["tpr_gap"]
    )


def test_a_perfect_model_has_no_gap_where_a_group_has_no_positives():
    found = by_g(spelled("0 1 0 0", "0 1 0 0", "a a b b"))
    assert found["metrics"]["tpr_gap"] == 0
    assert found["groups"]["b"]["tpr"] is None
    assert found["metrics"]["tpr_difference"] is None


@pytest.mark.parametrize("label", ["y", None])
def test_yes_for_one_group_and_no_for_the_other_is_the_widest_difference(label):
    found = by_g(spelled("yes no yes no", "yes yes no no", "a a b b"), label=label)
    assert found["metrics"]["positive_rate_difference"] == 1
    assert [group["impact_ratio"] for group in found["groups"].values()] == [1, 0]


def test_a_predicted_class_that_no_label_has_is_an_error_of_the_model():
    result = audit(spelled("0 1 0 1", "0 1 0 2", "a a b b"), **COLUMNS)
    found = result.to_dict()
    assert (found["rows"], found["positive"]) == (4, "1")
    assert found["attributes"]["g"]["metrics"]["accuracy"] == 0.75
    assert found["attributes"]["g"]["groups"]["b"]["tpr"] == 0
    assert "No label is '2'" in result.notes[0]


@pytest.mark.parametrize(
    ("min_group", "ratios", "small"),
    [
        (30, [1, 0.5, 1 / 0.6], "C"),
        (0, [0.6, 0.3, 1], ""),
        ("2%", [1, 0.5, 1 / 0.6], "C"),
        (99, [1, 0.5, 1 / 0.6], "ABC"),
    ],
)
def test_a_small_group_is_not_the_reference(rows, min_group, ratios, small):
    cells = [("A", 1, 48), ("A", 0, 32), ("B", 1, 12), ("B", 0, 28), ("C", 1, 1), (None, 1, 5)]
    found = by_g(rows(*((g, 0, p, n) for g, p, n in cells)), label=None, min_group=min_group)
    assert [group["impact_ratio"] for group in found["groups"].values()] == pytest.approx(ratios)
    assert "".join(name for name, group in found["groups"].items() if group["small"]) == small
    assert found["unknown"] == found["unknown_group"]["count"] == 5


def test_a_share_of_the_rows_is_exact(rows):
    frame = rows(("a", 0, 1, 50), ("b", 0, 1, 43), ("c", 0, 0, 7))
    assert [by_g(frame, min_group=share)["groups"]["c"]["small"] for share in ("7%", "7.1%")] == [False, True]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    ("highest", "other", "flagged"), [(700, 560, False), (50, 40, False), (700, 559, True)]
)
def test_exactly_four_fifths_is_not_flagged(rows, highest, other, flagged, weight):
    frame = rows(
        *((g, 0, p, n if p else 1000 - n) for g, n in (("a", highest), ("b", other)) for p in (0, 1))
    )
    result = audit(frame.assign(w=0.1), prediction="p", protected="g", weight=weight, favourable=1)
    assert result.groups.loc[("g", "b"), "flagged"] == flagged
    assert bool(result.failures("impact_ratio<0.8")) == flagged
    assert ("0.79 flagged" in str(result)) == flagged


def test_both_directions_are_shown_until_the_good_outcome_is_named(rows):
    frame = rows(("a", 0, 1, 80), ("a", 0, 0, 20), ("b", 0, 1, 40), ("b", 0, 0, 60))
    assert kinds(audit(frame, **COLUMNS), "flagged") == [("impact_ratio", ("a",)), ("impact_ratio", ("b",))]
    assert by_g(frame)["groups"]["b"]["impact_ratio"] == 0.5
    assert kinds(audit(frame, **COLUMNS, favourable=0), "flagged") == [("impact_ratio", ("a",))]
    a = by_g(frame, favourable=0)["groups"]["a"]
    assert (a["selection_rate"], a["impact_ratio"]) == pytest.approx((0.8, 1 / 3))


def test_an_ambiguous_positive_class_is_not_guessed():
    frame = spelled("good bad good bad", "good bad good good", "a a b b")
    b = by_g(frame)["groups"]["b"]
    assert (b["tpr"], b["selection_rate"], b["impact_ratio"], b["flagged"]) == (None,) * 4
    assert (b["accuracy"], b["classes"]["bad"]["tpr"], b["classes"]["good"]["tpr"]) == (0.5, 0, 1)
    assert by_g(frame, positive="BAD")["groups"]["b"]["tpr"] == 0
    assert by_g(frame, favourable="good")["groups"]["a"]["impact_ratio"] == 0.5


def test_rows_without_a_label_still_count_as_selected_or_not(rows):
    """A lender learns the outcome only of the loans that it grants."""
    frame = rows(("a", 1, 1, 80), ("a", None, 0, 20), ("b", 1, 1, 30), ("b", 0, 1, 10), ("b", None, 0, 60))
    result = audit(frame, **COLUMNS)
    assert result.groups["selection_rate"].tolist() == [0.8, 0.4]
    assert result.groups["ppv"].tolist() == [1, 0.75]
    assert result.metrics.loc[("g", "positive_rate_difference"), "value"] == pytest.approx(0.4)
    assert "No label in 80 rows" in result.notes[0]


@pytest.mark.parametrize("name", ["tiny", None])
@pytest.mark.parametrize(("missed", "worse"), [(12, True), (3, False)])
def test_left_out_rows_are_a_finding_only_when_they_really_fare_worse(rows, name, missed, worse):
    alike = [(g, 1, p, 450 if p else 50) for g in "ab" for p in (0, 1)]
    result = audit(rows(*alike, (name, 1, 0, missed), (name, 1, 1, 12 - missed)), **COLUMNS, favourable=1)
    assert result.metrics.loc[("g", "tpr_difference"), "value"] == 0
    shown = (name or "(unknown)",)
    assert kinds(result, "left out") == [("impact_ratio", shown), ("fnr", shown)] * worse
    assert result.groups.loc[("g", *shown), "count"] == 12


def test_a_difference_is_a_finding_only_beyond_chance(rows):
    def findings(scale):
        cells = [("a", 1, 1, 8), ("a", 1, 0, 2), ("b", 1, 1, 7), ("b", 1, 0, 3)]
        return kinds(audit(rows(*((*cell[:3], cell[3] * scale) for cell in cells)), **COLUMNS), "difference")

    assert findings(4) == []
    assert findings(100) == [("selection_rate", ("a", "b")), ("fnr", ("b", "a"))]


@pytest.mark.parametrize("seed", range(4))
def test_rates_equal_fairlearns_and_scikit_learns(seed):
    fairlearn = pytest.importorskip("fairlearn.metrics")
    rng = np.random.default_rng(seed)
    groups = pd.DataFrame({"g": rng.choice(list("abc"), 1500), "h": rng.choice(list("xy"), 1500)})
    y = rng.integers(2, size=1500)
    score = (rng.normal(size=1500) + y + (groups["g"] == "a").to_numpy()).round(1)
    w = rng.lognormal(size=1500) if seed % 2 else None
    result = audit(label=y, score=score, threshold=0.8, protected=groups, weight=w)

    def npv(y, p, sample_weight=None):
        return sk.precision_score(y, p, pos_label=0, sample_weight=sample_weight)

    rates = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": sk.recall_score,
        "fpr": fairlearn.false_positive_rate,
        "fnr": fairlearn.false_negative_rate,
        "ppv": sk.precision_score,
        "npv": npv,
        "accuracy": sk.accuracy_score,
    }
    for name, by in (("g", groups["g"]), ("g × h", groups)):
        for metrics, predicted in ((rates, (score >= 0.8) * 1), ({"roc_auc": sk.roc_auc_score}, score)):
            weights = {metric: {"sample_weight": w} for metric in metrics}
            theirs = fairlearn.MetricFrame(
                metrics=metrics, y_true=y, y_pred=predicted, sensitive_features=by, sample_params=weights
            )
            np.testing.assert_allclose(result.groups.loc[name, list(metrics)], theirs.by_group)
        ours = result.metrics.loc[name, "value"]
        pair = {"y_true": y, "y_pred": score >= 0.8, "sensitive_features": by, "sample_weight": w}
        assert ours["impact_ratio"] == pytest.approx(fairlearn.demographic_parity_ratio(**pair))
        assert ours["tpr_difference"] == pytest.approx(fairlearn.equal_opportunity_difference(**pair))
        assert ours["roc_auc"] == pytest.approx(theirs.overall["roc_auc"])


def test_many_classes_equal_scikit_learns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            name: rng.choice(list(values), 900)
            for name, values in zip("ypg", ["wxyz", "wxyz", "ab"], strict=True)
        }
    )
    for name, group in by_g(frame)["groups"].items():
        own = frame[frame["g"] == name]
        precision, recall, *_ = sk.precision_recall_fscore_support(own["y"], own["p"])
        assert [(c["ppv"], c["tpr"]) for c in group["classes"].values()] == list(
            zip(precision, recall, strict=True)
        )


def test_calibration_equals_scikit_learns():
    rng = np.random.default_rng(0)
    score = rng.random(2000)
    y = rng.random(2000) < score**2
    group = audit(label=y, score=score, protected=["a"] * 2000).to_dict()["attributes"]["group"]["groups"][
        "a"
    ]
    seen, predicted = calibration_curve(y, score, n_bins=10, strategy="quantile")
    curve = pd.DataFrame(group["classes"]["True"]["calibration"])
    np.testing.assert_allclose(curve[["base_rate", "mean_score"]], np.c_[seen, predicted])
    assert group["calibration_error"] == pytest.approx(abs(seen - predicted).mean())
    assert group["mean_score"] == pytest.approx(score.mean())


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_whole_weights_give_the_figures_of_repeated_rows(loans, scale):
    times = (loans["weight"] * 4).astype(int) - 1
    options = {"label": "y", "score": "score", "protected": "sex"}
    for threshold in (0.5, None):
        weighted = audit(loans, weight=times * scale, threshold=threshold, **options).groups
        repeated = audit(loans.loc[loans.index.repeat(times)], threshold=threshold, **options).groups
        figures = ["selection_rate", "impact_ratio", "tpr", "ppv", "roc_auc", "mean_score"]
        np.testing.assert_allclose(weighted[figures], repeated[figures])
        assert weighted["count"].sum() == (times > 0).sum()


def test_without_a_threshold_selection_is_the_share_above_the_median():
    frame = pd.DataFrame({"s": [1, 2, 3, 3, 3, 4, 5, 6], "g": list("aaaabbbb"), "y": [0, 1] * 4})
    assert audit(frame, score="s", protected="g").groups["selection_rate"].tolist() == [0, 0.75]
    labelled = audit(frame, score="s", label="y", protected="g")
    assert labelled.groups["roc_auc"].tolist() == [0.625, 0.75]
    assert labelled.groups["tpr"].isna().all()
    assert labelled.failures("tpr_difference>0.9", "accuracy<0") == [
        "tpr_difference>0.9: by g, the figure is undefined.",
        "accuracy<0: by g, the figure is undefined.",
    ]


def test_a_median_that_is_the_top_score_hides_no_difference():
    result = audit(score=[5] * 13 + [2] * 7, protected=["a"] * 10 + ["b"] * 10)
    assert result.groups["selection_rate"].tolist() == [1, 0.3]
    assert result.failures("positive_rate_difference>0.6")
    assert "is at its median, 5" in result.scope.rule
    assert "treats every row alike" in audit(score=[5, 5], protected=["a", "b"]).notes[-1]


def test_a_threshold_in_percent_is_refused_for_scores_that_are_fractions():
    with pytest.raises(FairError, match="lie between 0 and 1"):
        audit(score=[0.2, 0.7], threshold=50, protected=["a", "b"])
    assert audit(score=[0, 1], threshold=5, protected=["a", "b"]).groups["selection_rate"].tolist() == [0, 0]


def test_a_batch_with_one_predicted_class_is_audited_against_its_labels(rows):
    frame = rows(("a", 0, 0, 9), ("a", 1, 0, 1), ("b", 0, 0, 5), ("b", 1, 0, 5))
    assert [group["accuracy"] for group in by_g(frame)["groups"].values()] == [0.9, 0.5]
    assert [group["tpr"] for group in by_g(frame[frame["y"] == 1])["groups"].values()] == [0, 0]


@pytest.mark.parametrize(
    ("values", "cut", "low", "high"),
    [
        ((1, 2), None, "g = 1", "g = 2"),
        (("no", "yes"), None, "g = no", "g = yes"),
        ((20, 50), {"g": [40]}, "g <40", "g ≥40"),
    ],
)
def test_a_finding_names_the_column_of_a_group_that_is_no_word(rows, values, cut, low, high):
    frame = rows((values[0], 0, 0, 40), (values[0], 0, 1, 10), (values[1], 0, 1, 50)).assign(sex="Female")
    result = audit(frame, prediction="p", protected=["g", "sex"], favourable=1, cut=cut)
    alone, both = (result.findings_by(name)[0] for name in ("g", "g × sex"))
    assert (alone.headline, both.headline) == (f"{low} is flagged", f"{low} × Female is flagged")
    assert f"100% of {high}, but to 20.0% of {low} (" in alone.text
    assert alone.groups == (result.groups.loc["g"].index[0],)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, str])
def test_a_score_at_the_threshold_is_positive(dtype):
    result = audit(score=np.array([0.7, 0.69]).astype(dtype), threshold=0.7, protected=["a", "b"])
    assert result.groups["selection_rate"].tolist() == [1, 0]


def test_a_score_rises_with_whichever_class_is_positive(loans):
    options = {"score": "score", "threshold": 0.5, "protected": "sex"}
    plain = audit(loans, label="y", **options)
    for names, positive in ((["paid", "default"], "default"), ([1, 0], 0)):
        renamed = audit(loans, label=np.array(names)[loans["y"]], positive=positive, **options)
        pd.testing.assert_frame_equal(renamed.groups, plain.groups)
    several = np.where(loans["y"], "late", np.where(loans["age"] > 40, "early", "due"))
    pd.testing.assert_frame_equal(
        audit(loans, label=several, positive="late", **options).groups, plain.groups
    )
    assert "name that one with --positive" in audit(loans, label=1 - loans["y"], **options).notes[0]


def test_the_intersection_is_skipped_beyond_three_columns(loans):
    loans = loans.assign(odd=loans["age"] % 2)
    options = {"prediction": "p", "cut": {"AGE": [40]}}
    three = audit(loans, protected=["sex", "region", "age"], **options)
    assert three.groups.loc[("sex × region × age", "Male × West × ≥40"), "count"] == len(
        loans.query("sex == 'Male' and region == 'West' and age >= 40")
    )
    four = audit(loans, protected=["sex", "region", "age", "odd"], **options)
    assert list(four.attributes) == ["sex", "region", "age", "odd"]
    assert "Skipped the intersection" in four.notes[0]


@pytest.mark.parametrize(("power", "found"), [(1, 0), (2, 20)])
def test_calibration_is_a_finding_only_where_it_differs_between_groups(power, found):
    """Group b's scores run higher in both cases. With `power` 2 they also overstate its outcomes."""
    rng, groups = np.random.default_rng(0), np.repeat(["a", "b"], 800)
    scores = rng.random((20, 1600)) ** np.where(groups == "b", 0.6, 1)
    labels = rng.random(scores.shape) < scores ** np.where(groups == "b", power, 1)
    results = (audit(label=y, score=s, protected=groups) for y, s in zip(labels, scores, strict=True))
    assert sum(("mean_score", ("b", "a")) in kinds(result, "difference") for result in results) == found


def test_errors_that_go_to_different_classes_are_a_finding(rows):
    """Both groups have the same recall of x, but are mistaken for different classes."""
    cells = [(g, c, c, 100) for g in "ab" for c in "xyz"] + [("a", "x", "y", 60), ("b", "x", "z", 60)]
    figures = {figure for figure, _ in kinds(audit(rows(*cells), **COLUMNS), "difference")}
    assert "fpr" in figures
    assert "fnr" not in figures
