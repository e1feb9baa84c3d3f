"""What the app draws."""

from dataclasses import replace

import numpy as np
import pytest
from camera_app.rig import HEIGHT, SIZE, WIDTH, looks_like, number_of, record, replaced, scene, square

from examples.camera_app.effects import Effects
from support.commands import save
from support.models import ModelBuilder
from support.operands import f

#: The input's side, the number of anchors, the rows of two neighbours and a distant one, and the centres that result.
BLAZEFACES = (128, 896, [1, 2, 895], [(120, 120), (8, 4)]), (192, 2304, [1, 48, 2303], [(190, 190), (4, 4)])

both_paths = pytest.mark.parametrize("zero_copy", [True, False], ids=["zero_copy", "host_copy"])


@both_paths
def test_a_recording_has_each_frame_once_under_its_own_mask(settings, zero_copy):
    shown, status = record(replace(settings, zero_copy=zero_copy), 12)
    assert list(map(number_of, shown)) == list(range(12))
    frame, mask = 4 * WIDTH * HEIGHT, WIDTH * HEIGHT
    assert status.startswith("12 of 12 frames") and f" {0 if zero_copy else frame + mask:,} bytes via" in status


@both_paths
def test_a_box_follows_the_face(settings, zero_copy):
    shown, _ = record(replace(settings, background="keep", faces=True, zero_copy=zero_copy), 4)
    assert len(shown) == 4
    for n, picture in enumerate(shown):
        rows, columns = square(n)
        inner, outer = np.zeros((2, HEIGHT, WIDTH), bool)
        inner[rows.start + 1 : rows.stop - 1, columns.start + 1 : columns.stop - 1] = True
        outer[max(rows.start - 1, 0) : rows.stop + 1, max(columns.start - 1, 0) : columns.stop + 1] = True
        want = np.where((outer & ~inner)[..., None], (51, 255, 102, 255), scene(n))
        np.testing.assert_allclose(picture, want, atol=12)  # the outer corners are a little rounded


@both_paths
def test_with_no_effect_the_frame_is_shown_as_it_is(settings, zero_copy):
    (picture,), _ = record(replace(settings, background="keep", zero_copy=zero_copy))
    np.testing.assert_array_equal(picture, scene(0))


@pytest.mark.parametrize(("side", "count", "rows", "centres"), BLAZEFACES, ids=["short_range", "full_range"])
def test_boxes_of_one_face_merge_and_unlikely_ones_go(es, settings, tmp_path, side, count, rows, centres):
    raw, logits = np.tile(np.float32([0, 0, 40, 40]), (1, count, 4)), np.full((1, count, 1), -1, np.float32)
    logits[0, rows, 0] = 2, 2, 5
    m = ModelBuilder()
    zero = m.op("RELU", m.op("MEAN", m.add(f(1, side, side, 3)), np.int32([0, 1, 2, 3])))  # black is -1
    detector = save(tmp_path / "detector.tflite", m.build(m.op("ADD", raw, zero), m.op("ADD", logits, zero)))
    found = Effects(replace(settings, detector=detector), SIZE).find(
        np.zeros((2 * side - 16, 2 * side, 3), np.uint8), False, True
    )
    assert found["count"] == 2
    in_picture = 2 * np.array(centres) - (0, 8)
    boxes = np.hstack([in_picture - 40, in_picture + 40]).clip(0, [2 * side, 2 * side - 16] * 2)
    np.testing.assert_allclose(found["boxes"][:2], boxes, atol=1e-3)


def test_a_mirror_turns_the_mask_with_the_picture(settings):
    shown, _ = record(settings, 3, mirror=True)
    assert [number_of(picture[:, ::-1]) for picture in shown] == [0, 1, 2]


def test_blur_smooths_the_background_and_takes_no_colour_from_the_person(settings):
    picture = record(replace(settings, background="blur"), 3)[0][2]
    assert looks_like(picture[square(2)][1:-1, 1:-1], scene(2)[square(2)][1:-1, 1:-1])
    outside = np.ones((HEIGHT, WIDTH), bool)
    outside[square(2)] = False
    assert np.ptp(scene(2)[outside][:, 2]) == 60
    assert np.ptp(picture[outside][:, 2]) < 15
    assert picture[outside][:, 0].max() < 10


@pytest.mark.parametrize("bars", [(0, 20), (30, 0)])
def test_a_surface_of_another_shape_gets_bars(settings, bars):
    (picture,), _ = record(settings, size=(WIDTH + 2 * bars[1], HEIGHT + 2 * bars[0]))
    assert looks_like(picture, np.pad(replaced(scene(0)), [(bars[0],) * 2, (bars[1],) * 2, (0, 0)]))
