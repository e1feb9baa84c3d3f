"""A file laid out in LiteRT's structs, as LiteRT would show it to a delegate."""

import re
import struct
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from ...core.arrays import Array
from ...core.errors import ModelError
from ...interpreter.graph import Options
from ...interpreter.readers.tflite.constants import read_sparsity
from ...interpreter.readers.tflite.flatbuffer import Source, Table
from ...interpreter.readers.tflite.reader import buffer_data, builtin_code, builtin_options, custom_options
from ...interpreter.readers.tflite.slots import CODE, MODEL, OPERATOR, QUANTIZATION, SUBGRAPH, TENSOR
from ...native import ffi, lib
from .abi import address_of

_ROWS = re.findall(
    r'OPTIONS\((\w+), (\d+), "(.+)",\s+(.+)\)',
    files("glinfer.native").joinpath("plugin/litert_options.def").read_text("utf-8"),
)
#: By builtin code: the op's name, and the letter and the name of each field of its struct of options.
OPTION_LAYOUTS = {
    int(code): (kind, [*zip(letters, names.split(), strict=True)]) for kind, code, letters, names in _ROWS
}
#: The length of the arrays in RESHAPE's and SQUEEZE's structs.
_MOST_AXES = 8
_SCHEMA_FLOAT32, _SCHEMA_FLOAT16, _SCHEMA_FLOAT64 = 0, 1, 10


def _litert_type(schema_type: int) -> int:
    """The two enums have the same order, except that LiteRT's starts with "no type" and has float16 later."""
    moved = {_SCHEMA_FLOAT32: lib.kTfLiteFloat32, _SCHEMA_FLOAT16: lib.kTfLiteFloat16}
    return int(moved.get(schema_type, schema_type + (schema_type >= _SCHEMA_FLOAT64)))


class Mirror:
    """The structs last as long as it does. It fills in only the fields that a fingerprint reads."""

    def __init__(self, content: bytes) -> None:
        #: cffi frees memory with its Python object, whatever points to it.
        self._memory: list[Any] = []
        try:
            root = Table(Source(content), 0)
            self._buffers = [buffer_data(table) for table in root.tables(MODEL.buffers)]
            self._registrations = [self._registration(table) for table in root.tables(MODEL.operator_codes)]
            #: A `gi_litert_graph *` for each.
            self.subgraphs = [self.subgraph(table) for table in root.tables(MODEL.subgraphs)]
        except (struct.error, IndexError):
            # The reader stops at a subgraph's first unsupported op, so it has not checked the later ones.
            raise ModelError("the model is damaged: an op or a tensor refers to something that it lacks") from None

    def _new(self, c_type: str, value: object) -> Any:
        self._memory.append(ffi.new(c_type, value))
        return self._memory[-1]

    def _bytes(self, data: bytes | Array) -> Any:
        self._memory.append(ffi.from_buffer(data))
        return self._memory[-1]

    def _ints(self, values: Sequence[int] | Array) -> Any:
        return ffi.cast("TfLiteIntArray *", self._bytes(np.array([len(values), *values]).astype(np.int32)))

    def _registration(self, code: Table) -> Any:
        name = self._new("char[]", code.blob(CODE.custom_code))
        return self._new("TfLiteRegistration *", {"builtin_code": builtin_code(code), "custom_name": name})

    def subgraph(self, table: Table) -> Any:
        tensors = self._new("TfLiteTensor[]", [self._tensor(each) for each in table.tables(SUBGRAPH.tensors)])
        ops = self._new("gi_litert_op[]", [self._op(each) for each in table.tables(SUBGRAPH.operators)])
        outputs = self._ints(table.numbers(SUBGRAPH.outputs))
        return self._new("gi_litert_graph *", [tensors, len(tensors), ops, len(ops), outputs])

    def _tensor(self, table: Table) -> dict[str, Any]:
        fields = {
            "type": _litert_type(table.number(TENSOR.type, "b")),
            "name": self._new("char[]", table.blob(TENSOR.name)),
            "dims": self._ints(table.numbers(TENSOR.shape)),
            "is_variable": bool(table.number(TENSOR.is_variable, "B")),
        }
        if (buffer := table.number(TENSOR.buffer, "I")) and (data := self._buffers[buffer]).size:
            fields |= {"allocation_type": lib.kTfLiteMmapRo, "data": self._bytes(data), "bytes": data.size}
        if quantization := table.table(TENSOR.quantization):
            fields["quantization"] = self._quantization(quantization)
        if sparsity := table.table(TENSOR.sparsity):
            fields["sparsity"] = self._sparsity(read_sparsity(sparsity))
        return fields

    def _quantization(self, table: Table) -> tuple[int, Any]:
        """From blockwise on, the schema and LiteRT give the kinds the same numbers."""
        kind, details = table.number(QUANTIZATION.details_type, "B"), table.table(QUANTIZATION.details)
        if kind >= lib.kTfLiteBlockwiseQuantization:
            blocks = [details.number(slot) for slot in range(3)] if details else []
            return kind, self._new("TfLiteBlockwiseQuantization *", blocks)
        if not table.length(QUANTIZATION.scale):
            return 0, ffi.NULL
        scales = ffi.cast("TfLiteFloatArray *", self._ints(table.array(QUANTIZATION.scale, "<i4")))
        fields = [scales, self._ints(table.array(QUANTIZATION.zero_point, "<i8")), table.number(QUANTIZATION.axis)]
        return lib.kTfLiteAffineQuantization, self._new("TfLiteAffineQuantization *", fields)

    def _sparsity(self, sparsity: dict[str, Any]) -> Any:
        levels = [
            {name: value if isinstance(value, int) else self._ints(value) for name, value in level.items()}
            for level in sparsity["dim_metadata"]
        ]
        order, blocked = self._ints(sparsity["traversal_order"]), self._ints(sparsity["block_map"])
        return self._new(
            "TfLiteSparsity *", [order, blocked, self._new("TfLiteDimensionMetadata[]", levels), len(levels)]
        )

    def _op(self, table: Table) -> tuple[Any, Any]:
        registration, custom = self._registrations[table.number(OPERATOR.code, "I")], custom_options(table)
        fields = {
            "inputs": self._ints(table.numbers(OPERATOR.inputs)),
            "outputs": self._ints(table.numbers(OPERATOR.outputs)),
            "intermediates": self._ints(table.numbers(OPERATOR.intermediates)),
            "custom_initial_data": self._bytes(custom),
            "custom_initial_data_size": len(custom),
        }
        if registration.builtin_code in OPTION_LAYOUTS:
            kind, layout = OPTION_LAYOUTS[registration.builtin_code]
            fields["builtin_data"] = self._options(layout, builtin_options(kind, table))
        return self._new("TfLiteNode *", fields), registration

    def _options(self, layout: list[tuple[str, str]], options: Options) -> Any:
        """`struct` aligns the fields as C does. LiteRT leaves them all zero if the file has no table of options."""
        fields = [self._field(letter, options.get(name)) for letter, name in layout]
        packed = struct.pack("".join(codes for codes, _ in fields), *(v for _, values in fields for v in values))
        return self._new("char[]", packed)

    def _field(self, letter: str, value: Any) -> tuple[str, list[Any]]:
        """Its codes for `struct`, and their values. `native/plugin/litert_options.def` explains the letters."""
        match letter:
            case "p":
                return "i", [0 if value is None else value + 1]
            case "t":
                return "i", [0 if value is None else _litert_type(value)]
            case "s":
                return "P", [address_of(self._new("char[]", value or b""))]
            case "l":
                sizes = [*(value or ())]
                return f"{_MOST_AXES}ii", [*(sizes + [0] * _MOST_AXES)[:_MOST_AXES], len(sizes)]
            case "v":
                return "iP", [len(value or ()), address_of(self._new("float[]", value or ()))]
            case "b":
                return "PN", [address_of(self._bytes(bytes(value or ()))), len(value or ())]
        return letter, [value or 0]
