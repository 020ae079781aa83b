"""Weights from a formula, and digests of results. tests/nn/seeded.h repeats both."""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from noise import noise


def start_value(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """No ones or zeros, which would hide a bias or a whole branch. Scales reach ReLU6's limit."""
    if len(shape) > 1:
        return noise(name, shape) * math.sqrt(3 / math.prod(shape[1:]))
    return noise(name, shape) + (0.5 if name.endswith("bias") else 1.5)


def digests(tensors: Iterable[tuple[str, torch.Tensor]]) -> torch.Tensor:
    """One random projection of each tensor, in the order of their names."""
    return torch.stack([(value * noise(f"digest.{name}", value.shape)).sum()
                        for name, value in sorted(dict(tensors).items())])


def seed_state(model: torch.nn.Module) -> torch.nn.Module:
    """Converts a model to float64, and fills its parameters and running statistics."""
    for name, value in model.double().state_dict().items():
        if value.is_floating_point():
            value.copy_(start_value(name, value.shape))
    return model


def record_step(model: torch.nn.Module, outputs: Iterable[torch.Tensor],
                inputs: Iterable[torch.Tensor] = ()) -> dict[str, torch.Tensor]:
    """Runs backward, and returns digests of the outputs, the gradients and the state."""
    projected = digests((str(i), each) for i, each in enumerate(outputs))
    projected.sum().backward()
    leaves = [*model.named_parameters(), *((f"input.{i}", each) for i, each in enumerate(inputs))]
    values = {"outputs": projected.detach(), "gradients": digests((name, each.grad) for name, each in leaves)}
    if model.state_dict():
        values["state"] = digests(model.state_dict().items())
    return values
