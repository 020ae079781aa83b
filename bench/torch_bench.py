#!/usr/bin/env python3
"""PyTorch's side of `linnet bench`: time a training step and print the result as JSON.

It runs channels-last, on an allocator that keeps its memory and uses huge pages. Needs Linux with
glibc, torch and timm.
"""
from __future__ import annotations

import argparse
import json
import resource
import statistics
import sys
import time

import torch_tuning  # noqa: F401

# isort: split
import timm
import torch
from torch import nn
from torch_losses import dice_loss

WARM_UP_STEPS = 2


def mobilenet_small(classes: int) -> nn.Module:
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
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes))


def block(width: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(width, width, kernel, padding=kernel // 2, groups=width, bias=False), nn.BatchNorm2d(width),
        nn.ReLU(inplace=True), nn.Conv2d(width, width, 1, bias=False), nn.BatchNorm2d(width),
        nn.ReLU(inplace=True))


class Pyramid(nn.Module):
    """A backbone's last maps, merged from the coarsest down. The finest is returned first."""

    def __init__(self, name: str, levels: int, width: int, kernel: int) -> None:
        super().__init__()
        self.backbone = timm.create_model(name, features_only=True, out_indices=range(-levels, 0))
        self.lateral = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, width, 1, bias=False), nn.BatchNorm2d(width))
            for channels in self.backbone.feature_info.channels())
        self.mix = nn.ModuleList(block(width, kernel) for _ in self.lateral)

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        merged: list[torch.Tensor] = []
        for level, x in reversed(list(enumerate(self.backbone(images)))):
            x = self.lateral[level](x)
            if merged:
                x = x + nn.functional.interpolate(merged[0], x.shape[2:])
            merged.insert(0, self.mix[level](x))
        return merged


class Segmenter(nn.Module):
    """The network of Linnet's nn::Segmenter."""

    def __init__(self, name: str, classes: int, width: int = 48) -> None:
        super().__init__()
        self.pyramid = Pyramid(name, 4, width, 3)
        self.head = nn.Sequential(block(width, 3), nn.Conv2d(width, classes, 1))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        logits = self.head(self.pyramid(images)[0]).contiguous()
        return nn.functional.interpolate(logits, images.shape[2:], mode="bilinear")


class Detector(nn.Module):
    """The network of Linnet's nn::Detector."""

    def __init__(self, name: str, classes: int, width: int = 96) -> None:
        super().__init__()
        self.pyramid = Pyramid(name, 3, width, 5)
        self.towers = nn.ModuleList(block(width, 5) for _ in range(3))
        self.head = nn.Conv2d(width, 4 + classes, 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        levels = zip(self.towers, self.pyramid(images), strict=True)
        return torch.cat([self.head(tower(x)).permute(0, 2, 3, 1).flatten(1, 2) for tower, x in levels], 1)


def peak_rss_mib() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="mobilenet_small", help="or the name of a timm model")
    for flag, default in [("image-size", 32), ("batch-size", 128), ("steps", 10), ("threads", 2),
                          ("classes", 10)]:
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--task", choices=["classify", "segment", "detect"], default="classify")
    parser.add_argument("--compile", action="store_true", help="time torch.compile, not eager mode")
    parser.add_argument("--bf16", action="store_true", help="run the forward under autocast")
    parser.add_argument("--take-turns", action="store_true", help="time again after each line of input")
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    segments = args.task == "segment"
    model = (Segmenter(args.model, args.classes) if segments
             else Detector(args.model, args.classes) if args.task == "detect"
             else mobilenet_small(args.classes) if args.model == "mobilenet_small"
             else timm.create_model(args.model, num_classes=args.classes))
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, foreach=True)
    images = torch.randn(args.batch_size, args.image_size, args.image_size, 3).permute(0, 3, 1, 2)
    labels = torch.randint(args.classes, images[:, 0].shape if segments else [args.batch_size])

    def loss_of(logits: torch.Tensor) -> torch.Tensor:
        if args.task == "detect":  # Only Linnet's side pays for assignment and a real loss.
            return logits.square().mean()
        loss = nn.functional.cross_entropy(logits, labels)
        return loss + dice_loss(logits, labels) if segments else loss

    # Inductor's code is for one thread count. Unless it is an option, the cache may give that of another.
    options = {"cpp.threads": args.threads}
    criterion = torch.compile(loss_of, options=options) if args.compile and segments else loss_of
    if args.compile:
        from torch._inductor import cpu_vec_isa

        # Scalar code would make the comparison flatter Linnet.
        if not cpu_vec_isa.pick_vec_isa():
            sys.exit("torch.compile cannot vectorise with the g++ on the PATH; use PyTorch's own")
        model = torch.compile(model, options=options)

    def step_ms() -> float:
        began = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=args.bf16):
            loss = criterion(model(images))
        loss.backward()
        optimizer.step()
        return 1000 * (time.perf_counter() - began)

    resting_mib = peak_rss_mib()
    for _ in range(WARM_UP_STEPS):
        step_ms()
    while True:
        print(json.dumps({
            "torch": torch.__version__,
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "step_ms": statistics.median(step_ms() for _ in range(args.steps)),
            "peak_rss_mib": peak_rss_mib(),
            "step_rss_mib": peak_rss_mib() - resting_mib,
        }), flush=True)
        if not args.take_turns or not sys.stdin.readline():
            return


if __name__ == "__main__":
    main()
