"""Telling an encoder's vectors from a table's columns, as other heads and penalties suit each."""

import numpy as np

_MOST_MEASUREMENTS = 128


def is_embedding(sample: np.ndarray) -> bool:
    """Whether these rows have more columns that are not just 0 or 1 than a table is likely to."""
    return bool(((sample != 0) & (sample != 1)).any(0).sum() > _MOST_MEASUREMENTS)
