"""Plans that are saved for pictures of any size."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glinfer
from glinfer import ArgumentError, DeviceLimits, Picture, vision
from glinfer.converters.texture_formats import TEXELS
from glinfer.pipelines.structures import flatten
from support.commands import call
from support.gl_objects import make_picture

RANDOM = np.random.default_rng(4)
SIZES = (37, 70), (64, 48), (37, 70), (17, 301)
SPREAD = glinfer.kernel("vec4 compute(int y, int x) { return max(a(y, x - 1), a(y + 1, x)); }")


def picture(context, size, format="RGBA8"):
    with context:
        return make_picture(TEXELS[format], RANDOM.integers(0, 256, (*size, TEXELS[format].channels), np.uint8))


def pixels(texture):
    return vision.as_picture(texture, channels="rgba").numpy()


def effect(frame):
    small, _ = vision.image_to_tensor(frame, (8, 8))
    soft = vision.blend(vision.blur(frame, 5), vision.dilate(frame, 1), small[..., :1])
    return vision.draw_boxes(soft, vision.size_of(frame)[None, [0, 1, 0, 1]] * (0.1, 0.2, 0.8, 0.9))


def stencil(frame):
    _, height, width, _ = frame.shape
    padded = vision.pad(frame, 1, "reflect")
    return sum(padded[:, y : y + height, x : x + width] for y in range(3) for x in range(3)) / 9


def doubled(frame):
    return vision.tiled(lambda tile: vision.resize(tile, (32, 32), method="nearest"), frame, (16, 16))


def measures(frame):
    _, height, width, _ = frame.shape
    xp, is_bright = frame.__array_namespace__(), frame[0, :, :, 0] > 0.5
    return {
        "mean": frame.mean(axis=(0, 1, 2)),
        "half": vision.resize(frame[..., :3], (height // 2, (width + 1) // 2)),
        "odd": SPREAD(a=frame[0, ::2, 1:], shape=((height + 1) // 2, width - 1, 4)).reshape(-1, 4),
        "bright": is_bright,
        "histogram": vision.histogram(frame),
        "integral": xp.cumulative_sum(xp.cumulative_sum(is_bright, axis=0, dtype=np.float32), axis=1),
        "brightest": frame[..., 1].argmax(),
        "planes": xp.permute_dims(frame[0], (2, 0, 1)),
    }


@pytest.mark.parametrize(("function", "scale"), [(effect, 1), (stencil, 1), (doubled, 2)])
def test_one_plan_draws_frames_of_any_size(context, pipeline, tmp_path, function, scale):
    run = pipeline(function, limits=DeviceLimits(max_groups=7))
    run.save(tmp_path / "plan", Picture("rgba8"), out=Picture("rgba8"))
    with glinfer.load_plan(tmp_path / "plan", context=context) as plan:
        for size in SIZES:
            frame, outs = picture(context, size), [picture(context, [scale * n for n in size]) for _ in range(2)]
            plan(frame, out=outs[0]), run(frame, out=outs[1])
            with context:
                assert_allclose(*map(pixels, outs), atol=1.01 / 255)
        with pytest.raises(ArgumentError, match=r"needs sides from \d+ to \d+ pixels, but got 9 x 1"):
            plan(picture(context, (1, 9)), out=outs[0])
        with pytest.raises(ArgumentError, match=r"301|602"):
            plan(frame, out=picture(context, (20, 20)))


def test_results_in_buffers_follow_the_frame(context, pipeline, tmp_path):
    run = pipeline(measures, limits=DeviceLimits())
    run.save(tmp_path / "plan", Picture())
    with glinfer.load_plan(tmp_path / "plan", context=context) as plan:
        for size in SIZES:
            frame = picture(context, size)
            for got, expected in zip(flatten(plan(frame)), flatten(run(frame)), strict=True):
                assert got.shape == expected.shape
                assert_allclose(got.numpy(), expected.numpy(), atol=1e-5)


def test_planes_and_several_pictures(context, pipeline, tmp_path):
    def compose(frame, mask, background):
        return vision.blend(background, vision.as_picture(frame, channels="rgba") * mask, 0.5)

    def over(frame, background):
        return vision.blend(vision.resize(background, frame.shape[1:3]), frame, 0.25)

    frame = picture(context, (21, 35), "R8"), picture(context, (11, 18), "RG8")
    tied = frame, picture(context, (21, 35), "R8"), picture(context, (21, 35))
    free = picture(context, (21, 35)), picture(context, (40, 19))
    for function, examples, given in [(compose, ("nv12", "r8", "rgba8"), tied), (over, ("rgba8", "rgba8"), free)]:
        run = pipeline(function, limits=DeviceLimits())
        run.save(tmp_path / "plan", *map(Picture, examples))
        with glinfer.load_plan(tmp_path / "plan", context=context) as plan:
            assert_allclose(plan(*given).numpy(), run(*given).numpy(), atol=1e-5)


def test_saving_needs_no_gl(tmp_path):
    script = f"""
import glinfer
from glinfer.delegate.runtime.gl.context import Context
del Context.__init__
glinfer.pipeline(lambda frame: 1 - frame).save({str(tmp_path / "plan")!r}, glinfer.Picture(), out=glinfer.Picture())
"""
    call(sys.executable, "-c", script)
    assert (tmp_path / "plan").stat().st_size < 10_000


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda frame: frame * (frame.shape[1] / 1000), r"depends on their size near test_any_size.py:\d+"),
        (lambda frame: frame * np.linspace(0, 1, frame.shape[2])[:, None], "depends on their size"),
        (lambda frame: frame if frame.shape[1] > frame.shape[2] else 1 - frame, "cannot branch"),
        (lambda frame: frame if frame.shape[1] == frame.shape[2] else 1 - frame, "cannot branch"),
        (lambda frame: frame if frame.shape[1:3] != (224, 224) else 1 - frame, "cannot branch"),
        (lambda frame: frame[:, : min(frame.shape[1], 1000)], "cannot branch"),
        (lambda frame: frame[:, 0::2] + frame[:, 1::2], "broadcast|shape"),
    ],
)
def test_a_function_that_depends_on_the_size_is_refused(tmp_path, function, message):
    with pytest.raises(glinfer.GlinferError, match=message):
        glinfer.pipeline(function).save(tmp_path / "plan", Picture())
    assert not (tmp_path / "plan").exists()


def test_a_picture_with_a_size_is_fixed(context, tmp_path):
    run = glinfer.pipeline(lambda frame: frame * (frame.shape[1] / 100))
    run.save(tmp_path / "plan", Picture(size=(50, 6)))
    with glinfer.load_plan(tmp_path / "plan", context=context) as plan:
        frame = picture(context, (50, 6))
        with context:
            assert_allclose(plan(frame).numpy(), pixels(frame) / 2)


@pytest.mark.parametrize("arguments", [("rgb",), ("external",), ("rgba8", (4,)), ("rgba8", (0, 4))])
def test_bad_pictures(arguments):
    with pytest.raises(ArgumentError, match="expected a"):
        Picture(*arguments)
