"""Takes the place of `ai_edge_litert.compiled_model`, the interface of LiteRT 2.

`CPU`, the default accelerator, is NumPy. `GPU` is a `GpuDelegate` in float32, with NumPy for the ops that it refuses,
as `is_fully_accelerated` tells. With both, a machine with no GL driver uses NumPy. `NPU` alone is refused.
`CpuOptions`, `GpuOptions` and `environment` have no effect, and there is no `Environment` class.

`create_from_host_memory` always shares the array's memory, where LiteRT copies one that is not aligned to 64 bytes. The
shapes of output buffers follow a resize at once. An output whose size depends on data needs a buffer that is large
enough, from `create_from_host_memory`.
"""

from .delegate.litert.compiled_model import CompiledModel
from .delegate.litert.options import CpuOptions, GpuOptions, HardwareAccelerator, Options
from .delegate.litert.tensor_buffer import TensorBuffer

__all__ = ["CompiledModel", "CpuOptions", "GpuOptions", "HardwareAccelerator", "Options", "TensorBuffer"]
