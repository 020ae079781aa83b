#!/usr/bin/env python3
"""Write torchvision_names.safetensors, for torchvision_test.cpp.

It holds the logits of torchvision's models in float64, and as metadata the names and shapes of their
state. The test makes the same weights from those.
"""

from __future__ import annotations

from pathlib import Path

import torch
import torchvision
from noise import noise
from safetensors.torch import save_file
from seeded import seed_state

# Linnet's name, and torchvision's.
MODELS = {
    "mobilenetv2_100": "mobilenet_v2",
    "mobilenetv3_small_100": "mobilenet_v3_small",
    "mobilenetv3_large_100": "mobilenet_v3_large",
    "efficientnet_b0": "efficientnet_b0",
    "resnet18": "resnet18",
    "resnet34": "resnet34",
    "resnet50": "resnet50",
}


def main() -> None:
    golden = {}
    metadata = {"made_with": f"torchvision {torchvision.__version__}"}
    for name, theirs in MODELS.items():
        model = seed_state(torchvision.models.get_model(theirs, num_classes=10)).eval()
        with torch.no_grad():
            golden[f"{name}/logits"] = model(noise("images", (2, 3, 45, 40)))
        metadata[name] = ";".join(" ".join([key, *map(str, value.shape)]) for key, value in model.state_dict().items())
    save_file(golden, Path(__file__).with_name("torchvision_names.safetensors"), metadata)


if __name__ == "__main__":
    main()
