"""Boosted trees as plain tensors, which a run saves without pickle and applies without scikit-learn."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_WALKS = 65_536  # Pairs of a row and a tree in one block, which then stays in a CPU's cache.
_ABSENT = -30.0  # The logit of a class that no train row has.


class Forest(nn.Module):
    """The nodes of all trees, end to end. A leaf leads to itself, so every walk takes `depth` steps."""

    features: Tensor  # By node.
    thresholds: Tensor  # A row goes right if its feature is above this.
    branches: Tensor  # (nodes, 2): left and right.
    values: Tensor
    roots: Tensor  # By tree.
    classes: Tensor  # The class whose logit each tree adds to.
    baseline: Tensor  # By class.
    depth: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_load_state_dict_pre_hook(_adopt)

    def forward(self, vectors: Tensor, groups: Tensor) -> Tensor:
        block = 1 + _WALKS // (1 + len(self.roots))
        return torch.cat([self._logits(rows) for rows in vectors.split(block)])

    def _logits(self, vectors: Tensor) -> Tensor:
        rows, width = vectors.shape
        cells, branches = vectors.reshape(-1), self.branches.view(-1)
        starts = (width * torch.arange(rows, dtype=torch.int32, device=cells.device)).repeat(len(self.roots))
        nodes = self.roots.repeat_interleave(rows)
        for _ in range(int(self.depth)):
            seen = cells.index_select(0, self.features.index_select(0, nodes).add_(starts))
            right = (seen > self.thresholds.index_select(0, nodes)).int()
            nodes = branches.index_select(0, right.add_(nodes, alpha=2))
        leaves = self.values.index_select(0, nodes).view(len(self.roots), rows)
        return self.baseline[:, None].repeat(1, rows).index_add_(0, self.classes, leaves).T


def _adopt(forest: Forest, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """The sizes of the buffers are not known until their contents arrive."""
    for name in Forest.__annotations__:
        forest.register_buffer(name, torch.empty_like(state[prefix + name]))


def forest_state(model: Any, n_classes: int) -> dict[str, Tensor]:
    """The state of the `Forest` that equals a fitted `HistGradientBoostingClassifier`.

    scikit-learn has no public way to its trees. A test compares the two's probabilities.
    """
    # With two classes there is one tree a round, for the second.
    scored = model.classes_[-model.n_trees_per_iteration_ :]
    baseline = np.full(n_classes, _ABSENT)
    baseline[model.classes_] = 0
    baseline[scored] = model._baseline_prediction[0] if len(model.classes_) > 1 else -_ABSENT
    trees = [tree.nodes for one_round in model._predictors for tree in one_round]
    sizes = [len(tree) for tree in trees]
    nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
    branches = np.stack([nodes["left"], nodes["right"]], 1) + roots.repeat(sizes)[:, None]
    branches = np.where(nodes["is_leaf"][:, None], np.arange(len(nodes))[:, None], branches)
    # Rounded down, a threshold parts float32 values exactly as it did in float64.
    thresholds = nodes["num_threshold"].astype(np.float32)
    thresholds = np.where(thresholds > nodes["num_threshold"], np.nextafter(thresholds, -np.inf), thresholds)
    arrays = {
        "features": nodes["feature_idx"].astype(np.int32),
        "thresholds": thresholds,
        "branches": branches.astype(np.int32),
        "values": nodes["value"].astype(np.float32),
        "roots": roots.astype(np.int32),
        "classes": np.resize(scored, len(trees)),
        "baseline": baseline.astype(np.float32),
        "depth": np.array(nodes["depth"].max(), np.int64),
    }
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
