"""An ensemble of discriminators that tell the group from a hidden layer, computed as batched products."""

from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn


def _parameter(*shape: int, inputs: int) -> nn.Parameter:
    """Drawn as `nn.Linear` draws its own."""
    return nn.Parameter(torch.empty(shape).uniform_(-(inputs**-0.5), inputs**-0.5))


class Discriminators(nn.Module):
    """`count` networks of two ReLU layers. With `n_classes`, each adds one encoder a class to its shared one.

    The encoders come in two outputs of equal value, both (count, rows, width). The gradient of the first
    reaches the input. That of the second stops at the weights, so a loss on it trains only them.
    """

    def __init__(self, count: int, inputs: int, width: int, n_groups: int, n_classes: int = 0) -> None:
        super().__init__()
        self.n_classes = n_classes
        stack = (1 + n_classes, count)  # The shared encoders come first.
        self.weight1 = _parameter(*stack, width, inputs, inputs=inputs)
        self.bias1 = _parameter(*stack, 1, width, inputs=inputs)
        self.weight2 = _parameter(*stack, width, width, inputs=width)
        self.bias2 = _parameter(*stack, 1, width, inputs=width)
        self.output_weight = _parameter(count, n_groups, width, inputs=width)
        self.output_bias = _parameter(count, n_groups, 1, inputs=width)

    def encode_sorted(self, x: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor]:
        """For rows sorted by class, `sizes` of each. A row meets only the shared encoders and its own."""
        spans = [slice(0, len(x))]
        if self.n_classes:
            spans += [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]
        return _Sorted.apply(x, self.weight1, self.bias1, self.weight2, self.bias2, spans)

    def encode_densely(self, x: Tensor, labels: Tensor) -> Tensor:
        """Send every row through every encoder, and pick. No shape depends on the data, which suits a GPU."""
        hidden = (x @ self.weight1.to(x.dtype).mT + self.bias1.to(x.dtype)).relu()
        hidden = (hidden @ self.weight2.to(x.dtype).mT + self.bias2.to(x.dtype)).relu()
        if not self.n_classes:
            return hidden[0]
        return hidden[0] + hidden.gather(0, (labels + 1)[:, None].expand_as(hidden[:1]))[0]

    def logits(self, encoded: Tensor) -> Tensor:
        """(count, groups, rows)."""
        return torch.bmm(self.output_weight.to(encoded.dtype), encoded.mT).float() + self.output_bias


class _Sorted(torch.autograd.Function):
    """The sum of the encoders, each over its span of rows.

    Autograd would need a second pass to keep a gradient from the input, and would fill a gradient the size of
    all the encoders for each one that is indexed.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight1: Tensor,
        bias1: Tensor,
        weight2: Tensor,
        bias2: Tensor,
        spans: list[slice],
    ) -> tuple[Tensor, Tensor]:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(weight1, bias1, weight2, bias2)
        ctx.passes = {}
        x, bias1, bias2 = x.expand(weight1.shape[1], -1, -1), bias1.to(x.dtype), bias2.to(x.dtype)
        for encoder, span in enumerate(spans):
            if span.start == span.stop:
                continue
            rows, first, second = x[:, span], weight1[encoder].to(x.dtype), weight2[encoder].to(x.dtype)
            middle = torch.baddbmm(bias1[encoder], rows, first.mT).relu_()
            last = torch.baddbmm(bias2[encoder], middle, second.mT).relu_()
            ctx.passes[encoder] = span, rows, first, middle, second, last
            if encoder == 0:
                total = last.clone() if len(spans) > 1 else last
            else:
                total[:, span].add_(last)
        return total.detach(), total.detach()

    @staticmethod
    def backward(ctx: Any, passing: Tensor, stopping: Tensor | None) -> tuple[Tensor | None, ...]:
        gradients = weight1, bias1, weight2, bias2 = [torch.empty_like(saved) for saved in ctx.saved_tensors]
        for unused in set(range(len(weight1))) - set(ctx.passes):
            for gradient in gradients:
                gradient[unused].zero_()
        for encoder, (span, rows, first, middle, second, last) in ctx.passes.items():
            at_last, at_middle = _pull_back(passing[:, span], middle, second, last)
            at_rows = torch.bmm(at_middle, first)
            if encoder == 0:
                at_x = at_rows
            else:
                at_x[:, span].add_(at_rows)
            if stopping is not None:
                more_at_last, more_at_middle = _pull_back(stopping[:, span], middle, second, last)
                at_last += more_at_last
                at_middle += more_at_middle
            weight1[encoder] = torch.bmm(at_middle.mT, rows)
            bias1[encoder] = at_middle.sum(1, keepdim=True)
            weight2[encoder] = torch.bmm(at_last.mT, middle)
            bias2[encoder] = at_last.sum(1, keepdim=True)
        return at_x.sum(0) if len(at_x) > 1 else at_x[0], *gradients, None


def _pull_back(gradient: Tensor, middle: Tensor, second: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients at the last and the middle layer, before their ReLUs."""
    at_last = torch.ops.aten.threshold_backward(gradient, last, 0)
    return at_last, torch.ops.aten.threshold_backward(torch.bmm(at_last, second), middle, 0)
