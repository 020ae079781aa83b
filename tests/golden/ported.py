#!/usr/bin/env python3
"""Write ported.safetensors: what three small networks of torchvision give in float64, for ported_test.cpp."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
import torchvision
from noise import noise
from safetensors.torch import save_file
from seeded import record_step, seed_state
from torch import nn
from torchvision import models
from torchvision.models.optical_flow import raft


def small_raft() -> nn.Module:
    """raft_large, with a sixteenth of its channels and a smaller pyramid."""
    layers = (4, 4, 6, 8, 16)
    return raft.RAFT(
        feature_encoder=raft.FeatureEncoder(layers=layers, norm_layer=nn.InstanceNorm2d),
        context_encoder=raft.FeatureEncoder(layers=layers, norm_layer=nn.BatchNorm2d),
        corr_block=raft.CorrBlock(num_levels=2, radius=1),
        update_block=raft.UpdateBlock(
            motion_encoder=raft.MotionEncoder(in_channels_corr=18, corr_layers=(16, 12), flow_layers=(8, 4),
                                              out_channels=8),
            recurrent_block=raft.RecurrentBlock(input_size=16, hidden_size=8),
            flow_head=raft.FlowHead(in_channels=8, hidden_size=16)),
        mask_predictor=raft.MaskPredictor(in_channels=8, hidden_size=16))


def record(name: str, model: nn.Module, shape: tuple[int, ...], inputs: int = 1,
           **options: Any) -> dict[str, torch.Tensor]:
    images = [noise(f"images.{i}", shape).requires_grad_() for i in range(inputs)]
    result = seed_state(model)(*images, **options)
    values = record_step(model, result if isinstance(result, list) else [result], images)
    return {f"{name}/{key}": value for key, value in values.items()}


def main() -> None:
    torch.set_default_dtype(torch.float64)
    # RAFT makes its coordinates with float(), whatever the dtype of the model.
    coordinates = raft.make_coords_grid
    raft.make_coords_grid = lambda *sizes: coordinates(*sizes).double()
    golden = record("vit", models.VisionTransformer(12, 4, 2, 3, 12, 20, num_classes=5), (2, 3, 12, 12))
    golden |= record("maxvit", models.MaxVit((48, 48), 4, 3, [8, 12], [2, 1], 4, 0, num_classes=5), (2, 3, 48, 48))
    golden |= record("raft", small_raft(), (2, 3, 32, 48), inputs=2, num_flow_updates=3)
    save_file(golden, Path(__file__).with_name("ported.safetensors"),
              {"made_with": f"torchvision {torchvision.__version__}"})


if __name__ == "__main__":
    main()
