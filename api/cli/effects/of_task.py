"""A task's drawing, and its result as JSON."""

from typing import Any

import numpy as np

from ... import tasks
from ...core.arrays import Array
from ...pipelines import xp
from ...tasks.landmarker import Landmarker
from ..terminal import Result
from .effect import Effect, Found, Wanted, rounded

#: The value of `--draw` for each kind of task.
_NAMES = {
    tasks.Detector: "boxes",
    tasks.Tracker: "tracks",
    Landmarker: "points",
    tasks.Segmenter: "mask",
    tasks.ImageToImage: "picture",
    tasks.Classifier: "label",
}
#: These fields have the frame's size, or are of use only for drawing.
_UNREPORTED = "mask", "masks", "confidence", "picture", "values"


class TaskEffect(Effect):
    def __init__(self, task: tasks.Task, wanted: Wanted, name: str | None = None) -> None:
        super().__init__(wanted, task.options)
        self._task = task
        self.name = name or next((each for kind, each in _NAMES.items() if isinstance(task, kind)), "picture")

    def __call__(self, frame: Any, seconds: Any) -> tuple[Any, Found]:
        task = self._task
        result = task(frame, seconds=seconds) if isinstance(task, Landmarker) else task(frame)
        found = {key: array for key, array in result._asdict().items() if array is not None and key not in _UNREPORTED}
        if not self.wanted.picture:
            return None, found
        if not (self.wanted.bare_mask and isinstance(task, tasks.Segmenter)):
            return task.draw(frame, result), found
        return task.draw(xp.zeros_like(frame), result, opacity=1.0) if task.has_classes else result.mask, found

    def describe(self, found: dict[str, Array]) -> Result:
        task, labels = self._task, getattr(self._task, "labels", None) or []

        def named(index: Any) -> Result:
            return {"index": int(index), "label": labels[index] or None if 0 <= index < len(labels) else None}

        if isinstance(task, tasks.Classifier):
            ranked = zip(found["classes"], rounded(found["scores"], 4), strict=True)
            return {"top": [named(index) | {"score": score} for index, score in ranked]}
        if isinstance(task, tasks.Segmenter):
            indices, counts = np.unique(found["classes"], return_counts=True)
            shares = zip(indices, rounded(counts / counts.sum(), 4), strict=True)
            return {"mask": [named(index) | {"share": share} for index, share in shares]}
        rows = [{key: array[i] for key, array in found.items() if key != "count"} for i in range(found.get("count", 0))]
        if isinstance(task, Landmarker):
            return {"landmarks": [*map(_subject, rows)]}
        if isinstance(task, tasks.Detector | tasks.Tracker):
            return {"boxes": [_object(row) | named(row["classes"]) for row in rows]}
        return {}

    def reset(self) -> None:
        self._task.reset()


def _object(row: Found) -> Result:
    entry = {"box": rounded(row["boxes"], 1), "score": rounded(row["scores"], 4)}
    if "points" in row:
        entry["points"] = [[*rounded(point[:2], 1), rounded(point[2], 4)] for point in row["points"]]
    if "regions" in row:
        entry["region"] = [*rounded(row["regions"][:4], 1), rounded(row["regions"][4], 4)]
    return entry | ({"id": int(row["ids"])} if "ids" in row else {})


def _subject(row: Found) -> Result:
    others = {key: rounded(array, 4) for key, array in row.items() if key not in ("scores", "points")}
    return {"score": rounded(row["scores"], 4), "points": rounded(row["points"], 1), **others}
