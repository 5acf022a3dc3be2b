import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fair_core import FairError
from fair_core.tables import TableWriter, read_chunks, read_table, spreadsheet_text

TEXTS = ["=1+1", "007", "1.50", "-1", 'a,"b"\tc', "two\nlines", " é ", "NA", "?", "C:\\", "<r>x</r>", "{=A1}"]


def copy(source, target, rows=5, **extra):
    with TableWriter(target) as writer:
        for chunk in read_chunks(source, rows=rows):
            writer.write(chunk, {name: [value] * len(chunk) for name, value in extra.items()})
    return target


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "jsonl", "xlsx", "npz"])
def test_what_is_written_reads_back_unchanged(tmp_path, suffix):
    path = copy({"text": TEXTS, "n": range(12)}, tmp_path / f"out.{suffix}", prediction="-1", p=0.125)
    table = read_table(path)
    assert table.names == ["text", "n", "prediction", "p"]
    assert table["text"].tolist() == TEXTS
    assert table.numbers("n").tolist() == list(range(12))
    assert table.texts("prediction") == ["-1"] * 12
    assert table.numbers("p").tolist() == [0.125] * 12
    assert list(tmp_path.iterdir()) == [path]


def test_a_csv_keeps_its_index_header_and_cells(saved, tmp_path):
    path = copy(saved(',Sex ,x,blank\n0,f ,1.50,\n1,?,"a,b",\n'), tmp_path / "out.csv", p=1 / 3)
    assert path.read_text() == f',Sex ,x,blank,p\n0,f ,1.50,,{1 / 3}\n1,?,"a,b",,{1 / 3}\n'


def test_a_clash_of_names_loses_nothing(tmp_path):
    source = {"Prediction": ["old"], "input_Prediction": ["older"]}
    written = pd.read_csv(copy(source, tmp_path / "out.csv", prediction="new")).iloc[0].to_dict()
    assert written == {"input_input_Prediction": "old", "input_Prediction": "older", "prediction": "new"}


def test_parquet_keeps_its_types(tmp_path):
    image = {"bytes": b"\xff", "path": "a.png"}
    source = pa.table({"n": pa.array([1, None], pa.int8()), "v": [[0.5], [1.5]], "image": [image, None]})
    pq.write_table(source, tmp_path / "in.parquet")
    assert pq.read_table(copy(tmp_path / "in.parquet", tmp_path / "out.parquet", rows=1)).equals(source)


def test_json_lines_keep_their_values(saved, tmp_path):
    rows = [{"y": 1, "d": "2024-01-15", "m": {"a": [1]}, "b": True}, {"y": "1", "d": None, "m": {}, "b": 2.5}]
    path = copy(saved("".join(json.dumps(row) + "\n" for row in rows), "in.jsonl"), tmp_path / "out.jsonl")
    assert list(map(json.loads, path.read_text().splitlines())) == rows


def test_a_late_chunk_may_bring_a_column_or_another_type(tmp_path):
    with TableWriter(tmp_path / "out.parquet") as writer:
        writer.write(read_table({"n": [1], "t": [1]}), {})
        writer.write(read_table({"n": [0.5], "t": ["a"], "late": ["x"]}), {})
    written = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert written == {"n": [1, 0.5], "t": ["1", "a"], "late": [None, "x"]}


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "npz"])
def test_arrays_survive(tmp_path, suffix):
    images = np.arange(24, dtype=np.uint8).reshape(6, 2, 2)
    np.testing.assert_array_equal(read_table(copy({"x": images}, tmp_path / f"out.{suffix}"))["x"], images)


def test_a_failure_leaves_the_older_file(saved, tmp_path):
    path = saved("old", "out.xlsx")
    with pytest.raises(KeyboardInterrupt), TableWriter(path) as writer:
        writer.write(read_table({"x": [1]}), {})
        raise KeyboardInterrupt
    with pytest.raises(FairError, match="does not fit in xlsx"):
        copy({"x": ["a" * 40_000]}, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_an_unknown_extension_is_refused_at_once():
    with pytest.raises(FairError, match=r"\.parquet"):
        TableWriter("out.doc")


def test_spreadsheet_text_disarms_formulas_and_spares_numbers():
    for text in ["=1+1", "+A1", "-1+A1", "@SUM(A1)", " =1", "\tx"]:
        assert spreadsheet_text(text) == "'" + text
    for text in ["-1", "+2.5", "-1e-3", "<25", "Female", ""]:
        assert spreadsheet_text(text) == text
