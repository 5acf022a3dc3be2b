import hashlib
import io

import numpy as np
import pandas as pd
import pytest

import fair_core
from fair_analysis.datasets.adult import Adult
from fair_analysis.datasets.bios import Bios
from fair_analysis.datasets.compas import Compas
from fair_analysis.datasets.moji import Moji
from fair_core import Config, FairError, gather_settings

QUICK = {"train.epochs": 1, "head.width": 4}


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.fixture
def uci(site, shared_data):
    site.files = {name: (shared_data / "adult" / name).read_bytes() for name in Adult.checksums}


def test_adult_equals_the_table_made_from_the_same_files_elsewhere(uci, shared_data):
    pd.testing.assert_frame_equal(Adult().load(), pd.read_csv(shared_data / "adult" / "adult.csv"))


def test_adult_knows_its_label_groups_and_splits(uci, fair):
    fair("run", "--data", "adult", "--set", "train.epochs=1", "--set", "head.width=4", "--out", "run")
    run = fair_core.load("run")
    assert (run.positive, run.protected) == (">50K", ["sex"])
    assert run.record["rows"] == {"train": 26_048, "dev": 6_513, "test": 16_281}
    assert "sex" not in run.record["inputs"]


def test_adult_takes_another_label(uci):
    config = Config.resolve(gather_settings(data="adult", label="occupation"))
    assert fair_core.prepare(config).coding.n_classes == 14


def test_compas_drops_the_names_and_never_trains_on_its_own_scores(site, monkeypatch):
    rng = np.random.default_rng(0)
    header = (
        "id,name,sex,age,age_cat,race,juv_fel_count,decile_score,juv_misd_count,juv_other_count,priors_count,"
        "c_charge_degree,decile_score,score_text,priors_count,two_year_recid"
    )
    lines = [
        f"{i},n{i},{'MF'[i % 2]},{20 + i % 40},{'xy'[i % 3 > 0]},{'ab'[rng.integers(2)]},{i % 3},{i % 10},"
        f"{i % 4},{i % 5},{i % 7},{'FM'[i % 5 > 0]},{i % 10},{'LH'[i % 10 > 5]},{i % 7},{rng.integers(2)}"
        for i in range(300)
    ]
    (name,), content = Compas.checksums, "\n".join([header, *lines]).encode()
    site.files[name] = content
    monkeypatch.setattr(Compas, "checksums", {name: hashlib.sha256(content).hexdigest()})
    table = Compas().load()
    assert table.shape == (300, 12) and "name" not in table
    assert table["decile_score"].tolist() == [i % 10 for i in range(300)]
    run = fair_core.run("compas", ignore="age_cat", set=QUICK)
    counts = ["juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"]
    assert run.record["inputs"] == ["sex", "age", *counts, "c_charge_degree"]
    assert run.protected == ["race"]


def biographies(professions):
    table = {"hard_text": ["a text"] * 3, "profession": professions, "gender": [0, 1, 1]}
    return pd.DataFrame(table).to_parquet()


def test_bios_names_its_codes_and_keeps_the_published_splits(site):
    site.files = {name: biographies([0, 13, 27]) for name in Bios.checksums}
    table = Bios().load()
    assert table["profession"].tolist() == ["accountant", "nurse", "yoga_teacher"] * 3
    assert table["gender"].tolist() == ["male", "female", "female"] * 3
    assert table["split"].tolist() == ["train"] * 3 + ["dev"] * 3 + ["test"] * 3
    assert Config.resolve(gather_settings(data="bios")).backbone.name == "bert"


@pytest.mark.parametrize(
    "content",
    [b"<html>Log in</html>", biographies([0, 1, 28]), pd.DataFrame({"a": [1]}).to_parquet()],
    ids=len,
)
def test_bios_refuses_a_file_of_another_form(site, content):
    site.files = dict.fromkeys(Bios.checksums, content)
    with pytest.raises(FairError, match="not a whole Parquet file of biographies"):
        Bios().load()


def test_moji_has_the_papers_skew_in_train_and_none_in_dev_and_test(site, monkeypatch):
    monkeypatch.setattr(Moji, "width", 2)
    rows = np.arange(45_000.0)
    for number, name in enumerate(["pos_pos", "pos_neg", "neg_pos", "neg_neg"]):
        site.files[f"{name}.npy"] = npy(np.stack([rows, np.full_like(rows, number)], 1))
    data = Moji().load()
    table = pd.DataFrame({"row": data["vector"][:, 0], "file": data["vector"][:, 1]})
    spans = table.groupby([data[name] for name in ("split", "sentiment", "dialect")]).agg(
        file=("file", "mean"), first=("row", "min"), size=("row", "nunique"), last=("row", "max")
    )
    assert spans.loc["train"].T.to_dict("list") == {
        ("happy", "AAE"): [0, 0, 40_000, 39_999],
        ("happy", "SAE"): [1, 0, 10_000, 9_999],
        ("sad", "AAE"): [2, 0, 10_000, 9_999],
        ("sad", "SAE"): [3, 0, 40_000, 39_999],
    }
    assert spans.loc["dev"].to_numpy().tolist() == [[file, 40_000, 2_000, 41_999] for file in range(4)]
    assert spans.loc["test"].to_numpy().tolist() == [[file, 42_000, 2_000, 43_999] for file in range(4)]
    assert fair_core.run("moji", set=QUICK).record["rows"] == {"train": 100_000, "dev": 8_000, "test": 8_000}


@pytest.mark.parametrize(
    "content",
    [b"", npy(np.zeros((10, 2))), npy(np.zeros((44_000, 2)))[:-8], npy(np.array([{}], object))],
    ids=["empty", "short", "cut", "pickled"],
)
def test_moji_refuses_a_file_of_another_form(site, monkeypatch, content):
    monkeypatch.setattr(Moji, "width", 2)
    site.files = dict.fromkeys(Moji.checksums, content)
    with pytest.raises(FairError, match=r"Cannot download pos_pos\.npy"):
        Moji().load()
