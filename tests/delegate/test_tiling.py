"""Which tiling wins depends on the device, so every one that a device could be given has to be right."""

import dataclasses
import zlib

import numpy as np
import pytest

import glinfer
from glinfer.delegate.compiler.kernels import (
    attention_tiling,
    chain_tiling,
    conv_tiling,
    dense_tiling,
    direct_tiling,
    halves,
    winograd_tiling,
)
from glinfer.delegate.compiler.passes import numerics
from support import layers
from support.cases import Case, check
from support.models import SAME, VALID
from support.networks import NETWORKS, conv, depthwise
from support.operands import f, given, w
from support.oracle import HALF_TOLERANCE

TILED = [
    "blaze_block",
    "inverted_residual",
    "padded_window",
    "stem",
    "deep_sum",
    "two_products",
    "large_3x3",
    "large_5x5",
    "post_norm_block",
    "packed_decoder",
]


class AnyTiling:
    def __init__(self, seed, limits):
        self.rng, self.limits, self.problems = np.random.default_rng(seed), limits, []

    def choose(self, problem, label, ranked):
        self.problems.append(problem)
        kernels = conv_tiling, direct_tiling, winograd_tiling, dense_tiling, attention_tiling, chain_tiling
        kernel = next(kernel for kernel in kernels if isinstance(problem, kernel.Problem))
        return tuple(self.rng.choice(kernel.candidates(problem, self.limits), axis=1).tolist())

    def train(self, compile_steps):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", TILED)
def test_any_tiling_is_right(context, name, seed):
    limits = dataclasses.replace(context.limits, registers=255, compute_units=[1, 132][seed % 2])
    tuner = AnyTiling([seed, zlib.crc32(name.encode())], limits)
    with glinfer.GpuDelegate(context, limits=limits) as gpu:
        gpu.environment.settings = dataclasses.replace(gpu.environment.settings, tuner=tuner)
        check(NETWORKS[name], [gpu])
    assert any(isinstance(problem, winograd_tiling.Problem) for problem in tuner.problems) == name.startswith("large")


@pytest.mark.parametrize(
    ("size", "taps", "padding", "dispatches"),
    [((47, 51), 3, SAME, 1), ((46, 50), 5, VALID, 1), ((47, 51), 3, VALID, 2), ((46, 50), 2, SAME, 2)],
)
def test_a_pool_after_winograds_method(context, size, taps, padding, dispatches):
    def network(m):
        x = m.op("ADD", conv(m, m.add(f(2, *size, 16)), 10, taps), f(2, *size, 10))
        return m.op("MAX_POOL_2D", x, window=2, stride=2, padding=padding)

    limits = dataclasses.replace(context.limits, family="desktop", registers=255)
    with glinfer.GpuDelegate(context, limits=limits) as gpu:
        gpu.environment.settings = dataclasses.replace(gpu.environment.settings, tuner=AnyTiling(taps, limits))
        check(Case("", network), [gpu])
        assert gpu.report().dispatches == dispatches


def test_a_pool_after_winograds_method_on_tensors_that_are_bound_in_parts(context):
    case = Case(
        "", lambda m: m.op("MAX_POOL_2D", conv(m, m.add(f(1, 401, 19, 16)), 8, 3), window=2, stride=2, padding=SAME)
    )
    with glinfer.GpuDelegate(context, limits=dataclasses.replace(context.limits, max_block_bytes=200_000)) as gpu:
        check(case, [gpu])
        assert {step.label.split()[1] for step in gpu.loaded()[0].steps} == {"CONV_2D+MAX_POOL_2D"}


def awkward_strips(m):
    """No size is a multiple of a tile's, and the strips lie along each of the three axes."""
    x = conv(m, conv(m, m.add(f(2, 21, 19, 3)), 24, 3), 16, 5, stride=2)
    x = conv(m, m.op("CONV_2D", x, w(18, 2, 3, 16), w(18), dilation=2, padding=SAME), 24)
    x = conv(m, m.op("RESHAPE", x, [2, -1, 1, 8]), 40, 3)
    return m.op("BATCH_MATMUL", m.op("RESHAPE", x, [2, -1, 40]), f(2, 40, 21))


def check_any_register_tile(context, case, seed, tolerance=None, **options):
    """Gives the problems. Adreno has the most registers, so its tiles include those of the others."""
    tuner = AnyTiling(seed, options.setdefault("limits", glinfer.DeviceLimits.of("adreno-660")))
    with glinfer.GpuDelegate(context, **options) as gpu:
        gpu.environment.settings = dataclasses.replace(gpu.environment.settings, tuner=tuner)
        check(case, [gpu], **({"tolerance": tolerance} if tolerance else {}))
        assert not gpu.report().cpu_ops
    return [problem for problem in tuner.problems if isinstance(problem, direct_tiling.Problem)]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))])
def test_any_register_tile_is_right(context, seed):
    case = Case("", awkward_strips)
    assert len(check_any_register_tile(context, case, seed)) >= 6
    limits = dataclasses.replace(glinfer.DeviceLimits.of("adreno-660"), float16_arithmetic=seed % 2 == 0)
    halved = check_any_register_tile(context, case, seed, HALF_TOLERANCE, precision="float16", limits=limits)
    assert {problem.in_words for problem in halved if problem.has_narrow_weights} == {False, True}
    assert any(problem.in_float16 for problem in halved) == limits.float16_arithmetic


@pytest.mark.parametrize("seed", range(3))
def test_any_register_tile_is_right_on_tensors_that_are_bound_in_parts(context, seed):
    limits = dataclasses.replace(glinfer.DeviceLimits.of("adreno-660"), max_block_bytes=400_000)
    case = Case("", lambda m: conv(m, conv(m, m.add(f(1, 1401, 19, 8)), 12, 3), 8, 3, stride=2))
    assert check_any_register_tile(context, case, seed, limits=limits)


#: For sums of float16 products, as `glinfer doctor` has it. Winograd's transforms magnify their rounding.
PAIRS_TOLERANCE = 1e-2


def odd_depths(m):
    """Their inputs are no whole number of runs of eight channels."""
    x = conv(m, conv(m, m.add(f(1, 48, 48, 3)), 18), 21, 3)
    x = depthwise(m, conv(m, conv(m, x, 26, 3, stride=2), 60))
    return m.op("FULLY_CONNECTED", m.op("RESHAPE", x, [-1, 60]), given(m.rng.normal(0, 0.1, (9, 60)).astype("f")).const)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_any_tiling_is_right_with_pairs_of_float16(context, monkeypatch, seed):
    monkeypatch.setenv("GLINFER_DISABLE", "chains")
    monkeypatch.setattr(halves, "LEAST_PAIRED", 0)
    limits = dataclasses.replace(context.limits, registers=255, float16_arithmetic=True)
    tuner = AnyTiling(seed, limits)
    with glinfer.GpuDelegate(context, limits=limits, precision="float16") as gpu:
        gpu.environment.settings = dataclasses.replace(gpu.environment.settings, tuner=tuner)
        check(Case("", odd_depths), [gpu], tolerance=PAIRS_TOLERANCE)
        assert sum("add_pairs(" in step.program.source for step in gpu.loaded()[0].steps) == 4
    paired = {type(problem) for problem in tuner.problems if problem.in_pairs}
    assert paired == {conv_tiling.Problem, winograd_tiling.Problem, dense_tiling.Problem}


def masked_attention(m):
    """Its depth is no whole number of runs of eight channels, and it has an odd number of keys."""
    x = m.add(f(3, 75, 8))
    operands = [layers.linear(m, x, channels) for channels in (20, 20, 10)]
    return layers.attend(m, *operands, lambda scores: m.op("ADD", scores, layers.causal(75)))


def huge_attention(m):
    """Its scores, and its sums before their division, are far past 65,504. Each query attends to all keys alike."""
    x = m.add(f(1, 200, 4))

    def about(value):
        return m.op(
            "FULLY_CONNECTED", x, w(16, 4).within(-1e-4, 1e-4), given(np.full(16, value, "f")).const, keep_num_dims=True
        )

    return layers.attend(m, about(256), about(128), about(32768))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
@pytest.mark.parametrize("network", [masked_attention, huge_attention])
def test_any_tiling_of_attention_is_right_with_pairs_of_float16(context, monkeypatch, network, seed):
    monkeypatch.setattr(halves, "LEAST_PAIRED", 0)
    monkeypatch.setattr(numerics, "_LARGE", np.inf)  # or large biases would keep it in float32
    limits = dataclasses.replace(context.limits, registers=255, float16_arithmetic=True, compute_units=1)
    tuner = AnyTiling(seed, limits)
    with glinfer.GpuDelegate(context, limits=limits, precision="float16") as gpu:
        gpu.environment.settings = dataclasses.replace(gpu.environment.settings, tuner=tuner)
        check(Case("", network), [gpu], tolerance=HALF_TOLERANCE)
    assert [problem.in_pairs for problem in tuner.problems if isinstance(problem, attention_tiling.Problem)] == [True]


@pytest.mark.parametrize("switch", ["precision", "mediump"])
def test_either_switch_stops_pairs_of_float16(context, monkeypatch, switch):
    monkeypatch.setattr(halves, "LEAST_PAIRED", 0)
    monkeypatch.setenv("GLINFER_DISABLE", switch)
    limits = dataclasses.replace(context.limits, float16_arithmetic=True)
    with glinfer.GpuDelegate(context, limits=limits, precision="float16", cache_dir=None) as gpu:
        glinfer.Interpreter(model_content=Case("", odd_depths).content, experimental_delegates=[gpu]).allocate_tensors()
        assert not any("add_pairs(" in step.program.source for step in gpu.loaded()[0].steps)


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_the_smallest_device(context, name):
    with glinfer.GpuDelegate(context, limits=glinfer.DeviceLimits()) as gpu:
        check(NETWORKS[name], [gpu])


@pytest.mark.parametrize(
    ("name", "block_bytes"), [("large_5x5", 120_000), ("u_net_join", 600_000), ("padded_window", 5_000)]
)
def test_tensors_larger_than_a_block_are_bound_in_parts(context, name, block_bytes):
    with glinfer.GpuDelegate(context, limits=glinfer.DeviceLimits(max_block_bytes=block_bytes)) as gpu:
        check(NETWORKS[name], [gpu])
        steps = [step for loaded in gpu.loaded() for step in loaded.steps]
    assert len(steps) > len({step.label for step in steps})
    assert max(part.size for step in steps for part in step.ranges) <= block_bytes


@pytest.mark.parametrize("name", ["inverted_residual", "u_net_join", "tied_weights", "squeeze_and_excite"])
def test_float16(context, name, every_size_is_halved):
    with glinfer.GpuDelegate(context, precision="float16", cache_dir=None) as gpu:
        check(NETWORKS[name], [gpu], tolerance=HALF_TOLERANCE)
        assert any("from_halves(" in step.program.source for step in gpu.loaded()[0].steps)


def test_every_convolution_has_a_tiling_within_the_smallest_limits():
    rng, limits = np.random.default_rng(0), glinfer.DeviceLimits()
    for _ in range(150):
        sets, batch, height, width, slices, input_slices = (
            int(2 ** rng.uniform(0, top)) for top in (4, 3, 9, 9, 10, 12)
        )
        problem = direct_tiling.Problem(sets, batch * height, width, slices, (3, 3, input_slices), 1, 4)
        layout = direct_tiling.Layout(problem, direct_tiling.Tiling(*direct_tiling.ranked_tilings(problem, limits)[0]))
        assert layout.threads <= limits.max_invocations
        assert 16 * layout.scratch <= limits.max_shared_bytes


@pytest.mark.parametrize("name", ["stem", "deep_sum", "large_3x3"])
def test_an_integer_result_is_finished_in_the_convolution(context, name):
    def compared(m):
        sums = NETWORKS[name].make(m)
        return m.op("GREATER", sums, np.float32([99, -99] * 20)[: sums.shape[-1]])

    with glinfer.GpuDelegate(context) as gpu:
        check(Case(name, compared), [gpu])
        assert gpu.loaded()[0].steps[0].label.count("+GREATER") == 1
