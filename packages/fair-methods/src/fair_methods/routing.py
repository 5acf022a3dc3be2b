"""Sending each row of a batch to its own encoder, on a CPU."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

# oneDNN compiles a kernel for each shape that it meets, so parts are padded to a few sizes.
_BLOCK = 16


class Routes(NamedTuple):
    """Parts of a batch, laid end to end."""

    rows: Tensor  # The batch's row at each place.
    real: Tensor  # False at the places that only pad a part.
    sizes: list[int]  # Each part's places.

    @classmethod
    def of(cls, masks: Iterable[np.ndarray]) -> Self:
        """A part for each mask over the batch's rows. A row may be in several parts, or in none."""
        parts = [np.flatnonzero(mask) for mask in masks]
        sizes = [-(-len(part) // _BLOCK) * _BLOCK for part in parts]
        rows = np.full(sum(sizes), -1)
        for part, end, size in zip(parts, np.cumsum(sizes), sizes, strict=True):
            rows[end - size : end - size + len(part)] = part
        return cls(torch.from_numpy(rows.clip(min=0)), torch.from_numpy(rows >= 0), sizes)
