"""Plans that sample a picture themselves, linked from limits alone."""

import numpy as np

import glinfer
from glinfer.converters.image_plan import Framing, Preprocessing, Sampling
from glinfer.converters.texture_formats import TEXELS, TextureFormat
from glinfer.delegate.runtime.gl.runner import Runner
from glinfer.delegate.runtime.linking import compile_for_linking, link
from glinfer.delegate.runtime.settings import Settings
from glinfer.delegate.runtime.tensor_formats import stored_format
from glinfer.delegate.runtime.tensors.running import run_with
from glinfer.interpreter.delegation import Partition
from glinfer.interpreter.preparation import prepare_graph
from support.gl_layouts import random_values
from support.gl_models import segmenter
from support.gl_objects import make_texture
from support.models import single_op
from support.operands import Q8, of
from support.oracle import assert_agree, oracle, run

PIXELS = random_values("uint8", (12, 16, 4))


def run_on_picture(context, content, framing):
    graph = prepare_graph(glinfer.Interpreter(model_content=content).model.subgraphs[0], {})
    (source,), (result,) = graph.inputs, graph.outputs
    camera = Preprocessing(Sampling((TextureFormat(TEXELS["RGBA8"], 640, 480),)), framing)  # any size will do
    settings = Settings(glinfer.DeviceLimits())
    compiled = compile_for_linking(Partition(True, graph.ops, graph.inputs, graph.outputs), settings)
    plan, ends = link(compiled, {source: camera}, [(result, stored_format(result))], settings.limits)
    output = np.zeros(result.shape, result.dtype)
    run_with(Runner(context, plan), zip(ends, (make_texture("RGBA8", PIXELS), output), strict=True))
    return output


def test_a_float_model(es):
    (want,) = run(oracle(segmenter()), [PIXELS[None, ..., :3] / np.float32(127.5) - 1])
    assert_agree(run_on_picture(es, segmenter(), Framing(value_range=(-1, 1))), want)


def test_a_quantised_model_gets_the_bytes(es):
    got = run_on_picture(es, single_op("REVERSE_V2", of(Q8, 1, 12, 16, 3), [1]), Framing())
    np.testing.assert_array_equal(got[0], PIXELS[::-1, :, :3].astype(int) - 128)
