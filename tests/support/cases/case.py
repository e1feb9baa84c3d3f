"""What a case is, and how it is checked."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import glinfer
from glinfer.delegate.compiler.lowering import LOWERINGS

from ..models import ModelBuilder
from ..operands import Operand, Type
from ..oracle import TOLERANCE, assert_agree, oracle, run

RUNS = 2  # with other inputs each time, which shows what a run leaves behind
_MOVERS = {kind for kind, lowering in LOWERINGS.items() if lowering.moves_data} - {"QUANTIZE", "DEQUANTIZE"}


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    #: Adds the ops to a `ModelBuilder`, and gives the output or a list of them.
    make: Callable
    #: A delegate is not expected to take all of it.
    cpu_only: bool = False
    #: Which of LiteRT's kernels judge it.
    kernels: str = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    #: Where LiteRT cannot judge it: a function from the inputs to the output, or to a list of them.
    expected: Callable | None = None
    #: The magnitude of its intermediate values, which widens the tolerance. Where large values cancel, a small output
    #: still has their rounding errors.
    scale: float = 0

    def __str__(self):
        return self.name

    @functools.cached_property
    def builder(self):
        builder = ModelBuilder()
        return builder.returns(*_listed(self.make(builder)))

    @functools.cached_property
    def content(self):
        return self.builder.build(*self.builder.graph.outputs)

    @functools.cached_property
    def runs(self):
        """The inputs of each run, and the right outputs."""
        frames = [self.builder.draw_inputs(seed) for seed in range(RUNS)]
        if self.expected:
            return [(inputs, [np.asarray(y) for y in _listed(self.expected(*inputs))]) for inputs in frames]
        judge = oracle(self.content, self.kernels)
        return [(inputs, run(judge, inputs)) for inputs in frames]

    def judged_by(self, kernels):
        return replace(self, kernels=kernels)

    def gives(self, expected):
        """`expected` is a function of the inputs, or the one output's float values."""
        return replace(self, expected=expected if callable(expected) else lambda *_: np.float32(expected))

    def like(self, twin):
        """Judged by what LiteRT makes of another case with the same inputs. Not for cases with state."""
        return self.gives(lambda *inputs: run(oracle(twin.content), inputs))


def op(kind, *inputs, **options):
    """A case of one op, with the arguments of `ModelBuilder.op`."""
    words = [kind, *map(_word, inputs), *(f"{key}={_word(value)}" for key, value in options.items())]
    name = "-".join(word for word in words if not word.startswith("custom_options"))
    return Case(name[:140], lambda m: m.op(kind, *inputs, **options))


def on_cpu(*cases):
    return [replace(case, cpu_only=True) for case in cases]


def check(case, delegates=(), tolerance=TOLERANCE):
    """Asserts that glinfer gives the right outputs: quantised ones within an LSB if they are computed, else exactly."""
    net = glinfer.Interpreter(model_content=case.content, experimental_delegates=delegates)
    computes = not all(map(_only_moves_data, case.builder.graph.ops))
    for inputs, wanted in case.runs:
        for got, want, tensor in zip(run(net, inputs), wanted, case.builder.graph.outputs, strict=True):
            assert_agree(
                got, want, steps=int(bool(tensor.quantization) and computes), tolerance=tolerance, scale=case.scale
            )
    return net


def _only_moves_data(op):
    tensors = [*op.given_inputs, *op.outputs]
    rescales = (
        op.kind == "CONCATENATION" and tensors[0].dtype.itemsize == 1 and len({t.quantization for t in tensors}) > 1
    )
    return op.kind in _MOVERS and not rescales


def _listed(outputs):
    return outputs if isinstance(outputs, list) else [outputs]


def _word(value):
    if isinstance(value, list | tuple) and any(isinstance(item, Type | Operand) for item in value):
        return ",".join(map(str, value))
    return "".join(str(value).split())
