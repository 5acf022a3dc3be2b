"""Made-up images and clips, for a run with no data."""

from typing import Any, ClassVar

import numpy as np

from fair_core.encoding import SkewedDemo
from fair_vision.clips import clip_bytes

_SIZES = {"train": 800, "dev": 400, "test": 400}


class Shapes(SkewedDemo):
    """Synthetic pictures of wide and tall ovals, in which the colour follows the shape in the train rows."""

    column = "image"
    label = ("shape", "wide", "tall")
    group = ("colour", "red", "blue")
    sizes = _SIZES
    defaults: ClassVar[dict[str, Any]] = {"backbone": {"image_size": 64}}

    def draw(self, label: int, group: int, rng: np.random.Generator) -> np.ndarray:
        stretch = np.exp(0.2 * rng.normal(2 * label - 1, 0.9))  # The classes overlap.
        down, across = np.mgrid[-1:1:32j, -1:1:32j] + rng.uniform(-0.1, 0.1, (2, 1, 1))
        inside = np.clip((0.45 - np.hypot(down / stretch, across * stretch)) * 16, 0, 1)
        colour = np.array(((220, 50, 40), (40, 90, 230))[group]) + rng.uniform(-20, 20, 3)
        return (inside[:, :, None] * colour).astype(np.uint8)


class Vowels(SkewedDemo):
    """Synthetic vowels, in which the voice's pitch follows the vowel in the train rows."""

    column = "clip"
    label = ("vowel", "ah", "oh")
    group = ("voice", "low", "high")
    sizes = _SIZES

    def draw(self, label: int, group: int, rng: np.random.Generator) -> bytes:
        """A pitch's harmonics, loudest near two formants."""
        rate, rounding = 16000, rng.normal(label, 0.45)  # The classes overlap.
        formants = np.array([780, 1300]) * np.array([0.72, 0.72]) ** rounding
        harmonics = (110, 190)[group] * rng.uniform(0.9, 1.1) * np.arange(1, 19)
        loudness = (1 / (1 + ((harmonics[:, None] - formants) / 110) ** 2)).sum(1)
        times = np.arange(int(rate * rng.uniform(0.15, 0.25))) / rate
        samples = loudness @ np.sin(2 * np.pi * harmonics[:, None] * times) * np.hanning(len(times))
        return clip_bytes(0.1 * samples + rng.normal(0, 0.002, len(times)), rate)
