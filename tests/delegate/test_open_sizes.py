"""From a model's second input size on, its sizes are uniforms, so that later sizes need no new programs."""

import dataclasses

import numpy as np
import pytest

import glinfer
from glinfer.core.plan import MOST_UNIFORMS, Program
from glinfer.delegate.compiler.codegen.sharing import STATEMENTS, outline_of, program_for
from glinfer.delegate.compiler.devices import costs
from glinfer.delegate.runtime.dynamic_sizes import DynamicSizes
from glinfer.delegate.runtime.gl.programs import ProgramCache, ShadersRejected
from glinfer.delegate.runtime.linking import compile_for_linking
from glinfer.delegate.runtime.settings import Settings
from glinfer.interpreter.entry import Entry
from support import layers
from support.cases import Case
from support.networks import NETWORKS, conv, depthwise
from support.operands import f
from support.oracle import assert_agree, oracle, run

#: Large enough that the same tilings suit them all.
SIZES = [(1, 40, 72, 3), (1, 51, 61, 3), (1, 45, 83, 3), (1, 57, 66, 3)]


def segmenter(m):
    """The mean divides by the number of pixels, which is a float in its shader."""
    x = conv(m, m.add(f(*SIZES[0])), 8, 3, activation="RELU")
    x = m.op("SUB", x, m.op("MEAN", x, [1, 2], keep_dims=True))
    size = m.op("MUL", m.op("SLICE", m.op("SHAPE", x), [1], [2]), [2, 2])
    return m.op("RESIZE_BILINEAR", conv(m, depthwise(m, x), 2), size, shape=(1, 80, 144, 2))


def encoder(m):
    x = layers.rms_norm(m, m.add(f(1, 21, 16)))
    return layers.feed_forward(m, layers.attend(m, *(layers.linear(m, x, 16) for _ in range(3))))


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
        return {step.program for loaded in self.gpu._loaded() for step in loaded.steps}


def test_the_third_size_needs_no_new_program(context):
    model = Resizing(context)
    first, second, *later = map(model.programs_at, SIZES)
    assert first.isdisjoint(second)
    assert later == [second, second]
    assert model.programs_at(SIZES[0]) == first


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
    real = ProgramCache.get

    def get(cache, context, programs, folder):
        if refused := frozenset(program for program in programs if "intBitsToFloat(uniforms" in program.source):
            raise ShadersRejected("no", refused)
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
        (NETWORKS["blaze_block"], [(2, 9, 11, 10), (2, 16, 16, 10), (2, 21, 8, 10), (5, 64, 33, 10)]),
        (NETWORKS["squeeze_and_excite"], [(2, 7, 9, 22), (3, 8, 8, 22), (4, 30, 11, 22), (2, 70, 90, 22)]),
        (Case("encoder", encoder), [(1, length, 16) for length in (21, 25, 29, 64, 3, 150, 1)]),
    ],
    ids=lambda each: str(each) if isinstance(each, Case) else "",
)
def test_as_tilings_change_results_are_right_and_each_size_keeps_its_programs(context, case, shapes, units):
    model = Resizing(context, case, limits=dataclasses.replace(context.limits, compute_units=units))
    programs = [*map(model.programs_at, shapes)]
    assert [*map(model.programs_at, shapes)] == programs


def test_only_a_good_tiling_is_kept():
    ranking = costs.best_first(np.array([[1, 2, 3], [4, 5, 6]]), np.array([1.05, 1.0, 2.0]))
    assert [*map(ranking.is_good, [(1, 4), (2, 5), (3, 6), (1, 5), (2, 5, 0), ()])] == [True, True] + [False] * 4


def test_numbers_that_must_be_constant_stay():
    source = "shared vec4 a[8];\nconst int N = 4;\n#define M 2\nfloat f1(int i) { return g(i * 7, 3u, 0x10, 2.5e-05); }"
    outline, numbers = outline_of(Program(source), 0, STATEMENTS)
    assert numbers == ("7", "2.5e-05")
    assert program_for(outline, [numbers]).program.source == source


def test_too_many_varying_numbers_share_no_program():
    outline, numbers = outline_of(Program(" + ".join(map(str, range(MOST_UNIFORMS + 1)))), 0, STATEMENTS)
    assert program_for(outline, [numbers, ("99",) * len(numbers)]) is None


def test_what_is_remembered_of_many_sizes_stays_small():
    """A mark once held the text of all earlier marks, which doubled it at each new tiling."""
    sizes, content = DynamicSizes(), Case("encoder", encoder).content
    entry = Entry(content)
    for length in range(1, 60):
        graph = entry.graph_for_delegate([(1, length, 16)])

        def compile_with(layers, graph=graph):
            settings = Settings(glinfer.DeviceLimits(), earlier_layers=layers)
            return compile_for_linking(graph.ops, graph.inputs, graph.outputs, [], settings)

        sizes.compile(((length,),), compile_with)
    versions = (version for layer in sizes._versions.values() for each in layer.values() for version in each)
    assert max(len(number) for version in versions for number in version) < 20
