#!/usr/bin/env python3
"""Compare `linnet bench` with the faster of eager and compiled PyTorch, as a Markdown table.

Run it with a Python that has torch and timm. LINNET_ISA=avx2 holds both sides to AVX2.
"""
from __future__ import annotations

import argparse
import html
import json
import os
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median

MODELS = ["mobilenet_small", "mobilenetv1_100", "mobilenetv2_100", "mobilenetv3_small_100",
          "mobilenetv4_conv_small", "efficientnet_b0", "resnet18", "resnet50", "convnext_atto"]
SIZE_AND_BATCH = {"mobilenet_small": (32, 128), "resnet50": (224, 16)}
TASK_SIZES = {"segment": 256, "detect": 320}
TORCH_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2",
              # PyTorch would reuse the code that it generated for AVX-512, and crash.
              "TORCHINDUCTOR_CACHE_DIR": str(Path.home() / ".cache" / "torchinductor-avx2")}
SPIN_SECONDS = 0.25  # OpenMP's idle threads spin for up to 0.2 s before they sleep.


@dataclass
class Cost:
    ms: float
    mib: float


@dataclass
class Comparison:
    """Medians over the rounds. Each speed-up is from one round, since a machine's speed drifts."""

    model: str
    linnet: Cost
    torch: Cost
    speedups: list[float]


def cost_in(report: str) -> Cost:
    fields = json.loads(report)
    return Cost(fields["step_ms"], fields["step_rss_mib"])


def run_once(command: list[str]) -> Cost:
    return cost_in(subprocess.check_output(command, text=True))


def turns_of(command: list[str]) -> Generator[Cost, None, None]:
    """PyTorch starts once and waits between its turns, so that they can follow Linnet's closely."""
    with subprocess.Popen([*command, "--take-turns"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        assert process.stdin and process.stdout
        for report in process.stdout:
            time.sleep(SPIN_SECONDS)
            yield cost_in(report)
            print(file=process.stdin, flush=True)
    raise subprocess.CalledProcessError(process.returncode, command)


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(median(cost.ms for cost in costs), median(cost.mib for cost in costs))


def compare(model: str, args: argparse.Namespace) -> Comparison:
    size, batch = SIZE_AND_BATCH.get(model, (224, 32))
    task = []
    if args.task != "classify":
        size, batch, task = TASK_SIZES[args.task], 8, [f"--task={args.task}", "--classes=3"]
    flags = [*task, f"--model={model}", f"--image-size={size}", f"--batch-size={batch}",
             f"--steps={args.steps}", f"--threads={args.threads}"]
    eager = [sys.executable, str(Path(__file__).parent / "torch_bench.py"), *flags]
    modes = [eager] if args.eager_only else [eager, [*eager, "--compile"]]
    if args.precision in ("bf16", "auto"):
        modes += [[*mode, "--bf16"] for mode in modes]
    ours, theirs = [], []
    with ExitStack() as stack:
        peers = [stack.enter_context(closing(turns_of(mode))) for mode in modes]
        for peer in peers:
            next(peer)
        for _ in range(args.rounds):
            ours.append(run_once([args.linnet, "bench", "--json", f"--precision={args.precision}", *flags]))
            theirs.append(min(next(peer).ms for peer in peers))
    # In new processes, which find their code compiled and whose heaps have had few steps to fragment.
    least_mib = min(run_once(mode).mib for mode in modes)
    return Comparison(model, median_cost(ours), Cost(median(theirs), least_mib),
                      [torch_ms / linnet.ms for linnet, torch_ms in zip(ours, theirs, strict=True)])


def table_row(result: Comparison) -> str:
    speedups = result.speedups
    return (f"| {result.model} | {result.linnet.ms:.1f} | {result.torch.ms:.1f} "
            f"| {median(speedups):.2f}x ({min(speedups):.2f} to {max(speedups):.2f}) "
            f"| {result.linnet.mib:.0f} | {result.torch.mib:.0f} |")


def chart(results: list[Comparison], baseline: str) -> str:
    """One bar for each model's speed-up, and a line at PyTorch's speed."""
    width, left, right, top, pitch = 720, 180, 200, 48, 34
    bottom = top + pitch * len(results)
    unit = (width - left - right) / max(1, *(median(result.speedups) for result in results))
    title = html.escape(f"Speed of a training step, relative to {baseline}")
    parts = [
        (f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 32}" '
         f'viewBox="0 0 {width} {bottom + 32}" font-family="sans-serif" font-size="13" '
         f'fill="#1f2328" role="img"><title>{title}</title>'),
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>',
        f'<text x="16" y="28" font-size="15" font-weight="bold">{title}</text>',
    ]
    for row, result in enumerate(results):
        y, speedup = top + pitch * row, median(result.speedups)
        parts += [
            f'<text x="{left - 10}" y="{y + 20}" text-anchor="end">{html.escape(result.model)}</text>',
            f'<rect x="{left}" y="{y + 4}" width="{unit * speedup:.1f}" height="22" fill="#4c8fd6"/>',
            (f'<text x="{left + unit * max(speedup, 1) + 8:.1f}" y="{y + 20}">'
             f'<tspan font-weight="bold">{speedup:.2f}x</tspan><tspan dx="8" fill="#59636e">'
             f"{result.linnet.ms:.0f} vs {result.torch.ms:.0f} ms</tspan></text>"),
        ]
    parts += [
        f'<path d="M{left + unit:.1f} {top - 4}V{bottom + 2}" stroke="#1f2328" stroke-dasharray="4 3"/>',
        f'<text x="{left + unit:.1f}" y="{bottom + 19}" text-anchor="middle">PyTorch</text>',
        "</svg>\n",
    ]
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linnet", help="the linnet command, such as build/bin/linnet")
    parser.add_argument("models", nargs="*", default=MODELS)
    for flag, default in [("rounds", 3), ("steps", 10), ("threads", 2)]:
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--precision", choices=["fp32", "bf16", "int16", "auto"], default="fp32",
                        help="with bf16 or auto, PyTorch gets the faster of autocast and float32")
    parser.add_argument("--task", choices=["classify", *TASK_SIZES], default="classify")
    parser.add_argument("--eager-only", action="store_true", help="skip torch.compile, which is slow to start")
    parser.add_argument("--svg", type=Path, help="also write a bar chart here")
    args = parser.parse_intermixed_args()
    if min(args.rounds, args.steps, args.threads) < 1:
        parser.error("--rounds, --steps and --threads must be at least 1")
    if os.environ.get("LINNET_ISA") == "avx2":
        os.environ.update(TORCH_AVX2)

    print("| Model | Linnet (ms) | PyTorch (ms) | Speed-up | Linnet (MiB) | PyTorch (MiB) |")
    print("|---|--:|--:|--:|--:|--:|", flush=True)
    results = []
    for model in args.models:
        results.append(compare(model, args))
        print(table_row(results[-1]), flush=True)
    if args.svg:
        args.svg.write_text(chart(results, "tuned eager PyTorch" if args.eager_only else "PyTorch's best"))


if __name__ == "__main__":
    main()
