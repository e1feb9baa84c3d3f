"""Takes the place of `onnxruntime` in a script that makes an `InferenceSession` and runs it."""

import enum
import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .core.errors import ArgumentError
from .pipelines.model import Model, TensorInfo

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "SessionOptions",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

_PROVIDER = "GlinferExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}

GraphOptimizationLevel = enum.Enum(
    "GraphOptimizationLevel", "ORT_DISABLE_ALL ORT_ENABLE_BASIC ORT_ENABLE_EXTENDED ORT_ENABLE_ALL"
)
ExecutionMode = enum.Enum("ExecutionMode", "ORT_SEQUENTIAL ORT_PARALLEL")
GraphOptimizationLevel.__doc__ = ExecutionMode.__doc__ = "The values of a session option, which has no effect."


class SessionOptions:
    """Takes any attribute. They tune ONNX Runtime's own kernels and threads, so they have no effect here."""

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Has no effect."""


class NodeArg(NamedTuple):
    """An input or an output. Its `shape` has None for an open size, and its `type` is such as "tensor(float)"."""

    name: str
    shape: list[int | None]
    type: str


class ModelMetadata(NamedTuple):
    """`custom_metadata_map` holds the file's `metadata_props`."""

    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Runs on the GPU, whichever providers are named. The further options are those of `glinfer.Model`."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: object = None,
        provider_options: object = None,
        **options: Any,
    ) -> None:
        #: For `report()` and `close()`, and to call in a pipeline.
        self.model = Model(path_or_bytes, **options)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: object = None
    ) -> list[Any]:
        """The named outputs, or all of them. Arrays give arrays, and GpuTensors give GpuTensors with no wait."""
        names = [info.name for info in self.model.outputs]
        if unknown := [name for name in output_names or () if name not in names]:
            raise ArgumentError(f"expected names of outputs, among {names}, but got {unknown}")
        results = self.model(**input_feed)
        listed = [*results] if isinstance(results, tuple) else [results]
        return [listed[names.index(name)] for name in output_names] if output_names else listed

    def get_inputs(self) -> list[NodeArg]:
        """In the file's order."""
        return [*map(_node_arg, self.model.inputs)]

    def get_outputs(self) -> list[NodeArg]:
        """In the file's order."""
        return [*map(_node_arg, self.model.outputs)]

    def get_modelmeta(self) -> ModelMetadata:
        """What the file says about itself."""
        return ModelMetadata({key: value.decode(errors="replace") for key, value in self.model.metadata.items()})

    def get_providers(self) -> list[str]:
        """There is only glinfer's own."""
        return get_available_providers()


def get_available_providers() -> list[str]:
    """There is only glinfer's own."""
    return [_PROVIDER]


def get_device() -> str:
    """Always "GPU"."""
    return "GPU"


def set_default_logger_severity(severity: int) -> None:
    """Has no effect, as glinfer writes no log."""


def disable_telemetry_events() -> None:
    """Has no effect, as glinfer sends none."""


def _node_arg(info: TensorInfo) -> NodeArg:
    shape = [None if size < 0 else size for size in info.shape]
    return NodeArg(info.name, shape, f"tensor({_TYPE_NAMES.get(info.dtype.name, info.dtype.name)})")
