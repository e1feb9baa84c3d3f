"""On a GPU with many registers, a run of small layers is one dispatch."""

import dataclasses

import numpy as np
import pytest

import glinfer
from glinfer.delegate.compiler.kernels import chain_tiling
from glinfer.delegate.compiler.passes import chains
from support.cases import Case, check
from support.models import SAME, VALID
from support.networks import NETWORKS, conv, depthwise
from support.operands import f


class AnyTile:
    """A tuner that gives each chain a tile at random."""

    def __init__(self, seed, limits):
        self.rng, self.limits = np.random.default_rng(seed), limits

    def choose(self, problem, label, ranked):
        if not isinstance(problem, chain_tiling.Problem):
            return ranked()[0]
        return tuple(self.rng.choice(chain_tiling.candidates(problem, self.limits), axis=1).tolist())

    def train(self, compile_steps):
        pass


@pytest.fixture
def limits(context):
    return dataclasses.replace(context.limits, family="desktop", registers=255, compute_units=132)


def chained_steps(context, limits, case, seed=None):
    """Also checks the result."""
    with glinfer.GpuDelegate(context, limits=limits, cache_dir=None) as gpu:
        if seed is not None:
            gpu.environment.settings = dataclasses.replace(gpu.environment.settings, tuner=AnyTile(seed, limits))
        check(case, [gpu])
        return [bool(step.program and "origin0" in step.program.source) for step in gpu.loaded()[0].steps]


def separable_blocks(m):
    x = m.add(f(1, 9, 11, 10))
    for _ in range(2):
        x = m.op("ADD", conv(m, depthwise(m, x), 10), x, activation="RELU")
    return x


def test_two_small_blocks_are_one_dispatch(context, limits):
    assert chained_steps(context, limits, Case("", separable_blocks)) == [True]


def test_the_switch_leaves_them_apart(context, limits, monkeypatch):
    monkeypatch.setenv("GLINFER_DISABLE", "chains")
    assert chained_steps(context, limits, Case("", separable_blocks)) == [False] * 2


def test_a_gpu_with_few_registers_has_no_chains(context, limits):
    assert chained_steps(context, dataclasses.replace(limits, registers=64), Case("", separable_blocks)) == [False] * 2


def excited(m, x):
    squeezed = conv(m, m.op("MEAN", x, [1, 2], keep_dims=True), 5, activation="RELU")
    return m.op("MUL", x, m.op("LOGISTIC", conv(m, squeezed, x.shape[3])))


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_may_begin_with_a_squeeze_and_excite_branch(context, limits, seed):
    case = Case("", lambda m: conv(m, excited(m, m.add(f(2, 9, 7, 22))), 6))
    assert chained_steps(context, limits, case, seed) == [True]


@pytest.mark.parametrize(
    "rearranged",
    [
        lambda m, x, gate: m.op("RESHAPE", gate, [1, 1, 6, 8]),
        lambda m, x, gate: m.op("MUL", x, m.op("REVERSE_V2", gate, [0])),
        lambda m, x, gate: m.op("REVERSE_V2", m.op("MUL", x, gate), [0]),
    ],
)
def test_a_layer_may_read_the_pooled_vectors_of_other_images(context, limits, rearranged):
    def network(m):
        x = m.add(f(6, 3, 3, 8))
        gate = conv(m, m.op("MEAN", x, [1, 2], keep_dims=True), 8, activation="RELU")
        return conv(m, rearranged(m, x, gate), 6, 3)

    chained_steps(context, limits, Case("", network))


@pytest.mark.parametrize(("size", "stride", "padding"), [(7, 1, SAME), (7, 2, SAME), (9, 1, VALID), (5, 3, SAME)])
def test_threads_share_the_taps_of_a_large_window(context, limits, size, stride, padding):
    case = Case("", lambda m: conv(m, depthwise(m, m.add(f(2, 19, 14, 10)), size, stride=stride, padding=padding), 7))
    assert chained_steps(context, limits, case, seed=size + stride) == [True]


@pytest.mark.parametrize("count", [2, 4])
def test_work_groups_share_the_slices_of_a_wide_last_layer(context, limits, monkeypatch, count):
    def network(m):
        narrowed = conv(m, depthwise(m, x := m.add(f(2, 5, 6, 158))), 120)
        return [narrowed, m.op("ADD", conv(m, narrowed, 158), x)]

    estimate = chains._chained
    monkeypatch.setattr(chains, "_chained", lambda *given: estimate(*given) * (0.01 if given[2].blocks == count else 1))
    with glinfer.GpuDelegate(context, limits=limits, cache_dir=None) as gpu:
        check(Case("", network), [gpu])
        assert any(f"rem(GROUP, {count}), tile_number" in step.program.source for step in gpu.loaded()[0].steps)


def random_layers(seed):
    """Any layer may also be an output, and may be read again further on."""

    def build(m):
        rng = np.random.default_rng(seed)
        made = [m.add(f(int(rng.choice([1, 2])), *rng.integers(1, 20, 2).tolist(), int(rng.integers(1, 12))))]
        for _ in range(rng.integers(3, 6)):
            x, kind, size, channels = (
                made[-1],
                rng.integers(8),
                int(rng.choice([2, 3, 3, 5, 7])),
                int(rng.integers(1, 20)),
            )
            stride, dilation = [(1, 1), (1, 1), (2, 1), (1, 2), (3, 1)][rng.integers(5)]
            is_valid = rng.random() < 0.3 and min(x.shape[1:3]) > (size - 1) * dilation
            how = {"stride": stride, "padding": VALID if is_valid else SAME}
            if kind < 3:
                x = conv(m, x, channels, size if kind == 0 else 1, dilation=dilation, activation="RELU", **how)
            elif kind < 5:
                x = depthwise(m, x, size, dilation=dilation, **how)
            elif kind == 5:
                x = m.op(str(rng.choice(["MAX_POOL_2D", "AVERAGE_POOL_2D"])), x, window=size, **how)
            elif kind == 6:
                x = conv(m, excited(m, x), channels)
            else:
                x = depthwise(m, m.op("PAD", x, [[0, 0], *rng.integers(0, 5, (2, 2)).tolist(), [0, 0]]), size, **how)
            if (alike := [each for each in made if each.shape[:3] == x.shape[:3]]) and rng.random() < 0.6:
                other = alike[rng.integers(len(alike))]
                x = m.op("ADD", x, other) if other.shape == x.shape else m.op("CONCATENATION", x, other, axis=3)
            made.append(x)
        return [*(each for each in made[1:-1] if rng.random() < 0.3), made[-1]]

    return Case("", build)


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 40), marks=pytest.mark.slow)], ids=str)
def test_any_chain_is_right_with_any_tile(context, limits, monkeypatch, seeds):
    monkeypatch.setattr(chains, "_alone", lambda *_: chains._MOST - 1)  # so that all which can be chained is
    chained = [any(chained_steps(context, limits, random_layers(seed), seed)) for seed in seeds]
    assert sum(chained) > len(seeds) / 2


@pytest.mark.slow
@pytest.mark.parametrize("name", NETWORKS)
def test_the_networks_with_chains(context, limits, name):
    chained_steps(context, limits, NETWORKS[name])
