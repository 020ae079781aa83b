#!/usr/bin/env python3
"""Write layers.safetensors: what PyTorch's layers give in float64, for golden_layers_test.cpp."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from noise import noise
from safetensors.torch import save_file
from seeded import record_step, seed_state
from torch import nn

IMAGES = (3, 4, 5, 6)
golden: dict[str, torch.Tensor] = {}


def check(name: str, layer: nn.Module, *shapes: tuple[int, ...], **options: Any) -> None:
    # Rounding makes some inputs exactly 0, where activations have their kinks.
    inputs = [((noise(f"x{i}", shape) * 8).round() / 4).requires_grad_() for i, shape in enumerate(shapes)]
    result = seed_state(layer)(*inputs, **options)
    outputs = [each for each in result if each is not None] if isinstance(result, tuple) else [result]
    golden.update({f"{name}/{key}": value for key, value in record_step(layer, outputs, inputs).items()})


def main() -> None:
    check("elu", nn.ELU(), IMAGES)
    check("elu_alpha", nn.ELU(0.3), IMAGES)
    check("prelu", nn.PReLU(), (7,))
    check("prelu_channels", nn.PReLU(4), IMAGES)
    check("instance_norm", nn.InstanceNorm2d(4).eval(), IMAGES)
    check("instance_norm_1d", nn.InstanceNorm1d(4, eps=0.1, affine=True), (3, 4, 7))
    check("instance_norm_tracking", nn.InstanceNorm2d(4, momentum=0.3, track_running_stats=True), IMAGES)
    check("instance_norm_tracked", nn.InstanceNorm2d(4, 0.1, affine=True, track_running_stats=True).eval(), IMAGES)

    attention = nn.MultiheadAttention
    first = [(3, 4, 6), (3, 5, 6), (3, 5, 6)]
    hidden = torch.arange(4)[:, None] < torch.arange(5)
    padding = torch.arange(5) > torch.arange(3)[:, None] + 1
    check("attention", attention(6, 2), (4, 3, 6), (5, 3, 6), (5, 3, 6))
    check("attention_sizes", attention(6, 3, bias=False, kdim=2, vdim=7), (4, 3, 6), (5, 3, 2), (5, 3, 7))
    check("attention_unbatched", attention(6, 2), (4, 6), (5, 6), (5, 6), key_padding_mask=padding[0])
    check("attention_causal", attention(6, 2, 0.5, batch_first=True).eval(), *first, attn_mask=hidden)
    for need_weights in (False, True):
        check(f"attention_bool_masks_{need_weights:d}", attention(6, 2, batch_first=True), *first,
              key_padding_mask=padding, need_weights=need_weights, attn_mask=hidden, average_attn_weights=False)
        check(f"attention_float_masks_{need_weights:d}", attention(6, 2, batch_first=True), *first,
              key_padding_mask=noise("keys", (3, 5)), need_weights=need_weights, attn_mask=noise("mask", (6, 4, 5)))
    save_file(golden, Path(__file__).with_name("layers.safetensors"), {"made_with": f"torch {torch.__version__}"})


if __name__ == "__main__":
    main()
