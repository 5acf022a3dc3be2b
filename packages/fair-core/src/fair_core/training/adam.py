"""Adam on torch's fused kernel.

The classes of `torch.optim` import the compiler, which takes a second, and their checks cost a small batch a
fifth of its time.
"""

from collections.abc import Iterable

import torch
from torch import Tensor


class Adam:
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._counts = [torch.zeros((), device=parameter.device) for parameter in self.parameters]

    @property
    def state(self) -> list[Tensor]:
        return [*self._means, *self._squares, *self._counts]

    def step(self, scale: float = 1) -> None:
        """Apply the gradients, at `scale` times the learning rate, and clear them."""
        used = [i for i, parameter in enumerate(self.parameters) if parameter.grad is not None]
        if not used:
            return
        parameters, means, squares, counts = (
            [tensors[i] for i in used]
            for tensors in (self.parameters, self._means, self._squares, self._counts)
        )
        gradients: list = [parameter.grad for parameter in parameters]
        torch._foreach_add_(counts, 1)
        with torch.no_grad():
            torch._fused_adamw_(
                parameters,
                gradients,
                means,
                squares,
                [],
                counts,
                lr=self.learning_rate * scale,
                beta1=0.9,
                beta2=0.999,
                weight_decay=self.weight_decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
        for parameter in parameters:
            parameter.grad = None
