"""Any input gives a result or a FairError, and any result can be written."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fair_core import FairError
from fair_core.tables import TableWriter, parse_cuts, read_table, refuse_measurement

FUZZ = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
SUFFIXES = ["csv", "tsv", "parquet", "jsonl", "xlsx", "npz"]
PIECES = [*",,;\t\n\n\r\"' \\01.-+eaé?\0", "1,234", "1.234", "1e999", "NA", "inf", "\ufeff", "a,b\n", "1,2\n"]
texts = st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
cells = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | cells | st.just("\ud800"),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "path", "bytes"]), inner)
    ),
    max_leaves=3,
)


def use(source, target):
    try:
        table = read_table(source)
    except FairError:
        return
    for name in table.names:
        assert table.kind(name) in ("number", "text", "date", "array", "object", "empty")
        assert len(table[name]) == len(table)
        assert table.fingerprint([name])
        for read in table.numbers, table.texts, table.paths, lambda name: table.categories(name).codes:
            with suppress(FairError):
                assert len(read(name)) == len(table)
        with suppress(FairError):
            refuse_measurement(table, name)
            table.categories(name, [0.5]).report(name)
    with suppress(FairError), TableWriter(target) as writer:
        writer.write(table, {"p": np.zeros(len(table))})


@FUZZ
@given(st.sampled_from(["", "a,b\n", "a\n"]), texts, st.binary(max_size=2), st.sampled_from(SUFFIXES))
def test_any_text_file(saved, tmp_path, header, text, tail, suffix):
    use(saved((header + text).encode() + tail), tmp_path / f"out.{suffix}")


@FUZZ
@given(
    st.lists(st.dictionaries(cells | st.just("a"), values, max_size=2), max_size=4), st.sampled_from(SUFFIXES)
)
def test_any_json_lines(saved, tmp_path, rows, suffix):
    use(saved("\n".join(map(json.dumps, rows)), "data.jsonl"), tmp_path / f"out.{suffix}")


@FUZZ
@given(
    st.lists(
        values | st.binary() | st.datetimes() | st.timedeltas() | st.decimals(allow_nan=False), max_size=3
    ),
    st.sampled_from(SUFFIXES),
)
def test_any_column_in_memory(tmp_path, column, suffix):
    use({"a": column}, tmp_path / f"out.{suffix}")


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "npz", "csv.gz"])
def test_damaged_bytes(saved, tmp_path, suffix):
    with TableWriter(path := tmp_path / f"whole.{suffix}") as writer:
        writer.write(read_table({"a": ["x", "y", "x"], "b": [1, 2, 3]}), {})
    generator = np.random.default_rng(0)
    for _ in range(40):
        content = bytearray(path.read_bytes())
        content[generator.integers(len(content))] = generator.integers(256)
        use(saved(bytes(content), f"damaged.{suffix}"), tmp_path / "out.csv")


@FUZZ
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_cells_come_back_as_the_csv_module_wrote_them(saved, rows, delimiter):
    rows = [[str(number), *(cell.replace("\0", "") for cell in row)] for number, row in enumerate(rows)]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([["n", "a", "b"], *rows])
    table = read_table(saved(text.getvalue()), ["n", "a"])
    assert [list(row) for row in zip(*(table[name] for name in "nab"), strict=True)] == rows


@FUZZ
@given(texts)
def test_any_cut(text):
    with suppress(FairError):
        assert np.isfinite(parse_cuts([f"a={text}"])["a"]).all()
