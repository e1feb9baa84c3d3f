"""Compares the Detector and the Tracker with Ultralytics' own, which needs `pip install ultralytics lap`.

python benchmarks/detector_accuracy.py yolo11n-seg.onnx street.jpg people.jpg
python benchmarks/detector_accuracy.py

With a model, it gives the least and the median IoU of Ultralytics' best objects with ours. With none, it counts the id
switches on generated clips.
"""

import argparse
import sys
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import cv2
import numpy as np
from PIL import Image
from ultralytics import YOLO
from ultralytics.engine.results import Boxes
from ultralytics.trackers.byte_tracker import BYTETracker

from glinfer import tasks, vision
from support.crowds import crowd, switches_and_matches, tracked

#: We keep twice as many, so that objects of nearly equal scores may change places.
COMPARED = 50


def turned_iou(first, second) -> float:
    outlines = (
        cv2.boxPoints((each[:2].tolist(), each[2:4].tolist(), float(np.degrees(each[4])))) for each in (first, second)
    )
    shared = cv2.intersectConvexConvex(*outlines)[0]
    return shared / (first[2] * first[3] + second[2] * second[3] - shared)


def compare_objects(model: Path, photos: list[Path]) -> None:
    ours, theirs = tasks.Detector(model, capacity=2 * COMPARED), YOLO(model)
    figures: dict[str, list[float]] = {"boxes": [], "masks": [], "key points": []}
    for photo in photos:
        pixels = np.asarray(Image.open(photo).convert("RGB"))
        found, (expected,) = ours(pixels), theirs.predict(pixels[..., ::-1].copy(), retina_masks=True, rect=False)
        is_turned = found.regions is not None
        for i, row in enumerate((expected.obb if is_turned else expected.boxes).data[:COMPARED].numpy()):
            if not (row[2:4] > (0 if is_turned else row[:2])).all():
                continue  # an empty box overlaps nothing
            overlaps = (
                [turned_iou(row, each) for each in found.regions] if is_turned else vision.box_iou(row[:4], found.boxes)
            )
            overlaps = np.where(found.classes == row[-1], overlaps, 0)
            j = np.argmax(overlaps - abs(found.scores - row[-2]))
            figures["boxes"].append(overlaps[j])
            if found.masks is not None:
                first, second = (
                    vision.resize(found.masks[j], pixels.shape[:2]) > 0.5,
                    expected.masks.data[i].numpy() > 0,
                )
                figures["masks"].append((first & second).sum() / (first | second).sum())
            if found.points is not None:
                apart = np.hypot(*(found.points[j, :, :2] - expected.keypoints.data[i, :, :2].numpy()).T)
                figures["key points"].append(1 - apart.max() / np.hypot(*(row[2:4] - row[:2])))
    for name, values in figures.items():
        if values:
            what = "1 - largest distance / diagonal" if name == "key points" else "IoU"
            print(f"{model.name}, {name}: {len(values)}, {what} from {min(values):.3f}, median {np.median(values):.3f}")


def by_bytetrack(clip, min_score: float):
    settings = {"track_high_thresh": min_score, "new_track_thresh": min_score, "track_low_thresh": 0.1}
    tracker = BYTETracker(SimpleNamespace(**settings, track_buffer=30, match_thresh=0.8, fuse_score=True))
    for rows in clip:
        for *_, number, _, _, row in tracker.update(Boxes(rows * [1, 1, 1, 1, 1, 0], (720, 1280))):
            yield rows[int(row), 5], number


def compare_tracks(seeds: range = range(100, 106)) -> None:
    for min_score in (0.25, 0.5):
        tracker = tasks.Tracker(min_score=min_score)
        for people in (6, 12, 30):
            ours = [switches_and_matches(tracked(tracker, crowd(seed, people))) for seed in seeds]
            theirs = [switches_and_matches(by_bytetrack(crowd(seed, people), min_score)) for seed in seeds]
            for name, counts in (("glinfer", ours), ("ByteTrack", theirs)):
                switches, matches = np.transpose(counts)
                print(f"min_score {min_score}, {people} people, {name}: switches {switches}, {matches.sum()} matches")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("photos", nargs="*", type=Path)
    options = parser.parse_args()
    if options.model:
        compare_objects(options.model, options.photos)
    else:
        compare_tracks()
