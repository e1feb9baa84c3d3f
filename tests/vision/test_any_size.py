"""No vision function puts a frame's size into a shader or a table, so further sizes compile nothing."""

import numpy as np
import pytest

import glinfer
from glinfer import vision
from glinfer.delegate.runtime.gl.programs import ProgramCache
from support.gl_objects import make_texture
from support.results import check


def everything(frame, backdrop):
    _, height, width, _ = frame.shape
    small = vision.resize(frame, (5, 6), method="area")
    return (
        vision.blur(frame, 1),
        vision.blur(frame, 6),
        vision.blend(backdrop, frame, small[..., :1]),
        vision.resize(frame, (height // 2, width * 2), method="nearest"),
        vision.pad(frame, 3, "reflect"),
        vision.pad(frame, (1, 2, 3, 4), (1, 0, 0, 1)),
        vision.paste(frame, small, np.diag([2.0, 2, 1])),
        vision.filter2d(frame, np.ones((3, 3))),
        vision.guided_filter(small[..., 3:], small, 1, full_guide=frame),
        vision.warp_perspective(frame, np.diag([1.0, 1, 1.1])),
        vision.histogram(frame, 4),
        vision.size_of(frame[:, 1:] * 2),
        vision.draw_text(vision.draw_boxes(frame, [2, 15, 9, 19]), (2, 15), "a"),
        vision.blend(backdrop * 0.5, frame * 0.5, 0.5),
    )


@pytest.mark.slow
def test_further_sizes_share_their_programs(es, monkeypatch):
    random, programs, get = np.random.default_rng(0), [], ProgramCache.get

    def recorded(cache, context, wanted, folder):
        programs[-1].update(wanted)
        return get(cache, context, wanted, folder)

    monkeypatch.setattr(ProgramCache, "get", recorded)
    with glinfer.pipeline(everything) as pipeline:
        for sizes in (((20, 31), (9, 14)), ((26, 37), (12, 11)), ((33, 29), (17, 23))):
            programs.append(set())
            given = [random.integers(0, 256, (*size, 4), np.uint8) for size in sizes]
            results = pipeline(*(make_texture("RGBA8", each) for each in given))
            check(tuple(map(np.asarray, results)), everything(*(each[None] / np.float32(255) for each in given)))
    assert programs[2] and programs[2] <= programs[1]
