"""Work that is more than one dispatch, one storage block or one loop can take is split, or else left to the CPU."""

from dataclasses import replace

import numpy as np
import pytest

from glinfer.core.limits import DeviceLimits
from support.cases import Case
from support.cases.case import op
from support.cases.pitfalls import wide_concatenation
from support.cases.recurrent import lstm
from support.gpu import check_on_gpu, plans_for
from support.operands import f, flags, i32, w

SMALL_BLOCKS = DeviceLimits(max_block_bytes=1 << 16)
#: Four times a small block.
LARGE = f(1, 128, 16, 32)


def steps_of(case, limits):
    return [step for plan in plans_for(case.content, limits) for step in plan.steps]


def bottleneck(m):
    x = m.add(f(1, 256, 12, 8))
    y = m.op("CONV_2D", x, w(24, 1, 1, 8), w(24), activation="RELU6")
    y = m.op("DEPTHWISE_CONV_2D", y, w(1, 3, 3, 24), w(24), activation="RELU6")
    return m.op("ADD", m.op("CONV_2D", y, w(8, 1, 1, 24), w(8)), x)


def select_among_sums(m):
    return m.op("MUL", m.op("SELECT_V2", flags(3, 5), m.op("ADD", f(3, 5), w(5)), m.op("ADD", f(3, 5), f(5))), w(5))


@pytest.mark.parametrize(
    "case",
    [
        Case("32 inputs", wide_concatenation),
        op("SPLIT", 3, f(1, 2, 3, 48), num_splits=16),
        op("ADD_N", *[f(2, 5)] * 9),
        Case("three inputs, and constants around them", select_among_sums),
    ],
    ids=str,
)
def test_four_storage_blocks(context, case):
    assert max(len(step.ranges) for step in steps_of(case, DeviceLimits())) <= 4
    check_on_gpu(case, context, limits=DeviceLimits())


@pytest.mark.parametrize(
    "case",
    [op("TANH", f(70, 9, 5)), op("SUM", f(900, 6, 5), [1]), op("CONV_2D", f(1, 40, 40, 3), w(5, 3, 3, 3), w(5))],
    ids=str,
)
def test_more_groups_than_one_dispatch_takes(context, case):
    limits = DeviceLimits(max_groups=2)
    groups = [step.arguments[0].value for step in steps_of(case, limits)]
    assert max(groups) <= 2 < sum(groups)
    check_on_gpu(case, context, limits=limits)


@pytest.mark.parametrize("case", [op("SUM", f(1, 8000), [1]), op("SOFTMAX", f(1, 8000).within(0, 9))], ids=str)
def test_a_group_size_that_is_no_power_of_two(context, case):
    check_on_gpu(case, context, limits=DeviceLimits(max_invocations=192))


def test_more_than_65535_groups(context):
    case = op("ADD", f(3000, 1, 1), f(2900, 1)).gives(np.add)
    case.runs[1:] = []
    assert check_on_gpu(case, context, limits=DeviceLimits()).dispatches > 1


@pytest.mark.parametrize(
    "case",
    [
        op("ADD", LARGE, f(32)),
        op("TANH", f(70_001)),
        op("SUM", f(70_001), [0]).gives(lambda x: np.float32(x.sum(dtype=np.float64))),  # LiteRT's sum drifts
        op("MEAN", f(1, 200, 40, 8), [1, 2]),
        op("SOFTMAX", f(3000, 21)),
        op("ARG_MAX", f(1, 200, 16, 21), 3),
        op("ARG_MAX", f(70_001), 0),
        op("CUMSUM", i32(70_001), 0),
        op("CUMSUM", i32(900, 40), 0),
        op("TRANSPOSE", f(40, 50, 35), [0, 2, 1]),
        op("CONV_2D", f(1, 512, 16, 5), w(6, 3, 3, 5), w(6), stride=(2, 1)),
        op("CONV_2D", f(16, 16, 16, 8), w(6, 3, 3, 8), w(6)),
        op("MAX_POOL_2D", LARGE, window=3, stride=2),
        op("RESIZE_BILINEAR", f(1, 100, 8, 8), [250, 20], half_pixel_centers=True),
        op("PAD", LARGE, [[0, 0], [3, 2], [1, 0], [2, 0]]),
        op("CONCATENATION", LARGE, f(1, 128, 16, 3), axis=3),
        op("CONCATENATION", LARGE, LARGE, axis=1),
        op("REVERSE_V2", f(70_001), [0]),
        op("RESHAPE", LARGE, [1, -1]),
        Case("bottleneck", bottleneck),
    ],
    ids=str,
)
def test_a_tensor_larger_than_a_block_is_worked_on_in_parts(context, case):
    steps = steps_of(case, SMALL_BLOCKS)
    assert len(steps) > 1
    assert max(part.size for step in steps for part in step.ranges) <= SMALL_BLOCKS.max_block_bytes
    check_on_gpu(case, context, limits=SMALL_BLOCKS)


@pytest.mark.parametrize(
    "case",
    [
        op("TRANSPOSE", f(200, 300), [1, 0]),
        op("GATHER", f(2000, 32), i32(5).within(0, 1999), axis=0),
        op("CONV_2D", f(1, 1, 1, 300), w(200, 1, 1, 300), w(200)),
        op("ADD", f(17000, 1), w(17000, 1)),
    ],
    ids=str,
)
def test_an_op_that_needs_more_than_a_block_at_once_goes_to_the_cpu(context, case):
    (refused,) = check_on_gpu(replace(case, cpu_only=True), context, limits=SMALL_BLOCKS).cpu_ops
    assert "bytes" in refused.reason


def test_a_pattern_that_does_not_fit_falls_back_to_its_parts(context):
    case = op("CONV_2D", f(1, 48, 48, 16), w(32, 5, 3, 16), w(32))  # Winograd's weights are larger than the file's
    assert "transform_run" in steps_of(case, DeviceLimits(family="desktop"))[0].program.source
    small_blocks = replace(SMALL_BLOCKS, family="desktop")
    assert "transform_run" not in steps_of(case, small_blocks)[0].program.source
    check_on_gpu(case, context, limits=small_blocks)


def many_constants(m):
    x = m.add(f(1, 16, 16, 16))
    for _ in range(5):
        x = m.op("ADD", x, w(*x.shape))
    return x


def tall_window(m):
    wide = m.op("CONV_2D", f(1, 19, 30, 4), w(96, 1, 1, 4), w(96))
    return m.op("DEPTHWISE_CONV_2D", wide, w(1, 3, 3, 96), w(96))


@pytest.mark.parametrize("make", [many_constants, tall_window])
def test_ops_that_fit_a_block_only_one_by_one_stay_on_the_gpu(context, make):
    case = Case(make.__name__, make)
    steps = steps_of(case, SMALL_BLOCKS)
    assert len({step.label for step in steps}) == len(case.builder.graph.ops)
    assert max(part.size for step in steps for part in step.ranges) <= SMALL_BLOCKS.max_block_bytes
    check_on_gpu(case, context, limits=SMALL_BLOCKS)


def test_a_sequence_longer_than_a_loop_may_be(context):
    case, limits = lstm("long", (2, 11, 3), 5, layout={"width": 3}), DeviceLimits(max_loop_iterations=150)
    assert len(steps_of(case, limits)) > len(steps_of(case, DeviceLimits()))
    check_on_gpu(case, context, limits=limits)


def test_a_sequence_beyond_the_65535_iterations_of_llvmpipe(context):
    check_on_gpu(lstm("very long", (1, 4000, 2), 32, cell_clip=0.1), context)
