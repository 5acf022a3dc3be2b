"""From a file or bytes to mono samples at a model's rate."""

import io
import math
from typing import Any

import numpy as np
import soundfile
import soxr

from fair_core.encoding import Unreadable
from fair_vision.media import opened

_BLOCK = 65536  # Frames. A damaged header may claim any length, so nothing is allocated on its word.


def read_clip(cell: Any, rate: int, most: int) -> np.ndarray:
    """Up to `most` float32 samples from the clip's start, with its channels averaged. No more is read."""
    with opened(cell, "audio") as file, soundfile.SoundFile(file) as sound:
        blocks, wanted = [], math.ceil((most + 1) * sound.samplerate / rate)
        while wanted > 0 and len(block := sound.read(min(wanted, _BLOCK), "float32", always_2d=True)):
            blocks.append(block.mean(1))
            wanted -= len(block)
        if not blocks:
            raise Unreadable("has no samples")
        samples = np.concatenate(blocks)
        if not np.isfinite(samples).all():
            raise Unreadable("has samples that are not finite")
        if sound.samplerate != rate:
            samples = soxr.resample(samples, sound.samplerate, rate)
    return samples[:most] if len(samples) else np.zeros(1, np.float32)


def clip_bytes(samples: Any, rate: int) -> bytes:
    """An AU file. A WAV file of floats holds the time of writing, so its hash would never repeat."""
    samples = np.asarray(samples)
    if samples.dtype.kind == "i":  # PCM. A list of numbers has lost its type, so its range tells the width.
        samples = samples / (2**15 if -(2**15) <= samples.min() <= samples.max() < 2**15 else 2**31)
    file = io.BytesIO()
    soundfile.write(file, samples.astype(np.float32), rate, "FLOAT", format="AU")
    return file.getvalue()
