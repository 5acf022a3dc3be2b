"""Adam on torch's fused kernel. The classes of `torch.optim` import the compiler, which takes a second."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        # For each parameter: the mean gradient, the mean squared gradient, and the count of its updates.
        self.state = [(torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())) for p in self.parameters]

    @torch.no_grad()
    def step(self, scale: float = 1) -> None:
        """Apply the gradients, at `scale` times the learning rate, and clear them."""
        rows = [
            (p, p.grad, *s) for p, s in zip(self.parameters, self.state, strict=True) if p.grad is not None
        ]
        if not rows:
            return
        parameters, gradients, means, squares, counts = map(list, zip(*rows, strict=True))
        adam(
            *(parameters, gradients, means, squares, [], counts),
            fused=True,
            lr=self.learning_rate * scale,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=self.weight_decay,
            decoupled_weight_decay=True,
            amsgrad=False,
            maximize=False,
        )
        for parameter in parameters:
            parameter.grad = None
