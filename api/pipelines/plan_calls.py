"""How a saved pipeline was called, which its plan keeps as JSON in the metadata. Reading that runs no code."""

import collections
import inspect
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..converters.formats import Format
from ..core.errors import ModelError
from ..delegate.runtime.gl.plan_file import Port
from .arguments import ArgumentType, ParameterType, Planes, Static
from .program import TracedFunction
from .structures import flatten

KEY = "call"


class Call(NamedTuple):
    """A *structure* is built like the value that it describes, with True for each array."""

    #: The names that arguments have if they are passed by position.
    positions: list[str]
    #: The structure of each argument that holds inputs, in the order of the plan's inputs.
    inputs: dict[str, Any]
    parameter_shapes: dict[str, tuple[int, ...]]
    #: The `repr` of each argument whose value is part of the plan.
    fixed: dict[str, str]
    result: Any
    #: The positions of the outputs that hold bools.
    bools: list[int]
    #: The positions of the inputs that the last outputs are written back to.
    changed: list[int]


def call_metadata(program: TracedFunction, sinks: Sequence[Format]) -> dict[str, str]:
    declared = inspect.signature(program.function).parameters.values()
    positions = [each.name for each in declared if each.kind < each.VAR_POSITIONAL]
    types = dict(program.types)
    while f"input {len(positions)}" in types:
        positions.append(f"input {len(positions)}")
    call = Call(
        positions,
        {name: _encode(_structure_of(t)) for name, t in types.items() if not isinstance(t, ParameterType | Static)},
        {name: each.shape for name, each in types.items() if isinstance(each, ParameterType)},
        {name: fixed_text(each.value) for name, each in types.items() if isinstance(each, Static)},
        _encode(program.result),
        [at for at, tensor in enumerate(program.outputs) if tensor.dtype == bool and sinks[at].item_bytes == 1],
        program.changed_inputs,
    )
    return {KEY: json.dumps(call._asdict())}


def fixed_text(value: object) -> str:
    """NumPy's bools and strings count as Python's."""
    return repr(value.item() if hasattr(value, "item") else value)


def read_call(text: str, inputs: Sequence[Port], outputs: Sequence[Port], parameter_names: Sequence[str]) -> Call:
    try:
        saved = json.loads(text)
        call = Call(
            [str(name) for name in saved["positions"]],
            {name: _decode(each) for name, each in saved["inputs"].items()},
            {name: tuple(saved["parameter_shapes"][name]) for name in parameter_names},
            dict(saved["fixed"]),
            _decode(saved["result"]),
            [range(len(outputs))[position] for position in saved["bools"]],
            [range(len(inputs))[position] for position in saved["changed"]],
        )
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise ModelError(f"the plan's metadata `{KEY}` is damaged: {error!r}") from error
    if len(flatten(call.inputs)) != len(inputs) or len(flatten(call.result)) + len(call.changed) != len(outputs):
        raise ModelError(f"the plan's metadata `{KEY}` does not fit its inputs and outputs")
    return call


def plain_call(inputs: Sequence[Port], outputs: Sequence[Port], parameter_sizes: dict[str, int]) -> Call:
    """For a plan that does not say: it takes its inputs and then its parameters, and gives one output or a tuple."""
    structures: dict[str, Any] = {}
    for first in (port for port in inputs if not port.plane):
        planes = sum(port.position == first.position for port in inputs)
        name = f"input {first.position}" if first.name in structures else first.name
        structures[name] = True if planes == 1 else (True,) * planes
    shapes: dict[str, tuple[int, ...]] = {name: (size,) for name, size in parameter_sizes.items()}
    return Call([*structures, *shapes], structures, shapes, {}, len(outputs) == 1 or (True,) * len(outputs), [], [])


def _structure_of(given: ArgumentType) -> Any:
    if not isinstance(given, Planes):
        return None if isinstance(given, Static) else True
    items = map(_structure_of, given.types)
    return tuple(items) if given.kind is tuple else given.kind(*items)


def _encode(value: Any) -> Any:
    if isinstance(value, dict):
        keys = [key if isinstance(key, str | int | float | None) else str(key) for key in value]
        return {"kind": "dict", "keys": keys, "items": [*map(_encode, value.values())]}
    if not isinstance(value, list | tuple):
        return None if value is None else True
    names = {"name": type(value).__name__, "fields": value._fields} if hasattr(value, "_fields") else {}
    return {"kind": "list" if isinstance(value, list) else "tuple", "items": [*map(_encode, value)], **names}


def _decode(saved: Any) -> Any:
    if saved is None or saved is True:
        return saved
    items = [*map(_decode, saved["items"])]
    if saved["kind"] == "dict":
        return dict(zip(saved["keys"], items, strict=True))
    if "fields" in saved:
        return collections.namedtuple(saved["name"], saved["fields"], rename=True)(*items)
    return items if saved["kind"] == "list" else tuple(items)
