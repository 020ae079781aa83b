"""Runs a model on each frame of a video, and writes a copy with the answers drawn on it.

Usage: python predict_video.py MODEL VIDEO OUT.mp4    (after `pip install opencv-python-headless`)
"""
import sys

import cv2
import linnet
import numpy as np

weights, source, out = sys.argv[1:]
model = linnet.load(weights)
video = cv2.VideoCapture(source)
if not video.isOpened():
    sys.exit(f"cannot open {source}")
size = int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT))
copy = cv2.VideoWriter(out, cv2.VideoWriter.fourcc(*"mp4v"), video.get(cv2.CAP_PROP_FPS), size)

while (frame := video.read()[1]) is not None:
    [result] = model.predict(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB))  # OpenCV puts blue first.
    copy.write(cv2.cvtColor(np.asarray(result.draw()), cv2.COLOR_RGB2BGR))
copy.release()
