"""Prediction with a stored model."""
from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from linnet import _native


@runtime_checkable
class PillowImage(Protocol):
    """Pillow is not imported unless such an image is given."""

    mode: str

    def getbands(self) -> tuple[str, ...]: ...


Image = str | os.PathLike[str] | PillowImage | NDArray[np.uint8] | NDArray[np.uint16]
# The fields of `linnet predict --json` for the model's task, with an array in place of a file.
Prediction = dict[str, Any]


def pixels_of(image: PillowImage) -> NDArray[np.generic]:
    """Returns what Linnet would read from the image's file: upright, grey or RGB, and laid over white."""
    from PIL import Image, ImageOps

    upright = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Levels of over 8 bits, which converting would clip.
        return np.asarray(upright)
    opaque = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright.convert("RGBA"))
    return np.asarray(opaque.convert("L" if image.mode in ("1", "L", "LA") else "RGB"))


class Model:
    """Several threads may predict at once."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._predictor = _native.Predictor.load(path)
        self.task = self._predictor.task
        self.classes = [self._predictor.label(i) for i in range(self._predictor.named_classes)]
        for message in self._predictor.warnings:
            warnings.warn(message, stacklevel=3)

    def predict(self, images: Image | Iterable[Image], threshold: float | None = None,
                tiles: bool | None = None) -> list[Prediction]:
        """An image is a path, a Pillow image, or a uint8 or uint16 array: [H, W] of grey, or [H, W, C] of RGB.

        `threshold` and `tiles` are the command's --threshold, and --tiles or --no-tiles. Each is an error for
        a task that has no use for it.
        """
        if isinstance(images, (str, os.PathLike, PillowImage)) or (isinstance(images, np.ndarray) and images.ndim < 4):
            images = [images]
        return [self._predict(image, threshold, tiles) for image in images]

    def _predict(self, image: Image, threshold: float | None, tiles: bool | None) -> Prediction:
        if isinstance(image, (str, os.PathLike)):
            return {"path": os.fspath(image), **self._fields(self._predictor.predict_file(image, threshold, tiles))}
        pixels = pixels_of(image) if isinstance(image, PillowImage) else np.asarray(image)
        if pixels.dtype.type not in (np.uint8, np.uint16) or pixels.ndim not in (2, 3):
            raise ValueError("an image is [height, width] or [height, width, channels] of uint8 or uint16, "
                             f"not {list(pixels.shape)} of {pixels.dtype}")
        packed = np.ascontiguousarray(np.atleast_3d(pixels), pixels.dtype.type)
        return self._fields(self._predictor.predict_pixels(packed, threshold, tiles))

    def _fields(self, result: _native.Prediction) -> Prediction:
        for message in result.warnings:
            warnings.warn(message)
        fields: Prediction = json.loads(result.json) | result.arrays
        return fields
