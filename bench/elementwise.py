#!/usr/bin/env python3
"""Time the elementwise ops and reductions beside PyTorch's, on a million float32 elements.

Prints a Markdown table. Run it with a Python that has torch and timm, on Linux with glibc.
"""
from __future__ import annotations

import argparse
import os
import subprocess
import time
from collections.abc import Callable
from statistics import median

import torch_tuning  # noqa: F401

# isort: split
import torch
from torch.nn import functional
from torch_losses import dice_loss

Cases = dict[str, Callable[[], torch.Tensor]]

# LLVM's OpenMP threads spin for 0.2 s after their work, and would slow the other side's turn.
PAUSE_SECONDS = 0.5
WARM_UP_CALLS = 30


def elementwise_cases(x: torch.Tensor) -> Cases:
    y, positive = torch.randn_like(x), torch.rand_like(x) + 0.5
    row, column = torch.randn(x.size(1)), torch.randn(x.size(0), 1)
    narrow, short_row = x.reshape(-1, 10), torch.randn(10)
    mask = y > 0
    return {
        "add": lambda: x + y,
        "sub": lambda: x - y,
        "mul": lambda: x * y,
        "div": lambda: x / y,
        "neg": lambda: -x,
        "add scalar": lambda: x + 2,
        "mul scalar": lambda: x * 2,
        "div scalar": lambda: x / 3,
        "add row": lambda: x + row,
        "mul column": lambda: x * column,
        "add row of 10": lambda: narrow + short_row,
        "add transposed": lambda: x + y.T,
        "pow 2": lambda: x.pow(2),
        "pow 3": lambda: x.pow(3),
        "pow -0.5": lambda: positive.pow(-0.5),
        "pow 1.7": lambda: positive.pow(1.7),
        "pow tensor": lambda: positive.pow(x),
        "pow of scalar": lambda: torch.pow(2, x),
        "exp": x.exp,
        "log": positive.log,
        "sqrt": positive.sqrt,
        "abs": x.abs,
        "clamp": lambda: x.clamp(-1, 1),
        "maximum": lambda: x.maximum(y),
        "minimum": lambda: x.minimum(y),
        "where": lambda: torch.where(mask, x, y),
        "where scalar": lambda: torch.where(mask, x, 0),
        "eq": lambda: x == y,
        "lt": lambda: x < y,
        "gt scalar": lambda: x > 0,
        "relu": x.relu,
        "relu6": lambda: functional.relu6(x),
        "hardsigmoid": lambda: functional.hardsigmoid(x),
        "hardswish": lambda: functional.hardswish(x),
        "leaky_relu": lambda: functional.leaky_relu(x),
        "sigmoid": x.sigmoid,
        "tanh": x.tanh,
        "silu": lambda: functional.silu(x),
        "gelu": lambda: functional.gelu(x),
        "gelu tanh": lambda: functional.gelu(x, approximate="tanh"),
    }


def reduction_cases(suffix: str, x: torch.Tensor, axis: int | None) -> Cases:
    cases: Cases = {
        "sum": lambda: x.sum(axis),
        "mean": lambda: x.mean(axis),
        "var": lambda: x.var(axis),
        "max": x.max if axis is None else lambda: x.amax(axis),
        "argmax": lambda: x.argmax(axis),
    }
    if axis is not None:
        cases |= {"softmax": lambda: x.softmax(axis), "log_softmax": lambda: x.log_softmax(axis)}
    return {f"{name} {suffix}": run for name, run in cases.items()}


def pixel_loss_cases(classes: int) -> Cases:
    logits = torch.randn(4, classes, 500, 500 // classes, requires_grad=True)
    masks = torch.randint(classes, [4, 500, 500 // classes])
    return {
        f"cross_entropy of {classes}":
            lambda: torch.autograd.grad(functional.cross_entropy(logits, masks), logits)[0],
        f"dice of {classes}": lambda: torch.autograd.grad(dice_loss(logits, masks), logits)[0],
    }


def torch_seconds(run: Callable[[], torch.Tensor], budget: float) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + budget
    while (began := time.perf_counter()) < deadline or not times:
        run()
        times.append(time.perf_counter() - began)
    return median(times)


def linnet_seconds(linnet: subprocess.Popen[str], name: str, budget: float) -> float:
    assert linnet.stdin and linnet.stdout
    print(f'"{name}" {budget}', file=linnet.stdin, flush=True)
    return float(linnet.stdout.readline())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="such as build/bin/linnet_elementwise")
    parser.add_argument("prefixes", nargs="*", default=[""], help="time only the ops that start so")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each side in each round")
    args = parser.parse_intermixed_args()
    if min(args.rounds, args.threads, args.seconds) <= 0:
        parser.error("--rounds, --threads and --seconds must be above 0")

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    x = torch.randn(1000, 1000)
    cases = (elementwise_cases(x) | reduction_cases("all", x, None)
             | reduction_cases("first axis", x, 0) | reduction_cases("last axis", x, -1)
             | reduction_cases("last axis of 10", x.reshape(-1, 10), -1)
             | pixel_loss_cases(2) | pixel_loss_cases(20))
    cases = {name: run for name, run in cases.items() if name.startswith(tuple(args.prefixes))}

    for run in cases.values():  # PyTorch's first calls take page faults while its heap grows.
        for _ in range(WARM_UP_CALLS):
            run()
    rounds: dict[str, list[tuple[float, float]]] = {name: [] for name in cases}
    with subprocess.Popen([args.program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                          env=os.environ | {"OMP_NUM_THREADS": str(args.threads)}) as linnet:
        for _ in range(args.rounds):
            time.sleep(PAUSE_SECONDS)
            turn = {name: linnet_seconds(linnet, name, args.seconds) for name in cases}
            time.sleep(PAUSE_SECONDS)
            for name, run in cases.items():
                rounds[name].append((turn[name], torch_seconds(run, args.seconds)))

    print("| Op | Linnet (µs) | PyTorch (µs) | Linnet / PyTorch |")
    print("|---|--:|--:|--:|")
    for name, pairs in rounds.items():
        ours, theirs = (1e6 * median(side) for side in zip(*pairs, strict=True))
        ratios = [linnet_time / torch_time for linnet_time, torch_time in pairs]
        print(f"| {name} | {ours:.0f} | {theirs:.0f} "
              f"| {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) |")


if __name__ == "__main__":
    main()
