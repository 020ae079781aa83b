"""Runs an exported model on image files as Linnet does: python predict_onnx.py MODEL.onnx IMAGE..."""
import json
import sys
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image, ImageOps


def preprocess(path: str, how: dict[str, Any]) -> NDArray[np.float32]:
    """An 8-bit image's file -> [C, H, W], as the model's metadata says."""
    upright = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    image = image.convert("L" if how["channels"] == 1 else "RGB")
    (height, width), (w, h) = how["size"], image.size
    if how["resize"] == "squash":
        w, h = width, height
    elif how["resize"] == "pad":
        ratio = max(h / height, w / width)
        w, h = max(1, round(w / ratio)), max(1, round(h / ratio))
    elif how["resize"] == "crop":
        rows, columns = how["size_before_crop"]
        ratio = min(h / rows, w / columns)
        w, h = (rows * w // min(w, h), rows * h // min(w, h)) if rows == columns else (round(w / ratio), round(h / ratio))
    else:
        raise ValueError(f"this example lacks the resize '{how['resize']}'")
    # Pillow widens its filter as it shrinks. cv2.resize does not, and gives other answers.
    # Each pass rounds, and Linnet resizes the width first.
    resample = Image.Resampling[how["interpolation"].upper()]
    image = image.resize((w, image.height), resample).resize((w, h), resample)
    if how["resize"] == "crop":
        left, top = round((w - width) / 2), round((h - height) / 2)
    else:
        left, top = -((width - w) // 2), -((height - h) // 2)
    pixels = np.atleast_3d(image.crop((left, top, left + width, top + height))) / 255
    return ((pixels - (how["mean"] or 0)) / (how["std"] or 1)).astype(np.float32).transpose(2, 0, 1)


if __name__ == "__main__":
    session = onnxruntime.InferenceSession(sys.argv[1])
    metadata = session.get_modelmeta().custom_metadata_map
    for file in sys.argv[2:]:
        logits = session.run(None, {"input": preprocess(file, json.loads(metadata["preprocessing"]))[None]})[0]
        print(file, json.loads(metadata["classes"])[logits.argmax()])
