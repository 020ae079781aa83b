#!/usr/bin/env python3
"""Check a float64 training step of each built-in model against timm's.

PROGRAM is run as `PROGRAM MODEL WEIGHTS BATCH OUT`; the exchange_step target builds one.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import timm
import torch
from safetensors.torch import load_file, save_file

MODELS = [
    "mobilenet_small",
    "mobilenetv1_100",
    "mobilenetv2_100",
    "mobilenetv3_small_100",
    "mobilenetv3_large_100",
    "resnet18",
]
BATCHES = [(3, 3, 64, 64), (3, 3, 67, 45)]
TOLERANCE = 1e-8


def create_model(name: str) -> torch.nn.Module:
    if name == "mobilenet_small":
        model = timm.models.efficientnet._gen_mobilenet_v1("mobilenetv1_100", 0.5, num_classes=10)
        model.conv_stem.stride = (1, 1)
    else:
        model = timm.create_model(name, num_classes=10)
    # Ones and zeros would hide a misplaced bias or a whole residual branch.
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data.add_(torch.rand_like(parameter), alpha=0.3)
    return model.double()


def largest_errors(program: Path, name: str, shape: tuple[int, ...]) -> dict[str, float]:
    model = create_model(name)
    images = torch.randn(shape, dtype=torch.float64)
    labels = torch.randint(10, shape[:1])
    with tempfile.TemporaryDirectory() as folder:
        weights, batch, out = (str(Path(folder, file)) for file in ("weights", "batch", "out"))
        save_file(model.state_dict(), weights)
        save_file({"images": images, "labels": labels}, batch)
        subprocess.run([program, name, weights, batch, out], check=True)
        actual = load_file(out)

    logits = model(images)
    torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1).backward()
    expected = {
        "logits": {"logits": logits.detach()},
        "gradients": {f"grad.{key}": value.grad for key, value in model.named_parameters()},
        "state": model.state_dict(),
    }
    errors = {
        kind: float(torch.stack([(actual[k] - v).abs().max() for k, v in tensors.items()]).max())
        for kind, tensors in expected.items()
    }
    state = {k: v for k, v in actual.items() if k != "logits" and not k.startswith("grad.")}
    model.load_state_dict(state, strict=True)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    args = parser.parse_args()
    torch.manual_seed(0)
    passed = True
    for name in args.models:
        for shape in BATCHES:
            errors = largest_errors(args.program.resolve(), name, shape)
            passed &= all(error <= TOLERANCE for error in errors.values())
            print(name, list(shape), *(f"{k} {v:.1e}" for k, v in errors.items()), flush=True)
    sys.exit(0 if passed else f"an error is above {TOLERANCE}")


if __name__ == "__main__":
    main()
