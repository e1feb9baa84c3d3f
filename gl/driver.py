"""What the current context's driver is, and what it can do."""

import ctypes
from dataclasses import dataclass
from functools import cached_property

from ..core.limits import DeviceLimits
from .api import GL, clear_errors

_SOFTWARE = ("llvmpipe", "softpipe", "SwiftShader", "Software")
_SM_COUNT_NV = 0x933B
#: A plan's step binds no more.
_MAX_RANGES = 16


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
    def identity(self) -> str:
        """Differs wherever a program binary or a timing would not carry over."""
        return f"{self.renderer}\0{self.version}"


def describe_driver() -> Driver:
    clear_errors()
    renderer, version = (GL.glGetString(name).decode(errors="replace") for name in (GL.GL_RENDERER, GL.GL_VERSION))
    extensions = frozenset(GL.glGetStringi(GL.GL_EXTENSIONS, i).decode() for i in range(_integer(GL.GL_NUM_EXTENSIONS)))
    is_software = any(name in renderer for name in _SOFTWARE)
    return Driver(renderer, version, is_software, extensions, _limits(extensions, is_software))


def _limits(extensions: frozenset[str], is_software: bool) -> DeviceLimits:
    least = DeviceLimits()
    is_nvidia = "GL_NV_gpu_shader5" in extensions
    return DeviceLimits(
        max_invocations=min(
            _integer(GL.GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS), _along_x(GL.GL_MAX_COMPUTE_WORK_GROUP_SIZE)
        ),
        max_storage_blocks=min(_integer(GL.GL_MAX_COMPUTE_SHADER_STORAGE_BLOCKS), _MAX_RANGES),
        max_shared_bytes=_integer(GL.GL_MAX_COMPUTE_SHARED_MEMORY_SIZE),
        max_block_bytes=min(_integer(GL.GL_MAX_SHADER_STORAGE_BLOCK_SIZE), (1 << 31) - 1),
        max_groups=_along_x(GL.GL_MAX_COMPUTE_WORK_GROUP_COUNT),
        max_loop_iterations=least.max_loop_iterations if is_software else 1 << 24,
        compute_units=_integer(_SM_COUNT_NV) if "GL_NV_shader_thread_group" in extensions else least.compute_units,
        registers=255 if is_nvidia else least.registers,
        persistent_mapping=not extensions.isdisjoint({"GL_EXT_buffer_storage", "GL_ARB_buffer_storage"}),
        half_arithmetic=is_nvidia,
    )


def _integer(name: int) -> int:
    value = (ctypes.c_int64 * 1)()
    GL.glGetInteger64v(name, value)
    return int(value[0])


def _along_x(name: int) -> int:
    value = (ctypes.c_int * 1)()
    GL.glGetIntegeri_v(name, 0, value)
    return int(value[0])
