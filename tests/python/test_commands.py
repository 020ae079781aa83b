import inspect
import json
import os
import pickle
import pty
import signal
import subprocess
import sys
import threading
import time

import linnet
import numpy as np
import onnxruntime
import pytest
from PIL import Image

TINY = {"model": "mobilenet_tiny", "image_size": 32, "seed": 3, "threads": 1}
TINY_FLAGS = ["--model=mobilenet_tiny", "--image-size=32", "--seed=3", "--threads=1"]


def command(*args):
    return json.loads(subprocess.check_output([sys.executable, "-m", "linnet", *map(str, args), "--json"]))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for channel, name in enumerate(["red", "green"]):
        (root / name).mkdir()
        for i in range(20):
            pixels = random.integers(0, 128, (40, 48, 3), np.uint8)
            pixels[..., channel] += 100
            Image.fromarray(pixels).save(root / name / f"{random.integers(10**9)}-{i}.png")
    return root


@pytest.fixture(scope="module")
def run(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "run"
    linnet.train(photos, out=out, epochs=6, batch_size=8, **TINY)
    return out


def test_train_gives_the_commands_result_and_model(photos, tmp_path, capfd):
    threads = linnet._native.num_threads()
    result = linnet.train(photos, out=tmp_path / "a", epochs=2, **TINY)
    assert linnet._native.num_threads() == threads
    assert capfd.readouterr().out == ""
    expected = command("train", "--data", photos, "--out", tmp_path / "b", "--epochs=2", *TINY_FLAGS)
    assert result.keys() == expected.keys()
    assert linnet.load(tmp_path / "a").predict(photos) == linnet.load(tmp_path / "b").predict(photos)


def test_keywords_are_the_flags(photos, tmp_path):
    assert {"epochs", "val_fraction", "preset"} <= inspect.signature(linnet.train).parameters.keys()
    assert "val_fraction=" in linnet.train.__doc__
    with pytest.raises(TypeError, match="did you mean epochs"):
        linnet.train(photos, epoch=1)
    with pytest.raises(TypeError, match="True or False"):
        linnet.train(photos, resume="no")
    with pytest.raises(ValueError, match="epochs"):
        linnet.train(photos, epochs="many")
    with pytest.raises(RuntimeError, match="absent"):
        linnet.train(tmp_path / "absent", out=tmp_path / "run", **TINY)


def test_a_value_that_looks_like_a_flag_stays_a_value(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    linnet.export(run, "--help.onnx")
    assert (tmp_path / "--help.onnx").is_file()


def test_evaluate_embed_quantize_and_export(photos, run, tmp_path):
    model = linnet.load(run)
    expected = command("eval", "--weights", run, "--data", photos)
    for scores in (linnet.evaluate(run, photos), model.evaluate(photos)):
        assert (scores["accuracy"], scores["images"]) == (expected["accuracy"], expected["images"])
        assert scores["loss"] == pytest.approx(expected["loss"])

    embedded = model.embed(photos / "red")
    command("embed", "--weights", run, "--out", tmp_path / "features.npy", photos / "red")
    np.testing.assert_allclose(embedded["features"], np.load(tmp_path / "features.npy"), atol=1e-5)
    assert len(embedded["paths"]) == len(embedded["features"]) == 20

    model.quantize(photos, tmp_path / "int8.safetensors")
    labels = [[each["label"] for each in one.predict(photos)]
              for one in (model, linnet.load(tmp_path / "int8.safetensors"))]
    assert labels[0] == labels[1] == ["green"] * 20 + ["red"] * 20

    model.export(tmp_path / "model.onnx")
    assert onnxruntime.InferenceSession(tmp_path / "model.onnx").get_outputs()[0].shape[1] == 2
    with pytest.raises(RuntimeError, match="own file"):
        model.quantize(photos, run / "best.safetensors")


def test_a_pickled_model_needs_no_file(photos, run, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes((run / "best.safetensors").read_bytes())
    model = linnet.load(path)
    path.unlink()
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.classes, copy.predict(photos)) == (["green", "red"], model.predict(photos))


def test_ctrl_c_saves_a_checkpoint_while_another_thread_runs(photos, tmp_path):
    def interrupt():  # It gets to run only if training has released the GIL.
        while not (tmp_path / "checkpoint.safetensors").exists():
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        linnet.train(photos, out=tmp_path, epochs=40, **TINY)
    assert len((tmp_path / "metrics.jsonl").read_text().splitlines()) < 40
    linnet.train(out=tmp_path, resume=True)
    assert len((tmp_path / "metrics.jsonl").read_text().splitlines()) == 40


@pytest.mark.parametrize("place", ["pipe", "terminal", "notebook"])
def test_a_bar_is_drawn_where_a_line_can_be_drawn_again(photos, tmp_path, place):
    script = f"import sys, linnet; linnet.train({str(photos)!r}, out={str(tmp_path)!r}, epochs=1, **{TINY})"
    if place == "notebook":
        script = "import sys; sys.modules['ipykernel'] = sys; " + script
    reader, writer = pty.openpty() if place == "terminal" else os.pipe()
    subprocess.run([sys.executable, "-c", script], stderr=writer, check=True)
    shown = os.read(reader, 65536).replace(b"\r\n", b"\n")
    assert b"epoch" in shown.lower() and (b"\r" in shown) == (place != "pipe")


def test_the_module_is_the_command():
    done = subprocess.run([sys.executable, "-m", "linnet", "train", "--epoch"], capture_output=True, text=True,
                          check=False)
    assert done.returncode == 2 and "--epoch" in done.stderr
