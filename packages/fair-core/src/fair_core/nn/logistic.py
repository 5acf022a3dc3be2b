"""Weighted multinomial logistic regression on resident tensors, for probes and refitted output layers."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from fair_core.nn.layers import linear

Layer = tuple[Tensor, Tensor]  # The weights, (classes, width), and the bias.

_BLOCK = 2048  # Rows that stay in a CPU's cache between the two products of an evaluation.


class Logistic:
    """Minimises Σ weights·CE + penalty·‖W‖²/2 (scikit-learn's C is 1 / penalty), for any number of fits.

    L-BFGS, preconditioned with the covariance of `x`, so that correlated columns cost no extra steps.
    `torch.optim.LBFGS` takes no preconditioner, and importing it costs over a second.
    """

    @torch.no_grad()
    def __init__(
        self, x: Tensor, labels: Tensor, weights: Tensor, n_classes: int, *, penalty: float = 1.0
    ) -> None:
        shares, ridge = (weights / weights.sum()).to(x.dtype), penalty / float(weights.sum())
        self._n_classes, self._mean = n_classes, shares @ x
        self._ridges = pad(x.new_full((x.shape[1],), ridge), (0, 1))
        # Each block: the centred rows, with a last column that stands for the bias; labels; shares.
        self._blocks = []
        for at in shares.nonzero()[:, 0].split(_BLOCK if x.is_cpu else len(x)):
            centred = pad(x[at] - self._mean, (0, 1), value=1.0)
            self._blocks.append((centred, labels[None, at], shares[at]))
        curvature = torch.diag(self._ridges).double()
        for rows, _, block_shares in self._blocks:
            scaled = (rows * block_shares.sqrt()[:, None]).T.contiguous()
            curvature += linear(scaled, scaled) / (2 * n_classes)
        curvature.diagonal().mul_(1 + 1e-5).add_(1e-12)  # Columns may be constant, or copies of each other.
        self._inverse = torch.linalg.inv(curvature)

    @torch.no_grad()
    def fit(
        self,
        *,
        start: Layer | None = None,
        ignore: Tensor | None = None,
        steps: int = 200,
        tolerance: float = 1e-6,
    ) -> Layer:
        """Stops after `steps`, or when a step lowers the mean loss by less than `tolerance`.

        `ignore` has orthonormal rows. The result is that of a fit on `x` with those directions projected
        out, and its weights are orthogonal to them, so it may be applied to `x` as it is.
        """
        mean, inverse = self._mean, self._inverse
        # The search is in float64, or rounding would let it slip along the ignored directions.
        theta = inverse.new_zeros(self._n_classes, len(mean) + 1)
        if start is not None:
            theta = torch.cat([start[0], (start[1] + start[0] @ mean)[:, None]], 1).double()
        if ignore is not None:
            # Projecting in the covariance's metric moves the start's logits least, and holds each step in.
            barred = pad(ignore, (0, 1)).double()
            pushed = barred @ inverse
            correction = torch.linalg.solve(pushed @ barred.T, pushed)
            inverse = inverse - pushed.T @ correction
            theta = theta - theta @ barred.T @ correction
        theta = self._descend(theta, inverse, steps, tolerance).to(mean.dtype)
        weight = theta[:, :-1].contiguous()
        return weight, theta[:, -1] - weight @ mean

    def _objective(self, theta: Tensor) -> tuple[float, Tensor]:
        theta = theta.to(self._mean.dtype)
        gradient = self._ridges * theta
        value = (gradient * theta).sum().double() / 2
        for rows, labels, shares in self._blocks:
            log_p = (theta @ rows.T).log_softmax(0)
            value -= log_p.gather(0, labels)[0] @ shares
            # The floor keeps subnormal numbers, which are slow, out of the product.
            errors = log_p.clamp_(min=-40).exp_().mul_(shares).scatter_add_(0, labels, -shares[None])
            gradient.addmm_(errors, rows)
        return float(value), gradient.double()

    def _descend(self, theta: Tensor, inverse: Tensor, steps: int, tolerance: float) -> Tensor:
        value, gradient = self._objective(theta)
        memory: list[tuple[Tensor, Tensor, Tensor]] = []
        for _ in range(steps):
            direction, size = _direction(gradient, memory, inverse), 1.0
            slope = float((gradient * direction).sum())
            while True:
                new_value, new_gradient = self._objective(theta - size * direction)
                falls_enough = new_value <= value - 1e-4 * size * slope
                if falls_enough or size < 1e-4 or size * slope < tolerance / 100:
                    break
                size /= 4
            if not new_value < value:
                break
            move, change = -size * direction, new_gradient - gradient
            if (product := (move * change).sum()) > 0:
                memory = [*memory[-9:], (move, change, product)]
            gain = value - new_value
            theta, value, gradient = theta + move, new_value, new_gradient
            if gain < tolerance:
                break
        return theta


def fit_logistic(
    x: Tensor,
    labels: Tensor,
    weights: Tensor,
    n_classes: int,
    *,
    penalty: float = 1.0,
    start: Layer | None = None,
    steps: int = 200,
    tolerance: float = 1e-6,
) -> Layer:
    """One fit of `Logistic`. Returns the weights and the bias."""
    problem = Logistic(x, labels, weights, n_classes, penalty=penalty)
    return problem.fit(start=start, steps=steps, tolerance=tolerance)


def _direction(gradient: Tensor, memory: list[tuple[Tensor, Tensor, Tensor]], inverse: Tensor) -> Tensor:
    """The two-loop recursion (Nocedal, 1980): the gradient times the estimated inverse Hessian."""
    direction, factors = gradient, []
    for move, change, product in reversed(memory):
        factors.append((move * direction).sum() / product)
        direction = direction - factors[-1] * change
    direction = direction @ inverse
    if memory:
        _, change, product = memory[-1]
        direction = direction * (product / ((change @ inverse) * change).sum())
    for (move, change, product), factor in zip(memory, reversed(factors), strict=True):
        direction = direction + (factor - (change * direction).sum() / product) * move
    return direction
