"""List the devices that can run models."""

import argparse
import dataclasses

from ..core.errors import DeviceError
from .terminal import Result, table


def add_options(parser: argparse.ArgumentParser) -> None:
    """It has only those of every command."""


def execute(options: argparse.Namespace) -> Result:
    from ..delegate.runtime.gl.devices import list_devices

    if not (devices := list_devices()):
        raise DeviceError(
            "expected a device with OpenGL ES 3.1 or OpenGL 4.3, but found none: install a GPU driver, or Mesa"
        )
    return {"devices": [dataclasses.asdict(device) for device in devices]}


def show(result: Result) -> list[str]:
    return table(
        (device["index"], "software" if device["is_software"] else "GPU", device["renderer"], device["version"])
        for device in result["devices"]
    )
