"""Times what a user builds from `kernel`, slices, `scan` and `tiled`, from texture to texture, waiting for each run.

python -m benchmarks.own_steps [--size 1080x1920] [--upscaler MODEL --upscaled 2160x3840]
"""

import argparse
import time

import numpy as np

import glinfer
from glinfer import vision
from glinfer.delegate.runtime.timing import milliseconds, warm_up

BILATERAL = glinfer.kernel(
    """
    vec4 compute(int y, int x) {
        vec3 centre = guide(y, x).rgb;
        vec4 total = vec4(0.0);
        for (int i = -4; i <= 4; i++) for (int j = -4; j <= 4; j++) {
            vec3 away = guide(y + i, x + j).rgb - centre;
            total += vec4(picture(y + i, x + j).rgb, 1.0) * exp(-50.0 * dot(away, away) - float(i * i + j * j) / 18.0);
        }
        return total / total.a;
    }""",
)


def by_slices(picture, guide):
    xp, (_, height, width, _) = picture.__array_namespace__(), picture.shape
    pictures, guides = (vision.pad(each[..., :3], 4, "replicate") for each in (picture, guide))
    total = weights = 0
    for y, x in np.ndindex(9, 9):
        away = guides[:, y : y + height, x : x + width] - guide[..., :3]
        weight = xp.exp(-50 * xp.sum(away * away, axis=-1) - ((y - 4) ** 2 + (x - 4) ** 2) / 18)[..., None]
        total, weights = total + pictures[:, y : y + height, x : x + width] * weight, weights + weight
    return total / weights


def texture(context, size, *, is_blank=False):
    shape, place = (1, *size, 4), {"layout": glinfer.DataLayout.BHWC4, "object_type": glinfer.ObjectType.OPENGL_TEXTURE}
    if is_blank:
        return glinfer.GpuTensor.empty(shape, np.uint8, context=context, **place).object
    return glinfer.GpuTensor.from_numpy(
        np.random.default_rng(0).integers(0, 256, shape, np.uint8), context=context, **place
    ).object


def measure(context, name, function, *arguments, out=None, limits=None):
    with glinfer.pipeline(function, context=context, limits=limits) as run:

        def once():
            run(*arguments, out=out)
            glinfer.Fence(context).wait()

        start = time.perf_counter()
        once()
        first = time.perf_counter() - start
        median, report = np.median([*milliseconds(once, min(warm_up(once), 500))]), run.report()
    print(
        f"{name:<48}{median:9.3f} ms{report.dispatches:7} dispatches{report.memory_bytes / 1e6:8.1f} MB"
        f"{first:7.2f} s to the first result"
    )


def recurrence(xs):
    weights = np.random.default_rng(1).normal(size=(xs.shape[1],) * 2).astype(np.float32) / 16
    return glinfer.scan(lambda h, x: (h := np.tanh(h @ weights + x), h), xs[0] * 0, xs)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--size", "1080x1920"), ("--upscaled", "2160x3840")):
        parser.add_argument(name, default=default, type=lambda text: tuple(map(int, text.split("x"))))
    parser.add_argument("--upscaler", help="a model that enlarges RGB from 0 to 255 four times")
    given = parser.parse_args()
    with glinfer.Context.headless() as context:
        print(context.renderer)
        pictures = [texture(context, given.size) for _ in range(3)]
        for limits, suffix in ((None, ""), (glinfer.DeviceLimits(), ", at the minimums")):
            for name, function in {
                "bilateral": vision.bilateral,
                "kernel": lambda picture, guide: BILATERAL(picture=picture, guide=guide, shape=picture.shape),
                "slices": by_slices,
            }.items():
                measure(
                    context,
                    f"joint bilateral by {name}{suffix}",
                    function,
                    *pictures[:2],
                    out=pictures[2],
                    limits=limits,
                )
        for steps, units in ((10, 128), (1000, 124)):  # so that the second shares no program with the first
            measure(context, f"scan of {steps} steps", recurrence, np.zeros((steps, units), np.float32))
        if given.upscaler:
            model, frame = glinfer.Model(given.upscaler), texture(context, given.upscaled)
            out = texture(context, [4 * side for side in given.upscaled], is_blank=True)

            def upscale(frame):
                return vision.tiled(lambda tile: model(tile[..., :3] * 255) / 255, frame, model.input_size)

            measure(context, "tiled upscaler", upscale, frame, out=out)


if __name__ == "__main__":
    main()
