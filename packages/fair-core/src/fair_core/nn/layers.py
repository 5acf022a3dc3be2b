"""Products and a linear layer on the fastest kernel, and gradient reversal."""

import platform
from typing import Any, Literal

import torch
from torch import Tensor, nn

Activation = Literal["none", "tanh", "relu"]

# On x86, oneDNN's fp32 product is up to twice as fast as torch's default, and it fuses the activation.
_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine().lower() in ("x86_64", "amd64")
_ONEDNN_BF16 = _ONEDNN and torch.ops.mkldnn._is_mkldnn_bf16_supported()
_WORTHWHILE = 4_000_000  # Multiplications, below which the call costs more than it saves.


def _on_onednn(x: Tensor, outputs: int) -> bool:
    if not (_ONEDNN and x.is_cpu and x.ndim == 2 and x.numel() * outputs >= _WORTHWHILE):
        return False
    return x.dtype == torch.float32 or (x.dtype == torch.bfloat16 and _ONEDNN_BF16)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` on the fastest kernel, for two matrices or two stacks of them. It is for hand-written passes,
    since autograd may not follow it.
    """
    # torch's own bf16 product is oneDNN's already.
    suits = a.dtype == torch.float32 and min(a.shape[-2], *b.shape[-2:]) >= 16
    if a.ndim == 3:
        if suits and a.shape[1] >= 256 and b.shape[1] >= 256 and _on_onednn(a[0], b.shape[2]):
            return torch.stack([matmul(*pair) for pair in zip(a, b, strict=True)])
        return torch.bmm(a, b)
    if not (suits and _on_onednn(a, b.shape[1])):
        return a @ b
    if a.T.is_contiguous() and b.shape[1] < len(a):  # The left side gets copied into rows: take the smaller.
        return matmul(b.T, a.T).T
    rows = a[None].contiguous()[0]  # A matrix is transposed by one thread, but a stack by all.
    return torch.ops.mkldnn._linear_pointwise(rows, b.T, None, "none", [], "")


class _FusedLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, activation: Activation) -> Tensor:
        weight, bias = weight.to(x.dtype), None if bias is None else bias.to(x.dtype)
        y = torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], "")
        ctx.save_for_backward(x, weight, None if activation == "none" else y)
        ctx.activation = activation
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, y = ctx.saved_tensors
        if ctx.activation == "tanh":
            grad = torch.ops.aten.tanh_backward(grad, y)
        elif ctx.activation == "relu":
            grad = torch.ops.aten.threshold_backward(grad, y, 0)
        for_x, for_weight, for_bias, _ = ctx.needs_input_grad
        return (
            matmul(grad, weight) if for_x else None,
            matmul(grad.T, x) if for_weight else None,
            grad.sum(0) if for_bias else None,
            None,
        )


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, activation: Activation = "none") -> Tensor:
    """activation(x @ weight.T + bias), computed in `x`'s type whatever the weights' type is."""
    if _on_onednn(x, len(weight)):
        return _FusedLinear.apply(x, weight, bias, activation)
    y = nn.functional.linear(x, weight.to(x.dtype), None if bias is None else bias.to(x.dtype))
    return y if activation == "none" else getattr(torch, activation)(y)


class Linear(nn.Linear):
    """`nn.Linear` and its activation, through `linear`."""

    def __init__(self, inputs: int, outputs: int, activation: Activation = "none") -> None:
        super().__init__(inputs, outputs)
        self.activation: Activation = activation

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, self.activation)


class _Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, scale: float) -> Tensor:
        ctx.scale = scale
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad * -ctx.scale, None


def reverse_gradient(x: Tensor, scale: float) -> Tensor:
    """`x` itself, but its gradient is multiplied by -`scale` (Ganin and Lempitsky, 2015)."""
    return _Reverse.apply(x, scale)
