import numpy as np
import pytest

import glinfer
from glinfer import tasks, vision
from support.crowds import crowd, switches_and_matches, tracked
from support.detectors import people_and_cars


@pytest.fixture(scope="module")
def tracker(context):
    """In float16 mode, which must not round the filters."""
    with tasks.Tracker(
        patience=30, capacity=64, context=context, limits=glinfer.DeviceLimits(), precision="float16"
    ) as made:
        yield made


def ids(tracker, *frames):
    """Each frame lists the x and the score of its boxes, and gets the ids of each, or 0."""
    clip = [
        np.float32([[x, 0, x + 40, 80, score, i] for i, (x, score) in enumerate(frame)]).reshape(-1, 6)
        for frame in frames
    ]
    for number, rows in enumerate(clip):
        rows[:, 5] += 100 * number
    given = dict(tracked(tracker, clip))
    return [[given.get(row[5], 0) for row in rows] for rows in clip]


def test_a_track_shows_from_its_second_frame_and_an_unsure_detection_starts_none(tracker):
    first, later = [(0, 0.9)], [(100, 0.95), (2, 0.9), (200, 0.3)]
    assert ids(tracker, first, later, later, [(4, 0.2)], [(6, 0.05)]) == [[1], [0, 1, 0], [2, 1, 0], [1], [0]]


@pytest.mark.parametrize(("hidden", "expected"), [(30, [[1], [1]]), (31, [[0], [2]])])
def test_a_hidden_object_is_followed_at_its_speed_for_a_while(tracker, hidden, expected):
    frames = [[] if 20 <= frame < 20 + hidden else [(5 * frame, 0.9)] for frame in range(22 + hidden)]
    assert ids(tracker, *frames)[-2:] == expected


def test_objects_that_cross_keep_their_ids(tracker):
    frames = [[(6 * frame, 0.9), (183 - 6 * frame, 0.9)] for frame in range(30)]
    assert ids(tracker, *frames) == [[1, 2]] * 30


def test_boxes_that_are_empty_or_not_finite_are_passed_over(tracker):
    rows = np.float32(
        [[np.nan, 0, 9, 9, 0.9, 0], [5, 5, 5, 9, 0.9, 1], [0, 0, np.inf, 9, 0.9, 2], [0, 0, 9, 9, 0.9, 3]]
    )
    assert [*tracked(tracker, [rows] * 3)] == [(3, 1)] * 3


def test_newcomers_wait_for_a_free_slot(tracker):
    first, second = ([(start + 50 * i, 0.9) for i in range(40)] for start in (0, 3000))
    *_, full = ids(tracker, first, second, second)
    assert full == [*range(41, 65), *[0] * 16]


@pytest.mark.slow
@pytest.mark.parametrize(("people", "most_switches", "least_matches"), [(12, 4, 9830), (30, 38, 23602)])
def test_no_more_switches_than_bytetrack(tracker, people, most_switches, least_matches):
    """The limits are what Ultralytics 8.4's ByteTrack gives, as benchmarks/detector_accuracy.py prints them."""
    switches, matches = np.sum(
        [switches_and_matches(tracked(tracker, crowd(seed, people))) for seed in range(100, 106)], 0
    )
    assert switches <= most_switches and matches >= least_matches


def test_it_takes_the_result_of_nms_and_nothing_else():
    tracker = tasks.Tracker(capacity=4)
    found = tracker.update(vision.nms([[0, 0, 9, 9, 7, 7], [20, 0, 29, 9, 7, 7]], [0.3, 0.8], 3))
    assert (found.count, found.ids.tolist(), found.boxes[0].tolist()) == (1, [1, 0, 0], [20, 0, 29, 9])
    with pytest.raises(glinfer.ArgumentError, match="but got ndarray"):
        tracker.update(found.boxes)
    with pytest.raises(glinfer.ArgumentError, match="no detector"):
        tracker(np.zeros((8, 8, 3), np.uint8))


@pytest.mark.slow
def test_a_tracker_with_its_drawing_saves_for_c(es, tmp_path):
    frame = np.zeros((96, 128, 3), np.uint8)
    with tasks.load(people_and_cars(), "tracker", capacity=4, patience=5, classes=["car"]) as tracker:
        assert (tracker(frame).ids.tolist(), tracker.labels) == ([1, 0, 0, 0], ["person", "car"])
        tracker.save(tmp_path / "tracker.glplan", frame, out=np.empty_like(frame))
    assert all(name in (tmp_path / "tracker.glplan").read_bytes() for name in (b"picture", b"boxes", b"ids"))
