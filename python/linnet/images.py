"""Turns Pillow's images and NumPy's arrays into the pixels that Linnet reads."""
from __future__ import annotations

import os
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import NDArray


@runtime_checkable
class PillowImage(Protocol):
    """Pillow is not imported unless such an image is given."""

    mode: str

    def getbands(self) -> tuple[str, ...]: ...


ImageInMemory: TypeAlias = PillowImage | NDArray[np.uint8] | NDArray[np.uint16]
Image: TypeAlias = str | os.PathLike[str] | ImageInMemory


def grey_levels(image: PillowImage) -> NDArray[np.generic]:
    """For the modes of over 8 bits, which Pillow would clip. Its I and F record no white, so they are read as 16
    bits, as a 16-bit PNG file in mode I needs, and refused where that may be wrong."""
    levels = np.asarray(image)
    if image.mode.startswith("I;16"):
        return levels
    if not (0 <= levels.min() and 255 < levels.max() <= 65535 and (levels % 1 == 0).all()):
        raise ValueError(f"an image of mode {image.mode} does not say which level is white, and its levels "
                         f"({levels.min()} to {levels.max()}) are not clearly of 16 bits; scale them to uint8 or uint16")
    return levels.astype(np.uint16)


def from_pillow(image: PillowImage) -> NDArray[np.generic]:
    """Returns what Linnet would read from the image's file: upright, grey or RGB, and laid over white."""
    from PIL import Image, ImageOps

    upright = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        return grey_levels(upright)
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    if upright.has_transparency_data:
        straight = upright.convert("LA" if image.mode == "La" else "RGBA")  # La converts to nothing else.
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), straight.convert("RGBA"))
    return np.asarray(upright if upright.mode == mode else upright.convert(mode))


def pixels_of(image: ImageInMemory) -> NDArray[np.generic]:
    """Returns packed [height, width, channels] of uint8 or uint16."""
    pixels = from_pillow(image) if isinstance(image, PillowImage) else np.asarray(image)
    if pixels.dtype.type not in (np.uint8, np.uint16) or pixels.ndim not in (2, 3):
        raise ValueError("an image is [height, width] or [height, width, channels] of uint8 or uint16, "
                         f"not {list(pixels.shape)} of {pixels.dtype}")
    return np.ascontiguousarray(np.atleast_3d(pixels), pixels.dtype.type)
