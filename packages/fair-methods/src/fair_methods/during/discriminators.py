"""An ensemble of discriminators that tell the group from a hidden layer."""

from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fair_core.nn import empty, linear, matmul

# From this many rows each discriminator gets products of its own, which fuse the ReLU and stay in the cache.
# With fewer the calls cost the most, so one serves them all.
_MANY_ROWS = 192
_relu_backward = torch.ops.aten.threshold_backward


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
        # In the other order the gradient at `encoded` is transposed, which is slow for the next kernels.
        return torch.bmm(encoded, self.output_weight.to(encoded.dtype).mT).mT.float() + self.output_bias


class _Pass(NamedTuple):
    """Some rows' way through one encoder of one discriminator, or of all of them at once."""

    place: tuple[int, int | slice]  # In the weights: the encoder, and the discriminator.
    span: slice
    rows: Tensor
    first: Tensor  # The layers' weights, in the rows' type.
    second: Tensor
    middle: Tensor  # Their outputs.
    last: Tensor

    def pull_back(self, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """The gradients at the last and the middle layer, before their ReLUs."""
        at_last = _relu_backward(gradient, self.last, 0)
        at_middle = matmul(at_last, self.second)
        return at_last, _relu_backward.grad_input(at_middle, self.middle, 0, grad_input=at_middle)


def _layer(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if x.ndim == 2:
        return linear(x, weight, bias[0], "relu")
    return torch.baddbmm(bias, x, weight.mT).relu_()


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
        ctx.save_for_backward(x, weight1, bias1, weight2, bias2)
        ctx.passes, count = [], weight1.shape[1]
        x, bias1, bias2 = x.expand(count, -1, -1), bias1.to(x.dtype), bias2.to(x.dtype)
        total = x.new_zeros(count, x.shape[1], weight2.shape[2])
        for encoder, span in enumerate(spans):
            if span.start == span.stop:
                continue
            together = count > 1 and span.stop - span.start < _MANY_ROWS
            for which in [slice(None)] if together else range(count):
                place, rows = (encoder, which), x[which, span]
                first, second = weight1[place].to(x.dtype), weight2[place].to(x.dtype)
                middle = _layer(rows, first, bias1[place])
                last = _layer(middle, second, bias2[place])
                total[which, span].add_(last)
                ctx.passes.append(_Pass(place, span, rows, first, second, middle, last))
        return total, total.detach()

    @staticmethod
    def backward(ctx: Any, passing: Tensor, stopping: Tensor | None) -> tuple[Tensor | None, ...]:
        x, *parameters = ctx.saved_tensors
        at_x = torch.zeros_like(x)
        gradients = weight1, bias1, weight2, bias2 = [empty(parameter) for parameter in parameters]
        for unused in set(range(len(weight1))) - {each.place[0] for each in ctx.passes}:
            for gradient in gradients:
                gradient[unused].zero_()
        both = None if stopping is None else passing + stopping
        for each in ctx.passes:
            place, rows = each.place, (each.place[1], each.span)
            at_last, at_middle = each.pull_back(passing[rows])
            at_rows = matmul(at_middle, each.first)
            at_x[each.span].add_(at_rows if at_rows.ndim == 2 else at_rows.sum(0))
            if both is not None:
                at_last, at_middle = each.pull_back(both[rows])
            weight1[place] = matmul(at_middle.mT, each.rows)
            bias1[place] = at_middle.sum(-2, keepdim=True)
            weight2[place] = matmul(at_last.mT, each.middle)
            bias2[place] = at_last.sum(-2, keepdim=True)
        return at_x, *gradients, None
