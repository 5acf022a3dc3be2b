"""Weighted multinomial logistic regression on resident tensors, for probes and refitted output layers."""

import torch
from torch import Tensor

from fair_core.nn.layers import linear


@torch.no_grad()
def fit_logistic(
    x: Tensor,
    labels: Tensor,
    weights: Tensor,
    n_classes: int,
    *,
    penalty: float = 1.0,
    start: tuple[Tensor, Tensor] | None = None,
    steps: int = 200,
    tolerance: float = 1e-6,
) -> tuple[Tensor, Tensor]:
    """Minimise Σ weights·CE + penalty·‖W‖²/2 (scikit-learn's C is 1 / penalty). Returns W and the bias.

    L-BFGS, preconditioned with the covariance of `x`, so that correlated columns cost no extra steps.
    It stops after `steps`, or when a step lowers the mean loss by less than `tolerance`.
    `torch.optim.LBFGS` takes no preconditioner, and importing it costs over a second.
    """
    shares, ridge = weights / weights.sum(), penalty / float(weights.sum())
    mean = shares @ x
    x = torch.nn.functional.pad(x - mean, (0, 1), value=1.0)  # The last column stands for the bias.
    ridges = torch.nn.functional.pad(x.new_full((len(mean),), ridge), (0, 1))
    scaled = (x * shares.sqrt()[:, None]).T.contiguous()
    curvature = linear(scaled, scaled).double() / (2 * n_classes)
    curvature += torch.diag(ridges + 1e-6 * curvature.diagonal().max())
    inverse = torch.linalg.inv(curvature).float()
    targets = torch.nn.functional.one_hot(labels, n_classes).T * shares

    def objective(theta: Tensor) -> tuple[float, Tensor]:
        log_p = (x @ theta.T).T.contiguous().log_softmax(0)
        value = (ridges * theta**2).sum() / 2 - (targets * log_p).sum()
        return float(value), (log_p.exp() * shares - targets) @ x + ridges * theta

    theta = x.new_zeros(n_classes, x.shape[1])
    if start is not None:
        theta = torch.cat([start[0], (start[1] + start[0] @ mean)[:, None]], 1)
    value, gradient = objective(theta)
    memory: list[tuple[Tensor, Tensor, Tensor]] = []
    for _ in range(steps):
        direction, size = _direction(gradient, memory, inverse), 1.0
        slope = float((gradient * direction).sum())
        while True:
            new_value, new_gradient = objective(theta - size * direction)
            if new_value <= value - 1e-4 * size * slope or size < 1e-4:
                break
            size /= 4
        if not new_value < value:
            break
        move, change = -size * direction, new_gradient - gradient
        if (product := (move * change).sum()) > 0:
            memory = [*memory[-9:], (move, change, product)]
        theta, gradient, gain, value = theta + move, new_gradient, value - new_value, new_value
        if gain < tolerance:
            break
    return theta[:, :-1].contiguous(), theta[:, -1] - theta[:, :-1] @ mean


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
