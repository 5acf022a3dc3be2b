"""Operating points, and runs on another model's scores."""

import numpy as np
import pytest

import fair_core
from fair_core import FairError


@pytest.mark.parametrize("positive", ["yes", "no"])
def test_a_threshold_is_the_lowest_positive_probability(people, quick, positive):
    made = quick(people, threshold=0.3, positive=positive).predict(people)
    assert (made.prediction == positive).tolist() == (made[f"probability:{positive}"] >= 0.3).tolist()
    assert made[f"probability:{positive}"].between(0.3, 0.5).any()


def test_a_recall_or_a_rate_is_fitted_on_dev(people, quick):
    dev = people[people.split == "dev"]
    positives = dev[dev.hired == "yes"]
    found = (quick(people, threshold="tpr=0.9").predict(positives).prediction == "yes").sum()
    assert found == np.ceil(0.9 * len(positives))
    assert (quick(people, threshold="rate=0.2").predict(dev).prediction == "yes").sum() == round(
        0.2 * len(dev)
    )


def test_a_threshold_needs_two_classes_and_a_known_positive_one(people, quick):
    with pytest.raises(FairError, match="two classes"):
        quick(people, label="city", threshold=0.3)
    with pytest.raises(FairError, match="--positive"):
        quick(people.assign(hired=people.hired.map({"yes": "kept", "no": "lost"})), threshold=0.3)


@pytest.mark.parametrize(("scale", "threshold"), [(0.1, None), (0.1, 0.3), (1, 6)])
def test_standard_is_the_untouched_score(people, quick, tmp_path, scale, threshold):
    people["risk"] = ((people.skill * 2 + 4).round().clip(0, 10) * scale).round(1)
    people.loc[people.split == "train", "risk"] = np.nan
    run = quick(people, score="risk", threshold=threshold, out=tmp_path / "run")
    test = people[people.split == "test"]
    expected = np.where(test.risk >= (threshold or 0.5), "yes", "no").tolist()
    assert (test.risk == (threshold or 0.5)).any()
    assert run.test_scores.prediction.tolist() == expected
    assert fair_core.load(tmp_path / "run").predict(test).prediction.tolist() == expected
    assert run.record["rows"]["train"] == (people.split == "dev").sum()


def test_a_score_alone_is_enough_and_one_held_out_split_is_halved(people, quick):
    people = people.assign(risk=1 / (1 + np.exp(0.75 - people.skill)))[["risk", "sex", "hired", "split"]]
    run = quick(people.replace({"split": {"dev": "train"}}), score="risk")
    assert set(people.split[run.test_scores.row]) == {"test"}
    assert abs(2 * len(run.test_scores) - (people.split == "test").sum()) <= 1
    assert run.test_scores["probability:yes"].to_numpy() == pytest.approx(
        people.risk[run.test_scores.row], abs=1e-6
    )


def test_scored_rows_are_left_out_only_if_a_column_that_is_read_marks_them_train(people, prepared):
    people["risk"] = 1 / (1 + np.exp(0.75 - people.skill))
    main, test = people[:400], people[400:]
    for data in (
        prepared(main, test=test, score="risk", ignore="split"),
        prepared(main.drop(columns="split"), test=test, score="risk"),
    ):
        assert (len(data.dev), len(data.test)) == (400, 200)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({}, "not probabilities"),
        ({"threshold": 1, "positive": "no"}, "no higher for the positive class"),
        ({"threshold": 1, "methods": "adv"}, "adv needs gradients"),
    ],
)
def test_a_score_that_cannot_be_used_is_refused(people, quick, more, message):
    with pytest.raises(FairError, match=message):
        quick(people, score="skill", **more)
