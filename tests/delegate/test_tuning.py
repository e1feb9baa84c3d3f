"""The tuner and the cache of what the compiler makes."""

import numpy as np
import pytest

import glinfer
from glinfer import DataLayout, DataType, ObjectDef, ObjectType
from glinfer.delegate.compiler import compile as compiler
from glinfer.delegate.runtime import tuning
from support.cases import Case, check
from support.networks import NETWORKS
from support.operands import f, given
from support.oracle import HALF_TOLERANCE, TOLERANCE, assert_agree, run


def programs(context, case, **options):
    with glinfer.GpuDelegate(context, **options) as gpu:
        check(case, [gpu])
        return [step.program for loaded in gpu.loaded() for step in loaded.steps]


def test_the_tuner_takes_the_fastest_and_remembers_it(context, tmp_path, monkeypatch):
    timed, really_time = [], tuning.time_steps

    def second_is_fastest(context, versions):
        assert all(time > 0 for times in really_time(context, versions) for time in times)
        timed.append(versions)
        return [[2.0], [1.0], [3.0]]

    monkeypatch.setattr(tuning, "ROUNDS", 3)
    monkeypatch.setattr(tuning, "time_steps", second_is_fastest)
    first, again = (programs(context, NETWORKS["deep_sum"], tune=True, cache_dir=tmp_path) for _ in range(2))
    ((default, fastest, _),) = timed
    assert first == again == [fastest[0].program] != [default[0].program]


@pytest.fixture
def compilations(monkeypatch):
    calls, really_compile = [], compiler.compile_ops
    monkeypatch.setattr(compiler, "compile_ops", lambda *arguments: calls.append(1) or really_compile(*arguments))
    return calls


def test_a_second_start_skips_the_compiler(context, tmp_path, compilations):
    first, second = (programs(context, NETWORKS["inverted_residual"], cache_dir=tmp_path) for _ in range(2))
    assert first == second
    assert len(compilations) == 1


def test_other_weights_options_and_limits_are_compiled_anew(context, tmp_path, compilations):
    def scaled(factor, **options):
        return Case("scaled", lambda m: m.op("MUL", f(3, 5), given(np.float32([1, 2, 3, 4, factor])).const, **options))

    for case in (scaled(5), scaled(6), scaled(6, activation="RELU")):
        programs(context, case, cache_dir=tmp_path)
    programs(context, scaled(5), cache_dir=tmp_path, limits=glinfer.DeviceLimits())
    assert len(compilations) == 4


def test_one_weight_among_a_million_is_noticed(context, tmp_path, compilations):
    for last in (1, 2, 1):
        factors = np.float32([1] * (1 << 20) + [last])
        programs(
            context, Case("long", lambda m, by=factors: m.op("MUL", f(by.size), given(by).const)), cache_dir=tmp_path
        )
    assert len(compilations) == 2


def test_refusals_are_kept_for_each_device(context, tmp_path, monkeypatch):
    judged, really_judge = [], compiler.why_unsupported
    monkeypatch.setattr(
        compiler, "why_unsupported", lambda op, settings: judged.append(op.kind) or really_judge(op, settings)
    )
    case = Case("square", lambda m: m.op("NEG", m.op("MUL", f(1000), f(1000).const)))

    def refused(**limits):
        with glinfer.GpuDelegate(context, cache_dir=tmp_path, limits=glinfer.DeviceLimits(**limits)) as gpu:
            check(case, [gpu])
            return [op.reason for op in gpu.report().cpu_ops]

    for _ in range(2):
        assert refused() == []
        assert refused(max_block_bytes=3072) == ["expected constants of at most 3,072 bytes, but got 4,000"]
    assert judged == ["MUL", "NEG"] * 2


@pytest.mark.parametrize("folder", [None, "cache"])
def test_a_new_binding_format_compiles_only_its_conversion(context, tmp_path, compilations, folder):
    case = NETWORKS["stem"]  # with 3 channels in and 9 out, so that BHWC4 differs from BHWC
    ((frame,), (wanted,)), seen = case.runs[0], []
    with glinfer.GpuDelegate(context, cache_dir=folder and tmp_path / folder) as gpu:
        net = check(case, [gpu])
        (model,) = gpu.loaded()[0].steps
        for data_type, layout in [("FLOAT32", "BHWC4"), ("FLOAT32", "DHWC4"), ("FLOAT16", "BHWC"), ("FLOAT32", "BHWC")]:
            owned = ObjectDef(DataType[data_type], DataLayout[layout], ObjectType.OPENGL_SSBO, user_provided=False)
            gpu.set_input_object(0, None, owned)
            gpu.set_output_object(0, None, owned)
            assert_agree(*run(net, [frame]), wanted, tolerance=HALF_TOLERANCE if data_type == "FLOAT16" else TOLERANCE)
            programs = [step.program for step in gpu.loaded()[0].steps]
            assert model.program in programs
            seen.append(len(programs))
    assert (len(compilations), seen) == (1, [1, 2, 3, 1])
