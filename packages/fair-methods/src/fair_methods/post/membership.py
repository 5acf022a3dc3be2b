"""How much each row belongs to each group: as recorded, or as a linear probe infers it from the inputs."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fair_core.nn import fit_logistic, linear
from fair_methods.ridge import total_variance

Probe = tuple[Tensor, Tensor]

_MOST_ROWS = 10_000
PENALTY = 0.03


def shares_of(groups: Tensor, n_groups: int) -> Tensor:
    return groups[groups >= 0].bincount(minlength=n_groups) / (groups >= 0).sum().clamp(min=1)


def recorded(groups: Tensor, shares: Tensor) -> Tensor:
    """One-hot rows. A row of unknown group belongs to each by its share."""
    return torch.where(groups[:, None] >= 0, one_hot(groups.clamp(min=0), len(shares)), shares)


def fit_probe(vectors: Tensor, groups: Tensor, n_groups: int) -> Probe:
    """Logistic regression on evenly spaced rows of known group. With none, all groups are equally likely."""
    rows = (groups >= 0).nonzero()[:, 0]
    if not len(rows):
        return vectors.new_zeros(n_groups, vectors.shape[1]), vectors.new_zeros(n_groups)
    rows = rows[torch.linspace(0, len(rows) - 1, min(len(rows), _MOST_ROWS), dtype=torch.float64).long()]
    x, penalty = vectors[rows], PENALTY * total_variance(vectors[rows])
    return fit_logistic(x, groups[rows], x.new_ones(len(x)), n_groups, penalty=penalty, tolerance=1e-4)


def inferred(vectors: Tensor, probe: Probe) -> Tensor:
    return linear(vectors, *probe).softmax(1)


def inferred_out_of_fold(vectors: Tensor, groups: Tensor, n_groups: int, folds: Tensor) -> Tensor:
    """A probe knows its own rows' groups better than others', so offsets fitted on it would fall short."""
    members = vectors.new_empty(len(vectors), n_groups)
    for fold in folds.unique():
        probe = fit_probe(vectors, groups.masked_fill(folds == fold, -1), n_groups)
        members[folds == fold] = inferred(vectors[folds == fold], probe)
    return members
