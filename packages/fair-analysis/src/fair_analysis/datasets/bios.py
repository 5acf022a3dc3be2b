"""Bias in Bios (De-Arteaga et al., 2019), in the splits of Ravfogel et al. (2020)."""

from pathlib import Path
from typing import ClassVar

import pandas as pd
import pyarrow as pa

from fair_analysis.datasets.download import Downloaded

_REVISION = "052f01de644dba841176e0449528b41f27d94a61"
_NAMES = {
    "profession": [
        *("accountant", "architect", "attorney", "chiropractor", "comedian", "composer", "dentist"),
        *("dietitian", "dj", "filmmaker", "interior_designer", "journalist", "model", "nurse", "painter"),
        *("paralegal", "pastor", "personal_trainer", "photographer", "physician", "poet", "professor"),
        *("psychologist", "rapper", "software_engineer", "surgeon", "teacher", "yoga_teacher"),
    ],
    "gender": ["male", "female"],
}


class Bios(Downloaded):
    """About 400,000 biographies: which of 28 professions, by gender."""

    paper = "De-Arteaga et al. (2019), Bias in Bios"
    defaults: ClassVar = {"data": {"label": "profession", "protected": ["gender"]}, "backbone": "bert"}
    folder = "bios"
    address = f"https://huggingface.co/datasets/LabHC/bias_in_bios/resolve/{_REVISION}/data"
    checksums: ClassVar = {
        "train-00000-of-00001-0ab65b32c47407e8.parquet": None,
        "dev-00000-of-00001-e6551072fff26949.parquet": None,
        "test-00000-of-00001-5598c840ce8de1ee.parquet": None,
    }

    def check(self, path: Path) -> None:
        try:
            _read(path)
        except (OSError, pa.ArrowException, ValueError, TypeError) as error:
            raise ValueError("it is not a whole Parquet file of biographies") from error

    def load(self) -> pd.DataFrame:
        return pd.concat(map(_read, self.fetch()), ignore_index=True)


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path, columns=["hard_text", *_NAMES])
    named = {column: pd.Categorical.from_codes(table[column], pd.Index(_NAMES[column])) for column in _NAMES}
    return pd.DataFrame({"text": table["hard_text"], **named, "split": path.name.partition("-")[0]})
