"""The commands as functions. Each returns the fields that its command prints with --json."""
from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from linnet.command_line import Fields, Path, run, with_flags_of

if TYPE_CHECKING:
    from linnet.model import Model


@contextmanager
def file_of(weights: Model | Path, out: Path | None = None) -> Iterator[Path]:
    """Gives what --weights takes. A loaded model is written anew, since its file may have changed or gone."""
    if isinstance(weights, (str, os.PathLike)):
        yield weights
        return
    if out is not None and weights._came_from(out):
        raise RuntimeError(f"{os.fspath(out)} is the model's own file, and would be lost. Choose another out")
    with TemporaryDirectory() as folder:
        weights._predictor.save(path := os.path.join(folder, "model.safetensors"))
        yield path


@with_flags_of("train")
def train(data: Path | None = None, **flags: object) -> Fields:
    """Trains a model on a folder or a table, and writes it with its report to the folder `out`.

    Ctrl-C saves a checkpoint and raises KeyboardInterrupt. The same call with `resume=True` carries on.
    """
    return run("train", {"data": data, **flags})


@with_flags_of("check")
def check(data: Path, **flags: object) -> Fields:
    """Looks for what would mislead a training run, and lists it under "findings"."""
    return run("check", {"data": data, **flags})


@with_flags_of("eval")
def evaluate(weights: Model | Path, data: Path, **flags: object) -> Fields:
    """Scores a model on the validation images of a folder or a table."""
    with file_of(weights) as file:
        return run("eval", {"weights": file, "data": data, **flags})


@with_flags_of("embed")
def embed(weights: Model | Path, images: Path | Iterable[Path], out: Path | None = None, **flags: object) -> Fields:
    """Gives the pooled features of image files and folders as "features", with a row for each of "paths".

    With `out`, they are also written to that .npy file.
    """
    paths = [images] if isinstance(images, (str, os.PathLike)) else list(images)
    with file_of(weights) as file, TemporaryDirectory() as folder:
        array = out or os.path.join(folder, "features.npy")
        fields = run("embed", {"weights": file, "out": array, **flags}, paths)
        return fields | {"out": out and fields["out"], "features": np.load(array)}


@with_flags_of("quantize")
def quantize(weights: Model | Path, data: Path, out: Path, **flags: object) -> Fields:
    """Calibrates a model on `data`, and writes it in int8 to the safetensors file `out`."""
    with file_of(weights, out) as file:
        return run("quantize", {"weights": file, "data": data, "out": out, **flags})


@with_flags_of("export")
def export(weights: Model | Path, out: Path, **flags: object) -> Fields:
    """Writes a model to the .onnx file `out`."""
    with file_of(weights, out) as file:
        return run("export", {"weights": file, "out": out, **flags})
