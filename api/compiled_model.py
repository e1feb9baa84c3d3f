"""Takes the place of `ai_edge_litert.compiled_model`, the interface of LiteRT 2."""

from .delegate.litert.compiled_model import CompiledModel
from .delegate.litert.options import CpuOptions, GpuOptions, HardwareAccelerator, Options
from .delegate.litert.tensor_buffer import TensorBuffer

__all__ = ["CompiledModel", "CpuOptions", "GpuOptions", "HardwareAccelerator", "Options", "TensorBuffer"]
