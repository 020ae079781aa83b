#!/usr/bin/env python3
"""Write steps.safetensors: a small network before and after five PyTorch steps, in float64."""

from __future__ import annotations

import copy
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

STEPS = 5


def create_optimizer(name: str, model: nn.Module) -> torch.optim.Optimizer:
    parameters = list(model.parameters())
    if name == "plain":
        return torch.optim.SGD(parameters, lr=0.1, weight_decay=0.01)
    if name == "damped":
        return torch.optim.SGD(parameters, lr=0.1, momentum=0.9, dampening=0.2, weight_decay=0.01)
    if name == "nesterov":
        return torch.optim.SGD(parameters, lr=0.1, momentum=0.9, nesterov=True)
    if name == "adam":
        return torch.optim.Adam(parameters, lr=0.1, betas=(0.8, 0.99), weight_decay=0.05)
    weights = {"params": [p for p in parameters if p.ndim > 1]}
    others = {"params": [p for p in parameters if p.ndim == 1], "weight_decay": 0, "lr": 0.05}
    return torch.optim.AdamW([weights, others], lr=0.1, weight_decay=0.05)


def main() -> None:
    torch.manual_seed(0)
    start = nn.Sequential(
        nn.Conv2d(2, 6, 3, padding=1, bias=False),
        nn.BatchNorm2d(6),
        nn.ReLU6(),
        nn.Conv2d(6, 6, 3, stride=2, padding=1, groups=6, bias=False),
        nn.BatchNorm2d(6),
        nn.Hardswish(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(24, 3),
    ).double()
    images = torch.randn(STEPS, 3, 2, 7, 7, dtype=torch.float64)
    labels = torch.randint(3, (STEPS, 3))
    tensors = {"images": images, "labels": labels}
    tensors |= {f"start/{key}": value for key, value in start.state_dict().items()}
    for name in ("plain", "damped", "nesterov", "adam", "adamw"):
        model = copy.deepcopy(start)
        optimizer = create_optimizer(name, model)
        for step in range(STEPS):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[step]), labels[step]).backward()
            optimizer.step()
        tensors |= {f"{name}/{key}": value for key, value in model.state_dict().items()}
    save_file(tensors, Path(__file__).with_name("steps.safetensors"))


if __name__ == "__main__":
    main()
