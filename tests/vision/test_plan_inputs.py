"""Plans that sample a picture themselves, compiled from limits alone."""

import numpy as np
import pytest

import glinfer
from glinfer.converters.texture_formats import TEXELS, TEXTURE_2D, TEXTURE_EXTERNAL_OES, TextureFormat
from glinfer.core.plan import StepKind
from glinfer.delegate.runtime.export import export_plan
from glinfer.delegate.runtime.gl.runner import Runner
from glinfer.delegate.runtime.settings import Settings
from glinfer.interpreter.entry import Entry
from glinfer.vision.pixels import PixelOptions
from glinfer.vision.plan_inputs import picture_spec
from glinfer.vision.textures import Framing
from support.gl_host import external_view
from support.gl_layouts import random_values
from support.gl_models import segmenter
from support.gl_objects import make_texture
from support.models import single_op
from support.operands import Q8, Type, f, of
from support.oracle import assert_agree, oracle, run

PIXELS = random_values("uint8", (12, 16, 4))


def plan_for(content, value_range, target=TEXTURE_2D):
    any_size = TextureFormat(TEXELS["RGBA8"], 1, 1, target=target)
    picture = picture_spec(any_size, PixelOptions(), Framing(value_range=value_range))
    return export_plan(Entry(content), Settings(glinfer.DeviceLimits()), {0: picture}, {})


def run_on_picture(context, plan, dtype, texture=None):
    runner, (picture, result) = Runner(context, plan), plan.slots
    output = np.zeros(result.contents.shape, dtype)
    runner.bind_texture(picture, (texture or make_texture("RGBA8", PIXELS)).id)
    runner.bind_host(result, output)
    runner.run()
    return output


def test_a_float_model(es):
    (want,) = run(oracle(segmenter()), [PIXELS[None, ..., :3] / np.float32(127.5) - 1])
    assert_agree(run_on_picture(es, plan_for(segmenter(), (-1, 1)), np.float32), want)


def test_a_quantised_model_gets_the_bytes(es):
    content = single_op("REVERSE_V2", of(Q8, 1, 12, 16, 3), [1])
    scale, zero_point = glinfer.Interpreter(model_content=content).get_input_details()[0]["quantization"]
    plan = plan_for(content, (scale * (-128 - zero_point), scale * (127 - zero_point)))
    np.testing.assert_array_equal(run_on_picture(es, plan, np.int8)[0], PIXELS[::-1, :, :3].astype(int) - 128)


@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_plain_integers_are_rounded(es, dtype):
    plan = plan_for(single_op("REVERSE_V2", of(Type(dtype), 1, 12, 16, 3), [1]), (0, 255))
    np.testing.assert_array_equal(run_on_picture(es, plan, dtype)[0], PIXELS[::-1, :, :3])


def test_an_external_texture_may_have_any_size(es):
    plan = plan_for(single_op("NEG", f(1, 6, 8, 4)), (0, 1), TEXTURE_EXTERNAL_OES)
    got = run_on_picture(es, plan, np.float32, external_view(make_texture("RGBA8", PIXELS), (16, 12)))
    # The driver does the filtering here, with 8-bit weights.
    np.testing.assert_allclose(-got[0], PIXELS.reshape(6, 2, 8, 2, 4).mean((1, 3)) / 255, atol=2 / 255)
    assert [step.kind for step in plan.steps] == [StepKind.DISPATCH]
