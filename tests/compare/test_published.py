"""Table 3 of Han et al. (2022), from its authors' runs."""

import pytest

# Performance and fairness, each with its standard deviation, and DTO. The paper prints three of Moji's
# deviations without their leading digit (1.44, 1.12 and 2.17), and 0 for INLP's one seed.
MOJI = {
    "standard": (72.30, 0.46, 61.19, 1.44, 47.68),
    "bteo": (75.39, 0.14, 87.75, 0.38, 27.49),
    "adv": (75.64, 0.73, 89.33, 0.56, 26.59),
    "dadv": (75.55, 0.41, 90.40, 1.12, 26.27),
    "adadv": (75.02, 0.69, 90.87, 2.17, 26.60),
    "fairbatch": (75.06, 0.60, 90.55, 0.50, 26.67),
    "fairscl": (75.73, 0.34, 87.82, 0.43, 27.15),
    "eocla": (75.28, 0.50, 89.23, 0.79, 26.97),
    "inlp": (73.34, None, 85.60, None, 30.30),
}
# The last three differ from the paper, whose dadv comes out only if settings are first filtered on test.
BIOS = {
    "standard": (82.25, 85.11),
    "bteo": (83.83, 90.54),
    "adv": (81.66, 90.74),
    "fairbatch": (82.24, 89.50),
    "fairscl": (82.06, 84.27),
    "eocla": (81.78, 88.87),
    "dadv": (82.00, 90.00),
    "adadv": (81.31, 89.62),
    "inlp": (81.63, 90.02),
}


@pytest.mark.parametrize(
    ("name", "keys", "published"),
    [
        ("moji", ("performance", "performance_std", "fairness", "fairness_std", "dto"), MOJI),
        ("bios", ("performance", "fairness"), BIOS),
    ],
)
def test_the_published_runs_give_table_3(fair, shared_data, name, keys, published):
    rows = fair("compare", shared_data / "published_runs" / f"{name}.csv", "--json").json
    found = {row["method"]: tuple(row[key] and round(100 * row[key], 2) for key in keys) for row in rows}
    assert found == published
    assert {row["method"]: row["seeds"] for row in rows} == dict.fromkeys(published, 5) | {"inlp": 1}
