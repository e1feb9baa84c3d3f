"""Ops to a plan: lower them to values, run the passes, and write a shader for each fusion group."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ...core.plan import TEXTURE_2D, Plan, Slot, SlotKind
from ...interpreter.graph import Op, Tensor
from .codegen.dispatches import room_for_tensor
from .emit import UnsupportedGroups, emit
from .ir.constants import Constant
from .ir.module import Fallback, Module
from .ir.repeats import Repeat
from .ir.storage import TextureType
from .ir.value import Parameter, TextureInput
from .lowering import Lowerer
from .lowering.intervals import interval_of_type
from .lowering.tensors import Values, input_for, padded_size, type_of
from .options import CompileOptions, Unsupported
from .passes import PASSES
from .passes.repeats import compile_bodies

#: Is shown the module after lowering and after each pass, with that stage's name.
Observer = Callable[[str, Module], None]

#: Packing pads weights to whole slices, blocks and chunks. It makes them at most this many times as large.
_MOST_GROWTH = 16


class Ends(NamedTuple):
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    #: Those among them that shaders reach in a texture.
    textures: Mapping[Tensor, TextureType] = {}
    #: Further inputs, which have no slot. Shaders read them from uniforms.
    parameters: Sequence[Tensor] = ()


def compile_ops(
    ops: Sequence[Op],
    ends: Ends,
    options: CompileOptions,
    observe: Observer = lambda stage, module: None,
) -> Plan:
    """The plan has a slot for each input and then for each output, which holds float32 or int32 values in BHWC.

    Parameter i is the number of elements from one pixel of slot i to the next, and may be raised to serve BHWC4. It is
    zero if the shaders take no such number. The elements of `ends.parameters` follow those, and then the transforms of
    external textures.

    If the device cannot run a fusion group, its ops fall back to a plainer form and the compiler starts again. The
    plainest form is the one that `why_unsupported` tries, so this raises `Unsupported` only for an op that fails there.
    """
    fallbacks: dict[Op | None, Fallback] = {}
    while True:
        module = _lower_all(ops, ends, options, fallbacks)
        _run_passes(module, options, observe)
        try:
            return emit(module, options)
        except UnsupportedGroups as failure:
            failed = {value.op for group in failure.reasons for value in group.members}
            lower_ones = {op: fallbacks.get(op, 0) + 1 for op in failed if fallbacks.get(op) != Fallback.UNFUSED}
            if not lower_ones:
                raise
            fallbacks |= {op: Fallback(level) for op, level in lower_ones.items()}


def _run_passes(module: Module, options: CompileOptions, observe: Observer) -> None:
    observe("lowering", module)
    for name, run, is_optional in PASSES:
        if not (is_optional and name in options.disabled):
            run(module, options)
        observe(name, module)
    compile_bodies(module, lambda body: _run_passes(body, options, observe))


def why_unsupported(op: Op, options: CompileOptions) -> str | None:
    """The support check: why the device cannot run this op even on its own, or None if it can."""
    ends = Ends(list(dict.fromkeys(tensor for tensor in op.given_inputs if tensor.data is None)), op.outputs)
    try:
        if _may_exceed_limits(_lower_all([op], ends, options, {}), options):  # only a kernel knows how much it needs
            compile_ops([op], ends, options)
    except Unsupported as reason:
        return str(reason)
    return None


def _may_exceed_limits(module: Module, options: CompileOptions) -> bool:
    sizes = {value: 4 * padded_size(value.shape) for value in module.values()}
    constants = sum(size for value, size in sizes.items() if isinstance(value, Constant))
    is_large = max(_MOST_GROWTH * constants, *sizes.values()) > room_for_tensor(options.limits)
    return is_large or any(_may_exceed_limits(loop.body, options) for loop in sizes if isinstance(loop, Repeat))


def _lower_all(
    ops: Sequence[Op], ends: Ends, options: CompileOptions, fallbacks: Mapping[Op | None, Fallback]
) -> Module:
    module, lowerer, values = Module({}, {}, fallbacks=fallbacks), Lowerer(options, fallbacks), Values()

    def add_slot(tensor: Tensor, is_output: bool) -> Slot:
        if tensor not in ends.textures:
            return Slot("", SlotKind.MEMORY, is_output, 4 * tensor.size)
        module.textures[slot := Slot("", SlotKind.TEXTURE, is_output, target=TEXTURE_2D)] = ends.textures[tensor]
        return slot

    for tensor in ends.inputs:
        source = TextureInput(tensor.shape, type_of(tensor)) if tensor in ends.textures else input_for(tensor)
        source.interval = interval_of_type(tensor.dtype) if source.is_int else source.interval
        module.inputs[add_slot(tensor, False)] = values[tensor] = source
    for tensor in ends.parameters:
        values[tensor] = Parameter(tensor.shape, type_of(tensor), module.parameter_count)
        module.parameter_count += tensor.size
    lowerer.lower(ops, values)
    module.outputs, module.pinned = {add_slot(tensor, True): values[tensor] for tensor in ends.outputs}, lowerer.pinned
    return module
