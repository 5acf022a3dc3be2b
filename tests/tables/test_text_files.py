import csv
import gzip
import io
import subprocess
import sys

import numpy as np
import pytest

from fair_core import FairError, collect_notes
from fair_core.tables import concat, read_chunks, read_table

CLEAN = "sex,city,score,zip\nFemale,Zürich,0.5,01234\nMale,Köln,-1.25,75460\nMale,,1234.5,00501\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
LINES = CLEAN.splitlines()
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "thousands": GERMAN.replace("1234,5", "1.234,5"),
    "quoted thousands": CLEAN.replace("1234.5", '"1,234.5"'),
    "minus sign": CLEAN.replace("-", "−"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": GERMAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "titles": "Loans, by sex\n\n" + CLEAN,
    "padded titles": "Loans;;;\nsex;;;\n;;;\n" + GERMAN,
    "separator line": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\nM", "\n\n,,,\n  \nM") + "\n\n",
    "empty columns": "".join(f",{line},,\n" for line in LINES),
    "index": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(LINES)),
    "resaved index": "".join(f"{n or 'Unnamed: 0'},{line}\n" for n, line in enumerate(LINES)),
    "reset index": "".join(f"{n or 'index'},{line}\n" for n, line in enumerate(LINES)),
    "names": CLEAN.replace("sex,city", " SEX ,City "),
    "spaces": CLEAN.replace(",", ", "),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
}


@pytest.mark.parametrize("wanted", [(), ("sex", "score")])
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_messy_file_reads_as_the_clean_one(saved, variant, wanted):
    table = read_table(saved(VARIANTS[variant]), wanted)
    assert [name.lower() for name in table.names] == ["sex", "city", "score", "zip"]
    assert [table.kind(name) for name in table.names] == ["text", "text", "number", "text"]
    assert table.numbers("score").tolist() == [0.5, -1.25, 1234.5]
    assert table.categories("city").names == ("Köln", "Zürich")
    assert table.categories("city").codes.tolist() == [1, 0, -1]
    assert table.categories("zip").names == ("75460", "00501", "01234")


def test_the_encoding_is_judged_where_the_accents_are(saved):
    path = saved(("name,n\n" + "Ann,1\n" * 20_000 + "Zoë,2\n").encode("cp1252"))
    assert read_table(path).texts("name")[-1] == "Zoë"


def test_lines_are_counted_through_titles_blanks_and_line_breaks(saved):
    table = read_table(saved('Title\n\na,b,c\n1,"x\ny",z\n \n\n2,v,w\n,,\n3,v,w\n'), ["a"])
    assert [table.where(row) for row in range(3)] == [f"line {n} of data.csv" for n in (4, 8, 10)]


def test_lines_are_counted_across_blocks(saved):
    table = read_table(saved("a,b\n" + f"1,{'x' * 1000}\n \n" * 6000))
    assert table.where(5999) == "line 12000 of data.csv"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('a,b\n1,"x\ny"\n2,3,4\n5,6\n', "Line 4 of data.csv is ragged: 3 wide"),
        ("a,b\n1,2\n3\n", "Line 3 of data.csv is ragged: 1 wide"),
        ('a,b\n1,x\n2,"y\n3,z\n', "Line 3 of data.csv opens a quote"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "Line 2 of data.csv opens a quote"),
        ("a,b,a\n1,2,3\n", "Columns 1 and 3 in line 1 of data.csv are both called 'a'"),
        ("a,b\n1,2\na,b\n3,4\n", "Line 3 of data.csv repeats the header"),
        ("a,b\n", "no rows"),
        ("a,b", "no rows"),
        ("\n\n", "is empty"),
        ("", "is empty"),
        ("aa,b\n1,2\n", "no column 'a' in data.csv. Did you mean 'aa'"),
        ("b,c\na,2\nd,3\n", "no column 'a'"),
        ("a," + "x" * (5 << 20), "over 4 MB"),
        ("a" + "," * 100_001 + "\n1\n", "over 100,000 columns"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "Cannot read"),
    ],
    ids=range(15),
)
def test_a_broken_file_is_refused_with_its_place(saved, content, message):
    with pytest.raises(FairError, match=message):
        read_table(saved(content), ["a"])


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(FairError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(FairError, match="is not a file"):
        read_table(tmp_path)


def test_backslashes_are_text(saved):
    assert read_table(saved('n,a\n0,\\\n1,",\\\\"\n'), ["a"]).texts("a") == ["\\", ",\\\\"]


@pytest.mark.parametrize(
    "texts", [['"Hello" she said', 'a 5" nail', '"open', "plain"], ['"open', *["a"] * 200]]
)
def test_quotes_in_an_unquoted_tsv_are_text(saved, texts):
    path = saved("text\tn\n" + "".join(f"{text}\t1\n" for text in texts), "data.tsv")
    assert read_table(path, ["text"]).texts("text") == texts


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("line_break", [" ", "\n\n"])
def test_long_quoted_texts_come_back_as_they_were_written(saved, delimiter, line_break):
    texts = [f'Case {n}: she said "no", twice; it\'s so.{line_break}' * 150 + "End" for n in range(3)]
    rows = [["n", "text"], *(["0,5", text] for text in texts)]
    csv.writer(content := io.StringIO(), delimiter=delimiter).writerows(rows)
    assert read_table(saved(content.getvalue()), ["text"]).texts("text") == texts


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n1,234;a\n2,5;b\n", [1.234, 2.5]),
        ("x;y\n1.234;a\n2,5;b\n", [1234, 2.5]),
        ('x,y\n"1,234",a\n2.5,b\n', [1234, 2.5]),
        ('x,y\n"1,234",a\n"1,000,000",b\n', [1234, 1e6]),
        ('x,y\n1.234,"1,2"\n5,"3,4"\n', [1.234, 5]),
        ("x;y\n1.234;0,5\n950;1\n", [1234, 950]),
        ("x;y\n1.234;0.5\n950;1\n", [1.234, 950]),
        ("x;y\n0,125;a\n1 000;b\n", [0.125, 1000]),
    ],
)
def test_the_file_settles_a_number_with_two_readings(saved, content, expected):
    path = saved(content)
    assert read_table(path, ["x"], only=True).numbers("x").tolist() == expected
    assert [chunk.numbers("x")[0] for chunk in read_chunks(path, ["x"], rows=1)] == expected


@pytest.mark.parametrize(
    "content", ['x,y\n5,a\n"1,234",b\n', "x;y\n5;a\n1.234;b\n", "x;y\n1,5;a\n1,234;b\n2.5;c\n"]
)
def test_a_number_that_nothing_settles_is_refused(saved, content):
    with pytest.raises(FairError, match=r"line 3 of data.csv, could be 1.234 or 1234"):
        read_table(saved(content), ["x"]).numbers("x")


def test_a_mark_taken_from_other_columns_is_reported(saved):
    with collect_notes() as notes:
        read_table(saved("x;y\n1.234;0,5\n950;1\n")).numbers("x")
    assert "decimal comma" in notes[0]


def test_each_file_keeps_its_own_notation_folder_and_lines(saved, tmp_path):
    train = read_table(saved("X;path;own\n1,234;a.png;1\n0,5;;2\n", "one/train.csv"))
    test = read_table(saved("path,x\nsub\\b.png,1.234\n", "two/test.csv"))
    table = concat([concat([train, test]).take([2, 1, 0]), test])
    assert table.names == ["X", "path", "own"]
    assert table.numbers("x").tolist() == [1.234, 0.5, 1.234, 1.234]
    other = tmp_path / "two/sub/b.png"
    assert table.paths("path") == [other, None, tmp_path / "one/a.png", other]
    assert table.where(1) == "line 3 of train.csv"
    assert table.take(np.array([False, True, True, False])).numbers("own").tolist() == [2, 1]
    with pytest.raises(FairError, match=r"no column 'own' in test.csv"):
        table.numbers("own")


def test_chunks_hold_every_row_once_and_keep_a_column_that_is_empty_in_one(saved):
    path = saved("n,rare\n" + "".join(f"{n},{'x' * 200 * (n > 9000)}\n" for n in range(40_000)))
    chunks = list(read_chunks(path, rows=9000))
    assert [len(chunk) for chunk in chunks] == [9000] * 4 + [4000]
    assert all(chunk.names == ["n", "rare"] for chunk in chunks)
    assert concat(chunks).numbers("n").tolist() == list(range(40_000))
    assert chunks[-1].where(3999) == "line 40001 of data.csv"
    assert concat(chunks).fingerprint(["n", "rare"]) == read_table(path).fingerprint(["n", "rare"])


def test_reading_imports_no_model_library(saved):
    code = "import sys; from fair_core.tables import read_table; read_table(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, saved(CLEAN)], capture_output=True, text=True, check=True
    )
    assert not {"torch", "sklearn"} & set(done.stdout.split())
