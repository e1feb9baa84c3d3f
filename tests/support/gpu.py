"""Runs cases on the GPU, and compiles them without one."""

import os
import zlib
from unittest import mock

import glinfer
from glinfer.core.limits import DeviceLimits
from glinfer.delegate.runtime.cache import unsupported_reasons
from glinfer.delegate.runtime.linking import compile_for_linking, link
from glinfer.delegate.runtime.settings import Settings
from glinfer.delegate.runtime.tensor_formats import kernel_format
from glinfer.interpreter.delegation import Session

from .cases import Case, check
from .oracle import TOLERANCE, run


def share(items, one_in):
    """The same few of them in every run, because compiling shaders is slow. GLINFER_TEST_ALL=1 takes all."""
    everything = os.environ.get("GLINFER_TEST_ALL") == "1"
    return [item for item in items if everything or zlib.crc32(str(item).encode()) % one_in == 0]


def check_on_gpu(case, context, tolerance=TOLERANCE, **options):
    """Asserts that the outputs are right and, unless the case is `cpu_only`, that the GPU took every op."""
    with glinfer.GpuDelegate(context, cache_dir=None, **options) as gpu:
        check(case, [gpu], tolerance)
        report = gpu.report()
    assert case.cpu_only or not report.cpu_ops
    return report


def on_gpu(context, make, **options):
    """The outputs of a `Case`, or of a function that makes one, with no judge but the caller."""
    case = make if isinstance(make, Case) else Case("", make)
    with glinfer.GpuDelegate(context, cache_dir=None, **options) as gpu:
        net = glinfer.Interpreter(model_content=case.content, experimental_delegates=[gpu])
        outputs = run(net, case.builder.draw_inputs())
        assert not gpu.report().cpu_ops
    return outputs


class _Planner:
    """A delegate that compiles, and runs nothing."""

    def __init__(self, settings):
        self.settings, self.plans = settings, []

    def attach(self, model):
        return self

    def unsupported_reasons(self, ops):
        return unsupported_reasons(ops, self.settings)

    def with_symbols(self, subgraph, shapes):
        return shapes

    def prepare(self, schedule, values):
        self.plans += [self._plan(part) for part in schedule.partitions if part.delegated]
        return mock.Mock(Session)

    def _plan(self, part):
        inputs = {tensor: kernel_format(tensor) for tensor in part.inputs}
        outputs = [(tensor, kernel_format(tensor)) for tensor in part.outputs]
        compiled = compile_for_linking(part, self.settings)
        return link(compiled, inputs, outputs, self.settings.limits).plan


def plans_for(content, limits=None, half=False, model_limits=None):
    """The plan of each of a model's partitions, by default for the smallest legal device."""
    planner = _Planner(Settings(limits or DeviceLimits(), half))
    glinfer.Interpreter(model_content=content, experimental_delegates=[planner], limits=model_limits).allocate_tensors()
    return planner.plans
