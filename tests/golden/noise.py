"""The inputs of the golden tests, which tests/support/noise.h repeats."""

from __future__ import annotations

import math

import numpy as np
import torch


def noise(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """Uniform in [-1, 1), by a hash of the name, the shape and each row-major position."""
    seed = 0
    for byte in f"{name}{list(shape)}".encode():
        seed = (seed * 131 + byte) % 2**64
    bits = np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(seed)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return torch.from_numpy((bits >> np.uint64(40)) / 2**23 - 1).reshape(shape)
