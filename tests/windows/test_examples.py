"""The C examples that have a context of their own, which egl_on_wgl.c makes a WGL one. tests/c runs run_plan."""

import numpy as np
from PIL import Image

import glinfer
from support.commands import call, result_of, save
from support.gl_layouts import random_values
from support.gl_models import segmenter
from support.gl_objects import make_texture
from support.oracle import oracle, run


def test_render_and_run_agrees_with_litert(build, tmp_path):
    content, plan = segmenter(240, 320), tmp_path / "model.glplan"
    options = "--picture", "rgba8", "--value-range", 0, 1, "--output-def", "rgba8"
    result_of("compile", save(tmp_path / "model.tflite", content), "-o", plan, *options)
    call(build / "render_and_run", plan, tmp_path / "картинка.ppm")
    scene, mask, _ = np.split(np.asarray(Image.open(tmp_path / "картинка.ppm")), 3, axis=1)
    assert scene[0, 0, 2] > 200 > scene[-1, 160, 2], "the sky is at the top"
    ((share,),) = run(oracle(content), [np.float32(scene[None] / 255)])
    assert np.ptp(share) > 0.05
    np.testing.assert_allclose(mask[..., :1], 255 * share, rtol=0, atol=1)


def test_face_tracker_runs_a_saved_pipeline(build, es, tmp_path):
    """The pipeline has the tracker's results but none of its models, which would have to be downloaded."""

    def stand_in(frame):
        return frame[:, ::-1], 255 * frame[0, 0, :2, :3], (frame[0, 0, 0, 3] > 0).astype(np.int32)

    frames = [random_values("uint8", (6, 8, 3), seed) for seed in range(2)]
    with glinfer.pipeline(stand_in) as pipeline:
        pipeline.save(tmp_path / "plan", make_texture("RGBA8", (6, 8)), out=make_texture("RGBA8", (6, 8)))
    paths = [tmp_path / f"{number}.ppm" for number in range(2)]
    for frame, path in zip(frames, paths, strict=True):
        Image.fromarray(frame).save(path)
    printed = call(build / "face_tracker", tmp_path / "plan", tmp_path / "out.ppm", *paths)
    np.testing.assert_array_equal(Image.open(tmp_path / "out.ppm"), frames[-1][::-1])
    np.testing.assert_array_equal(np.loadtxt(printed.splitlines()), frames[-1][0, :2])
