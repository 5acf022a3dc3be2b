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
        self._means, self._squares = ([torch.zeros_like(p) for p in self.parameters] for _ in range(2))
        self._counts = torch.zeros(
            len(self.parameters), device=self.parameters[0].device if self.parameters else None
        )
        self._each_count = list(self._counts.unbind())

    @property
    def state(self) -> list[Tensor]:
        return [*self._means, *self._squares, self._counts]

    def step(self, scale: float = 1) -> None:
        """Apply the gradients, at `scale` times the learning rate, and clear them."""
        gradients: list = [parameter.grad for parameter in self.parameters]
        lists = [self.parameters, gradients, self._means, self._squares, self._each_count]
        used = [position for position, gradient in enumerate(gradients) if gradient is not None]
        if not used:
            return
        if len(used) == len(gradients):
            self._counts += 1
        else:
            lists = [[items[position] for position in used] for items in lists]
            torch._foreach_add_(lists[4], 1)
        with torch.no_grad():
            torch._fused_adamw_(
                lists[0],
                lists[1],
                lists[2],
                lists[3],
                [],
                lists[4],
                lr=self.learning_rate * scale,
                beta1=0.9,
                beta2=0.999,
                weight_decay=self.weight_decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
        for parameter in lists[0]:
            parameter.grad = None
