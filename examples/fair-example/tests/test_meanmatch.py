import fair_core
from fair_core.testing import check_method


def test_it_conforms():
    check_method("meanmatch")


def test_it_shrinks_the_gap():
    plain, matched = (fair_core.run("hiring", methods=methods) for methods in ([], ["meanmatch"]))
    assert matched.test["tpr_gap"] < plain.test["tpr_gap"] / 2
