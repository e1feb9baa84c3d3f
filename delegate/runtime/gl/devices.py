"""The devices on which a headless context can be made."""

from dataclasses import dataclass

from ....core.errors import DeviceError
from ....core.limits import DeviceLimits
from ....native import create, lib
from .context import Context


@dataclass(frozen=True)
class Device:
    """A GPU or a software renderer, with its driver's `GL_RENDERER` and `GL_VERSION`."""

    #: For `Context.headless(device=...)`.
    index: int
    renderer: str
    version: str
    is_software: bool
    limits: DeviceLimits


def list_devices() -> list[Device]:
    """The devices that offer OpenGL ES 3.1 or OpenGL 4.3."""
    devices = []
    for index in range(create("int", lib.gi_count_devices)):
        try:
            context = Context.headless(index)
        except DeviceError:
            continue
        devices.append(Device(index, context.renderer, context.driver.version, context.is_software, context.limits))
        context.close()
    return devices
