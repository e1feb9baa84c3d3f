"""What models and pipelines share on the GPU."""

import contextlib

import numpy as np
import pytest

import glinfer
from glinfer.core.plan import ARENA
from glinfer.native.plans import read_plans
from support.models import ModelBuilder
from support.networks import conv
from support.operands import f
from support.oracle import assert_agree, oracle, run


def chain(m, size, layers=4):
    x = m.add(f(1, size, size, 16), "x", open_axes=[1, 2])
    for _ in range(layers):
        x = conv(m, x, 16, 3, stride=1, dilation=2, activation="RELU")
    return x


def one_chain(size):
    m = ModelBuilder()
    return m.build(chain(m, size))


def buffers_of(environments, is_wanted):
    runners = [runner for environment in environments for runner in environment.runners]
    return {buffer for runner in runners for name, buffer in runner.named_buffers.items() if is_wanted(name)}


@pytest.fixture
def fresh():
    with contextlib.closing(glinfer.Context.headless()) as context:
        yield context


def test_a_model_alone_and_in_two_pipelines_has_one_copy_of_its_weights(fresh):
    m = ModelBuilder()
    model = glinfer.Model(m.build(conv(m, conv(m, m.add(f(1, 8, 8, 16)), 32, 3), 16, 3)), context=fresh)
    x = np.random.default_rng(0).random((1, 8, 8, 16), np.float32)
    alone = model(x)
    before = buffers_of([model._pipeline.environment()], lambda name: name.startswith("constants"))
    doubled, negated = (glinfer.pipeline(lambda x, by=by: model(x) * by, context=fresh) for by in (2, -1))
    assert_agree(doubled(x).numpy(), 2 * alone)
    model.close()
    assert_agree(negated(x).numpy(), -alone)
    assert (
        buffers_of([doubled.environment(), negated.environment()], lambda name: name.startswith("constants")) == before
    )


def test_all_sizes_share_one_arena_that_fits_the_largest(context):
    content, sizes = one_chain(12), (12, 40, 20, 12, 40)
    with glinfer.Model(content, context=context) as model:
        for size in sizes:
            x = np.random.default_rng(size).random((1, size, size, 16), np.float32)
            (judge := oracle(content)).resize_tensor_input(0, x.shape)
            assert_agree(model(x), run(judge, [x])[0])
        (arena,) = buffers_of([model._pipeline.environment()], ARENA.__eq__)
        assert arena.size == 2 * 40 * 40 * 16 * 4


def test_signatures_share_one_arena(context):
    m = ModelBuilder()
    large = m.subgraph()
    large.returns(chain(large, 32), signature="large")
    content = m.build(chain(m, 8), signature="small")
    with glinfer.GpuDelegate(context) as gpu:
        net, judge = glinfer.Interpreter(model_content=content, experimental_delegates=[gpu]), oracle(content)
        for name, size in (("small", 8), ("large", 32), ("small", 8)):
            x = np.random.default_rng(size).random((1, size, size, 16), np.float32)
            (got,), (want,) = (each.get_signature_runner(name)(x=x).values() for each in (net, judge))
            assert_agree(got, want)
        assert len(buffers_of([gpu.environment], ARENA.__eq__)) == 1


@pytest.mark.parametrize(("size", "side_by_side"), [(16, 8), (512, 1)])
def test_independent_calls_run_side_by_side_only_if_they_are_small(context, tmp_path, size, side_by_side):
    model, tiles = glinfer.Model(one_chain(size)), np.zeros((8, size, size, 16), np.float32)
    with glinfer.pipeline(lambda x: [model(x[i : i + 1]) for i in range(8)], context=context) as tiled:
        tiled.save(tmp_path / "plan", tiles)
    (plan,) = read_plans((tmp_path / "plan").read_bytes())
    (arena,) = (buffer for buffer in plan.buffers if buffer.name == ARENA)
    assert arena.size == side_by_side * 2 * tiles[0].nbytes
