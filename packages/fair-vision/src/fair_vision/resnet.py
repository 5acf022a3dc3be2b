"""The `resnet` backbone: any Hugging Face image encoder, pooled over the image."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from PIL import Image
from pydantic import Field
from torch import nn

from fair_core import FairError
from fair_core.encoding import PretrainedOptions, Seen, keep_exact
from fair_vision.demos import Shapes
from fair_vision.images import read_image, to_rgb
from fair_vision.media import MediaBackbone

_PATCH = 14 * 14  # Pixels that count as one position when batches are sized.


class Options(PretrainedOptions):
    model: str = Field("microsoft/resnet-50", min_length=1, description="An image encoder's name or folder.")
    image_size: int | None = Field(
        None, ge=32, le=2048, description="The side in pixels that the model sees. By default its own."
    )


class ResNet(MediaBackbone):
    """Images, through ResNet or any other Hugging Face image encoder."""

    options: Options
    paper = "He et al. (2016), Deep Residual Learning for Image Recognition"
    demo = Shapes
    reads = "images"
    suffixes = frozenset(
        f".{end}" for end in ("jpg", "jpeg", "png", "webp", "gif", "bmp", "tif", "tiff", "avif", "pgm", "ppm")
    )

    def plain(self, cell: Any) -> Any:
        with suppress(OSError, ValueError):  # `inspect` refuses it as it is.
            if isinstance(cell, Image.Image | list):
                return np.asarray(cell if isinstance(cell, list) else to_rgb(cell))
        return cell

    def inspect(self, cell: Any) -> Seen:
        read_image(cell, sketch=True)
        return Seen(self._positions)

    def collate(self, cells: Sequence[Any]) -> dict[str, Any]:
        pixels = torch.stack([_pixels(self._processor, read_image(cell)) for cell in cells])
        return {"pixel_values": pixels.contiguous(memory_format=torch.channels_last)}

    def prepare(self) -> None:
        _ = self._positions

    def load_encoder(self) -> nn.Module:
        from transformers import AutoModel, logging

        encoder: Any = self.checkpoint.load_encoder(AutoModel, logging, "vision_model")
        if (
            self.options.image_size
            and "interpolate_pos_encoding" in inspect.signature(encoder.forward).parameters
        ):
            encoder.forward = partial(encoder.forward, interpolate_pos_encoding=True)
        if hasattr(encoder.config, "mask_ratio"):
            raise FairError(
                f"{self.options.model} hides patches at random, so it gives no fixed vector. "
                "Choose a fine-tuned version of it, or another model."
            )
        if not self.options.finetune:
            _fold_batch_norms(encoder)
        # On smooth pictures, the first layers' outputs are small differences of large sums.
        if stem := next((module for module in encoder.modules() if isinstance(module, nn.Conv2d)), None):
            keep_exact(stem)
        if encoder.config.model_type == "resnet":
            keep_exact(encoder.encoder.stages[0].layers[0])
            for module in encoder.modules():
                if type(module) is nn.ReLU:
                    module.inplace = not self.options.finetune
        return encoder

    @cached_property
    def _processor(self) -> Any:
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        processor = self.checkpoint.load(AutoImageProcessor, "image processor", backend="pil")
        shape = _pixels(processor, Image.new("RGB", (64, 48))).shape
        if shape != _pixels(processor, Image.new("RGB", (48, 64))).shape:
            raise FairError(
                f"{self.options.model} does not bring images to one size. Choose an image encoder that does, "
                "such as a ResNet, ViT or DINOv2."
            )
        if self.options.image_size:
            scale = self.options.image_size / shape[-1]
            for name in ("size", "crop_size"):
                if sides := getattr(processor, name, None):
                    scaled = {side: round(length * scale) for side, length in dict(sides).items() if length}
                    setattr(processor, name, type(sides)(**scaled))
        return processor

    @cached_property
    def _positions(self) -> int:
        return max(1, _pixels(self._processor, Image.new("RGB", (64, 64)))[0].numel() // _PATCH)


def _pixels(processor: Any, image: Image.Image) -> torch.Tensor:
    """(channels, height, width). The layout is named, as it would be misjudged for an image 3 pixels high."""
    batch = processor(np.asarray(image), input_data_format="channels_last", return_tensors="pt")
    return batch["pixel_values"][0]


def _fold_batch_norms(encoder: nn.Module) -> None:
    """Merge each batch norm into the convolution before it, which saves a pass over the activations."""
    for block in list(encoder.eval().modules()):
        convolution, norm = getattr(block, "convolution", None), getattr(block, "normalization", None)
        if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
            block.convolution = nn.utils.fuse_conv_bn_eval(convolution, norm)
            block.normalization = nn.Identity()
