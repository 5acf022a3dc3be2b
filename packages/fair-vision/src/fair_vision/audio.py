"""The `audio` backbone: any Hugging Face audio encoder, pooled over a clip's own frames."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import nn

from fair_core import FairError
from fair_core.encoding import PretrainedOptions, Seen, keep_exact
from fair_vision.clips import clip_bytes, read_clip
from fair_vision.demos import Vowels
from fair_vision.media import MediaBackbone

_SHORTEST = 0.05  # Seconds. A shorter clip might have no frame, and is filled up with silence.


class Options(PretrainedOptions):
    model: str = Field(
        "facebook/wav2vec2-base-960h", min_length=1, description="An audio encoder's name or folder."
    )
    layer: int | None = Field(
        None,
        ge=1,
        description="Pool this layer, counted from 1, and skip those above. "
        "By default the middle one in the wav2vec 2.0 family, and otherwise the last.",
    )
    max_seconds: float = Field(
        30, ge=0.1, le=3600, description="Clips are cut here, or at the model's own limit if it is lower."
    )


class _Unpadded(nn.Module):
    """The wav2vec 2.0 family's convolutions, for a list of clips that differ in length but not in frames.

    The first may normalise over time, so it would hear padding even under a mask, and takes each clip alone.
    They are never fine-tuned, as in the paper.
    """

    def __init__(self, layers: nn.ModuleList) -> None:
        super().__init__()
        self.conv_layers = layers.requires_grad_(False)
        keep_exact(layers[0])  # Its norm amplifies rounding noise in the bands that a recording lacks.

    def forward(self, clips: list[torch.Tensor]) -> torch.Tensor:
        first, *others = self.conv_layers
        rows = [first(clip[None]) for clip in clips]
        shortest = min(row.shape[2] for row in rows)  # What lies beyond reaches no frame.
        states = torch.cat([row[:, :, :shortest] for row in rows])
        for layer in others:
            states = layer(states)
        return states


class Audio(MediaBackbone):
    """Sound clips, through wav2vec 2.0, Whisper's encoder or another Hugging Face audio encoder."""

    options: Options
    paper = "Baevski et al. (2020), wav2vec 2.0: A Framework for Self-Supervised Learning of Speech"
    demo = Vowels
    reads = "clips"
    suffixes = frozenset((".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aiff", ".aif", ".au"))

    def resolved(self) -> dict[str, Any]:
        """The top layers of a model that reads the waveform are specialised to its training task."""
        if self.options.layer or not self._convolutions:
            return {}
        return {"layer": max(1, self.checkpoint.config["num_hidden_layers"] // 2)}

    def plain(self, cell: Any) -> Any:
        with suppress(LookupError, TypeError, ValueError, RuntimeError):  # `inspect` refuses it as it is.
            return clip_bytes(cell["array"], cell["sampling_rate"])
        return cell

    def prepare(self) -> None:
        _ = self._extractor

    def inspect(self, cell: Any) -> Seen:
        samples = read_clip(cell, self._rate, self._limit + 1)
        size = self._frames(samples[: self._limit])
        if len(samples) > self._limit:
            return Seen(size, f"were truncated to {self._limit / self._rate:g} seconds")
        return Seen(size, "" if samples.any() else "are silent")

    def collate(self, cells: Sequence[Any]) -> dict[str, Any]:
        rows = [self._features(read_clip(cell, self._rate, self._limit)) for cell in cells]
        if self._convolutions:
            return {"input_values": [row["input_values"] for row in rows]}
        return {name: torch.cat([row[name] for row in rows]) for name in rows[0]}

    def load_encoder(self) -> nn.Module:
        from transformers import AutoModel, logging

        encoder: Any = self.checkpoint.load_encoder(AutoModel, logging, "audio_model")
        encoder.config.apply_spec_augment = False  # It draws from numpy's state and fails on short clips.
        if self._convolutions:
            if not hasattr(encoder, "feature_extractor"):
                raise FairError(
                    f"{self.options.model} is no plain audio encoder. Set backbone.model to one of the "
                    "wav2vec 2.0, Whisper or AST families."
                )
            encoder.feature_extractor = _Unpadded(encoder.feature_extractor.conv_layers)
        return encoder

    def _features(self, samples: np.ndarray) -> dict[str, torch.Tensor]:
        filled = np.pad(samples, (0, max(0, int(self._rate * _SHORTEST) - len(samples))))
        features = dict(self._extractor(filled, sampling_rate=self._rate, return_tensors="pt"))
        if self.checkpoint.config.get("model_type") == "whisper":
            hop = 2 * self._extractor.hop_length
            features["keep"] = torch.arange(0, self._window, hop)[None] < len(samples)
        return features

    def _frames(self, samples: np.ndarray) -> int:
        if self._window:
            return self._window * 50 // self._rate  # Only sizes the batches: every clip fills the window.
        if not self._convolutions:
            return self._features(samples)[self._extractor.model_input_names[0]].shape[1]
        frames = max(len(samples), int(self._rate * _SHORTEST))
        for kernel, stride in self._convolutions:
            frames = (frames - kernel) // stride + 1
        return frames

    @property
    def _convolutions(self) -> list[tuple[int, int]]:
        """The kernels and strides with which a model of the wav2vec 2.0 family reads the waveform."""
        config = self.checkpoint.config
        return list(zip(config.get("conv_kernel", ()), config.get("conv_stride", ()), strict=True))

    @cached_property
    def _extractor(self) -> Any:
        from transformers import AutoFeatureExtractor

        return self.checkpoint.load(AutoFeatureExtractor, "audio feature extractor")

    @property
    def _rate(self) -> int:
        return self._extractor.sampling_rate

    @property
    def _window(self) -> int:
        """The samples that the model always takes, as Whisper and AST do, or else 0."""
        frames = getattr(self._extractor, "max_length", 0)  # AST's, 10 ms apart.
        return getattr(self._extractor, "n_samples", frames * self._rate // 100)

    @property
    def _limit(self) -> int:
        asked = round(self.options.max_seconds * self._rate)
        return min(asked, self._window or asked)
