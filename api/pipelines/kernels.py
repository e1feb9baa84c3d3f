"""`glinfer.kernel`: a user's GLSL function as a step of a pipeline."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..core.errors import ArgumentError
from ..core.limits import DeviceLimits
from ..core.shaders import number_in_glsl
from ..delegate.runtime.settings import Settings
from ..delegate.runtime.tensors.tensor import is_on_gpu
from ..interpreter.graph import Graph, Shape, Tensor
from ..interpreter.graph.ops.user_kernels import KernelArgument, KernelSource
from ..interpreter.graph.repeats import graph_of
from . import xp
from .anywhere import pipeline_for
from .arguments import Static
from .array import TracedArray, apply, traced
from .inlining import real_type
from .kernel_source import UsersCode
from .pipeline import context_of
from .trace import Trace, active_trace


class Kernel:
    """What `kernel` makes of GLSL."""

    _internal = ("as_graph",)

    def __init__(self, source: str) -> None:
        self._code = UsersCode(source)

    def __call__(self, /, *unnamed: Any, shape: Sequence[int], out: Any = None, **arguments: Any) -> Any:
        """Gives an array of `shape`: (N,), (H, W), (H, W, C) or (B, H, W, C). Arguments go by their GLSL names.

        Alone it runs on the GPU too. It then takes `out`, and gives a GpuTensor if an argument is on the GPU.
        """
        if unnamed:
            raise ArgumentError(
                f"expected a kernel's arguments by their names in the GLSL, but got {len(unnamed)} without"
            )
        sizes = _checked_shape(shape)
        if active_trace():
            if out is not None:
                raise ArgumentError("expected `out` only for the outermost pipeline, but got one inside a pipeline")
            return self._traced(sizes, **arguments)
        run = pipeline_for(self._traced, context_of([*arguments.values(), out]))
        result = run(Static(sizes, tuple), out=out, **arguments)
        return result if out is not None or any(map(is_on_gpu, arguments.values())) else np.asarray(result)

    def as_graph(self, inputs: Mapping[str, Tensor], shape: Shape, like: Tensor) -> Graph:
        """As the GPU form of a custom op. The limits only keep the trace from refusing what a device could run."""
        with (trace := Trace(Settings(DeviceLimits(max_storage_blocks=16, max_block_bytes=1 << 31)))).active():
            arrays = {name: TracedArray(trace.new_input(name, t.shape, real_type(t))) for name, t in inputs.items()}
            result = self._traced(shape, **arrays).astype(real_type(like))
        return graph_of(trace.ops, [array.tensor for array in arrays.values()], [result.tensor])

    def _traced(self, shape: Shape, /, **given: Any) -> TracedArray:
        code, extent, trace = self._code, _as_pictures("shape", shape), active_trace()
        if extent[3] > 4 and not code.takes_slice:
            raise ArgumentError(
                f"expected at most 4 channels, but got the shape {shape}: write compute(int y, int x, int slice)"
            )
        arguments, inputs, constants = [], [], {}
        for name, value in given.items():
            if not re.fullmatch(r"(?!gl_|user_)[A-Za-z](_?[A-Za-z0-9])*", name) or name in code.defined:
                raise ArgumentError(
                    f"expected a name for GLSL that the kernel does not define itself, but got {name!r}"
                )
            array = traced(value)
            if code.calls(name):
                own = _as_pictures(name, array.shape)
                if own[0] not in (1, extent[0]):
                    raise ArgumentError(f"expected {name} to have a batch of 1 or {extent[0]}, but got {array.shape}")
                arguments.append(KernelArgument(name, "vec4" if array.dtype.kind == "f" else "ivec4", True))
                inputs.append(xp.reshape(array, own))
                continue
            type, elements = _type_of(name, array), xp.reshape(array.T, -1)  # GLSL lists a matrix by columns
            if (known := elements.tensor.data) is None:
                arguments.append(KernelArgument(name, type, False))
                inputs.append(elements)
            else:
                constants[name] = f"{type}({', '.join(map(number_in_glsl, known.tolist()))})"
        if context := trace and trace.checker():
            code.check(context, arguments, constants)
        source = KernelSource(code.text(arguments, constants), tuple(arguments), code.takes_slice)
        dtype = np.int32 if code.gives_ints else np.float32
        return xp.reshape(apply("UserKernel", *inputs, dtype=dtype, source=source, shape=extent), shape, copy=True)


def kernel(source: str) -> Kernel:
    """Makes GLSL that defines `vec4 compute(int y, int x)`, which gives one pixel of the result, a step of a pipeline.

    An argument that the code calls is an accessor, which clamps to the array's edge. Any other is a variable.
    """
    return Kernel(source)


def _checked_shape(shape: Any) -> Shape:
    if not (isinstance(shape, list | tuple) and all(isinstance(n, int | np.integer) and n > 0 for n in shape)):
        raise ArgumentError(f"expected a shape of whole numbers above 0, but got {shape!r}")
    return tuple(size if isinstance(size, int) else int(size) for size in shape)


def _as_pictures(name: str, shape: Shape) -> Shape:
    """As (B, H, W, C). A vector is one row."""
    if not 1 <= len(shape) <= 4 or 0 in shape:
        raise ArgumentError(f"expected {name} to be (N,), (H, W), (H, W, C) or (B, H, W, C), but got {shape}")
    return (1, 1, *shape, 1)[-4:] if len(shape) <= 2 else (1, *shape)[-4:]


def _type_of(name: str, array: TracedArray) -> str:
    scalar = {"f": "float", "b": "bool"}.get(array.dtype.kind, "int")
    if array.size == 1:
        return scalar
    if array.shape in ((2,), (3,), (4,)):
        return f"{scalar[0]}vec{array.size}".removeprefix("f")
    if array.shape in ((2, 2), (3, 3), (4, 4)) and scalar == "float":
        return f"mat{len(array)}"
    raise ArgumentError(
        f"expected {name} to be a number, a vector of up to 4 or a square matrix of floats, since the kernel never "
        f"calls it as {name}(y, x), but got the shape {array.shape}"
    )
