"""Ops and the formats of their objects to a Plan: conversions in, the compiler's steps, conversions out.

It needs no context, so one machine can assemble a plan for another.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..converters.conversion import conversion_steps
from ..converters.ends import End, add_slot
from ..converters.formats import Format
from ..converters.image_plan import Preprocessing, add_image_steps
from ..converters.options import natural_range
from ..core.plan import Buffer, Plan, Range, Step, StepKind
from ..core.ports import Port
from ..interpreter.graph import Op, State, Tensor
from .compiler import compile_ops
from .settings import Settings
from .tensor_formats import name_of, port_format, stored_format


class Assembly(NamedTuple):
    plan: Plan
    #: One for each of the plan's slots: the inputs, with one for each plane of a picture, and then the outputs.
    ends: list[End]


def state_name(state: State) -> str:
    """Of the buffer in which a state waits for the next run."""
    return f"state {state.before.index}"


def assemble(
    ops: list[Op],
    inputs: Mapping[Tensor, Format | Preprocessing],
    outputs: Sequence[tuple[Tensor, Format]],
    settings: Settings,
    states: Sequence[State] = (),
) -> Assembly:
    """An output is made by the ops or is one of the inputs, and may be listed more than once. States start at zero."""
    plan, limits = Plan(), settings.limits
    # With no ops, only a texture that may also be an output needs a stop on the way.
    is_direct = not ops and not any(format.texture for _, format in outputs)
    ends: list[End] = []
    # Where each tensor lies while the ops run. All inputs get there before any output is written.
    inner: dict[Tensor, End] = {}
    for tensor, format in inputs.items():
        if isinstance(format, Preprocessing):
            inner[tensor] = _scratch(tensor)
            ends += add_image_steps(plan, name_of(tensor), _with_range(format, tensor), inner[tensor], limits)
            continue
        ends.append(add_slot(plan, name_of(tensor), format, is_output=False))
        inner[tensor] = ends[-1]
        if not (is_direct or _is_port(tensor, format)):
            inner[tensor] = _scratch(tensor)
            plan.steps += conversion_steps(f"read {name_of(tensor)}", ends[-1], inner[tensor], limits)

    read = {tensor: _port(end) for tensor, end in inner.items()}
    written: list[tuple[Tensor, Port]] = []
    afterwards: list[Step] = []
    for tensor, format in outputs:
        ends.append(sink := add_slot(plan, name_of(tensor), format, is_output=True))
        if tensor not in inputs and _is_port(tensor, format):
            written.append((tensor, _port(sink)))
            continue
        if tensor not in inner:
            inner[tensor] = _scratch(tensor)
            written.append((tensor, _port(inner[tensor])))
        afterwards += conversion_steps(f"write {name_of(tensor)}", inner[tensor], sink, limits)

    for state in states:
        size = 4 * state.before.size
        before = Buffer(size, np.zeros(size, np.uint8), state_name(state))
        after = Buffer(size, name=f"next {before.name}")
        read[state.before] = Port(before)
        written.append((state.after, Port(after)))
        ranges = Range(after, 0, size), Range(before, 0, size, written=True)
        afterwards += [Step(StepKind.COPY, f"keep {name_of(state.before)}", ranges=ranges)] * bool(size)

    if ops:
        used = {tensor for op in ops for tensor in op.given_inputs}
        plan.steps += compile_ops(ops, {t: port for t, port in read.items() if t in used}, written, settings)
    plan.steps += afterwards
    plan.drop_needless_barriers()
    return Assembly(plan, ends)


def _with_range(how: Preprocessing, tensor: Tensor) -> Preprocessing:
    """A tensor of bytes gets the picture's bytes by default, though its port holds real values."""
    framing, stored = how.framing, stored_format(tensor)
    if framing.value_range or framing.mean or framing.std or not stored:
        return how
    return how._replace(framing=framing._replace(value_range=natural_range(stored)))


def _is_port(tensor: Tensor, format: Format) -> bool:
    plain, padded = port_format(tensor), port_format(tensor, padded=True)
    is_unscaled = (format.data_type, format.scale, format.zero_point) == (plain.data_type, 1, 0)
    return is_unscaled and not format.texture and format.order() in (plain.order(), padded.order())


def _port(end: End) -> Port:
    return Port(end.owner, padded=end.format.stored_size != end.format.size)


def _scratch(tensor: Tensor) -> End:
    """An RGB image is padded, so that kernels can load it a pixel at a time."""
    format = port_format(tensor, padded=len(tensor.shape) == 4 and tensor.shape[-1] % 4 == 3)
    return End(format, Buffer(format.nbytes, name=f"port {tensor.index}"))
