"""Moji (Blodgett et al., 2016), as the DeepMoji vectors of Ravfogel et al. (2020)."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from fair_analysis.datasets.download import Downloaded

# Each file's sentiment, its dialect, and how many of its first rows are trained on. The skew is the paper's.
_CELLS = {
    "pos_pos.npy": ("happy", "AAE", 40_000),
    "pos_neg.npy": ("happy", "SAE", 10_000),
    "neg_pos.npy": ("sad", "AAE", 10_000),
    "neg_neg.npy": ("sad", "SAE", 40_000),
}
_HELD_OUT = {"dev": slice(40_000, 42_000), "test": slice(42_000, 44_000)}


class Moji(Downloaded):
    """116,000 tweets as vectors: happy or sad, by dialect of English."""

    paper = "Blodgett et al. (2016), Demographic Dialectal Variation in Social Media"
    defaults: ClassVar = {"data": {"label": "sentiment", "protected": ["dialect"], "positive": "happy"}}
    folder = "moji"
    address = "https://storage.googleapis.com/ai2i/nullspace/deepmoji"
    checksums: ClassVar = dict.fromkeys(_CELLS)
    width: ClassVar = 2304

    def check(self, path: Path) -> None:
        vectors, rows = _mapped(path), _HELD_OUT["test"].stop
        if vectors.shape[1:] != (self.width,) or len(vectors) < rows or vectors.dtype.kind != "f":
            raise ValueError(f"it does not hold {rows:,} or more vectors of {self.width:,} numbers")

    def load(self) -> dict[str, np.ndarray]:
        blocks, names = [], []
        for path, (sentiment, dialect, train) in zip(self.fetch(), _CELLS.values(), strict=True):
            for split, rows in {"train": slice(train), **_HELD_OUT}.items():
                blocks.append(_mapped(path)[rows])
                names.append((sentiment, dialect, split))
        columns = np.repeat(names, list(map(len, blocks)), axis=0).T
        vectors = np.concatenate(blocks, dtype=np.float32)
        return {"vector": vectors, **dict(zip(("sentiment", "dialect", "split"), columns, strict=True))}


def _mapped(path: Path) -> np.ndarray:
    return np.lib.format.open_memmap(path, mode="r")
