"""A pretrained encoder as a module from a batch to its vectors, cut at a layer and on fast kernels."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from fair_core.encoding.options import PretrainedOptions
from fair_core.errors import FairError
from fair_core.nn import Compute, linear
from fair_core.nn.layers import _on_onednn


class _FastLinear(nn.Linear):
    packed: Tensor | None = None  # A frozen weight in oneDNN's layout, which each call would otherwise make.

    def forward(self, input: Tensor) -> Tensor:
        rows = input.reshape(-1, self.in_features)
        if torch.is_autocast_enabled(input.device.type):
            rows = rows.to(torch.get_autocast_dtype(input.device.type))
        if self.weight.requires_grad or rows.requires_grad or not _on_onednn(rows, self.out_features):
            return linear(rows, self.weight, self.bias).unflatten(0, input.shape[:-1])
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(rows.dtype), 256)
        output = torch.ops.mkldnn._linear_pointwise(rows, self.packed, self.bias, "none", [], "")
        return output.unflatten(0, input.shape[:-1])


def keep_exact(part: nn.Module) -> None:
    """Run `part` of an encoder in fp32 whatever the run's precision, where bf16 rounding would spoil it."""
    forward = part.forward

    def exactly(input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return forward(input.float())

    vars(part).update(forward=exactly, is_exact=True)


class _Reached(Exception):
    """Carries the chosen layer's output out of the encoder, past a final norm that is meant for the last."""


def _stop(module: nn.Module, inputs: Any, output: Any) -> None:
    raise _Reached(output if isinstance(output, Tensor) else output[0])


def _layers(encoder: nn.Module, options: PretrainedOptions) -> nn.ModuleList:
    """The encoder's stack of layers or stages: the list of modules that holds the most weights."""
    lists = [module for module in encoder.modules() if isinstance(module, nn.ModuleList)]
    layers = max(lists, key=lambda found: sum(p.numel() for p in found.parameters()), default=nn.ModuleList())
    if not layers or getattr(encoder.config, "num_hidden_layers", len(layers)) != len(layers):
        raise FairError(
            f"The layers of {options.model} are not one stack. Leave out backbone.layer and top_layers."
        )
    return layers


class Pooled(nn.Module):
    """Maps the encoder's keyword arguments to float32 vectors. A `keep` mask marks the positions to pool."""

    def __init__(self, encoder: nn.Module, options: PretrainedOptions) -> None:
        super().__init__()
        fixed = [parameter for parameter in encoder.parameters() if not parameter.requires_grad]
        self.encoder, self.pooling = encoder.requires_grad_(False), options.pooling
        for module in encoder.modules():
            if type(module) is nn.Linear:
                module.__class__ = _FastLinear
            if hasattr(module, "layerdrop"):  # It could skip the chosen layer.
                module.layerdrop = 0.0  # type: ignore[assignment]
        trained = encoder
        if options.layer or options.top_layers:
            layers = _layers(encoder, options)
            for name, most in (("layer", len(layers)), ("top_layers", options.layer or len(layers))):
                if (getattr(options, name) or 0) > most:
                    raise FairError(
                        f"backbone.{name} is {getattr(options, name)}, but {options.model} has {most} "
                        f"layers to choose from. Give a number from 1 to {most}."
                    )
            if options.layer and options.layer < len(layers):
                del layers[options.layer :]
                layers[-1].register_forward_hook(_stop)
            if options.top_layers:
                trained = layers[-options.top_layers :]
        trained.requires_grad_(options.finetune)
        for parameter in fixed:
            parameter.requires_grad_(False)
        self._trained = [trained]  # In a list, so that it is not registered twice.
        self.eval()

    def train(self, mode: bool = True) -> Self:
        """Dropout acts only in trained layers. Batch norm keeps its statistics, so rows stay independent."""
        super().train(False)
        self.training = mode
        for module in self._trained[0].modules():
            module.training = mode and not isinstance(module, nn.modules.batchnorm._BatchNorm)
        return self

    def place(self, compute: Compute) -> Self:
        """Move to the device. Frozen matrices are cast once, as autocast would cast them at each call."""
        exact = {inner for part in self.modules() if hasattr(part, "is_exact") for inner in part.modules()}
        for module in list(self.modules()):
            frozen = not any(parameter.requires_grad for parameter in module.parameters())
            if frozen and parametrize.is_parametrized(module, "weight"):
                parametrize.remove_parametrizations(module, "weight")
            if frozen and type(module) in (_FastLinear, nn.Conv1d, nn.Conv2d) and module not in exact:
                module.to(compute.dtype)
            if type(module) is nn.Conv2d:
                module.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return self.to(compute.device)

    def forward(self, batch: Mapping[str, Any]) -> Tensor:
        try:
            states = self.encoder(**{name: value for name, value in batch.items() if name != "keep"})[0]
        except _Reached as reached:
            states = reached.args[0]
        if states.ndim == 4:  # (rows, channels, height, width)
            states = states.flatten(2).mT
        if self.pooling == "first":
            return states[:, 0].float()
        if "keep" not in batch:
            return states.float().mean(1)
        keep = batch["keep"][:, :, None].bool()
        return states.float().masked_fill(~keep, 0).sum(1) / keep.sum(1)
