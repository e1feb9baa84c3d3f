"""Compiled signatures as a plan file: for one device, or by default with a version for each family of GPU."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import version

from ...core.limits import SMALL_ADRENOS, DeviceLimits
from ...core.plan import ARENA, Buffer, Plan, Slot
from ...core.plan_families import GpuFamily, families_to_bytes
from ...core.plan_format import to_bytes
from .pools import PoolRange, pool_constants
from .settings import Settings

#: What NVIDIA's driver reports, with the multiprocessors of the card that the tilings are fitted on. A dispatch stays
#: short enough for the smallest card.
_NVIDIA = DeviceLimits(
    max_invocations=1024,
    max_storage_blocks=16,
    max_shared_bytes=48 << 10,
    max_block_bytes=(1 << 31) - 1,
    max_loop_iterations=1 << 24,
    compute_units=132,
    registers=255,
    family="desktop",
    max_dispatch_products=1 << 35,
)


def _families(half: bool) -> list[GpuFamily]:
    nvidia = GpuFamily(_NVIDIA, ("NVIDIA", "GeForce", "Quadro", "Tesla"), ("GL_NV_gpu_shader5",))
    # Mesh shaders came with the generation whose float16 is fast.
    pairs = nvidia._replace(
        limits=replace(_NVIDIA, float16_arithmetic=True), extensions=("GL_NV_gpu_shader5", "GL_NV_mesh_shader")
    )
    not_small = (f"!{name}{model}" for name in ("Adreno (TM) ", "FD") for model in SMALL_ADRENOS)
    return [
        pairs if half else nvidia,
        GpuFamily(DeviceLimits.of("mali-g57"), ("Mali-G", "Immortalis")),
        GpuFamily(DeviceLimits.of("adreno-660"), ("Adreno", "FD6", "FD7", *not_small)),
        # Intel's registers, in work groups that fill AMD's waves. It suits their discrete cards better than a phone's.
        GpuFamily(replace(DeviceLimits.of("intel-iris-xe"), subgroup_size=64), ("Intel", "Radeon", "AMD")),
    ]


def plan_file(compile_for: Callable[[Settings], Sequence[Plan]], settings: Settings, *, for_any_gpu: bool) -> bytes:
    """`compile_for` gives the signatures. With `for_any_gpu`, the limits of `settings` are those of the fallback."""
    if not for_any_gpu:
        return to_bytes(*joined(compile_for(settings), settings))

    def version_for(limits: DeviceLimits) -> Sequence[Plan]:
        own = replace(settings, limits=limits, keeps_packings=True, cache_dir=None)
        plans = joined(compile_for(own), own)
        for buffer in (buffer for plan in plans for buffer in plan.buffers if buffer.packings):
            buffer.data = None  # or the host would hold the weights once for each family
        return plans

    portable = version_for(settings.limits)
    return families_to_bytes([(each, version_for(each.limits)) for each in _families(settings.half)], portable)


def joined(signatures: Sequence[Plan], settings: Settings) -> Sequence[Plan]:
    """The signatures share one arena. Weights, variables and other buffers of one name are stored once."""
    arenas = [buffer for plan in signatures for buffer in plan.buffers if buffer.name == ARENA]
    largest = max((arena.size for arena in arenas), default=0)
    for arena in arenas:
        arena.size = largest
    named: dict[tuple[str, int], Buffer] = {}
    places: dict[str, PoolRange] = {}
    for plan in signatures:
        places |= pool_constants(plan, places)
        shared: dict[Buffer | Slot, Buffer | Slot] = {
            buffer: named.setdefault((buffer.name, buffer.size), buffer) for buffer in plan.buffers if buffer.name
        }
        plan.steps = [step.moved_to(shared) for step in plan.steps]
        plan.loop_budget = settings.limits.max_loop_iterations
        plan.metadata |= {"glinfer version": version("glinfer"), "precision": "float16" if settings.half else "float32"}
    return signatures
