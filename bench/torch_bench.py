#!/usr/bin/env python3
"""PyTorch's side of `linnet bench`: time a training step and print the result as JSON.

It runs channels-last, on an allocator that keeps its memory and uses huge pages. Needs Linux with
glibc, torch and timm.
"""
from __future__ import annotations

import argparse
import json
import os
import resource
import statistics
import sys
import time

CLASSES = 10
WARM_UP_STEPS = 2

# glibc reads these once, as a process starts. Without them each step faults its activations in anew.
TUNING = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(16 << 30),
    "TORCHINDUCTOR_FORCE_LAYOUT_OPT": "1",
}
if __name__ == "__main__" and not TUNING.items() <= os.environ.items():
    os.execve(sys.executable, [sys.executable, *sys.argv], os.environ | TUNING)

import timm
import torch
from torch import nn


def mobilenet_small() -> nn.Module:
    """MobileNetV1 at half width, with a stem of stride 1."""
    layers: list[nn.Module] = []

    def add(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> None:
        layers.append(
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False))
        layers.extend([nn.BatchNorm2d(outputs), nn.ReLU6(inplace=True)])

    width = 16
    add(3, width, 3)
    for outputs, blocks, stride in [(32, 1, 1), (64, 2, 2), (128, 2, 2), (256, 6, 2), (512, 2, 2)]:
        for block in range(blocks):
            add(width, width, 3, stride if block == 0 else 1, groups=width)
            add(width, outputs, 1)
            width = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, CLASSES))


def peak_rss_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mobilenet_small", help="or the name of a timm model")
    for flag, default in [("image-size", 32), ("batch-size", 128), ("steps", 10), ("threads", 2)]:
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--compile", action="store_true", help="time torch.compile, not eager mode")
    parser.add_argument("--bf16", action="store_true", help="run the forward under autocast")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    model = (mobilenet_small() if args.model == "mobilenet_small"
             else timm.create_model(args.model, num_classes=CLASSES))
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, foreach=True)
    images = torch.randn(args.batch_size, args.image_size, args.image_size, 3).permute(0, 3, 1, 2)
    labels = torch.randint(CLASSES, [args.batch_size])
    if args.compile:
        from torch._inductor import cpu_vec_isa

        # Scalar code would make the comparison flatter Linnet.
        if not cpu_vec_isa.pick_vec_isa():
            sys.exit("torch.compile cannot vectorise with the g++ on the PATH; use PyTorch's own")
        model = torch.compile(model)

    resting_mib = peak_rss_mib()
    seconds = []
    for _ in range(WARM_UP_STEPS + args.steps):
        began = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=args.bf16):
            loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
        seconds.append(time.perf_counter() - began)
    json.dump({
        "torch": torch.__version__,
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "step_ms": 1000 * statistics.median(seconds[WARM_UP_STEPS:]),
        "peak_rss_mib": peak_rss_mib(),
        "step_rss_mib": peak_rss_mib() - resting_mib,
    }, sys.stdout)
    print()


if __name__ == "__main__":
    main()
