"""The array that a pipeline's function sees: a shape and a type, and operators that add ops to the trace."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..core.arrays import Array
from ..core.errors import ArgumentError
from ..delegate.runtime.tensors.handles import OpenGlBuffer, OpenGlTexture
from ..delegate.runtime.tensors.tensor import GpuTensor
from ..interpreter.graph import Shape, Tensor
from .dtypes import DType, narrowed, to_gpu_type
from .trace import active_trace, add_op, constant

#: NumPy's names for functions that the standard calls otherwise.
_STANDARD_NAMES = {
    "absolute": "abs",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
    "rint": "round",
}
#: What stands for NumPy's methods whose names the standard does not have.
_FOR_METHODS = {
    "cumsum": "xp.cumulative_sum(x, axis=…)",
    "dot": "xp.matmul(x, y)",
    "flatten": "xp.reshape(x, (-1,))",
    "ravel": "xp.reshape(x, (-1,))",
    "swapaxes": "xp.permute_dims(x, axes)",
    "transpose": "xp.permute_dims(x, axes)",
}


class ArrayView(NamedTuple):
    """NumPy's slices, transposes and reshapes share memory with their base, so a write to either shows in both."""

    base: "TracedArray"
    read: Callable[["TracedArray"], "TracedArray"]
    #: From the base and the view's new value to the base's new value.
    write: Callable[["TracedArray", "TracedArray"], "TracedArray"]
    #: A NumPy view with the same strides, which tells whether a reshape has to copy.
    layout: Array


def _namespace() -> Any:
    return importlib.import_module(".xp", __package__)  # late, because its functions make TracedArrays


def _method(name: str) -> Callable[..., "TracedArray"]:
    return lambda *arguments, **options: getattr(_namespace(), name)(*arguments, **options)


def _reduction(name: str) -> Callable[..., "TracedArray"]:
    """`numpy.sum(x)` calls `x.sum`, and passes None for the options that it was not given."""
    function = _method(name)

    def method(*arguments: Any, out: object = None, **options: Any) -> "TracedArray":
        if out is not None:
            raise ArgumentError(f"a traced array's {name} takes no `out`: use its result")
        return function(*arguments, **{key: value for key, value in options.items() if value is not None})

    return method


def _operators(name: str) -> tuple[Callable[[Any, Any], "TracedArray"], ...]:
    """The plain, the reflected and the in-place form."""
    function = _method(name)

    def in_place(self: "TracedArray", other: object) -> "TracedArray":
        result = function(self, other)
        if result.shape != self.shape or not np.can_cast(result.dtype, self.dtype, "same_kind"):
            raise ArgumentError(f"expected an in-place result that fits {self}, but got {result}: write x = x + y")
        if not self.is_mutable:
            return result
        self.assign(result.astype(self.dtype))
        return self

    return function, lambda self, other: function(other, self), in_place


class TracedArray:
    device = "gpu"

    def __init__(self, tensor: Tensor, view: ArrayView | None = None) -> None:
        self._tensor = tensor
        self._view = view
        self._base_tensor = view and view.base.tensor
        self._branch = (trace := active_trace()) and trace.branch
        #: False for a Python number or a NumPy scalar, which an in-place operator replaces and does not change.
        self.is_mutable = bool(tensor.shape)
        #: Is called after an assignment to its elements, or to those of a view of it.
        self.on_set_item: Callable[[], None] | None = view and view.base.on_set_item

    @property
    def tensor(self) -> Tensor:
        if self._view and self._view.base.tensor is not self._base_tensor:
            self._base_tensor = self._view.base.tensor
            self._tensor = self._view.read(TracedArray(self._base_tensor)).tensor
        return self._tensor

    @property
    def shape(self) -> Shape:
        if trace := active_trace():
            trace.measured.add(self._tensor)
        return self._tensor.shape

    @property
    def texel_bits(self) -> int | None:
        """For a texture, the bits of a channel, or 8 if those are floats. None for any other array."""
        return trace.texel_bits.get(self.tensor) if (trace := active_trace()) else None

    @property
    def dtype(self) -> DType:
        return self._tensor.dtype

    @property
    def ndim(self) -> int:
        return len(self._tensor.shape)

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    @property
    def layout(self) -> Array:
        """An array with the strides that NumPy would give this one. Its values mean nothing."""
        return self._view.layout if self._view else np.empty(self.shape, bool)

    @property
    def T(self) -> "TracedArray":
        return _method("permute_dims")(self, range(self.ndim)[::-1])

    @property
    def mT(self) -> "TracedArray":
        return _method("matrix_transpose")(self)

    def assign(self, value: "TracedArray") -> None:
        """`value` has this array's shape and type."""
        if self._branch is not ((trace := active_trace()) and trace.branch):
            raise ArgumentError(
                "a side of cond or a loop cannot change an array from outside it: change a copy, and return that"
            )
        if self._view:
            self._view.base.assign(self._view.write(self._view.base, value))
        else:
            self._tensor = value.tensor

    def known(self, advice: str) -> Array:
        """Its values, if they do not depend on an input."""
        if (data := self.tensor.data) is None:
            raise ArgumentError(f"{self} has no values until the GPU runs: {advice}")
        return data

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return _namespace()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        advice = (
            "call the functions of xp = x.__array_namespace__(), not those of NumPy, "
            "and index a NumPy array as xp.asarray(table)[x]"
        )
        return np.array(self.known(advice), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: object, **options: object) -> "TracedArray":
        """Serves `numpy_array + traced`, and calls such as `numpy.exp(traced)`."""
        name = _STANDARD_NAMES.get(ufunc.__name__, ufunc.__name__.replace("arc", "a"))
        if method != "__call__" or options:
            raise ArgumentError(
                f"NumPy cannot apply {ufunc.__name__} to a traced array in this way: use xp = x.__array_namespace__(), "
                "and make an array that is changed in place with xp.asarray"
            )
        return _method(name)(*inputs)

    def __bool__(self) -> bool:
        return bool(self.known("in place of `if`, write glinfer.cond(condition, if_true, if_false) or xp.where"))

    def _number(self) -> Any:
        return self.known(
            "a size, an axis or a Python number must be known while tracing. A number that is passed to a pipeline "
            "may change each frame, so give a fixed one as a default argument or with functools.partial"
        ).item()

    def __index__(self) -> int:
        return range(self._number()).stop

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("an array with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["TracedArray"]:
        return (self[i] for i in range(len(self)))

    def __repr__(self) -> str:
        return f"a traced {self.dtype} array of shape {self._tensor.shape}"

    def __getattr__(self, name: str) -> NoReturn:
        advice = f"write {_FOR_METHODS[name]}, with" if name in _FOR_METHODS else "use the functions of"
        raise AttributeError(f"a traced array has no {name!r}: {advice} xp = x.__array_namespace__()")

    def __round__(self, digits: int | None = None) -> NoReturn:
        raise ArgumentError("Python's round cannot take a traced array: write xp.round(x)")

    def reshape(self, *shape: Any) -> "TracedArray":
        return _method("reshape")(self, shape[0] if len(shape) == 1 else shape)

    def to_device(self, device: object, /, *, stream: object = None) -> "TracedArray":
        if device != self.device:
            raise ArgumentError(f"expected the device {self.device!r}, but got {device!r}: return the array instead")
        return self

    def copy(self) -> "TracedArray":
        return TracedArray(self.tensor)

    __getitem__, __setitem__ = _method("_get_item"), _method("_set_item")
    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __pow__, __rpow__, __ipow__ = _operators("pow")
    __matmul__, __rmatmul__, __imatmul__ = _operators("matmul")
    __and__, __rand__, __iand__ = _operators("bitwise_and")
    __or__, __ror__, __ior__ = _operators("bitwise_or")
    __xor__, __rxor__, __ixor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _operators("bitwise_right_shift")
    __lt__, __le__, __gt__, __ge__ = map(_method, ("less", "less_equal", "greater", "greater_equal"))
    __eq__, __ne__ = map(_method, ("equal", "not_equal"))  # type: ignore[assignment]
    __neg__, __pos__, __abs__, __invert__ = map(_method, ("negative", "positive", "abs", "bitwise_invert"))
    # The standard has these only as functions, but NumPy's users write them as methods.
    astype, clip = map(_method, ("astype", "clip"))
    sum, mean, min, max = map(_reduction, ("sum", "mean", "min", "max"))
    any, all, argmin, argmax = map(_reduction, ("any", "all", "argmin", "argmax"))


def traced(value: Any, dtype: Any = None) -> TracedArray:
    """A number or a NumPy array becomes a constant, and a list that holds traced arrays is stacked."""
    if not isinstance(value, TracedArray):
        _refuse_gl_objects(value)
        if not holds_traced(value):
            return TracedArray(constant(to_gpu_type(value, dtype)))
        value = _method("stack")(value)
    array: TracedArray = value
    return array if dtype is None or array.dtype == narrowed(dtype) else apply("CAST", array, dtype=narrowed(dtype))


def _refuse_gl_objects(value: object) -> None:
    """NumPy would download a GpuTensor, and its values at that moment would become a constant."""
    if isinstance(value, GpuTensor | OpenGlTexture | OpenGlBuffer):
        kind = "GpuTensor" if isinstance(value, GpuTensor) else type(value).__name__
        raise ArgumentError(f"a pipeline reads GL objects only as its arguments: pass this {kind} in")
    for item in value if isinstance(value, list | tuple) else ():
        _refuse_gl_objects(item)


def holds_traced(value: object) -> bool:
    return isinstance(value, TracedArray) or (isinstance(value, list | tuple) and any(map(holds_traced, value)))


def apply(kind: str, *operands: Any, dtype: Any = None, **options: object) -> TracedArray:
    """The result of an op. By default it has the type of the first operand."""
    return apply_with_results(kind, operands, [traced(operands[0]).dtype if dtype is None else dtype], **options)[0]


def apply_with_results(kind: str, operands: Any, dtypes: list[Any], **options: object) -> list[TracedArray]:
    outputs = [Tensor(0, "", (), np.dtype(dtype)) for dtype in dtypes]
    add_op(kind, [traced(operand).tensor for operand in operands], outputs, **options)
    return [TracedArray(tensor) for tensor in outputs]


def ints(values: Any) -> TracedArray:
    """For an operand such as a shape or a list of axes, which may be empty."""
    return TracedArray(Tensor(0, "", (), np.dtype(np.int32)).hold_sizes(values))
