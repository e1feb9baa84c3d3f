"""What the reader takes from the generated bindings: the names of ops and types, and the ops' options."""

import functools
import re
import struct
from typing import Any

import numpy as np
import tflite

from ....core.errors import ModelError
from ...graph import Options
from .flatbuffer import Table


def _names(enum: type) -> dict[int, str]:
    return {number: name for name, number in vars(enum).items() if not name.startswith("_")}


OP_NAMES = _names(tflite.BuiltinOperator)
TYPE_NAMES = _names(tflite.TensorType)

#: The types that ops compute with. INT4 constants are unpacked as they are read. A RESOURCE holds a Python object.
_DTYPES: dict[str, np.dtype[Any]] = {"INT4": np.dtype(np.int8), "RESOURCE": np.dtype(object)} | {
    name: np.dtype(name.lower())
    for name in TYPE_NAMES.values()
    if name not in ("INT4", "RESOURCE", "STRING", "VARIANT", "BFLOAT16")
}
_NEWER_TYPES = {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"}
#: What the details of a tensor of another type say. The rest are int8, as in LiteRT.
_STAND_INS = {"STRING": "S1", "VARIANT": "object", "BFLOAT16": "uint16", "UINT4": "uint8"}

#: The schema has two unions of option tables. For each table: which union, and its number there.
_TABLES = {
    name.lower(): (name, union, number)
    for union, enum in enumerate((tflite.BuiltinOptions, tflite.BuiltinOptions2))
    for number, name in _names(enum).items()
}
#: The ops whose table is not named after them.
_TABLE_OF = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), "Pool2D"),
    **dict.fromkeys(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"), "Reducer"),
    "CONV_3D_TRANSPOSE": "Conv3D",
    "L2_NORMALIZATION": "L2Norm",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
}


class NotSupported(ModelError):
    """It stops only the subgraphs that need it."""


def type_name(tensor_type: int) -> str:
    """Of one of the schema's TensorTypes."""
    return TYPE_NAMES.get(tensor_type) or _NEWER_TYPES.get(tensor_type, f"number {tensor_type}")


def dtype_of(name: str) -> np.dtype[Any]:
    return _DTYPES[name] if name in _DTYPES else np.dtype(_STAND_INS.get(name, "int8"))


def check_type(name: str) -> None:
    if name not in _DTYPES:
        raise NotSupported(f"tensors of type {name} are not supported")


@functools.lru_cache(256)
def options_table(kind: str) -> tuple[str, int, int] | None:
    """The table that holds this op's options: its name, its union (0 or 1), and its number in that union."""
    return _TABLES.get(_TABLE_OF.get(kind, kind.replace("_", "")).lower() + "options")


def read_options(name: str, table: Table) -> Options:
    reader = getattr(tflite, name)()
    reader.Init(table.source.content, table.position)
    options = Options()
    for key, getter, is_vector in _fields(name):
        try:
            value = getter(reader)
        except (struct.error, TypeError, ValueError) as error:
            raise ModelError(f"the model is damaged: {name}.{key} lies outside the file") from error
        if isinstance(value, bytes | np.ndarray):
            table.source.spend(len(value))
        if is_vector:
            value = () if isinstance(value, int) else tuple(value.tolist())  # an absent vector comes as 0
        options[key] = value
    return options


@functools.cache
def _fields(table: str) -> list[tuple[str, Any, bool]]:
    """Each field of a generated table class: its name in snake case, its getter, and whether it is a vector."""
    members = vars(getattr(tflite, table))
    helpers = re.compile(r"^_|^Init$|^GetRootAs|(BufferHasIdentifier|AsNumpy|Length|IsNone)$")
    return [
        (re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower(), members.get(name + "AsNumpy", get), name + "AsNumpy" in members)
        for name, get in members.items()
        if not helpers.search(name)
    ]
