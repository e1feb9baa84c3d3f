"""`load_delegate`, for glinfer's interpreter and for LiteRT's."""

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ...core.errors import ArgumentError, DeviceError
from ...interpreter.graph.limits import ModelLimits
from ...interpreter.readers.container import Content, load

if TYPE_CHECKING:
    from ..runtime.gpu_delegate import GpuDelegate


class _NotLoaded(DeviceError, ValueError):
    """Scripts catch the ValueError of LiteRT's `load_delegate`, and go on with the CPU."""


def load_delegate(
    library: str | os.PathLike[str] | None = None,
    options: Mapping[str, object] | None = None,
    *,
    model: str | os.PathLike[str] | Content | None = None,
    **settings: Any,
) -> "GpuDelegate":
    """A `GpuDelegate`, made with `settings`. With `model`, a path or bytes, LiteRT's own `Interpreter` takes it too.

    `library` and `options` are for scripts that load another vendor's delegate. No library is opened: the script gets
    glinfer's delegate in its place, and a warning.

    For LiteRT it decides at the file's own shapes which subgraphs to take, and compiles again after a resize. A model
    that cannot run until its open sizes are given is taken, and any op that the GPU then refuses runs in NumPy.
    """
    if library is None and options is not None:
        raise ArgumentError(f"expected settings as keywords, as in precision='float16', but got options={options!r}")
    if library is not None and str(library).endswith((".tflite", ".task")):
        raise ArgumentError(f"expected a delegate's library, but got a model: pass model={str(library)!r}")
    path, content = (None, model) if isinstance(model, bytes | bytearray | memoryview) else (model, None)
    from .delegate import LiteRtDelegate  # only now, so that importing glinfer needs no GL

    try:
        delegate = LiteRtDelegate(None if model is None else load(path, content, None, ModelLimits()), **settings)
    except DeviceError as error:
        raise _NotLoaded(str(error)) from error
    if library is not None:
        warnings.warn(f"glinfer's GPU delegate is used in place of {str(library)!r}", RuntimeWarning, stacklevel=2)
    return delegate
