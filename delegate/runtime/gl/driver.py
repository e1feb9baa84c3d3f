"""What a context's driver is, and what it can do.

PyOpenGL is not used for this. Its first call in a context turns on synchronous debug output, which would leave the
application's context changed, and slower.
"""

import contextlib
import enum
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from ....core.errors import GlinferError
from ....core.limits import DeviceLimits, traits_of
from ....native import call, create, ffi, lib

#: A plan's step binds no more.
_MAX_RANGES = 16
_MOST_MOBILE_INVOCATIONS = 128
#: Intel's compiler has to widen its threads for a larger work group, which leaves each invocation fewer registers.
_MOST_INTEGRATED_INVOCATIONS = 256
#: Some tens of milliseconds for a compute unit. Windows resets a GPU after two seconds.
_DESKTOP_PRODUCTS_A_UNIT = 1 << 31
#: An extension that identifies those generations of NVIDIA's GPUs.
_TURING_OR_LATER = "GL_NV_mesh_shader"


class _GL(enum.IntEnum):
    RENDERER = 0x1F01
    VERSION = 0x1F02
    EXTENSIONS = 0x1F03
    NUM_EXTENSIONS = 0x821D
    MAX_COMPUTE_SHARED_MEMORY_SIZE = 0x8262
    MAX_COMPUTE_SHADER_STORAGE_BLOCKS = 0x90DB
    MAX_SHADER_STORAGE_BLOCK_SIZE = 0x90DE
    MAX_COMPUTE_WORK_GROUP_INVOCATIONS = 0x90EB
    MAX_COMPUTE_WORK_GROUP_COUNT = 0x91BE
    MAX_COMPUTE_WORK_GROUP_SIZE = 0x91BF
    SM_COUNT_NV = 0x933B


@dataclass(frozen=True)
class Driver:
    renderer: str
    version: str
    is_software: bool
    extensions: frozenset[str]
    limits: DeviceLimits

    @property
    def is_es(self) -> bool:
        return self.version.startswith("OpenGL ES")

    @cached_property
    def filters_floats(self) -> bool:
        return not self.is_es or "GL_OES_texture_float_linear" in self.extensions

    @property
    def blends_floats(self) -> bool:
        return not self.is_es or "GL_EXT_float_blend" in self.extensions

    @property
    def identity(self) -> str:
        """Differs wherever a program binary or a timing would not carry over."""
        return f"{self.renderer}\0{self.version}"


def describe_driver(native: Any) -> Driver:
    """`native` is a gi_context that is entered."""

    def string(name: _GL, index: int = -1) -> str:
        return str(ffi.string(lib.gi_query_string(native, name, index)), errors="replace")

    renderer, version = string(_GL.RENDERER), string(_GL.VERSION)
    count = lib.gi_query_integer(native, _GL.NUM_EXTENSIONS, -1)
    extensions = frozenset(string(_GL.EXTENSIONS, index) for index in range(count))
    is_software = bool(lib.gi_query_is_software(native))
    return Driver(renderer, version, is_software, extensions, _limits(native, renderer, extensions, is_software))


def _limits(native: Any, renderer: str, extensions: frozenset[str], is_software: bool) -> DeviceLimits:
    def integer(name: _GL, axis: int = -1) -> int:
        return int(lib.gi_query_integer(native, name, axis))

    least = DeviceLimits()
    is_nvidia = "GL_NV_gpu_shader5" in extensions
    limits = DeviceLimits(
        max_invocations=min(
            integer(_GL.MAX_COMPUTE_WORK_GROUP_INVOCATIONS), integer(_GL.MAX_COMPUTE_WORK_GROUP_SIZE, 0)
        ),
        max_storage_blocks=min(integer(_GL.MAX_COMPUTE_SHADER_STORAGE_BLOCKS), _MAX_RANGES),
        max_shared_bytes=integer(_GL.MAX_COMPUTE_SHARED_MEMORY_SIZE),
        max_block_bytes=min(integer(_GL.MAX_SHADER_STORAGE_BLOCK_SIZE), (1 << 31) - 1),
        max_groups=integer(_GL.MAX_COMPUTE_WORK_GROUP_COUNT, 0),
        max_loop_iterations=least.max_loop_iterations if is_software else 1 << 24,
        compute_units=max(integer(_GL.SM_COUNT_NV), 1)
        if "GL_NV_shader_thread_group" in extensions
        else _compute_units(renderer, is_nvidia),
        registers=255 if is_nvidia else least.registers,
        persistent_mapping=not extensions.isdisjoint({"GL_EXT_buffer_storage", "GL_ARB_buffer_storage"}),
    )
    if traits := traits_of(renderer):
        # Adreno's driver refuses a large work group that has barriers and needs many registers.
        most = _MOST_INTEGRATED_INVOCATIONS if traits["family"] == "integrated" else _MOST_MOBILE_INVOCATIONS
        return replace(limits, max_invocations=min(limits.max_invocations, most), **traits)
    if is_nvidia and _TURING_OR_LATER in extensions:  # most older cards' float16 is far slower than float32
        limits = replace(limits, float16_arithmetic=True)
    if is_software or is_nvidia or re.search("Radeon|AMD|Intel|NVIDIA|GeForce", renderer):
        return replace(limits, family="desktop", max_dispatch_products=_DESKTOP_PRODUCTS_A_UNIT * limits.compute_units)
    return limits


@cache
def _compute_units(renderer: str, is_nvidia: bool) -> int:
    """NVIDIA tells the number only to desktop GL. For other cards it is a guess."""
    for device in range(create("int", lib.gi_count_devices) if is_nvidia else 0):
        with contextlib.suppress(GlinferError), contextlib.ExitStack() as stack:
            desktop, previous = (
                create("gi_context *", lib.gi_context_headless, device, lib.GI_DESKTOP_GL),
                ffi.new("gi_previous *"),
            )
            stack.callback(lib.gi_context_free, desktop)
            call(lib.gi_context_enter, desktop, previous)
            stack.callback(lib.gi_context_leave, desktop, previous)
            if ffi.string(lib.gi_query_string(desktop, _GL.RENDERER, -1)) == renderer.encode():
                return max(int(lib.gi_query_integer(desktop, _GL.SM_COUNT_NV, -1)), 1)
    return 32 if is_nvidia or "Radeon" in renderer or "Arc" in renderer else DeviceLimits().compute_units
