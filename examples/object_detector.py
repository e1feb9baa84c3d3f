"""Draw what a detector finds, with labels and ids: `python examples/object_detector.py yolo26n.tflite -o boxes.png`.

The model is any that `glinfer.tasks.Detector` takes. `--save boxes.glplan` writes the same pipeline for C.
"""

import stage

import glinfer


def make_pipeline(model, **options):
    tracker = glinfer.tasks.Tracker(model)

    @glinfer.pipeline(**options)
    def track_objects(frame):
        """The boxes are (x0, y0, x1, y1) in the frame's pixels, and the first `count` are objects."""
        found = tracker(frame)
        return {"picture": tracker.draw(frame, found), "boxes": found.boxes, "ids": found.ids, "count": found.count}

    return track_objects


if __name__ == "__main__":
    stage.main(__doc__, make_pipeline, "model")
