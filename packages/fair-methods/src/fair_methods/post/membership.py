"""How much each row belongs to each group: as recorded, or as a linear probe infers it from the inputs."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from fair_core.nn import fit_logistic, linear
from fair_methods.ridge import total_variance

Probe = tuple[Tensor, Tensor]

_MOST_ROWS, _MOST_COLUMNS = 10_000, 256
_PENALTY = 0.03  # In units of the vectors' total variance.


def shares_of(groups: Tensor, n_groups: int) -> Tensor:
    return groups[groups >= 0].bincount(minlength=n_groups) / (groups >= 0).sum().clamp(min=1)


def recorded(groups: Tensor, shares: Tensor) -> Tensor:
    """One-hot rows. A row of unknown group belongs to each by its share."""
    return torch.where(groups[:, None] >= 0, one_hot(groups.clamp(min=0), len(shares)), shares)


def inferred(vectors: Tensor, probe: Probe) -> Tensor:
    return linear(vectors, *probe).softmax(1)


def main_directions(x: Tensor) -> Tensor:
    """Orthonormal rows that span most of the variance of `x` (Halko et al., 2011), or all of a narrow one."""
    if x.shape[1] <= _MOST_COLUMNS:
        return torch.eye(x.shape[1], device=x.device)
    x = x - x.mean(0)
    basis = torch.randn(_MOST_COLUMNS, x.shape[1], generator=torch.Generator().manual_seed(0)).to(x.device)
    return torch.linalg.qr(linear(x.T, linear(basis, x))).Q.T.contiguous()


class Prober:
    """Logistic regression for the group, on evenly spaced rows of known group. There must be some."""

    def __init__(self, vectors: Tensor, groups: Tensor, n_groups: int) -> None:
        known = (groups >= 0).nonzero()[:, 0]
        places = torch.linspace(0, len(known) - 1, min(len(known), _MOST_ROWS), dtype=torch.float64)
        self.rows = known[places.long()]
        self.vectors, self.groups, self.n_groups = vectors, groups[self.rows], n_groups
        self.basis = main_directions(vectors[self.rows])
        self.x = linear(vectors[self.rows], self.basis)

    def fit(self, left_out: Tensor | None = None) -> Probe:
        """`left_out` masks the rows that the probe must not see, unless it has no others."""
        weights = self.x.new_ones(len(self.x))
        if left_out is not None and not left_out[self.rows].all():
            weights[left_out[self.rows]] = 0
        penalty = _PENALTY * total_variance(self.x)
        weight, bias = fit_logistic(
            self.x, self.groups, weights, self.n_groups, penalty=penalty, tolerance=1e-4
        )
        return weight @ self.basis, bias

    def out_of_fold(self, folds: Tensor) -> Tensor:
        """A probe knows its own rows' groups better than others', which would mislead the offsets."""
        members = self.x.new_empty(len(folds), self.n_groups)
        for fold in folds.unique():
            held = folds == fold
            members[held] = inferred(self.vectors[held], self.fit(left_out=held))
        return members
