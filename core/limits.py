"""What a device can do: all that the compiler knows about its target."""

import re
from dataclasses import dataclass
from typing import Any

from .errors import ArgumentError

#: "portable" stands for any GPU, and so is compiled for as a phone's. "desktop" covers software renderers too.
#: "integrated" is a GPU of Intel's or AMD's that shares the processor's memory.
FAMILIES = ("portable", "desktop", "integrated", "mali", "adreno", "videocore")
#: These have half the registers of an Adreno 630, and a work group takes more waves, which all have to fit at once.
SMALL_ADRENOS = (605, 608, 610, 612, 613, 702)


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
        """For a GPU that is not at hand, by a name such as "mali-g57", "adreno-630" or "intel-iris-xe".

        It keeps to the minimums of ES 3.1 that a driver reports, so the plan still loads on any device.
        """
        if not (isinstance(target, str) and (traits := traits_of(target))):
            examples = "mali-g57, adreno-660, videocore-6, intel-uhd, intel-iris-xe or radeon-780m"
            raise ArgumentError(f"expected a mobile or integrated GPU, such as {examples}, but got {target!r}")
        return cls(**traits)


def traits_of(gpu: str) -> dict[str, Any]:
    """The fields that no driver reports, from a GL_RENDERER or a target's name. Empty for an unknown or discrete GPU.

    The counts of compute units are typical ones, in units of about 32 multipliers on a phone, and of 128 on a laptop.
    """
    name = gpu.lower()
    if mali := re.search(r"(?:mali|immortalis)\W*([gt])(\d+)", name):
        model = int(mali[2])
        lanes = 4 if mali[1] == "t" or model in (31, 51, 71, 72) else 8 if model in (52, 76) else 16
        return {"family": "mali", "subgroup_size": lanes, "compute_units": 4, "float16_arithmetic": True}
    if adreno := re.search(r"(?:adreno\D*|\bfd(?=\d{3}\b))(\d{3})", name):
        registers = 52 if int(adreno[1]) in SMALL_ADRENOS else 120
        return {"family": "adreno", "subgroup_size": 64, "registers": registers, "float16_arithmetic": True}
    if re.search(r"videocore\W*(vi|[67])|\bv3d\b", name):
        slow = {"compute_units": 1, "max_dispatch_products": 1 << 28}
        return {"family": "videocore", "subgroup_size": 16, "registers": 56, **slow}
    return _integrated_traits(re.sub(r"\((r|tm)\)", "", name))


def _integrated_traits(name: str) -> dict[str, Any]:
    """Intel's discrete cards are an Arc with a letter and a number. Only the chip's name tells some of AMD's apart."""
    shared = {"family": "integrated", "max_dispatch_products": 1 << 32}
    if "intel" in name and not re.search(r"\barc\W+(pro\W+)?[ab]\d|\b(dg[12]|bmg)\b", name):
        units = 6 if re.search(r"\b(iris|xe|arc)\b", name) else 3
        return {**shared, "subgroup_size": 16, "registers": 96, "compute_units": units}
    is_apu = re.search(r"radeon\W+(graphics|(rx\W+)?vega\W+(\d|1[01])\b|\d{3}m\b|8\d{3}s\b)|vangogh", name)
    if is_apu and not re.search(r"navi|polaris|vega[12]0|gfx110[0-2]|gfx120", name):
        return {**shared, "subgroup_size": 64, "registers": 128, "compute_units": 6}
    return {}
