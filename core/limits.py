"""What a device can do: all that the compiler knows about its target."""

from dataclasses import dataclass

from .errors import ArgumentError


@dataclass(frozen=True, kw_only=True)
class DeviceLimits:
    """The defaults are the minimums of OpenGL ES 3.1, so `DeviceLimits()` describes any device."""

    max_invocations: int = 128
    max_storage_blocks: int = 4
    max_shared_bytes: int = 16 * 1024
    max_block_bytes: int = 1 << 27
    max_groups: int = 65535
    #: Iterations an invocation may make, all loops together. llvmpipe silently ends loops past 65,535.
    max_loop_iterations: int = 65535
    #: How many work groups can run side by side, roughly: the card's multiprocessors.
    compute_units: int = 8
    #: Floats that an invocation can hold before the driver spills them to memory.
    registers: int = 64
    #: Host copies through buffers that stay mapped.
    persistent_mapping: bool = False

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name != "persistent_mapping" and not (isinstance(value, int) and value > 0):
                raise ArgumentError(f"expected {name} to be an integer above 0, but got {value!r}")
