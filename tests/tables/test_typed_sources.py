import datetime
import io
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fair_core import FairError
from fair_core.tables import concat, read_chunks, read_table

FRAME = pd.DataFrame(
    {"sex": ["F", None, "M"], "label": [1, 0, 1], "score": [0.5, None, 2.0], "zip": ["01", "02", "10"]},
    index=[7, 3, 5],
)


def save_npz(path):
    np.savez(path, **{n: c.fillna("").to_numpy(str) if c.dtype == "str" else c for n, c in FRAME.items()})


def save_workbook(path):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("About").write(0, 0, "Notes")
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Title")
        sheet.write_row(2, 1, FRAME.columns)
        for number, row in zip(
            (3, 5, 6), FRAME.astype(object).where(FRAME.notna(), None).values, strict=True
        ):
            sheet.write_row(number, 1, row)


SAVERS = {
    "parquet": FRAME.to_parquet,
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "npz": save_npz,
    "xlsx": save_workbook,
}


@pytest.mark.parametrize("suffix", SAVERS)
def test_every_format_gives_the_same_table(tmp_path, suffix):
    SAVERS[suffix](path := tmp_path / f"data.{suffix}")
    assert read_table(path, ["Sex", "label"], only=True).categories("sex").codes.tolist() == [0, -1, 1]
    assert read_table(path, ["Sex", "label"], only=True).names == ["sex", "label"]
    for table in read_table(path, ["sex"]), concat(read_chunks(path, ["sex"], rows=2)):
        assert table.names == list(FRAME)
        assert [table.kind(name) for name in FRAME] == ["text", "number", "number", "text"]
        assert table.categories("label").names == ("0", "1")
        assert table.texts("zip") == ["01", "02", "10"]
        np.testing.assert_array_equal(table.numbers("score"), [0.5, np.nan, 2])


def test_parquet_dictionaries_that_differ_between_row_groups_agree(tmp_path):
    values = ["b"] * 70_000 + ["a", None] * 35_000
    pq.write_table(pa.table({"g": values}), tmp_path / "g.parquet", row_group_size=50_000)
    table = read_table(tmp_path / "g.parquet", ["g"], only=True)
    assert table.categories("g").codes.tolist() == [1] * 70_000 + [0, -1] * 35_000
    assert table.take([0, 1]).categories("g").names == ("b",)


def test_json_keys_may_come_late_and_hold_several_types(saved):
    table = read_table(saved('{"y": 1}\n\n' * 17_000 + '{"y": "1", "late": 2}\n{"y": 1.0}\n', "data.jsonl"))
    assert table.categories("y").names == ("1",)
    assert np.flatnonzero(table.numbers("late") == 2).tolist() == [17_000]
    assert table.where(17_000) == "line 34001 of data.jsonl"
    with pytest.raises(FairError, match=r"Line 2 of bad.jsonl"):
        read_table(saved('{"y": 1}\n[1]\n', "bad.jsonl"))
    with pytest.raises(FairError, match="nests over 32"):
        read_table(saved('{"y": ' + "[" * 500 + "]" * 500 + "}", "deep.jsonl"))


def test_arrays_are_not_copied_and_lists_become_arrays(tmp_path):
    vectors = np.arange(12, dtype=np.float32).reshape(3, 2, 2)
    assert read_table({"x": vectors})["x"] is vectors
    pq.write_table(pa.table({"x": vectors.tolist()}), tmp_path / "x.parquet")
    for source in tmp_path / "x.parquet", {"x": vectors.tolist()}, pd.DataFrame({"x": list(vectors)}):
        table = concat([read_table(source), read_table({"x": vectors})])
        assert table.kind("x") == "array"
        np.testing.assert_array_equal(table.take([5, 0])["x"], vectors[[2, 0]])
    with pytest.raises(FairError, match="holds arrays"):
        table.categories("x")


@pytest.mark.parametrize("cells", [[b"a", b"\xff"], [{"bytes": b"a", "path": "a.png"}] * 2, [[1], [1, 2]]])
def test_objects_stay_objects(tmp_path, cells):
    pq.write_table(pa.table({"x": cells}), tmp_path / "x.parquet")
    for table in read_table(tmp_path / "x.parquet"), read_table({"x": cells}):
        assert table.kind("x") == "object"
        assert table["x"].tolist() == cells


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "?", "n/a", "NA", "2.5"], "number"),
        (["1", "2", "3+"], "text"),
        ([*map(str, range(50)), "1O"], "number"),
        ([f"${n}" for n in range(50)], "number"),
        ([f"({n}.5)" for n in range(50)], "number"),
        (["007", "12"], "text"),
        ([True, False], "text"),
        (["2024-01-15", "15.01.2024", "1/15/24 3:00 PM", ""], "date"),
        ([datetime.date(2024, 1, 15), None], "date"),
        (pd.to_datetime(["2024-01-15 03:00"], utc=True), "date"),
        (pd.Categorical([1, 2]), "number"),
        (pd.cut([1, 5], [0, 2, 9]), "text"),
        (pd.array([1, None], "Int64"), "number"),
        (np.array([1, 2], np.float16), "number"),
        (np.array([b"a", b"b"]), "text"),
        (["", " ", "?"], "empty"),
        ([np.nan], "empty"),
        (np.array([[1, 2.5]], object), "array"),
        (np.zeros((2, 0)), "object"),
    ],
)
def test_kinds(cells, kind):
    assert read_table({"x": cells}).kind("x") == kind


def test_numbers_keep_infinities_and_place_a_slip():
    np.testing.assert_array_equal(
        read_table({"x": ["-inf", "+1e3", "?"]}).numbers("x"), [-np.inf, 1000, np.nan]
    )
    with pytest.raises(FairError, match="'1O' in column 'x', row 2 of the data, is not a number"):
        read_table({"x": ["1", "1O"]}).numbers("x")


def test_series_are_paired_by_index_or_refused():
    first, second = pd.Series([1, 2], index=["a", "b"]), pd.Series([20, 10], index=["b", "a"])
    assert read_table({"x": first, "y": second}).numbers("y").tolist() == [10, 20]
    for source in {"x": first, "y": pd.Series([1, 2])}, {"x": first, "y": second, "z": [1, 2]}:
        with pytest.raises(FairError, match="different indexes"):
            read_table(source)
    with pytest.raises(FairError, match="differ in length"):
        read_table({"x": [1], "y": [1, 2]})


def test_names_are_text_and_an_unclear_one_is_refused():
    assert read_table(pd.DataFrame([[1, 2]])).names == ["0", "1"]
    table = read_table({"Sex": [1], "SEX": [2], "Birth  year": [3]})
    assert (table.find("SEX"), table.find(" birth year")) == ("SEX", "Birth  year")
    with pytest.raises(FairError, match="could mean"):
        table.find("sex")


def test_the_fingerprint_follows_the_content():
    big = np.zeros(5000)
    other = np.where(np.arange(5000) == 2500, 1.0, 0.0)
    columns = [["a", "b"], ["b", "a"], ["ab", ""], ["a", None], [1, 2], [2, 1], [b"a", b"b"], [b"ab", b""]]
    columns += [np.stack([big, big]), np.stack([big, other]), [big, big[1:]], [other, big[1:]]]
    prints = [[read_table({"x": cells}).fingerprint(["x"]) for cells in columns] for _ in range(2)]
    assert prints[0] == prints[1]
    assert len(set(prints[0])) == len(columns)


def test_an_npz_with_objects_is_refused_unread(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.array([{"a": 1}], object))
    with pytest.raises(FairError, match="holds Python objects"):
        read_table(tmp_path / "x.npz")


def test_an_npz_that_claims_more_than_it_holds_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**10,)})
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    with pytest.raises(FairError, match="damaged or over"):
        read_table(tmp_path / "x.npz")


def test_a_cell_merged_down_a_sheet_belongs_to_each_row(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2, 3])
        sheet.write(0, 1, "sex")
        sheet.merge_range(1, 1, 2, 1, "F")
    assert read_table(tmp_path / "x.xlsx").texts("sex") == ["F", "F", ""]


def test_a_sheet_with_a_far_off_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        sheet.write(9999, 16_000, 1)
    with pytest.raises(FairError, match="spans over"):
        read_table(tmp_path / "x.xlsx")
