"""Values that are known at compile time."""

from collections.abc import Sequence

import numpy as np

from ....core.arrays import Array
from ....core.sizes import Symbol
from .expressions import FLOAT, INT, ElementType
from .value import Value

#: The types that a shader can load and widen. A constant of any other is converted to the widest of its kind.
STORAGE_TYPES = tuple(map(np.dtype, ("float32", "float16", "int32", "int8", "uint8")))


class Constant(Value):
    """The type of `data` is its storage type: a table of bytes stays bytes on the GPU, and is widened as it is read."""

    #: Several dispatches or plans may read it, so it gets a buffer of its own. The `constants` pass sets this.
    is_shared = False
    #: For a single number: whether it follows from the input's size, and whether it is a quantisation parameter.
    is_size = is_parameter = False
    #: That number, if it is a symbol.
    symbol: int | None = None

    def __init__(self, data: Array, type: ElementType | None = None, *, is_int4: bool = False) -> None:
        """Quantised weights are int8 `data` of the type FLOAT. With `is_int4` the GPU stores two in a byte."""
        super().__init__(data.shape, type or (FLOAT if data.dtype.kind == "f" else INT))
        if data.dtype not in STORAGE_TYPES:
            data = data.astype(np.uint8 if data.dtype.kind == "b" else np.int32 if self.is_int else np.float32)
        self.data = data.reshape(self.shape)
        self.is_int4 = is_int4

    @property
    def storage_type(self) -> str:
        return "int4" if self.is_int4 else self.data.dtype.name

    @property
    def bits(self) -> int:
        """Of one stored element."""
        return 4 if self.is_int4 else 8 * self.data.itemsize

    @property
    def is_quantised(self) -> bool:
        """Whether it is stored as integers and read as floats. Whatever reads it applies the scales."""
        return not self.is_int and self.data.dtype.kind == "i"

    def with_data(self, data: Array, shape: Sequence[int] | None = None) -> "Constant":
        """A constant of the same types, for a part or another arrangement of this one's data.

        `shape` is that of the data, with the symbols that NumPy does not keep.
        """
        result = Constant(data, self.type, is_int4=self.is_int4)
        result.is_shared, result.is_size, result.shape = self.is_shared, self.is_size, tuple(shape or result.shape)
        result.symbol = self.symbol
        return result

    def splat(self) -> str:
        """GLSL for a slice with its one number in every lane."""
        return self.literal(
            self.data.item() if self.symbol is None else self.symbol,
            is_size=self.is_size,
            is_parameter=self.is_parameter,
        )

    def attributes(self) -> str:
        return f"{self.data.item():g}" if self.size == 1 else self.storage_type + ", shared" * self.is_shared


def quantised_weights(data: Array) -> Constant:
    """From int8 data. Four bits are enough if all of it lies from -8 to 7, whichever type the file names."""
    is_int4 = all(part.min() >= -8 and part.max() <= 7 for part in (data.flat[:256], data))  # a few rule out most
    return Constant(data, FLOAT, is_int4=is_int4)


def constant(data: float | Sequence[float] | Array) -> Constant:
    result = Constant(np.asarray(data))
    if isinstance(data, Symbol):
        result.is_size, result.symbol = True, data
    return result


def counting(size: int, later_axes: int = 0) -> Constant:
    """0 to size - 1, along an axis that has this many after it."""
    numbers = Constant(np.arange(size, dtype=np.int32))
    return numbers.with_data(numbers.data.reshape(shape := (size, *[1] * later_axes)), shape)
