"""Adult (Becker and Kohavi, 1996), from the UCI Machine Learning Repository."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from fair_analysis.datasets.download import Downloaded

_COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week", "native_country"),
    "income",
]


class Adult(Downloaded):
    """48,842 people in the 1994 US census: whether income is over $50,000, by sex."""

    paper = "Becker and Kohavi (1996), Adult, UCI Machine Learning Repository"
    defaults: ClassVar = {"data": {"label": "income", "protected": ["sex"], "positive": ">50K"}}
    folder = "adult"
    address = "https://archive.ics.uci.edu/ml/machine-learning-databases/adult"
    checksums: ClassVar = {
        "adult.data": "5b00264637dbfec36bdeaab5676b0b309ff9eb788d63554ca0a249491c86603d",
        "adult.test": "a2a9044bc167a35b2361efbabec64e89d69ce82d9790d2980119aac5fd7e9c05",
    }

    def load(self) -> pd.DataFrame:
        train, test = map(_read, self.fetch())
        train["split"], test["split"] = np.where(_dev_rows(train), "dev", "train"), "test"
        return pd.concat([train, test], ignore_index=True)


def _read(path: Path) -> pd.DataFrame:
    """`fnlwgt` is the census's sampling weight, and says nothing of the person."""
    table = pd.read_csv(path, names=_COLUMNS, skipinitialspace=True, na_values="?", comment="|")
    return table.drop(columns="fnlwgt").assign(income=table["income"].str.removesuffix("."))


def _dev_rows(train: pd.DataFrame) -> np.ndarray:
    """A fifth of each cell of income and sex. numpy promises that `RandomState`'s draws never change."""
    rng, is_dev = np.random.RandomState(0), np.zeros(len(train), bool)
    cells = [rows for _, rows in sorted(train.groupby(["income", "sex"]).indices.items())]
    total = len(train) * 4 // 5
    sizes, remainders = np.divmod([total * len(rows) for rows in cells], len(train))
    sizes[np.argsort(-remainders)[: total - sizes.sum()]] += 1
    for rows, size in zip(cells, sizes, strict=True):
        is_dev[rng.permutation(rows)[size:]] = True
    return is_dev
