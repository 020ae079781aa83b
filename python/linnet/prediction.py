"""What a model says about one image."""
from __future__ import annotations

import json
import os
from typing import TYPE_CHECKING, Any

from linnet import _native
from linnet.images import ImageInMemory, pixels_of

if TYPE_CHECKING:
    import PIL.Image


class Prediction(dict[str, Any]):
    """The fields of `linnet predict --json` for the model's task, with an array in place of a mask's file."""

    def __init__(self, predictor: _native.Predictor, result: _native.Result, image: ImageInMemory | None) -> None:
        path = {"path": os.fsdecode(result.path)} if result.path else {}
        super().__init__(path | json.loads(result.json) | result.take_arrays())
        self._predictor, self._result, self._image = predictor, result, image

    def draw(self, image: ImageInMemory | None = None) -> PIL.Image.Image:
        """Returns the image with its mask or its boxes drawn on it, or with any other answer as a caption.

        `image` is needed only if the image came from an iterator, since a result does not keep those.
        """
        from PIL import Image, ImageDraw

        image = self._image if image is None else image
        if image is None and not self._result.path:
            raise ValueError("a result does not keep an image that came from an iterator, so give it to draw")
        drawn = Image.fromarray(self._predictor.draw(self._result, None if image is None else pixels_of(image)))
        if not self._predictor.draws:
            pen, size = ImageDraw.Draw(drawn), max(10, drawn.width // 24)
            _, _, right, bottom = pen.textbbox((4, 2), self._result.text, font_size=size)
            pen.rectangle((0, 0, right + 4, bottom + 4), "black")
            pen.text((4, 2), self._result.text, "white", font_size=size)
        return drawn

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[dict[str, Any]]]:
        """A copy, or a result that another process sends, is a plain dict without the image and the model."""
        return dict, (dict(self),)
