#!/usr/bin/env python3
"""Turn the JSON of linnet_benchmarks into a Markdown table of median times.

    build/bin/linnet_benchmarks --benchmark_repetitions=5 --benchmark_format=json | bench/table.py
"""
from __future__ import annotations

import argparse
import json
import statistics
from collections import defaultdict


def milliseconds(microseconds: float) -> str:
    return f"{microseconds / 1000:.0f}" if microseconds >= 1e5 else f"{microseconds / 1000:#.3g}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("results", nargs="?", default="-", type=argparse.FileType())
    results = json.load(parser.parse_args().results)

    samples: dict[tuple[str, str, str], dict[str, list[float]]] = defaultdict(dict)
    # Interleaved repetitions finish in a random order.
    for run in sorted(results["benchmarks"], key=lambda run: run["family_index"]):
        if run["run_type"] == "iteration":
            optimisation, case, direction, setting = run["name"].split("/")[:4]
            samples[optimisation, case, direction].setdefault(setting, []).append(run["real_time"])

    print("| Optimisation | Case | Pass | On (ms) | Off (ms) | Gain |")
    print("|---|---|---|--:|--:|--:|")
    for (optimisation, case, direction), times in samples.items():
        if len(times) == 2:  # A filter may have left one side out.
            on, off = statistics.median(times["on"]), statistics.median(times["off"])
            print(f"| {optimisation} | `{case}` | {direction} | {milliseconds(on)} "
                  f"| {milliseconds(off)} | {off / on:.2f}x |")


if __name__ == "__main__":
    main()
