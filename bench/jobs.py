#!/usr/bin/env python3
"""Time whole jobs beside what a user would otherwise run, as a Markdown table.

Needs the linnet package and command, torch, torchvision, timm, OpenCV and ONNX Runtime. It makes its
large inputs from a folder of classes of photos. Each side of a job runs in a new process, whose start
counts for Linnet but not for PyTorch, whose imports take seconds.
"""
from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
from numpy.typing import NDArray
from PIL import Image

MODEL = "mobilenetv2_100.ra_in1k"
PHONE_SIZE, FRAME_SIZE = (4032, 3024), (1920, 1080)
DISTINCT_PHOTOS = 10  # Of each class. The other files repeat them, with a byte added.
TASKS = ["classify", "multilabel", "regress", "segment", "detect"]


def enlarged(path: Path, size: tuple[int, int]) -> NDArray[np.uint8]:
    """With a sensor's noise, without which the file would be far smaller and quicker to decode."""
    pixels = np.asarray(Image.open(path).convert("RGB").resize(size, Image.Resampling.BICUBIC))
    noise = np.random.default_rng(0).integers(-4, 5, (size[1], size[0], 1), np.int16)
    noisy: NDArray[np.uint8] = (pixels + noise).clip(0, 255).astype(np.uint8)
    return noisy


def make_phone_photos(source: Path, folder: Path, count: int) -> None:
    classes = sorted(each for each in source.iterdir() if each.is_dir())
    for each in classes:
        (folder / each.name).mkdir(parents=True)
        originals = sorted(each.iterdir())[:DISTINCT_PHOTOS]
        for i in range(count // len(classes)):
            path = folder / each.name / f"{i}.jpg"
            if i < len(originals):
                Image.fromarray(enlarged(originals[i], PHONE_SIZE)).save(path, quality=90)
            else:
                path.write_bytes(path.with_stem(str(i % len(originals))).read_bytes() + bytes(i))


def make_labels(source: Path, folder: Path) -> None:
    """Gives some photos arbitrary targets for every task, since only the time matters."""
    rows = ["image,classify,multilabel,regress"]
    for part in ("images", "masks", "labels"):
        (folder / part).mkdir(parents=True)
    for i, path in enumerate(sorted(source.glob("*/*"))[::3]):
        image = Image.open(path).convert("RGB").resize((640, 360))
        image.save(folder / f"images/{i}.jpg")
        Image.fromarray(np.asarray(image)[..., 0] // 128).save(folder / f"masks/{i}.png")
        (folder / f"labels/{i}.txt").write_text("".join(f"0 {0.1 + k / 10} 0.5 0.08 0.2\n" for k in range(8)))
        rows.append(f"images/{i}.jpg,{'ab'[i % 2]},{['x;y', 'x', 'y'][i % 3]},{i + 0.5}")
    (folder / "table.csv").write_text("\n".join(rows))


def seconds_of(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def torch_pass(folder: Path, threads: int, trains: bool) -> float:
    """Returns the seconds of one pass over a folder of classes, with timm's preprocessing or a photo's augmentation."""
    import torch_tuning  # noqa: F401

    # isort: split
    import timm
    import torch
    from torchvision import datasets, transforms

    torch.set_num_threads(threads)
    model = timm.create_model(MODEL, pretrained=True).to(memory_format=torch.channels_last).train(trains)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    if trains:
        prepare = transforms.Compose([transforms.RandomResizedCrop(224, (0.35, 1)), transforms.RandomHorizontalFlip(),
                                      transforms.ColorJitter(0.2, 0.2, 0.2), *prepare.transforms[-2:]])
    loader = torch.utils.data.DataLoader(datasets.ImageFolder(folder, prepare), 32, trains, num_workers=threads)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def run() -> None:
        for images, labels in loader:
            with torch.set_grad_enabled(trains):
                logits = model(images.contiguous(memory_format=torch.channels_last))
            if trains:
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(logits, labels).backward()
                optimizer.step()

    return seconds_of(run)


def frame_seconds(run: Path, photo: Path, threads: int, in_linnet: bool) -> float:
    """Returns the median time for one frame. The peer stops at the network's raw output."""
    frame = enlarged(photo, FRAME_SIZE)
    if in_linnet:
        import linnet

        model = linnet.load(run)
        return median(seconds_of(lambda: model.predict(frame)) for _ in range(60))
    import cv2
    import onnxruntime

    cv2.setNumThreads(threads)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(run / "model.onnx", options)
    _, height, width, _ = session.get_inputs()[0].shape

    def predict() -> None:
        session.run(None, {"image": cv2.resize(frame, (width, height), interpolation=cv2.INTER_AREA)[None]})

    return median(seconds_of(predict) for _ in range(60))


class Jobs:
    def __init__(self, args: argparse.Namespace, here: Path) -> None:
        self.args, self.here = args, here

    def linnet(self, *words: object) -> str:
        command = [self.args.linnet, *map(str, words), f"--threads={self.args.threads}", "--json"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, cwd=self.here)

    def train(self, *words: object) -> float:
        """Returns the images a second of a run's last epoch."""
        result = self.linnet("train", f"--weights=timm/{MODEL}", "--overwrite", "--precision=fp32", *words)
        return float(json.loads(result)["images_per_s"])

    def side(self, *words: object) -> float:
        return float(subprocess.check_output([sys.executable, *sys.argv, "--side", *map(str, words)]))

    def row(self, job: str, ours: float, peer: str, theirs: float) -> None:
        print(f"| {job} | {1000 * ours:.2f} | {peer} | {1000 * theirs:.2f} | {theirs / ours:.2f} |", flush=True)

    def photos(self) -> None:
        count = self.args.count
        make_phone_photos(self.args.photos, self.here / "phone", count)
        self.train("--data", self.args.photos, "--epochs=1", "--out=photos")
        theirs = self.side("infer", self.here / "phone") / count
        for words in (["predict", "phone"], ["eval", "--data=phone", "--split=train"], ["embed", "phone", "--out=all.npy"]):
            ours = seconds_of(partial(self.linnet, *words, "--weights=photos")) / count
            self.row(f"`{words[0]}`, 12 MP photos", ours, "Pillow and timm", theirs)

    def frames(self) -> None:
        for task in TASKS:
            data = ["--data=labelled"] if task in TASKS[3:] else ["--data=labelled/table.csv", f"--target={task}"]
            self.train(*data, f"--task={task}", "--epochs=1", f"--out={task}")
            self.linnet("export", f"--weights={task}", f"--out={task}/model.onnx", "--embed-preprocessing")
            self.row(f"A 1080p frame, {task}", self.side("frame", self.here / task), "OpenCV and ONNX Runtime",
                     self.side("onnx", self.here / task))

    def epochs(self) -> None:
        images = len(list(self.args.photos.glob("*/*")))
        ours = self.train("--data", self.args.photos, "--augment=photo", "--no-freeze-early-stages", "--epochs=1", "--out=epoch")
        self.row("An epoch with `photo`", 1 / ours, "torchvision and timm", self.side("train", self.args.photos) / images)
        boxes = ["--data=labelled", "--task=detect", "--epochs=2", "--out=epoch"]
        self.row("An epoch with mosaics", 1 / self.train(*boxes, "--mosaic-epochs=2"), "Linnet, not augmenting",
                 1 / self.train(*boxes, "--augment=none"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("linnet", type=lambda path: str(Path(path).resolve()), help="the linnet command")
    parser.add_argument("photos", type=lambda path: Path(path).resolve(), help="a folder of classes of photos")
    parser.add_argument("--count", type=int, default=1000, help="of phone-sized photos, of about 3 MB each")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--jobs", nargs="+", default=["photos", "frames", "epochs"], choices=["photos", "frames", "epochs"])
    parser.add_argument("--side", nargs=2, help="time one side of a job in this process")
    args = parser.parse_args()
    if args.side:
        side, path = args.side[0], Path(args.side[1])
        return print(torch_pass(path, args.threads, side == "train") if side in ("infer", "train")
                     else frame_seconds(path, min(args.photos.glob("*/*")), args.threads, side == "frame"))

    print("| Job | Linnet (ms an image) | Peer | Peer (ms an image) | Speed-up |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as here:
        make_labels(args.photos, Path(here) / "labelled")
        for job in args.jobs:
            getattr(Jobs(args, Path(here)), job)()


if __name__ == "__main__":
    main()
