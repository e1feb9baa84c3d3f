"""The landmarkers, on stand-ins for MediaPipe's models that follow yellow discs."""

import numpy as np
import pytest

import glinfer
from glinfer import vision
from glinfer.tasks import FaceLandmarker, HandLandmarker, PoseLandmarker, face_mesh
from support.gl_models import doubler
from support.gl_objects import make_texture
from support.landmark_models import (
    LandmarkModel,
    blendshape_model,
    bundle,
    detector,
    face_bundle,
    face_detector,
    face_model,
    face_template,
)

FACE = face_bundle()
LEFT, RIGHT = (32, 40), (96, 56)
SMALLEST = {"limits": glinfer.DeviceLimits()}


def scene(*centres, color=(255, 255, 0), radius=9):
    frame, (y, x) = np.zeros((96, 128, 3)), np.indices((96, 128)) + 0.5
    for across, down in centres:
        frame += np.clip(radius + 0.5 - np.hypot(x - across, y - down), 0, 1)[..., None] * color
    return frame.round().astype(np.uint8)


def centres(faces):
    """The first two points of the stand-in's mesh are opposite corners."""
    return faces.points[: faces.count, :2, :2].mean(axis=1)


@pytest.fixture(scope="module")
def loaded(context):
    with FaceLandmarker(FACE, context=context, **SMALLEST) as one:
        yield one


@pytest.fixture
def face(loaded):
    loaded.reset()
    return loaded


def test_a_face_is_given_in_the_frames_pixels_and_drawn(face):
    found = face(frame := scene(LEFT))
    assert (found.count, found.world, found.blendshapes) == (1, None, None) and found.scores[0] > 0.9
    # The detector's box of 32 pixels makes a region of 48, which the crop shows four times as large.
    np.testing.assert_allclose(found.points[0], face_template(478) / 4 + (*LEFT, 0), atol=0.1)
    picture, (x, y) = face.draw(frame, found, color=(0.0, 0.0, 1.0), thickness=3.0), found.points[0, 0, :2].astype(int)
    assert picture[y, x].tolist() == [0, 0, 255] and not picture[:, 64:].any()


def test_an_empty_frame_gives_zeros_and_draws_nothing(face):
    face(scene(LEFT))
    found = face(frame := scene())
    assert found.count == 0 and not found.points.any() and not found.scores.any()
    assert not face.draw(frame, found, color=(0.0, 0.0, 1.0), thickness=3.0).any()


def test_tracking_holds_a_subject_that_the_detector_would_not_choose(face):
    dim = {"color": (200, 255, 0)}
    face(scene(LEFT, **dim))
    for step in range(1, 6):
        frame = scene(place := (LEFT[0] + 3 * step, LEFT[1]), **dim) + scene(RIGHT)
        np.testing.assert_allclose(centres(face(frame, seconds=10.0)), [place], atol=0.2)
    face.reset()
    np.testing.assert_allclose(centres(face(frame)), [RIGHT], atol=0.2)


@pytest.mark.parametrize(
    "still", [scene((46, 54)), scene(RIGHT) + scene(LEFT, color=(0, 60, 200))], ids=["near", "far"]
)
def test_an_unrelated_still_gives_what_it_gives_alone(face, still):
    """The landmark model would report a subject in the old region of each."""
    alone = face(still)
    face.reset()
    face(scene(LEFT))
    np.testing.assert_array_equal(face(still).points, alone.points)


def test_a_subject_that_changes_and_escapes_the_detector_is_kept(face):
    face(scene(LEFT))
    np.testing.assert_allclose(centres(face(frame := scene(LEFT, color=(60, 255, 0)))), [LEFT], atol=0.2)
    face.reset()
    assert face(frame).count == 0


def test_smoothing_damps_jitter_but_follows_motion(face):
    jitter = [centres(face(scene((LEFT[0] + 0.1 * (-1) ** step, LEFT[1]))))[0, 0] for step in range(12)]
    assert np.ptp(jitter[6:]) < 0.1
    moved = [centres(face(scene((LEFT[0] + 3 * step, LEFT[1]))))[0, 0] for step in range(1, 9)]
    assert abs(moved[-1] - (LEFT[0] + 24)) < 0.5


@pytest.mark.slow
def test_several_faces_keep_their_order_and_are_packed_to_the_front(es):
    with FaceLandmarker(FACE, capacity=3, blendshapes=True, **SMALLEST) as task:
        # The second is brighter, so the detector ranks it first.
        left, right = scene(LEFT, color=(200, 255, 0)), scene(RIGHT)
        for frame, expected in (left, [LEFT]), (left + right, [LEFT, RIGHT]), (right, [RIGHT]), (right, [RIGHT]):
            found = task(frame)
            np.testing.assert_allclose(centres(found), expected, atol=0.2)
            assert not found.points[found.count :].any() and not found.blendshapes[found.count :].any()
            taken = found.points[:, face_mesh.EXPRESSIVE[:26], :2]
            np.testing.assert_allclose(found.blendshapes, taken.reshape(3, 52), atol=1e-3)

        # Two subjects that come together are not reported twice.
        task.reset()
        counts = [
            task(scene((64 - gap, 48), (64 + gap, 48), color=(255, 127, 0)) if gap else scene((64, 48))).count
            for gap in [*range(24, 8, -2), 0, 0, 0]
        ]
        assert (counts[0], counts[-1]) == (2, 1)


def test_a_lone_model_with_attention_takes_the_whole_frame(es):
    model, sizes = LandmarkModel(192, face_template(468)), (80, 71, 71, 5, 5)
    details = np.split(np.random.default_rng(1).uniform(0, 192, (sum(sizes), 2)), np.cumsum(sizes)[:-1])
    content = model.m.build(model.points, *map(model.constant, details), model.logit)
    with FaceLandmarker(content, track=False) as task:
        points = task(scene(LEFT)).points[0]
    expected = np.concatenate([face_template(468) * 2 / 3 + (*LEFT, 0), np.zeros((10, 3))])
    parts = face_mesh.LIPS, face_mesh.RIGHT_EYE, face_mesh.LEFT_EYE, range(468, 473), range(473, 478)
    for indices, detail in zip(parts, details, strict=True):
        expected[[*indices], :2] = detail * 2 / 3 - (0, 16)
    expected[468:, 2] = np.repeat([expected[[*eye[:16]], 2].mean() for eye in parts[1:3]], 5)
    np.testing.assert_allclose(points, expected, atol=0.1)


def turned(points, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    return points @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


@pytest.mark.slow
def test_hands_are_turned_back_and_have_world_points_and_handedness(es):
    template, world = np.random.default_rng(2).uniform(-1, 1, (2, 21, 3)) * [[[50]], [[0.1]]]
    model = LandmarkModel(224, template)
    hand = model.m.build(model.points, model.score, model.constant([0.8]), model.constant(world))
    palms = detector(192, (8, 16, 16, 16), 30, [(0, 0), (0, 0), (10, 0), *[(0, 0)] * 4], black=0)  # pointing right
    nested = bundle(hand_landmarker=bundle(hand_detector=palms, hand_landmarks_detector=hand), other=doubler(4))
    assert type(glinfer.tasks.load(nested)) is HandLandmarker
    with HandLandmarker(nested, track=False) as task:
        found = task(scene(LEFT, radius=6))
    angle, step = 90.0, 2.6 * 20 / 224  # a quarter turn and the tilt of MediaPipe's tasks, in radians
    assert found.count == 1
    np.testing.assert_allclose(found.points[0], turned(template, angle) * step * (1, 1, 2.5) + (*LEFT, 0), atol=0.1)
    np.testing.assert_allclose(found.world, [turned(world, angle), 0 * world], atol=1e-4)
    np.testing.assert_allclose(found.handedness, [0.8, 0], atol=1e-6)


@pytest.mark.slow
def test_a_pose_is_refined_by_its_heat_maps_and_has_a_mask(es):
    template = np.zeros((39, 5))
    template[:, 3], template[34, 1], template[2] = 3, -102.4, (100, 0, 0, -3, 0)
    model, heat = LandmarkModel(256, template), np.full((1, 64, 64, 39), -30, np.float32)
    heat[0, 30, 33:35, 0], heat[0, 30, 33:35, 1] = 5, -1  # too faint for the second point
    m, green = model.m, np.float32([[[[0, 40, 0]]]])
    mask = m.op("CONV_2D", model.pixels, green, np.float32([-20]))
    maps = m.op("ADD", m.op("MUL", model.score, 0.0), heat)
    pose = m.build(model.points, model.score, mask, maps, model.constant(np.ones((39, 3))))
    # The detector finds the frame's centre, and the first crop is centred 3/8 of a pixel from there.
    people = detector(224, (8, 16, 32, 32, 32), 100, [(0, 0), (0, -44.8), (0, 0), (0, 0)], black=-1)
    with PoseLandmarker(pose, people, mask=True, **SMALLEST) as task:
        found = task(frame := scene((64, 48)))
        picture = task.draw(frame, found)
    np.testing.assert_allclose(found.points[0, :3, :2], [(65.875, 46.375), (64, 48), (89, 48)], atol=0.1)
    np.testing.assert_allclose(found.visibility[0, 1:3], [0.9526, 0.0474], atol=1e-3)
    np.testing.assert_allclose(found.world, np.ones((1, 33, 3)), atol=1e-3)
    assert np.abs(found.mask - frame[..., 1] / 255).max() < 0.5
    assert picture[46, 65].tolist() == [0, 255, 0] and not picture[:, 80:].any(), "a hidden point is not drawn"


def test_textures_stay_on_the_gpu_and_a_plan_is_saved(face, es, tmp_path):
    frame, screen = (make_texture("RGBA8", np.pad(scene(LEFT), [(0, 0), (0, 0), (0, 1)])) for _ in range(2))
    assert isinstance(face(frame).points, glinfer.GpuTensor)
    face.save(tmp_path / "face.glplan", frame, out=screen)
    assert (tmp_path / "face.glplan").read_bytes().startswith(b"GLPL")


@pytest.mark.slow
def test_planes_are_taken_and_drawn_as_rgb(face):
    luma, chroma = 16 + (scene(LEFT)[..., :1] * 0.85).astype(np.uint8), np.full((48, 64, 2), 128, np.uint8)
    found = face((luma, chroma))
    np.testing.assert_allclose(centres(found), [LEFT], atol=0.2)
    assert face.draw((luma, chroma), found).shape == (1, 96, 128, 3)


def test_draw_refuses_another_result(face):
    with pytest.raises(glinfer.ArgumentError, match="expected the Landmarks of a FaceLandmarker to draw"):
        face.draw(frame := scene(LEFT), face(frame).points)


def test_the_filter_measures_speed_in_units():
    near, far = (vision.OneEuro((1,), min_cutoff=0.1, beta=5) for _ in range(2))
    for value in np.float32([[0], [1], [3]]):
        np.testing.assert_allclose(near(100 * value, unit=100.0), 100 * far(value), rtol=1e-5)


def test_files_are_told_apart():
    kinds = [type(glinfer.tasks.load(file)) for file in (FACE, face_model(468), face_detector())]
    assert kinds == [FaceLandmarker, FaceLandmarker, glinfer.tasks.Detector]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: HandLandmarker(FACE), "bundle with hand_landmarks_detector.tflite, but got one with face_detector"),
        (lambda: PoseLandmarker(face_model()), r"pose landmark model or its bundle, but got .*\[1, 1434\]"),
        (lambda: FaceLandmarker(face_detector(), face_model()), "face landmark model"),
        (lambda: FaceLandmarker(FACE, detector(128, (8, 16, 16, 16), 9, [0] * 14, 0)), r"face detectors.*896, 18"),
        (lambda: FaceLandmarker(FACE[:-30]), "truncated or damaged"),
        (lambda: FaceLandmarker(face_model(), capacity=2), "a detector for a capacity of 2"),
        (lambda: FaceLandmarker(FACE, capacity=33), "from 1 to 32, but got 33"),
        (lambda: FaceLandmarker(FACE, min_score=50), "from 0 to 1, but got 50"),
        (lambda: FaceLandmarker(face_model(), blendshapes=True), "expected face_blendshapes.tflite"),
        (lambda: FaceLandmarker(face_model(468), blendshapes=blendshape_model()), "478 points .* one of 468"),
    ],
)
def test_bad_files_and_options_are_refused(make, message):
    with pytest.raises(glinfer.GlinferError, match=message):
        make()
