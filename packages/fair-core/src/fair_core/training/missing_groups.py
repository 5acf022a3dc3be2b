"""Guessing the groups that train rows lack, for `train.infer_groups`."""

import numpy as np
import torch
from torch import Tensor

from fair_core.data.coding import Coding
from fair_core.messages import note
from fair_core.nn import fit_logistic

_CLASS_SCALE = 3.0  # Beside vectors whose entries spread by 1, so that the ridge holds the class back less.
_BLOCK = 65536  # Rows whose features are in memory at once.


def infer_groups(
    vectors: Tensor, rows: np.ndarray, labels: np.ndarray, groups: np.ndarray, coding: Coding
) -> np.ndarray:
    """`groups`, with a linear probe's guess from vector and class in place of each -1.

    `labels` and `groups` are those of these `rows` of the `vectors`.
    """
    known, unknown = np.flatnonzero(groups >= 0), np.flatnonzero(groups < 0)
    if not len(unknown) or len(np.unique(groups[known])) < 2:
        return groups
    sample = vectors[rows[known]]
    mean, spread = sample.mean(0), sample.var(0).mean().sqrt().clamp(min=1e-12)

    def features(some: np.ndarray) -> Tensor:
        classes = torch.eye(coding.n_classes, device=vectors.device)[labels[some]]
        return torch.cat([(vectors[rows[some]] - mean) / spread, _CLASS_SCALE * classes], 1)

    targets = torch.from_numpy(groups[known]).to(vectors.device)
    weight, bias = fit_logistic(features(known), targets, sample.new_ones(len(known)), coding.n_groups)
    groups = groups.copy()
    for block in np.array_split(unknown, 1 + len(unknown) // _BLOCK):
        groups[block] = (features(block) @ weight.T + bias).argmax(1).cpu().numpy()
    note(f"The groups of {len(unknown) / len(rows):.0%} of the train rows are inferred. No metric uses them.")
    return groups
