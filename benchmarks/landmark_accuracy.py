"""Compares a landmarker with that of MediaPipe's tasks, on photos that are shifted and turned.

python benchmarks/landmark_accuracy.py face face_landmarker.task portrait.jpg --python mediapipe-venv/bin/python

Each photo makes short clips, so that both the detector and the tracking count. The figure is the mean distance between
landmarks, as a share of the diagonal of MediaPipe's box around them. MediaPipe runs on the CPU, in the interpreter that
--python names. The last figure is MediaPipe's distance from itself, once each frame has one more row and column before
it. That tells how much the models' results depend on where their crops fall.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from glinfer.tasks import FaceLandmarker, HandLandmarker, PoseLandmarker

TASKS = {"face": FaceLandmarker, "hand": HandLandmarker, "pose": PoseLandmarker}
#: The angle in degrees and the shift in pixels at which each clip starts.
POSES = [(0, (0, 0)), (20, (30, -20)), (-30, (-40, 25))]
FRAMES = 4
MILLISECONDS = 33

MEDIAPIPE = f"""
import json, sys
import mediapipe, numpy
from mediapipe.tasks.python import BaseOptions, vision
subject, bundle, capacity, *clips = sys.argv[1:]
name = subject.title() + "Landmarker"
settings = {{"running_mode": vision.RunningMode.VIDEO, f"num_{{subject}}s": int(capacity)}}
options = getattr(vision, name + "Options")(BaseOptions(model_asset_path=bundle), **settings)
for path in clips:
    with getattr(vision, name).create_from_options(options) as task:
        for number, frame in enumerate(numpy.load(path), 1):
            result = task.detect_for_video(mediapipe.Image(mediapipe.ImageFormat.SRGB, frame), {MILLISECONDS} * number)
            found = getattr(result, subject + "_landmarks")
            print(json.dumps([[(p.x * frame.shape[1], p.y * frame.shape[0]) for p in each] for each in found]))
"""


def clip(photo: Image.Image, angle: float, shift: tuple[int, int]) -> np.ndarray:
    moves = ((angle + 2 * i, (shift[0] + 3 * i, shift[1] - 2 * i)) for i in range(FRAMES))
    return np.stack([photo.rotate(turn, Image.Resampling.BICUBIC, translate=move) for turn, move in moves])


def mediapipe_points(options: argparse.Namespace, clips: list[np.ndarray]) -> list[np.ndarray]:
    """For each frame of each clip."""
    with tempfile.TemporaryDirectory() as folder:
        files = [f"{folder}/{number}.npy" for number in range(len(clips))]
        for file, frames in zip(files, clips, strict=True):
            np.save(file, frames)
        command = [options.python, "-c", MEDIAPIPE, options.subject, options.bundle, str(options.capacity), *files]
        printed = subprocess.run(command, capture_output=True, check=True).stdout
    return [np.array(json.loads(line)) for line in printed.splitlines()]


def comparison(found: list[np.ndarray], expected: list[np.ndarray]) -> str:
    pairs = [pair for pair in zip(found, expected, strict=True) if len(pair[0]) == len(pair[1])]
    shares = [
        np.linalg.norm(subjects - reference, axis=-1).mean(axis=-1).min() / np.linalg.norm(np.ptp(reference, axis=0))
        for subjects, references in pairs
        for reference in references
    ]
    figures = f"mean {np.mean(shares):.2%}, worst {max(shares):.2%} of {len(shares)}" if shares else "none"
    return f"{figures}, {len(found) - len(pairs)} frames with another count"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=TASKS)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--capacity", type=int, default=1)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    # MediaPipe smooths only a single face or pose.
    smooth = options.subject != "hand" and options.capacity == 1
    task = TASKS[options.subject](options.bundle, capacity=options.capacity, smooth=smooth)
    for path in options.photos:
        clips = [clip(Image.open(path).convert("RGB"), *pose) for pose in POSES]
        expected, ours = mediapipe_points(options, clips), []
        for frames in clips:
            task.reset()
            results = (task(frame, seconds=MILLISECONDS / 1000) for frame in frames)
            ours += [found.points[: found.count, :, :2] for found in results]
        padded = [np.pad(frames, [(0, 0), (1, 0), (1, 0), (0, 0)], "edge") for frames in clips]
        moved = [points - 1 for points in mediapipe_points(options, padded)]
        print(f"{path.name}: {comparison(ours, expected)}. MediaPipe itself: {comparison(moved, expected)}")


if __name__ == "__main__":
    main()
