"""Splits, and what the table backbone makes of each column."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fair_core import FairError


def test_drawn_splits_are_stratified_and_only_their_own_seed_moves_them(people, prepared):
    people = people.drop(columns="split")
    data = prepared(people)
    assert [len(rows) for rows in (data.train, data.dev, data.test)] == [360, 120, 120]
    cells = people.groupby(["hired", "sex"]).size()
    assert ((people.iloc[data.test].groupby(["hired", "sex"]).size() - cells / 5).abs() < 1).all()
    assert np.array_equal(prepared(people, seed=5).test, data.test)
    moved = prepared(people, set={"data.split_seed": 5})
    assert not np.array_equal(moved.test, data.test)
    assert moved.data_hash != data.data_hash


def test_files_and_any_spelling_of_the_column_give_the_same_splits(people, prepared):
    people = pd.concat([people[people.split == name] for name in ("train", "dev", "test")], ignore_index=True)
    train, dev, test = (
        people[people.split == name].drop(columns="split") for name in ("train", "dev", "test")
    )
    respelled = people.replace({"split": {"dev": "Validation ", "train": "TRAIN"}}).rename(
        columns={"split": "Split"}
    )
    expected = prepared(people)
    for data in (prepared(train, dev=dev, test=test.iloc[:, ::-1]), prepared(respelled)):
        assert data.data_hash == expected.data_hash
        assert np.array_equal(data.vectors, expected.vectors)


def test_a_missing_dev_split_is_drawn_from_train_alone(people, prepared):
    data = prepared(people.replace({"split": {"dev": "train"}}))
    assert data.test.tolist() == people.index[people.split == "test"].tolist()
    assert len(data.dev) == pytest.approx((people.split != "test").sum() / 5, abs=1)


def test_a_units_rows_share_a_split(people, prepared):
    people["patient"] = np.random.default_rng(0).integers(90, size=len(people))
    data = prepared(people.drop(columns="split"), unit="patient")
    train, dev, test = (set(people.patient[rows]) for rows in (data.train, data.dev, data.test))
    assert len(train) + len(dev) + len(test) == people.patient.nunique()
    assert len(data.test) == pytest.approx(120, abs=25)
    assert "patient" not in data.coding.inputs
    with pytest.raises(FairError, match=r"splits share .* 'patient'"):
        prepared(people, unit="patient")


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("role", ["protected", "label"])
def test_few_units_leave_no_group_or_class_out_of_train(people, prepared, role, seed):
    people["speaker"] = people.index % 8
    people["accent"] = people.speaker.map(dict(enumerate("aabbbcde")))
    more = {role: "accent", "inputs": "skill", "set": {"data.split_seed": seed}}
    data = prepared(people.drop(columns="split"), unit="speaker", **more)
    train, dev, test = (people.iloc[rows] for rows in (data.train, data.dev, data.test))
    assert set(train.accent) == set("abcde")
    assert len(dev) and len(test)
    assert sum(split.speaker.nunique() for split in (train, dev, test)) == 8


def test_units_too_few_to_cover_train_are_reported(people, prepared):
    people["speaker"] = people["accent"] = people.index % 5
    data = prepared(people.drop(columns="split"), unit="speaker", protected="accent")
    assert [len(rows) for rows in (data.train, data.dev, data.test)] == [360, 120, 120]
    assert "train split has no row of the group" in " ".join(data.notes)


def test_a_class_of_two_rows_is_trained_on(people, prepared):
    people.loc[:1, "city"] = "Quito"
    data = prepared(people.drop(columns="split").iloc[:90], label="city")
    assert data.coding.n_classes == 4


def test_the_table_backbone_equals_scikit_learn_fitted_on_train(people, prepared):
    data, train = prepared(people, inputs=["skill", "city"]), people[people.split == "train"]
    scaled = StandardScaler().fit(train[["skill"]]).transform(people[["skill"]])
    one_hot = OneHotEncoder(sparse_output=False).fit(train[["city"]]).transform(people[["city"]])
    assert data.vectors == pytest.approx(np.hstack([scaled, one_hot]), abs=1e-6)


def test_missing_cells_are_flagged_and_rare_categories_pooled(people, prepared):
    people["skill"] = people.skill.astype(str).mask(people.index % 50 == 0, "?")
    people["city"] = [
        f"town {row}" if row % 10 == 0 else "Oslo" if row % 10 > 1 else None for row in people.index
    ]
    vectors = prepared(people, inputs=["skill", "city"]).vectors
    assert vectors[:3, 1:].tolist() == [[1, 0, 0, 1], [0, 0, 1, 0], [0, 1, 0, 0]]
    assert vectors[0, 0] == 0


def test_vectors_pass_through_unless_they_are_large(people, prepared):
    x = np.random.default_rng(0).normal(size=(len(people), 5)).astype(np.float32)
    columns = {name: people[name] for name in ("hired", "sex", "split")}
    assert np.shares_memory(prepared(columns | {"x": x}).vectors, x)
    scaled = prepared(columns | {"x": 100 + 50 * x})
    assert scaled.vectors == pytest.approx(StandardScaler().fit(x[scaled.train]).transform(x), abs=1e-4)
    x[7, 2] = np.nan
    with pytest.raises(FairError, match="missing or infinite"):
        prepared(columns | {"x": x})


ROWS = np.arange(600)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("number", ROWS + 1000),
        ("customerId", ROWS * 7919 % 100_003),
        ("key", [f"u{row:x}" for row in ROWS]),
        ("remark", [f"called about case {row} on the phone" for row in ROWS]),
        ("seen", pd.date_range("2020-01-01", periods=600).astype(str)),
    ],
)
def test_identifiers_free_text_and_dates_are_no_inputs(people, prepared, name, cells):
    data = prepared(people.assign(**{name: cells}))
    assert data.coding.inputs == ("skill", "proxy", "city", "age")
    assert repr(name) in " ".join(data.notes)
    if not isinstance(cells, np.ndarray):
        with pytest.raises(FairError, match=name):
            prepared(people.assign(**{name: cells}), inputs=["skill", name])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda p: p.assign(outcome=p.hired.map({"yes": 7, "no": 3})), "'outcome' gives the label away"),
        (lambda p: p.assign(why=p.city.where(p.hired == "no")), "'why' gives the label away"),
        (lambda p: p.assign(skill=p.skill.mask(p.index == 4, np.inf)), "'skill' is inf at row"),
        (lambda p: p.assign(hired="yes"), "holds only 'yes'"),
        (lambda p: p.assign(sex="Male"), "holds only 'Male'"),
        (lambda p: p.assign(hired=None), "hired"),
        (lambda p: p.assign(sex=p.age), "--cut sex="),
        (lambda p: p.assign(hired=p.hired.mask(p.split == "dev", "no")), "dev split has only the class 'no'"),
        (lambda p: p.assign(split=p.split.mask(p.index == 9, "holdout")), "'holdout' at row"),
        (lambda p: p[["hired", "sex", "split"]], "No column is left"),
    ],
)
def test_data_that_would_spoil_a_model_is_refused(people, prepared, spoil, message):
    with pytest.raises(FairError, match=message):
        prepared(spoil(people))


def test_rows_without_a_label_and_splits_without_a_group_are_reported(people, prepared):
    people.loc[:4, "hired"] = None
    people.loc[people.split == "dev", "sex"] = "male "
    data = prepared(people)
    notes = " ".join(data.notes)
    assert data.positions.tolist() == list(range(5, 600))
    assert "5 of 600 rows have no label" in notes
    assert "dev split has no row of the group 'Female'" in notes
    assert "merged" in notes
