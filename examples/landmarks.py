"""Track a face, hands or a pose and draw it, with no stop on the host: `python examples/landmarks.py face -o face.png`.

The subject is face, hand or pose. `--save face.glplan` writes the same pipeline for C.
"""

import assets
import stage

import glinfer
from glinfer.tasks import FaceLandmarker, HandLandmarker, PoseLandmarker

#: Each task, with its landmark model and its detector. A `.task` bundle would take the place of both.
TASKS = {
    "face": (FaceLandmarker, "face_landmark", "face_detection_short_range"),
    "hand": (HandLandmarker, "hand_landmark_full", "palm_detection_full"),
    "pose": (PoseLandmarker, "pose_landmark_full", "pose_detection"),
}


def make_pipeline(subject, **options):
    if str(subject) not in TASKS:
        raise SystemExit(f"expected the subject to be one of {', '.join(TASKS)}, but got {str(subject)!r}")
    kind, *models = TASKS[str(subject)]
    task = kind(*map(assets.model, models))

    @glinfer.pipeline(**options)
    def landmarks(frame):
        found = task(frame)
        return {"picture": task.draw(frame, found), "points": found.points, "count": found.count}

    return landmarks


if __name__ == "__main__":
    stage.main(__doc__, make_pipeline, "subject")
