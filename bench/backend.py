#!/usr/bin/env python3
"""Check and time `torch.compile(backend="linnet")` against PyTorch, as a Markdown table.

Needs the linnet package, torch, torchvision and timm.
"""
from __future__ import annotations

import argparse
import copy
import json
import subprocess
import sys
import time
from statistics import geometric_mean, median

import torch_tuning  # noqa: F401

# isort: split
import timm
import torch
import torchvision
from linnet.backend import compile_graph
from torch import nn

TIMM = [
    "mobilenetv1_100", "mobilenetv2_100", "mobilenetv3_small_100", "mobilenetv4_conv_small",
    "efficientnet_b0", "resnet18", "resnet50", "convnext_atto", "tf_efficientnet_lite0", "mnasnet_100",
    "fbnetc_100", "lcnet_100", "ghostnet_100", "rexnet_100", "mixnet_s", "tinynet_c", "regnetx_004",
    "regnety_004", "seresnet18", "resnet26d", "dla34", "repvgg_a0", "convnextv2_atto", "edgenext_xx_small",
    "mobilevit_xxs", "poolformer_s12", "vit_tiny_patch16_224", "resmlp_12_224", "repvit_m0_9",
    "repghostnet_100", "inception_next_atto", "fasternet_t0"]
TORCHVISION = [
    "alexnet", "vgg11_bn", "squeezenet1_1", "shufflenet_v2_x1_0", "googlenet", "densenet121",
    "resnext50_32x4d", "mobilenet_v3_large", "swin_t", "lraspp_mobilenet_v3_large",
    "deeplabv3_mobilenet_v3_large", "fcn_resnet50"]
CLASSES, SIZE = 10, 224
MOST_SECONDS = 600  # For one model.


def create(name: str) -> nn.Module:
    torch.manual_seed(0)
    if name not in TORCHVISION:
        return timm.create_model(name, num_classes=CLASSES)
    options = ({"weights_backbone": None} if is_segmenter(name)
               else {"aux_logits": False, "init_weights": False} if name == "googlenet" else {})
    return torchvision.models.get_model(name, num_classes=CLASSES, **options)


def is_segmenter(name: str) -> bool:
    return name in torchvision.models.list_models(torchvision.models.segmentation)


def backward(model: nn.Module, images: torch.Tensor) -> torch.Tensor:
    torch.manual_seed(1)
    output = model(images)
    logits = output["out"] if isinstance(output, dict) else output
    nn.functional.cross_entropy(logits, torch.randint(CLASSES, logits[:, 0].shape)).backward()
    return logits.detach()


def largest_error(name: str) -> float:
    """In float64, over the output, the gradients and the buffers, each as a share of its largest value."""
    theirs = create(name).double()
    for parameter in theirs.parameters():  # A layer that starts at zero would hide those before it.
        parameter.data += 0.01 * torch.randn_like(parameter)
    ours = copy.deepcopy(theirs)
    images = torch.randn(2, 3, SIZE, SIZE, dtype=torch.float64)

    def results(model: nn.Module) -> list[torch.Tensor]:
        logits = backward(model, images)
        buffers = [each.flatten() for each in model.buffers() if each.is_floating_point()]
        return [logits, torch.cat([each.grad.flatten() for each in model.parameters()]), *buffers]

    return max(((own - true).abs().max() / true.abs().max().clamp(min=1e-6)).item() for true, own in
               zip(results(theirs), results(torch.compile(ours, backend=compile_graph)), strict=True))


def measure(name: str, args: argparse.Namespace) -> dict[str, float]:
    """The median step of each mode in ms. The modes take turns, since a machine's speed drifts."""
    batch = 4 if is_segmenter(name) else args.batch_size
    images = torch.randn(batch, SIZE, SIZE, 3).permute(0, 3, 1, 2)
    model = create(name).to(memory_format=torch.channels_last)
    if name == "repvgg_a0":  # PyTorch 2.10 crashes on this weight's gradient in float32, channels-last.
        model.get_parameter("stem.conv_1x1.conv.weight").requires_grad_(False)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, foreach=True)
    modes = {"eager": model, "linnet": torch.compile(model, backend=compile_graph)}
    if not args.eager_only and name != "swin_t":  # PyTorch 2.10 writes invalid C++ for it.
        modes["inductor"] = torch.compile(model)
    seconds: dict[str, list[float]] = {mode: [] for mode in modes}
    for _ in range(1 + args.steps):
        for mode, forward in modes.items():
            began = time.perf_counter()
            optimizer.zero_grad()
            backward(forward, images)
            optimizer.step()
            seconds[mode].append(time.perf_counter() - began)
    return {mode: 1000 * median(times[1:]) for mode, times in seconds.items()} | {
        "first_call": seconds["linnet"][0], "error": largest_error(name)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=TIMM + TORCHVISION)
    parser.add_argument("--batch-size", type=int, default=16, help="a segmenter's is 4")
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--eager-only", action="store_true", help="skip PyTorch's compiler, which is slow to start")
    parser.add_argument("--one", help="measure this model in this process, as JSON")
    args = parser.parse_args()
    if args.one:
        return print(json.dumps(measure(args.one, args)))

    print("| Model | Eager (ms) | Inductor (ms) | Linnet (ms) | Speed-up | First call (s) | Error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    speedups = []
    for name in args.models:
        try:
            result = json.loads(subprocess.check_output([sys.executable, *sys.argv, f"--one={name}"],
                                                        timeout=MOST_SECONDS))
        except subprocess.TimeoutExpired:
            print(f"| {name} | | | | No result in {MOST_SECONDS} s | | |", flush=True)
            continue
        speedups.append(min(result["eager"], result.get("inductor", result["eager"])) / result["linnet"])
        inductor = f"{result['inductor']:.0f}" if "inductor" in result else ""
        print(f"| {name} | {result['eager']:.0f} | {inductor} | {result['linnet']:.0f} | {speedups[-1]:.2f} "
              f"| {result['first_call']:.0f} | {result['error']:.0e} |", flush=True)
    print(f"| Geometric mean | | | | {geometric_mean(speedups):.2f} | | |")


if __name__ == "__main__":
    main()
