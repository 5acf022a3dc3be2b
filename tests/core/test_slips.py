"""Slips that would otherwise end in a wrong figure, and look-alikes that are none."""

import numpy as np
import pandas as pd
import pytest
import torch

import fair_core
from fair_core import FairError, Method, hookimpl


def halves(people):
    people = people.drop(columns="split")
    return people[:400], people[400:]


@pytest.mark.parametrize(
    "values", [(0, 1), (False, True), (-1.0, 1.0), np.float32([0.1, 0.7]), ("0", "1"), ("no", "yes")]
)
def test_predictions_equal_the_users_own_labels(people, quick, tmp_path, values):
    people["hired"] = np.array(values)[(people.hired == "yes") * 1]
    run, test = quick(people, out=tmp_path / "run"), people[people.split == "test"]
    for each in (run, fair_core.load(tmp_path / "run")):
        assert (each.predict(test).prediction == test.hired).mean() == pytest.approx(run.test["accuracy"])


@pytest.mark.parametrize("words", [("0", "1"), ("false", "true")])
def test_a_text_files_labels_are_typed_in_python_and_spelled_in_files(people, quick, tmp_path, words):
    people.assign(hired=np.array(words)[(people.hired == "yes") * 1]).to_csv(tmp_path / "in.csv", index=False)
    run, test = quick(tmp_path / "in.csv"), pd.read_csv(tmp_path / "in.csv").query("split == 'test'")
    assert (run.predict(test).prediction == test.hired).mean() == pytest.approx(run.test["accuracy"])
    run.predict_to(test, tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv", dtype=str).prediction) == set(words)


def test_the_format_of_the_data_changes_no_hash(people, prepared, tmp_path):
    people["noise"] = np.random.default_rng(1).normal(size=len(people))
    people["member"], people["age"] = people.age > 40, people.age.mask(people.index == 3)
    people.to_csv(tmp_path / "a.csv", index=False)
    people.to_csv(tmp_path / "b.csv", index=False, sep=";", decimal=",")
    people.astype({"city": "category", "age": "Int16"}).to_parquet(tmp_path / "c.parquet")
    people.to_json(tmp_path / "d.jsonl", orient="records", lines=True, double_precision=15)
    sources = [people, pd.read_csv(tmp_path / "a.csv"), *tmp_path.iterdir()]
    assert len({(data.data_hash, data.inputs_hash) for data in map(prepared, sources)}) == 1
    for name, value in {"skill": people.skill[0] + 0.001, "city": "Bern", "age": None}.items():
        changed = people.assign(**{name: people[name].mask(people.index == 0, value)})
        assert prepared(changed).inputs_hash != prepared(people).inputs_hash


def test_vectors_and_scores_are_hashed_by_value(people, prepared, tmp_path):
    x = np.random.default_rng(0).normal(size=(len(people), 3))
    columns = {name: people[name] for name in ("hired", "sex", "split")}
    one, same, other = (prepared(columns | {"x": v}).inputs_hash for v in (x, x.astype("f4"), x + 0.01))
    assert one == same != other
    people.to_csv(tmp_path / "a.csv", index=False)
    sources = (people, tmp_path / "a.csv", people.assign(skill=people.skill * 2))
    one, same, other = (prepared(data, score="skill", threshold=1).inputs_hash for data in sources)
    assert one == same != other


def test_predict_reports_numbers_and_gaps_unlike_trains(people, quick, caplog):
    run, new = quick(people), people.head(40).copy()
    run.predict(people)
    assert "rows (" not in caplog.text
    new.loc[:9, "skill"], new.loc[:3, "age"], new.loc[:1, "city"] = np.nan, 30_000, None
    run.predict(new)
    assert "10 of 40 rows (25.0%) have no value of 'skill', which every train row had" in caplog.text
    assert "4 of 40 rows (10.0%) have a value of 'age' far outside the range" in caplog.text
    assert "2 of 40 rows (5.0%) have no value of 'city'" in caplog.text


def test_a_word_such_as_none_is_a_category_even_where_only_numbers_are_beside_it(people, quick):
    people["children"] = np.resize(["none", "1", "2", "3+"], len(people))
    run = quick(people, protected="children", inputs=["skill", "children"], methods="gate")
    some = people[people.children != "3+"]
    pd.testing.assert_frame_equal(run.predict(some), run.predict(people).loc[some.index], atol=1e-6)
    train, test = halves(people)
    scores = quick(train, test=test[test.children != "3+"], protected="children").test_scores
    assert (scores["group:children"] == "none").sum() == 50


def test_each_part_of_an_intersection_is_matched_as_a_single_column_is(people, quick):
    people["senior"] = people.age > 40
    run = quick(people, protected=["senior", "sex"], methods="gate")
    pd.testing.assert_frame_equal(run.predict(people.astype({"senior": int})), run.predict(people))


def test_test_rows_that_copy_train_rows_are_reported_but_coincidences_are_not(people, prepared):
    train, test = halves(people)
    copied = prepared(train, dev=test[:100], test=pd.concat([test[100:], train[:50]]))
    assert [note[:44] for note in copied.notes] == ["50 of 150 test rows are copies of train rows"]
    for inputs in (["city"], ["city", "age"], ["age"], ["skill"]):
        assert not prepared(train, dev=test[:100], test=test[100:], inputs=inputs).notes


def test_rows_that_were_copied_before_the_splits_were_drawn_are_reported(people, prepared):
    doubled = pd.concat([people] * 2, ignore_index=True).drop(columns="split")
    assert "test rows are copies of train rows" in prepared(doubled).notes[-1]
    assert not prepared(doubled, inputs=["city", "age"]).notes


def test_a_score_of_coarse_columns_does_not_make_coincidences_look_like_copies(prepared):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(20, 70, 3000), "hours": rng.integers(10, 70, 3000)})
    table["risk"] = np.tanh((table["age"] + np.pi * table["hours"]) / 300)
    table["hired"], table["sex"] = rng.random(3000) < table["risk"], rng.choice(["f", "m"], 3000)
    assert table.duplicated(["age", "hours", "hired"]).mean() > 0.1
    assert not [text for text in prepared(table).notes if "copies" in text]


def test_a_difference_without_a_positive_class_says_which_class_it_is_for(people, quick):
    people["hired"] = np.where(people["hired"] == people["hired"][0], "north", "south")
    said = "No class is positive, so fpr_difference is that of the worst class"
    assert said in " ".join(quick(people, fairness="fpr_difference").notes)
    assert said not in " ".join(quick(people, fairness="fpr_difference", positive="north").notes)


def test_a_criterion_given_for_a_metric_is_answered_with_its_metric(people, configured):
    with pytest.raises(FairError, match="Its metric is called tpr_difference"):
        configured(people, fairness="Equal_Opportunity")


def test_one_source_cannot_be_two_splits(people, prepared, tmp_path):
    train, _ = halves(people)
    train.to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.csv").symlink_to(tmp_path / "a.csv")
    for data, test in ((train, train), (tmp_path / "a.csv", tmp_path / "b.csv")):
        with pytest.raises(FairError, match="train and test rows are both"):
            prepared(data, test=test)


@pytest.mark.parametrize("words", [(False, True), (0, 1), ("N", "Y")])
def test_truth_values_are_the_same_classes_in_every_file(people, prepared, words):
    train, test = halves(people)
    data = prepared(train, test=test.assign(hired=np.array(words)[(test.hired == "yes") * 1]))
    assert data.coding.classes == ("no", "yes")
    assert data.labels.tolist() == (people.hired == "yes").tolist()


@pytest.mark.parametrize("words", [("bad", "good"), (-1, 1), (1, 2)])
def test_a_split_that_spells_its_classes_otherwise_is_refused(people, prepared, words):
    train, test = halves(people.assign(hired=(people.hired == "yes") * 1))
    with pytest.raises(FairError, match="train rows have the classes 0, 1, but the test rows have"):
        prepared(train, test=test.assign(hired=np.array(words)[test.hired]))


def test_a_stray_class_is_shown_with_its_line(people, prepared, tmp_path):
    people["hired"] = ((people.hired == "yes") * 1).astype(str).mask(people.index == 7, "yes")
    people.to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(FairError, match=r"two classes '0', '1', but for 'yes' at line 9 of a\.csv"):
        prepared(tmp_path / "a.csv")
    people.assign(city=people.city.mask(people.index == 599, "Total")).to_csv(tmp_path / "a.csv", index=False)
    assert "'Total' at line 601 of a.csv" in " ".join(prepared(tmp_path / "a.csv", label="city").notes)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda step: step.row_losses.mean(), "a Tensor"),
        (lambda step: step.row_losses, "a Tensor"),
        (lambda step: torch.zeros(()), "a Tensor"),
        (lambda step: 0.5, "a float"),
        (lambda step: {"extra": 0.5}, "a float as 'extra'"),
        (lambda step: {"extra": step.row_losses}, "a tensor of shape"),
    ],
)
def test_a_loss_hook_with_a_wrong_answer_is_named(people, quick, answer, message):
    class Careless(Method):
        @hookimpl
        def loss(self, step):
            return answer(step)

    with pytest.raises(FairError, match=f"loss hook of careless returned {message}"):
        quick(people, methods=[Careless()])


def test_predict_keeps_its_input_and_points_into_a_study(fair, people_csv, tmp_path):
    fair("run", *people_csv, "--out", "study/trials/one")
    files = ("--data", "people.csv", "--out", "./people.csv")
    assert "is the input" in fair("predict", "study/trials/one", *files, status=2).output
    assert "one of the runs in study/trials" in fair("predict", "study", *files, status=2).output
