import numpy as np
import pytest

from fair_core import FairError, collect_notes
from fair_core.tables import concat, intersect, parse_cuts, positive_class, read_table, refuse_measurement


def categories(cells, cut=None):
    return read_table({"x": cells}).categories("x", cut)


def test_a_full_stop_or_full_width_letters_make_no_new_group():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "Male")
    assert categories([">50K", ">50K.", ">50K", "Male", wide, "Male", "."]).names == (".", ">50K", "Male")


def test_spellings_merge_and_are_reported():
    found = categories(["Female", "female ", "Male", "Female", "?", "?", "", None])
    assert (found.names, found.codes.tolist()) == (("Female", "Male"), [0, 0, 1, 0, -1, -1, -1, -1])
    with collect_notes() as notes:
        found.report("sex")
    assert notes == [
        "Column 'sex': merged the spellings 'Female' = 'female '.",
        "Column 'sex': read '?' (2 cells) as missing.",
    ]


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        ([1, 1.0, "1", "1.00", "+1"], ["1"]),
        (["10", "9", "-1", "1,5", "-0", "0"], ["-1", "0", "1.5", "9", "10"]),
        ([True, "true", "TRUE ", True, False], ["False", "True"]),
        (["NA", "None", "EU", "n/a"], ["EU", "NA", "None"]),
        (["0", "1", "NA"], ["0", "1"]),
        (["01", "1", "001"], ["1", "001", "01"]),
        ([2**63 + 1, 2**63 + 2], [str(2**63 + 1), str(2**63 + 2)]),
        (np.array([0.1, np.nan], np.float32), ["0.1"]),
        (np.array([[1], [0]]), ["0", "1"]),
        (["é", "e\u0301", "é"], ["é"]),
        (["b", "B", "a"], ["a", "B"]),
    ],
)
def test_names_do_not_depend_on_row_order(cells, names):
    assert list(categories(cells).names) == list(categories(cells[::-1]).names) == names


def test_matching_other_names():
    found = categories(["b", " A", "new", None, "1.0"])
    assert found.match(["1", "a", "B"]).tolist() == [2, 1, -2, -1, 0]
    assert (found.index("a"), found.index(1)) == (1, 0)
    with pytest.raises(FairError, match="Did you mean 'new'"):
        found.index("knew")


def test_bins_are_left_closed_and_in_edge_order():
    found = categories(["40", "24.9", "25", "?", "39"], [25, 40])
    assert (found.names, found.codes.tolist()) == (("<25", "25–40", "≥40"), [2, 0, 1, -1, 1])
    assert found.markers == (("?", 1),)
    assert categories([50], [25, 40]).match(found.names).tolist() == [2]
    assert categories(np.array([0.7, 0.6], np.float32), [0.7]).codes.tolist() == [1, 0]
    with pytest.raises(FairError, match="rising"):
        categories([1], [40, 25])


def test_an_intersection_equals_a_plain_loop():
    columns = np.random.default_rng(0).choice([*"abcdefghijklmn", "?"], (3, 300))
    found = intersect([categories(column) for column in columns])
    expected = [None if "?" in row else " × ".join(row) for row in columns.T]
    assert [found.names[code] if code >= 0 else None for code in found.codes] == expected
    assert list(found.names) == sorted(set(expected) - {None})


@pytest.mark.parametrize(
    ("names", "given", "expected"),
    [
        (["0", "1"], None, 1),
        (["-1", "1"], None, 1),
        (["TRUE", "false"], None, 0),
        (["No", "Yes"], None, 1),
        (["1", "2"], None, None),
        (["0", "1", "2"], None, None),
        (["-1", "0", "1"], None, None),
        (["bad", "good"], None, None),
        (["bad", "good"], "Bad ", 0),
        (["0", "1"], 0.0, 0),
        (["False", "True"], False, 0),
    ],
)
def test_the_positive_class(names, given, expected):
    assert positive_class(names, given) == expected


@pytest.mark.parametrize(
    ("name", "cells", "refused"),
    [
        ("job", range(28), False),
        ("label", range(1, 101), False),
        ("cohort", range(2015, 2021), False),
        ("county", [f"{n:03}" for n in range(17, 400, 3)], False),
        ("job_code", range(100, 900, 7), False),
        ("stars", [0.5, 1, 1.5], False),
        ("x", range(17, 91), True),
        ("patientAge", range(91), True),
        ("x", np.linspace(0, 1, 50), True),
    ],
)
def test_measurements_are_refused_and_codes_are_not(name, cells, refused):
    table = read_table({name: cells})
    if refused:
        with pytest.raises(FairError, match=f"--cut {name}="):
            refuse_measurement(table, name)
    else:
        assert refuse_measurement(table, name) is None


def test_cuts_parse():
    assert parse_cuts(["age=25, 40,60", "a=b=-0.5"]) == {"age": [25, 40, 60], "a=b": [-0.5]}


@pytest.mark.parametrize("texts", [["age"], ["=1"], ["a="], ["a=2,1"], ["a=1,1"], ["a=nan"], ["a=1", "A=2"]])
def test_bad_cuts_are_refused(texts):
    with pytest.raises(FairError, match="--cut"):
        parse_cuts(texts)


def test_a_marker_beside_truth_values_is_missing_in_whichever_file_it_stands():
    table = concat([read_table({"a": ["yes", "no"]}), read_table({"a": ["1", "NA", "0"]})])
    assert table.categories("a").codes.tolist() == [1, 0, 1, -1, 0]
