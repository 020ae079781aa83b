"""Times Linnet's sessions beside ONNX Runtime, on one model in float32 and in int8.

Usage: compare_onnx.py LINNET WEIGHTS DATA_FOLDER [--threads N] [--rounds N] [--openvino]

ONNX Runtime's int8 time is the better of two models: Linnet's export, and what its own quantiser
makes of the float one. With --openvino, a bfloat16 session is timed beside OpenVINO's too,
for weights with ImageNet's 1,000 classes.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime import quantization

STEPS = {1: 200, 32: 8}  # By batch size.


def random_images(model: Path, batch: int) -> dict[str, np.ndarray]:
    shape = onnxruntime.InferenceSession(model).get_inputs()[0].shape
    return {"input": np.random.default_rng(0).standard_normal([batch, *shape[1:]], np.float32)}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, model: Path) -> None:
        self.batches = iter([random_images(model, 4)])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def median_ms(call: Callable[[], object], steps: int) -> float:
    """After two untimed calls."""
    times = []
    for _ in range(2 + steps):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[2:])


def time_onnx(model: Path, batch: int, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    return median_ms(partial(session.run, None, random_images(model, batch)), STEPS[batch])


def time_openvino(model: Path, batch: int, threads: int) -> float:
    import openvino

    images = random_images(model, batch)["input"]
    core = openvino.Core()
    network = core.read_model(model)
    network.reshape(list(images.shape))
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "bf16"}
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return median_ms(partial(request.infer, images, share_inputs=True), STEPS[batch])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linnet")  # As a Path, "./linnet" would lose its folder.
    for name in ("weights", "data"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--openvino", action="store_true")
    args = parser.parse_args()

    def linnet(*words: object) -> str:
        command = [args.linnet, *words, "--threads", args.threads, "--json"]
        return subprocess.check_output([str(word) for word in command], text=True)

    def time_linnet(weights: Path, batch: int, bf16: bool) -> float:
        sizes = ["--batch-size", batch, "--steps", STEPS[batch]]
        result = json.loads(linnet("bench", "--inference", "--weights", weights, *sizes))
        if bf16:  # A file sets its own precision, so this takes a model of the same shape.
            shape = ["--model", result["model"], "--image-size", result["image_size"][0], "--classes", 1000]
            result = json.loads(linnet("bench", "--inference", "--precision", "bf16", *shape, *sizes))
        return float(result["step_ms"])

    with tempfile.TemporaryDirectory() as scratch:
        int8, floats, exported, native = (
            Path(scratch, name)
            for name in ("int8.safetensors", "float.onnx", "exported.onnx", "native.onnx")
        )
        linnet("quantize", "--weights", args.weights, "--data", args.data, "--out", int8)
        linnet("export", "--weights", args.weights, "--out", floats)
        linnet("export", "--weights", int8, "--out", exported)
        quantization.quantize_static(
            floats,
            native,
            Samples(floats),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )

        print(f"ONNX Runtime {onnxruntime.__version__}, {args.threads} threads")
        print("| Precision | Batch | Linnet, ms | The other, ms | Speed ratio (range) |")
        print("|---|---|---|---|---|")
        contests = {"float32": (args.weights, [floats]), "int8": (int8, [exported, native])}
        if args.openvino:
            contests["bfloat16"] = (args.weights, [floats])
        for precision, (weights, models) in contests.items():
            bf16 = precision == "bfloat16"
            time_other = time_openvino if bf16 else time_onnx
            for batch in STEPS:
                ours, theirs = [], []
                for _ in range(args.rounds):
                    ours.append(time_linnet(weights, batch, bf16))
                    theirs.append(min(time_other(model, batch, args.threads) for model in models))
                ratios = [b / a for a, b in zip(ours, theirs, strict=True)]
                print(
                    f"| {precision} | {batch} | {statistics.median(ours):.2f} "
                    f"| {statistics.median(theirs):.2f} | {statistics.median(ratios):.2f}x "
                    f"({min(ratios):.2f} to {max(ratios):.2f}) |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
