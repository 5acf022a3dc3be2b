"""Where and in which precision a run computes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import torch

from fair_core.errors import FairError


def _has_bf16(device: torch.device) -> bool:
    """Whether bf16 runs in hardware. Where it is emulated it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: Literal["fp32", "bf16"]

    @classmethod
    def resolve(cls, device: str = "auto", precision: Literal["auto", "fp32", "bf16"] = "auto") -> Self:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        place = torch.device(device)
        if place.type == "cuda" and (place.index or 0) >= torch.cuda.device_count():
            raise FairError(
                f"train.device is {device}, but there is no such GPU. Use --set train.device=auto."
            )
        if precision == "auto":
            precision = "bf16" if _has_bf16(place) else "fp32"
        return cls(place, precision)

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")


def empty(like: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    """`torch.empty_like` for a large tensor.

    numpy asks for huge pages and torch does not. They are far quicker to fill, and to gather rows from.
    """
    dtype = dtype or like.dtype
    if not like.is_cpu:
        return like.new_empty(like.shape, dtype=dtype)
    return torch.from_numpy(np.empty(like.shape, f"u{dtype.itemsize}")).view(dtype)


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seed torch's global generators from `rng` inside the block, and put them back after it."""
    seed, on_gpu = int(rng.integers(2**63)), torch.cuda.is_initialized()
    with torch.random.fork_rng(range(torch.cuda.device_count()) if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            torch.cuda.manual_seed_all(seed)
        yield


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(min(threads or before, os.cpu_count() or 1))
    try:
        yield
    finally:
        torch.set_num_threads(before)
