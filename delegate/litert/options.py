"""LiteRT 2's options for a `CompiledModel`."""

import enum
from dataclasses import dataclass, field


class HardwareAccelerator(enum.IntFlag):
    """Where a model may run. glinfer has no NPU, so that flag counts only beside another."""

    CPU = 1
    GPU = 2
    NPU = 4


@dataclass
class CpuOptions:
    """These tune LiteRT's own kernels. They are accepted, and have no effect."""

    num_threads: int = 0
    kernel_mode: object = None
    enable_ynnpack: bool = False
    xnnpack_flags: int | None = None
    xnnpack_weight_cache_path: str = ""


@dataclass
class GpuOptions:
    """These tune LiteRT's own accelerator. They are accepted, and have no effect: glinfer computes in float32."""

    enforce_f32: bool = False
    constant_tensor_sharing: bool = False
    infinite_float_capping: bool = False
    benchmark_mode: bool = False
    allow_src_quantized_fc_conv_ops: bool = False
    hint_waiting_for_completion: bool = False


@dataclass
class Options:
    """Only `hardware_accelerators` has an effect."""

    hardware_accelerators: HardwareAccelerator = HardwareAccelerator.CPU
    cpu_options: CpuOptions = field(default_factory=CpuOptions)
    gpu_options: GpuOptions = field(default_factory=GpuOptions)

    @classmethod
    def create(cls) -> "Options":
        """The defaults."""
        return cls()
