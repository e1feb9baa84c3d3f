"""A plan's file in a context. libglinfer loads and runs it, just as it does for a C program."""

import atexit
import os
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ....core.arrays import Array
from ....core.errors import StateError
from ....native import call_library, ffi, lib
from .context import Context

_loading: "weakref.WeakSet[PlanFile]" = weakref.WeakSet()


class Port(NamedTuple):
    """An input, a plane of one, or an output, of the selected signature."""

    name: str
    #: Its `glinfer_tensor`. The sizes of an output follow from the inputs that are bound.
    tensor: Any
    position: int
    #: None for an output.
    plane: int | None


class _Handles:
    def __init__(self) -> None:
        self.loader = ffi.new("glinfer_loader **")
        self.model = ffi.new("glinfer_model **")

    def end_loading(self) -> None:
        lib.glinfer_destroy_loader(self.loader[0])
        self.loader[0] = ffi.NULL

    def free(self) -> None:
        self.end_loading()
        lib.glinfer_destroy(self.model[0])
        self.model[0] = ffi.NULL


class PlanFile:
    """The caller reserves or enters the context for each method."""

    def __init__(self, context: Context, path: str, *, uses_thread: bool) -> None:
        os.stat(path)  # for Python's own error, and at once
        self._handles = _Handles()
        context.resources.collect()
        call_library(lib.gi_start_loading_in, context.native, os.fsencode(path), uses_thread, self._handles.loader)
        self._release = context.own(self, self._handles.free)
        _loading.add(self)

    def poll(self) -> float:
        """The share of the loading that is done."""
        handles, progress = self._handles, ffi.new("float *", 1)
        if handles.loader[0] and not handles.model[0]:
            call_library(lib.glinfer_poll_loader, handles.loader[0], progress, handles.model)
        if handles.model[0]:
            handles.end_loading()
        elif not handles.loader[0]:
            raise StateError("the plan or its context is closed")
        return float(progress[0])

    def close(self) -> None:
        self.end_loading()
        self._handles = _Handles()  # the old ones are freed once the context is within reach
        self._release()

    def end_loading(self) -> None:
        self._handles.end_loading()

    def metadata(self, key: str) -> str | None:
        value = lib.glinfer_metadata(self._model, key.encode())
        return _text(value) if value else None

    def signatures(self) -> list[str]:
        return [_text(name) for name in self._listed(lib.glinfer_signature)]

    def select(self, position: int) -> None:
        call_library(lib.glinfer_select_signature, self._model, lib.glinfer_signature(self._model, position))

    def inputs(self) -> list[Port]:
        """Each input is followed by its further planes."""
        ports = []
        for position, tensor in enumerate(self._listed(lib.glinfer_input)):
            plane = 0
            while tensor:
                ports.append(Port(_text(tensor.name), tensor, position, plane))
                tensor, plane = tensor.next_plane, plane + 1
        return ports

    def outputs(self) -> list[Port]:
        tensors = enumerate(self._listed(lib.glinfer_output))
        return [Port(_text(tensor.name), tensor, position, None) for position, tensor in tensors]

    def saved_parameters(self) -> dict[str, Array]:
        """The values that each was saved with."""
        plan = lib.gi_selected_plan(self._model)
        words = np.array([plan.parameters[i] for i in range(plan.parameter_count)], np.int32)
        named = (plan.named_parameters[i] for i in range(plan.named_parameter_count))
        return {_text(p.name): words[p.first :][: p.count].view(np.int32 if p.is_int else np.float32) for p in named}

    def set_parameter(self, position: int, values: list[float]) -> None:
        name = lib.glinfer_parameter_at(self._model, position).name
        call_library(lib.glinfer_set_parameter, self._model, name, values, len(values))

    def bind_buffer(self, port: Port, name: int, offset: int, size: int | None) -> None:
        self._bind(port, type=lib.GLINFER_OPENGL_SSBO, id=name, offset=offset, size=size or 0)

    def bind_texture(self, port: Port, name: int) -> None:
        self._bind(port, type=lib.GLINFER_OPENGL_TEXTURE, id=name)

    def bind_host(self, port: Port, array: Array) -> None:
        """The array is contiguous, and the caller keeps it until after the run."""
        self._bind(port, **_host_memory(array))

    def bind_host_picture(self, port: Port, array: Array, width: int, height: int) -> None:
        memory = ffi.new("glinfer_object *", _host_memory(array))
        call_library(lib.glinfer_set_host_picture, self._model, port.tensor, memory, width, height)

    def set_transform(self, port: Port, rows: bytes) -> None:
        """`rows` are those of `OpenGlTexture.packed_transform`."""
        (a, b, x, _), (c, d, y, _) = np.frombuffer(rows, np.float32).reshape(2, 4).tolist()
        matrix = [a, c, 0, 0, b, d, 0, 0, 0, 0, 1, 0, x, y, 0, 1]
        call_library(lib.glinfer_set_input_transform, self._model, port.position, matrix)

    def run(self) -> None:
        call_library(lib.glinfer_run, self._model)

    def reset(self) -> None:
        call_library(lib.glinfer_reset_state, self._model)

    @property
    def _model(self) -> Any:
        if not self._handles.model[0]:
            raise StateError("the plan or its context is closed")
        return self._handles.model[0]

    def _listed(self, item_at: Any) -> Iterator[Any]:
        position = 0
        while item := item_at(self._model, position):
            yield item
            position += 1

    def _bind(self, port: Port, **fields: object) -> None:
        obj = ffi.new("glinfer_object *", fields)
        if port.plane is None:
            call_library(lib.glinfer_set_output_object, self._model, port.position, obj)
        else:
            call_library(lib.glinfer_set_input_plane, self._model, port.position, port.plane, obj)


def _host_memory(array: Array) -> dict[str, object]:
    return {"type": lib.GLINFER_CPU_MEMORY, "data": ffi.from_buffer(array), "size": array.nbytes}


def _text(pointer: Any) -> str:
    return str(ffi.string(pointer), errors="replace")


@atexit.register
def _end_loading_threads() -> None:
    """One that was still compiling could meet a driver that is shutting down."""
    for file in list(_loading):
        file.end_loading()
