"""Sizes that vary are symbols, which shaders take as uniforms, so that a new size needs no new programs."""

import dataclasses
import random

import numpy as np
import pytest

import glinfer
from glinfer.core.plan import MOST_UNIFORMS
from glinfer.core.shaders import Placeholder
from glinfer.core.sizes import Symbol, symbol
from glinfer.delegate.compiler.codegen.printer import ProgramRecord, print_programs
from glinfer.delegate.runtime.gl.programs import ProgramCache, ShadersRejected
from glinfer.delegate.runtime.linking import compile_for_linking
from glinfer.delegate.runtime.open_sizes import OpenSizes
from glinfer.delegate.runtime.settings import Settings
from glinfer.interpreter.delegation import Partition
from glinfer.interpreter.entry import Entry
from support import layers
from support.cases import CASES, Case
from support.gpu import check_on_gpu, share
from support.networks import NETWORKS, conv, depthwise
from support.operands import F32, f, i32, w
from support.oracle import assert_agree, oracle, run
from support.random_graphs import random_case

#: Large enough that the same tilings suit them all.
SIZES = [(1, 40, 72, 3), (1, 51, 61, 3), (1, 45, 83, 3), (1, 57, 66, 3)]


def segmenter(m, open_axes=()):
    """The mean divides by the number of pixels, which is a float in its shader."""
    x = conv(m, m.add(f(*SIZES[0]), open_axes=open_axes), 8, 3, activation="RELU")
    x = m.op("SUB", x, m.op("MEAN", x, [1, 2], keep_dims=True))
    size = m.op("MUL", m.op("SLICE", m.op("SHAPE", x), [1], [2]), [2, 2])
    return m.op("RESIZE_BILINEAR", conv(m, depthwise(m, x), 2), size, shape=(1, 80, 144, 2))


def encoder(m):
    x = layers.rms_norm(m, m.add(f(1, 21, 16), open_axes=[1]))
    return layers.feed_forward(m, layers.attend(m, *(layers.linear(m, x, 16) for _ in range(3))))


def sentence_encoder(m, width=96, heads=3):
    """As TensorFlow exports it: each shape is computed from that of the tokens."""
    ids, mask = (m.add(i32(1, 21).within(0, top), open_axes=[1]) for top in (49, 1))
    length = m.op("SLICE", m.op("SHAPE", ids), [1], [1])

    def reshaped(x, *rest):
        return m.op("RESHAPE", x, m.op("CONCATENATION", [1], length, list(rest), axis=0), shape=(1, 21, *rest))

    end = m.op("CONCATENATION", length, [width], axis=0)
    x = m.op("ADD", m.op("GATHER", w(50, width), ids), m.op("SLICE", w(512, width), [0, 0], end, shape=(21, width)))
    bias = m.op("RESHAPE", m.op("MUL", m.op("SUB", m.op("CAST", mask, out=F32), 1.0), 1e4), [1, 1, 1, -1])
    for _ in range(2):
        x = layers.keras_norm(m, x)
        parts = (reshaped(layers.linear(m, x, width), heads, width // heads) for _ in range(3))
        mixed = layers.attend(m, *(m.op("TRANSPOSE", y, [0, 2, 1, 3]) for y in parts), lambda y: m.op("ADD", y, bias))
        x = m.op("ADD", x, layers.linear(m, reshaped(m.op("TRANSPOSE", mixed, [0, 2, 1, 3]), width), width))
        x = m.op("ADD", x, layers.feed_forward(m, layers.keras_norm(m, x)))
    return [layers.mean(m, x, [1]), m.op("STRIDED_SLICE", x, [0, -1], [0, 0], [1, 1], end_mask=3)]


SEGMENTER = Case("segmenter", segmenter)


class Resizing:
    def __init__(self, context, case=SEGMENTER, **options):
        self.gpu = glinfer.GpuDelegate(context, **options)
        self.net = glinfer.Interpreter(model_content=case.content, experimental_delegates=[self.gpu])
        self.judge = oracle(case.content)

    def programs_at(self, shape):
        """Also checks the result."""
        for net in (self.net, self.judge):
            net.resize_tensor_input(net.get_input_details()[0]["index"], shape)
        inputs = [np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)]
        for got, want in zip(run(self.net, inputs), run(self.judge, inputs), strict=True):
            assert_agree(got, want)
        return {step.program for loaded in self.gpu.loaded() for step in loaded.steps}


def test_the_third_size_needs_no_new_program(context):
    model = Resizing(context)
    first, second, *later = map(model.programs_at, SIZES)
    assert first.isdisjoint(second)
    assert later == [second, second]
    assert model.programs_at(SIZES[0]) == first


@pytest.mark.parametrize("order", [1, -1])
def test_a_model_with_open_sizes_has_one_set_of_programs_from_the_start(context, order):
    model = Resizing(context, Case("open", lambda m: segmenter(m, open_axes=(1, 2))))
    first, *later = map(model.programs_at, [(1, 48, 48, 3), *SIZES][::order])
    assert later == [first] * len(SIZES)


def test_a_wide_window_keeps_its_programs_whatever_the_width_leaves_over(context, monkeypatch):
    monkeypatch.setattr("glinfer.delegate.compiler.passes.patterns._LEAST_LOADS_A_RESULT", 1)
    monkeypatch.setattr("glinfer.delegate.compiler.passes.patterns._LEAST_LOADS", 1)
    case = Case("open", lambda m: conv(m, m.add(f(*SIZES[0]), open_axes=(1, 2)), 3, 7))
    first, *later = map(Resizing(context, case, cache_dir=None).programs_at, SIZES)
    assert later == [first] * len(later)


def test_a_warm_start_gives_the_same_programs(context, tmp_path, monkeypatch):
    cold = [*map(Resizing(context, cache_dir=tmp_path).programs_at, SIZES[:3])]
    monkeypatch.setattr("glinfer.delegate.compiler.compile.compile_ops", lambda *_: pytest.fail("it compiled"))
    assert [*map(Resizing(context, cache_dir=tmp_path).programs_at, SIZES[:3])] == cold


def test_the_cache_gives_no_first_size_the_shaders_of_a_later_one(context, tmp_path):
    [*map(Resizing(context, cache_dir=tmp_path).programs_at, SIZES[:2])]
    alone = Resizing(context, cache_dir=None).programs_at(SIZES[1])
    assert Resizing(context, cache_dir=tmp_path).programs_at(SIZES[1]) == alone


def test_a_size_that_never_ran_does_not_count(context):
    model = Resizing(context)
    model.net.allocate_tensors()
    assert model.programs_at(SIZES[1]) == Resizing(context).programs_at(SIZES[1])


def test_the_switch_keeps_sizes_constant(context, monkeypatch):
    monkeypatch.setenv("GLINFER_DISABLE", "dynamic_sizes")
    assert [*map(Resizing(context).programs_at, SIZES[:2])][1] == Resizing(context).programs_at(SIZES[1])


def test_a_driver_that_rejects_the_uniforms_gets_constants(context, monkeypatch):
    model = Resizing(context)
    _, generic = map(model.programs_at, SIZES[:2])
    real, longest = ProgramCache.get, max(generic, key=lambda program: len(program.source))

    def get(cache, context, programs, folder):
        if longest in programs:
            raise ShadersRejected("no", frozenset([longest]))
        return real(cache, context, programs, folder)

    monkeypatch.setattr(ProgramCache, "get", get)
    assert model.programs_at(SIZES[2]).isdisjoint(generic)


def test_a_pipeline_shares_programs_between_its_shapes(context):
    blend = glinfer.pipeline(lambda x: (x[:, 1:] + x[:, :-1]) / x.shape[1], context=context)
    for shape in ((9, 13, 4), (11, 17, 4), (7, 23, 4)):
        x = np.random.default_rng(0).random(shape, np.float32)
        before = glinfer.delegate.runtime.gl.programs.program_cache(context)._recent.copy()
        assert_agree(np.asarray(blend(x)), (x[:, 1:] + x[:, :-1]) / np.float32(shape[1]))
    assert glinfer.delegate.runtime.gl.programs.program_cache(context)._recent.keys() == before.keys()


@pytest.mark.slow
@pytest.mark.parametrize("units", [1, 132])
@pytest.mark.parametrize(
    ("case", "shapes"),
    [
        (NETWORKS["inverted_residual"], [(2, 13, 10, 6), (3, 16, 16, 6), (1, 9, 31, 6), (3, 40, 17, 6), (1, 1, 1, 6)]),
        (NETWORKS["blaze_block"], [(2, 9, 11, 10), (3, 16, 16, 10), (2, 21, 8, 10), (5, 64, 33, 10)]),
        (NETWORKS["squeeze_and_excite"], [(2, 7, 9, 22), (3, 8, 8, 22), (4, 30, 11, 22), (2, 70, 90, 22)]),
        (Case("encoder", encoder), [(1, length, 16) for length in (21, 25, 29, 64, 3, 150, 1)]),
    ],
    ids=lambda each: str(each) if isinstance(each, Case) else "",
)
def test_as_tilings_change_results_are_right_and_each_size_keeps_its_programs(context, case, shapes, units):
    """Each axis that varies does so by the second size. One that first varied later would become a symbol only then."""
    model = Resizing(context, case, limits=dataclasses.replace(context.limits, compute_units=units))
    programs = [*map(model.programs_at, shapes)]
    assert [*map(model.programs_at, shapes)] == programs


@pytest.mark.parametrize(
    "order", ["shuffled", *(pytest.param(each, marks=pytest.mark.slow) for each in ("rising", "falling"))]
)
@pytest.mark.parametrize("family", ["desktop", "portable"])
def test_a_transformer_at_any_length_takes_at_most_three_sets_of_programs(order, family):
    lengths = [*range(1, 20), 31, 32, 33, 63, 64, 65, 100, 128, 129, 255, 256, 300, 511, 512]
    lengths = {"rising": lengths, "falling": lengths[::-1], "shuffled": random.Random(0).sample(lengths, len(lengths))}
    entry, sizes = Entry(Case("encoder", sentence_encoder).content), OpenSizes([(1, -1)] * 2)
    settings, programs = Settings(glinfer.DeviceLimits(family=family, compute_units=132)), []
    for length in lengths[order]:
        graph = entry.graph_for_delegate(sizes.with_symbols([(1, length)] * 2))
        compiled = compile_for_linking(Partition(True, graph.ops, graph.inputs, graph.outputs), settings)
        programs.append(set(compiled.plan.programs))
    assert len(set().union(*programs)) <= 3 * max(map(len, programs))


@pytest.mark.parametrize("scale", [0.25, 4])
@pytest.mark.parametrize("case", share([*CASES, *map(random_case, range(200))], 60), ids=str)
def test_any_axis_may_be_a_symbol(context, monkeypatch, case, scale):
    """Its nominal size is as far from the real one as it may be."""

    def with_symbols(self, shapes):
        return [tuple(symbol(n, max(round(n * scale), 1), 1000 + n) if n > 1 else n for n in each) for each in shapes]

    monkeypatch.setattr(OpenSizes, "with_symbols", with_symbols)
    monkeypatch.setattr(ShadersRejected, "__init__", lambda _, message, programs: pytest.fail(message))
    check_on_gpu(case, context)


def test_arithmetic_keeps_a_symbol_only_while_it_varies():
    length = symbol(12, 8, 1009)
    assert [type(size) for size in (length * 64 // length, length - length, -(-length // 4))] == [int, int, Symbol]
    assert (np.ones(2, np.float32) / length).dtype == np.float32


def test_too_many_sizes_for_uniforms_are_literals():
    count = MOST_UNIFORMS + 1
    record = ProgramRecord(1, (), (), (), 0, "", " ".join(f"${{n{i}}}" for i in range(count)))
    (printed,) = print_programs([(record, [Placeholder(i, True) for i in range(count)])], may_share=True)
    assert printed.program.source.endswith(" ".join(map(str, range(count))))
