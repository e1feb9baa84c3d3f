"""What a device can do: all that the compiler knows about its target."""

import re
from dataclasses import dataclass
from typing import Any

from .errors import ArgumentError

#: "portable" stands for any GPU, and so is compiled for as a phone's. "desktop" covers software renderers too.
FAMILIES = ("portable", "desktop", "mali", "adreno", "videocore")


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
    #: Decides the costs by which tilings are ranked, and which kernels are used.
    family: str = "portable"
    #: The threads that run in lockstep.
    subgroup_size: int = 32
    #: Whether float16 arithmetic is faster: `mediump` on a phone, packed pairs on a desktop. float16 mode then uses it.
    float16_arithmetic: bool = False
    #: The multiplications of one dispatch. A driver may take a longer one for a hang: Panfrost does after 500 ms.
    max_dispatch_products: int = 1 << 29

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:
            raise ArgumentError(f"expected family to be one of {', '.join(FAMILIES)}, but got {self.family!r}")
        for name, value in vars(self).items():
            is_number = name not in ("family", "persistent_mapping", "float16_arithmetic")
            if is_number and not (isinstance(value, int) and value > 0):
                raise ArgumentError(f"expected {name} to be an integer above 0, but got {value!r}")

    @classmethod
    def of(cls, target: str) -> "DeviceLimits":
        """For a GPU that is not at hand, by a name such as "mali-g57", "adreno-630" or "videocore-6".

        It keeps to the minimums of ES 3.1 that a driver reports, so the plan still loads on any device.
        """
        if not (isinstance(target, str) and (traits := traits_of(target))):
            examples = "mali-g57, mali-g52, adreno-630, adreno-660 or videocore-6"
            raise ArgumentError(f"expected a Mali, Adreno or VideoCore GPU, such as {examples}, but got {target!r}")
        return cls(**traits)


def traits_of(gpu: str) -> dict[str, Any]:
    """The fields that no driver reports, from a GL_RENDERER or a target's name. Empty if it is no mobile GPU.

    The counts of compute units are typical ones, in units of about 32 multipliers.
    """
    name = gpu.lower()
    if mali := re.search(r"(?:mali|immortalis)\W*([gt])(\d+)", name):
        model = int(mali[2])
        lanes = 4 if mali[1] == "t" or model in (31, 51, 71, 72) else 8 if model in (52, 76) else 16
        return {"family": "mali", "subgroup_size": lanes, "compute_units": 4, "float16_arithmetic": True}
    if re.search(r"adreno\D*\d{3}|\bfd\d{3}\b", name):
        return {"family": "adreno", "subgroup_size": 64, "registers": 96, "float16_arithmetic": True}
    if re.search(r"videocore\W*(vi|[67])|\bv3d\b", name):
        slow = {"compute_units": 1, "max_dispatch_products": 1 << 28}
        return {"family": "videocore", "subgroup_size": 16, "registers": 56, **slow}
    return {}
