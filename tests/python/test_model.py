import json
import runpy
import subprocess
import sys
from pathlib import Path

import linnet
import numpy as np
import onnxruntime
import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]


def command(*args):
    return subprocess.check_output(["linnet", *map(str, args)], text=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Noise in several shapes, labelled for every task."""
    root, random = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    rows = ["image,kind,tags,grams"]
    for part in ("images", "masks", "labels"):
        (root / part).mkdir()
    for i in range(12):
        pixels = random.integers(0, 256, (45 + 13 * i, 150 - 7 * i, 3), np.uint8)
        Image.fromarray(pixels).save(root / f"images/{i}.png")
        Image.fromarray(pixels[..., 0] // 128).save(root / f"masks/{i}.png")
        (root / f"labels/{i}.txt").write_text("0 0.5 0.5 0.4 0.4")
        rows.append(f"images/{i}.png,{'ab'[i % 2]},{['x;y', 'x', 'y'][i % 3]},{i + 0.5}")
    (root / "table.csv").write_text("\n".join(rows))
    return root


def train(out, *flags):
    command("train", "--model=mobilenet_tiny", "--epochs=1", "--out", out, *flags)
    return out / "best.safetensors"


@pytest.mark.parametrize(("task", "target", "fields"), [
    ("classify", "kind", {"label", "top", "probabilities"}),
    ("multilabel", "tags", {"labels", "probabilities"}),
    ("regress", "grams", {"values"}), ("segment", None, {"mask"}), ("detect", None, {"boxes"})])
def test_paths_and_arrays_give_what_the_command_gives(folder, tmp_path, task, target, fields):
    data = ["--data", folder / "table.csv", "--target", target] if target else ["--data", folder]
    weights = train(tmp_path, "--task", task, "--image-size=32", *data)
    path = folder / "images/3.png"
    threshold = 0.01 if task == "detect" else None
    expected = json.loads(command("predict", "--json", "--weights", weights, path,
                                  *(["--out", tmp_path] if task == "segment" else []),
                                  *(["--threshold", threshold] if threshold else [])))
    if task == "segment":
        expected["mask"] = np.asarray(Image.open(expected["mask"]))
    bgr = np.asarray(Image.open(path))[..., ::-1].copy()
    from_file, from_array = linnet.load(weights).predict([path, bgr[..., ::-1]], threshold)
    assert from_file.pop("path") == str(path)
    for result in (from_file, from_array):
        np.testing.assert_equal(result, {field: expected[field] for field in fields})
    drawn = np.asarray(from_file.draw())
    np.testing.assert_equal(from_array.draw(), drawn)
    assert drawn.shape == bgr.shape and (drawn != bgr[..., ::-1]).any()


def test_bad_input_is_named():
    model = linnet.load(ROOT / "tests/stored/graph-v1.safetensors")
    with pytest.raises(RuntimeError, match="absent.png"):
        model.predict("absent.png")
    with pytest.raises(ValueError, match="float64"):
        model.predict(np.zeros((8, 8)))
    with pytest.raises(RuntimeError, match=r"\[3, 8, 8\]"):
        model.predict(np.zeros((3, 8, 8), np.uint8))
    with pytest.raises(RuntimeError, match="threshold"):
        model.predict(np.zeros((8, 8), np.uint8), threshold=1.5)
    with pytest.raises(RuntimeError, match="tiles"):
        model.predict(np.zeros((8, 8), np.uint8), tiles=True)


def test_one_image_many_and_a_folder(folder, tmp_path):
    model = linnet.load(ROOT / "tests/stored/graph-v1.safetensors")
    paths = [tmp_path / f"{i}.png" for i in (1, 2, 10)]
    for path in paths:
        Image.open(folder / "images" / path.name).resize((20, 20)).save(path)
    (tmp_path / "3.png").write_bytes(b"damaged")
    with pytest.warns(UserWarning, match="3.png"):
        expected = model.predict(tmp_path)
    assert [each.pop("path") for each in expected] == list(map(str, paths))
    assert model.predict(np.stack([Image.open(path) for path in paths])) == expected
    assert model.predict(Image.open(paths[0])) == expected[:1]
    from_iterator = model.predict(map(Image.open, paths))
    assert from_iterator == expected
    with pytest.raises(ValueError, match="iterator"):
        from_iterator[0].draw()
    with pytest.raises(RuntimeError, match="3.png"):
        model.predict([paths[0], tmp_path / "3.png"])


@pytest.mark.parametrize("mode", Image.MODES)
def test_every_pillow_mode_gives_the_answer_of_its_pixels(mode):
    model = linnet.load(ROOT / "tests/stored/graph-v1.safetensors")
    levels = np.random.default_rng(0).integers(0, 2, (8, 8), np.uint8) * (255 if mode == "1" else 153)
    grey = Image.fromarray(levels)
    if mode.startswith("I;16"):
        image = Image.frombytes(mode, grey.size, levels.repeat(2, 1).tobytes())
    elif mode in ("I", "F"):
        image = Image.fromarray(levels.astype(np.int32) * 257).convert(mode)
        with pytest.raises(ValueError, match="which level is white"):
            model.predict(grey.convert(mode))
    else:
        image = grey.convert({"La": "LA", "RGBa": "RGBA", "PA": "P"}.get(mode, "RGB")).convert(mode)
    assert model.predict(image)[0]["probabilities"] == pytest.approx(model.predict(levels)[0]["probabilities"], abs=2e-3)


def test_predicting_needs_no_pytorch():
    subprocess.run([sys.executable, "-c", """
import sys, linnet, numpy
[result] = linnet.load(sys.argv[1]).predict(numpy.full((8, 8), 90, numpy.uint8))
assert abs(result["probabilities"][0] - 0.492702) < 1e-5 and "torch" not in sys.modules
""", ROOT / "tests/stored/graph-v1.safetensors"], check=True)


def write_identity_model(path, preprocessing):
    """A graph whose values are its input."""
    shape = [1, preprocessing["channels"], *preprocessing["size"]]
    count = int(np.prod(shape))
    nodes = [{"op": "input", "inputs": [], "settings": {}, "shape": shape, "layer": ""},
             {"op": "reshape", "inputs": [0], "settings": {"sizes": [count]}, "shape": [1, count], "layer": ""}]
    with (ROOT / "tests/stored/regress-v2.safetensors").open("rb") as file:
        record = json.loads(json.loads(file.read(int.from_bytes(file.read(8), "little")))["__metadata__"]["linnet"])
    record |= {"kind": "graph", "preprocessing": preprocessing, "classes": [], "output_scale": [], "output_shift": []}
    header = json.dumps({"__metadata__": {
        "linnet": json.dumps(record), "linnet.graph": json.dumps({"version": 2, "nodes": nodes})}}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header)


@pytest.mark.parametrize("resize", ["crop", "squash", "pad"])
@pytest.mark.parametrize(("size", "channels", "interpolation"), [([32, 32], 3, "bicubic"), ([25, 40], 1, "bilinear")])
def test_the_onnx_example_prepares_images_as_linnet_does(folder, tmp_path, resize, size, channels, interpolation):
    write_identity_model(tmp_path / "model", {
        "size": size, "channels": channels, "resize": resize, "crop_fraction": 0.875,
        "interpolation": interpolation, "mean": [0.4], "std": [1 / 255]})
    command("export", "--weights", tmp_path / "model", "--out", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    how = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])
    assert how["antialias"]
    preprocess = runpy.run_path(ROOT / "examples/predict_onnx.py")["preprocess"]
    paths = sorted(folder.glob("images/*"))
    levels = session.run(None, {"input": np.stack([preprocess(path, how) for path in paths])})[0]
    errors = np.abs(levels - [list(each["values"].values()) for each in linnet.load(tmp_path / "model").predict(paths)])
    # Pillow's weights are in fixed point, so a rare value rounds the other way.
    assert errors.max() < 1.01 and np.mean(errors > 0.01) < 0.01


@pytest.mark.parametrize("mode", ["P", "1", "L", "LA", "RGB", "RGBA"])
def test_a_pillow_image_gets_the_answer_of_its_file(mode, tmp_path):
    model = linnet.load(ROOT / "tests/stored/graph-v1.safetensors")
    path = tmp_path / "image.png"
    exif = Image.Exif()
    exif[0x0112] = 6  # A quarter turn.
    pixels = np.random.default_rng(0).integers(0, 256, (8, 12, 4), np.uint8) // np.arange(1, 13, dtype=np.uint8)[:, None]
    Image.fromarray(pixels).convert(mode).save(path, exif=exif)
    assert model.predict(Image.open(path))[0]["probabilities"] == pytest.approx(
        model.predict(path)[0]["probabilities"], abs=2e-3)
