import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def rows():
    """Make a table from (group, label, prediction, how many) tuples."""

    def make(*cells):
        frame = pd.DataFrame([cell[:3] for cell in cells], columns=["g", "y", "p"])
        return frame.loc[frame.index.repeat([cell[3] for cell in cells])].reset_index(drop=True)

    return make


@pytest.fixture
def loans():
    """600 rows, in which men's scores are higher than their labels warrant."""
    rng = np.random.default_rng(0)
    sex, y = rng.choice(["Female", "Male"], 600), rng.integers(2, size=600)
    score = (1 / (1 + np.exp(1.5 - 2 * y - (sex == "Male") - rng.normal(size=600)))).round(4)
    region, weight = rng.choice(["Nord", "Süd", "West"], 600), rng.integers(1, 9, 600) / 4
    columns = {"sex": sex, "region": region, "age": rng.integers(18, 80, 600), "weight": weight}
    return pd.DataFrame(columns | {"y": y, "score": score, "p": (score >= 0.5) * 1})
