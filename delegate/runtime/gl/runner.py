"""A Plan loaded in a context."""

from collections.abc import Hashable, MutableMapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....core import debug
from ....core.arrays import Array
from ....core.errors import StateError
from ....core.plan import Buffer, Plan, Slot, executions
from ....core.plan_format import to_bytes
from ....native import call, create, ffi, lib, raise_for
from ....native.plans import parse
from .buffers import OwnedBuffer, StatusBuffer
from .context import Context
from .programs import program_cache
from .staging import StagedArrays


class Runner:
    def __init__(
        self,
        context: Context,
        plan: Plan,
        *,
        cache_dir: Path | None = None,
        named_buffers: MutableMapping[str, OwnedBuffer] | None = None,
        persistent_mapping: bool = True,
    ) -> None:
        """The plan's named buffers are taken from `named_buffers`, and added to it if they are not there."""
        debug.show(plan)
        self.context = context
        self.has_run = False
        self.labels = [step.label for step in plan.steps]
        self._executions = np.array(executions(plan.steps))
        self._slots = {slot: number for number, slot in enumerate(plan.slots)}
        #: The fields of each slot's gi_object. They keep a host array alive.
        self._bound: dict[Slot, tuple[object, ...]] = {}
        self._host_slots: set[Slot] = set()
        self._error = ffi.new("gi_error *")
        self._parameter_count = len(plan.parameters)
        self._resources = context.resources
        self.staged = StagedArrays(context.native)
        named = {} if named_buffers is None else named_buffers
        with context:
            self._resources.collect()
            self._programs = program_cache(context).get(context, plan.programs, cache_dir)
            # One extension gives both immutable stores and persistent mapping.
            self.buffers = [_buffer(context, buffer, named, persistent_mapping) for buffer in plan.buffers]
            self.named_buffers = {each.name: own for each, own in zip(plan.buffers, self.buffers, strict=True)}
            self.texture_bytes = sum(16 * each.width * each.height * each.layers for each in plan.textures)
            outline = to_bytes(plan, with_sources=False, with_data=False)
            parsed = parse(outline)
            names = [ffi.new("uint32_t[]", [item.id for item in items]) for items in (self._programs, self.buffers)]
            options = ffi.new("gi_runner_options *", [*names, not persistent_mapping])
            self._runner = create("gi_runner *", lib.gi_runner_new, context.native, parsed, options)
            self._release = context.own(self, partial(_free, self._runner, self.staged, parsed, outline))

    def bind_buffer(self, slot: Slot, name: int, offset: int = 0, size: int | None = None) -> None:
        self._bind(slot, lib.GI_SSBO, name, offset, size or 0)

    def bind_host(self, slot: Slot, array: Array) -> None:
        """The array is contiguous. It is read or written in place, at each run."""
        address = ffi.from_buffer(array, require_writable=slot.is_output)
        self._bind(slot, lib.GI_HOST, 0, 0, array.nbytes, address)
        self._host_slots.add(slot)

    def stage(self, slot: Slot, bound: Array, key: Hashable, array: Array) -> bool:
        """Binds the slot's staging buffer in place of `bound`, if that is mapped and the context is owned.

        Under `key` the buffer then stands for `array`, which is `bound` or a wider copy of it. The last run had `bound`
        in this slot, and each run waits for a download, so the GPU has left the buffer.
        """
        if not (self.context.is_owned and (address := lib.gi_runner_staging(self._native, self._slots[slot]))):
            return False
        self._bind(slot, lib.GI_HOST, 0, 0, bound.nbytes, address)
        self.staged.add(key, array, np.frombuffer(ffi.buffer(address, bound.nbytes), bound.dtype))
        return True

    def forget_host_arrays(self) -> None:
        """Lets go of them. Their slots must be bound again before the next run."""
        while self._host_slots:
            self._bound.pop(self._host_slots.pop(), None)

    def bind_texture(self, slot: Slot, name: int) -> None:
        self._bind(slot, lib.GI_TEXTURE, name)

    def bind_framebuffer(self, slot: Slot, name: int | None) -> None:
        """None stands for whichever framebuffer is bound at the time of the run."""
        self._bind(slot, lib.GI_BOUND_FRAMEBUFFER if name is None else lib.GI_FRAMEBUFFER, name or 0)

    def set_parameters(self, first: int, values: bytes) -> None:
        """`values` are packed int32s and float32s."""
        self.parameters[4 * first : 4 * first + len(values)] = values

    @property
    def parameters(self) -> Any:
        """Their bytes, which are valid while it is open."""
        return ffi.buffer(lib.gi_runner_parameters(self._native), 4 * self._parameter_count)

    @property
    def is_open(self) -> bool:
        return self._runner is not None and self._resources.native is not None

    def new_objects(self) -> Any:
        """A `gi_object` for each slot, for `run_with`."""
        return ffi.new("gi_object[]", len(self._slots))

    def run_with(self, objects: Any) -> bool:
        """Binds all the slots and runs. False if an object or the context is refused, and nothing has run."""
        self._bound.clear()
        if status := lib.gi_runner_run_with(self._runner, objects, self._error):
            if status in (lib.GI_BAD_ARGUMENT, lib.GI_BAD_STATE):
                return False
            raise_for(status, self._error)
        return True

    def run(self) -> None:
        self.has_run = True
        if status := lib.gi_runner_run(self._native, self._error):
            raise_for(status, self._error)

    def profile(self) -> Array:
        """Runs once, a step at a time, and gives the microseconds of each, with all its iterations."""
        times = np.zeros(len(self.labels))
        call(lib.gi_runner_profile, self._native, ffi.from_buffer("double[]", times))
        return np.asarray(times * self._executions)

    @property
    def traffic(self) -> tuple[int, int, int]:
        """Bytes uploaded and downloaded so far, and bytes held to do so."""
        traffic = lib.gi_runner_traffic(self._native)
        return traffic.uploaded, traffic.downloaded, traffic.held

    def close(self) -> None:
        self._runner, self._programs, self.buffers = None, [], []
        self.named_buffers.clear()
        self._bound.clear()
        self._release()

    @property
    def _native(self) -> Any:
        if not self.is_open:
            raise StateError("the delegate or its context is closed")
        return self._runner

    def _bind(self, slot: Slot, *fields: object) -> None:
        if self._bound.get(slot) != fields:  # each run checks the object anyway
            call(lib.gi_runner_bind_lazily, self._native, self._slots[slot], ffi.new("gi_object *", fields))
            self._bound[slot] = fields


def _buffer(context: Context, buffer: Buffer, named: MutableMapping[str, OwnedBuffer], immutable: bool) -> OwnedBuffer:
    if buffer.messages:
        return StatusBuffer(context, buffer.messages, may_map=immutable)
    made = named.get(buffer.name) or OwnedBuffer(
        context, buffer.size, buffer.data, immutable=immutable and not buffer.is_state
    )
    if buffer.name:
        named[buffer.name] = made
    return made


def _free(runner: Any, staged: StagedArrays, *what_it_points_into: object) -> None:
    staged.write_back()
    lib.gi_runner_free(runner)
