"""Array code over shifted slices becomes one dispatch."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from glinfer import DeviceLimits

RANDOM = np.random.default_rng(2)
DESKTOP = DeviceLimits(family="desktop")


def taps(picture, side):
    height, width = (size - side + 1 for size in picture.shape[:2])
    return [picture[y : y + height, x : x + width] for y in range(side) for x in range(side)]


def bilateral(picture, sigma):
    xp, total, weights = picture.__array_namespace__(), 0, 0
    around = taps(picture, 5)
    for number, tap in enumerate(around):
        distance = (number // 5 - 2) ** 2 + (number % 5 - 2) ** 2
        weight = xp.exp(-xp.sum((tap - around[12]) ** 2, axis=-1) / sigma) * np.exp(-distance / sigma)
        total, weights = total + tap * weight[..., None], weights + weight
    return total / weights[..., None]


def by_channel(picture, sigma):
    xp, around = picture.__array_namespace__(), taps(picture, 3)
    lumas = [tap[..., 0] * 0.3 + tap[..., 2] * sigma for tap in around]
    sums = [sum(luma * tap[..., channel] for luma, tap in zip(lumas, around, strict=True)) for channel in (2, 1)]
    return xp.stack(sums, axis=-1) + around[4][..., :0:-1]


def grey_with_a_table(picture, sigma):
    table = picture[:7, :7, 0]
    return sum(tap * table[number // 7, number % 7] for number, tap in enumerate(taps(picture[..., 1], 7)))


def stacked(picture, sigma):
    xp = picture.__array_namespace__()
    return xp.max(xp.stack(taps(picture, 3)), axis=0) * picture[1:-1, :1] * np.float32([1, 2, 3])


def census(picture, sigma):
    xp, around = picture.__array_namespace__(), taps(picture, 3)
    return sum(xp.astype(tap > around[4], xp.int32) * (1 << bit) for bit, tap in enumerate(around))


def twice(picture, sigma):
    once = sum(taps(picture, 3)) / 9
    return sum(tap * tap for tap in taps(once, 3))


@pytest.mark.parametrize("limits", [DeviceLimits(), DESKTOP], ids=["loads", "tiles"])
@pytest.mark.parametrize(
    ("function", "dispatches"),
    [(bilateral, 1), (by_channel, 1), (grey_with_a_table, 2), (stacked, 1), (census, 1), (twice, 2)],
)
def test_a_stencil_is_one_dispatch(pipeline, function, dispatches, limits):
    picture, run = RANDOM.random((27, 45, 3), np.float32), pipeline(function, limits=limits)
    assert_allclose(run(picture, 0.7).numpy(), function(picture, np.float32(0.7)), 1e-5, 1e-6)
    assert run.report().dispatches == dispatches


def test_a_picture_beyond_a_storage_block(pipeline):
    picture = RANDOM.random((200, 45, 3), np.float32)
    run = pipeline(twice, limits=replace(DESKTOP, max_block_bytes=1 << 15))
    assert_allclose(run(picture, 0.0).numpy(), twice(picture, 0), 1e-5)


def test_the_switch_gives_the_same_in_more_dispatches(pipeline, monkeypatch):
    picture, dispatches = RANDOM.random((12, 14, 3), np.float32), []
    for disabled in ("", "stencils"):
        monkeypatch.setenv("GLINFER_DISABLE", disabled)
        run = pipeline(bilateral)
        assert_allclose(run(picture, 0.5), bilateral(picture, 0.5), 1e-5)
        dispatches.append(run.report().dispatches)
    assert dispatches[0] == 1 < dispatches[1]
