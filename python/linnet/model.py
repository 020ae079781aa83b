"""A trained model."""
from __future__ import annotations

import os
import pathlib
import warnings
from collections.abc import Iterable, Iterator
from itertools import groupby
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from linnet import _native, commands
from linnet.command_line import Path, columns, write_note
from linnet.images import Image, PillowImage, pixels_of
from linnet.prediction import Prediction


def is_path(image: object) -> bool:
    return isinstance(image, (str, os.PathLike))


class Model:
    """A trained model, with its `task` and `classes`. It can be pickled, and several threads may predict at once."""

    def __init__(self, path: Path, model: str | None = None, labels: Path | None = None) -> None:
        self._predictor, file = _native.open_model(path, model or "", labels or "", write_note, columns())
        self._file = file.absolute()
        self.task = self._predictor.task
        self.classes = [self._predictor.label(i) for i in range(self._predictor.named_classes)]
        for message in self._predictor.warnings:
            warnings.warn(message, stacklevel=3)

    evaluate = commands.evaluate
    embed = commands.embed
    quantize = commands.quantize
    export = commands.export

    def predict(self, images: Image | Iterable[Image], threshold: float | None = None, tiles: bool | None = None, *,
                top: int | None = None, reject_unknown: bool = False) -> list[Prediction]:
        """Returns a list with a result for each image, also if there is only one.

        An image is a file, a folder of them, a Pillow image, or a uint8 or uint16 array: [H, W] of grey, or
        [H, W, C] of RGB. The options are the flags of `linnet predict`, and each is an error for a task that has no
        use for it.
        """
        options = _native.PredictOptions(threshold, tiles, top, reject_unknown)
        self._predictor.check_options(options)
        is_one = is_path(images) or isinstance(images, PillowImage) or (
            isinstance(images, np.ndarray) and images.ndim < 4)
        given: Any = [images] if is_one else images
        keeps_images = not isinstance(given, Iterator)  # The frames of a video would fill the memory.
        predictions: list[Prediction] = []
        for are_paths, group in groupby(given, is_path):
            if are_paths:  # Linnet reads and predicts several files at a time.
                results, skipped = self._predictor.predict_files(list(group), options)
                predictions += (Prediction(self._predictor, result, None) for result in results)
                for cause in skipped:
                    warnings.warn(f"skipped: {cause}", stacklevel=2)
            else:
                predictions += (Prediction(self._predictor, self._predictor.predict_pixels(pixels_of(image), options),
                                           image if keeps_images else None) for image in group)
        for message in {message: None for each in predictions for message in each._result.warnings}:
            warnings.warn(message, stacklevel=2)
        return predictions

    def _came_from(self, path: Path) -> bool:
        return self._file.exists() and os.path.exists(path) and self._file.samefile(path)

    def __getstate__(self) -> bytes:
        with commands.file_of(self) as file:
            return pathlib.Path(file).read_bytes()

    def __setstate__(self, state: bytes) -> None:
        with TemporaryDirectory() as folder:
            (file := pathlib.Path(folder, "model.safetensors")).write_bytes(state)
            Model.__init__(self, file)


def load(path: Path, model: str | None = None, labels: Path | None = None) -> Model:
    """Opens a model's file, a run's folder or a hub name.

    `model` is the architecture of weights that name none, and `labels` is a file with a class's name on each line.
    """
    return Model(path, model, labels)
