"""A GL object together with what it holds, and copies between two of them."""

import math
import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ....converters.formats import Format, Scaling, Shape, bhwc, make_format
from ....converters.object_def import DATA_TYPES, DTYPES, FLOATS, DataLayout, DataType, ObjectDef, ObjectType
from ....converters.texture_formats import TEXTURE_EXTERNAL_OES
from ....core.arrays import Array
from ....core.errors import ArgumentError, ExportError
from ....core.rounding import check_rounding
from ..gl.context import Context, context_for, default_context
from . import dlpack
from .handles import Object, OpenGlTexture, allocation_of, type_of, whole_number
from .new_objects import new_object
from .running import convert_object
from .ties import Ties, count_traffic

#: True while a pipeline's function is traced. A value that was downloaded then would become a constant of its plan.
is_tracing: ContextVar[bool] = ContextVar("is_tracing", default=False)


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[["GpuTensor", object], Any]:
    def method(self: "GpuTensor", other: object) -> Any:
        if isinstance(other, Real | np.bool_):
            return compare(self._item(), other)
        if isinstance(other, GpuTensor | np.ndarray | list | tuple):
            return compare(self._values(), other._values() if isinstance(other, GpuTensor) else other)
        return NotImplemented

    return method


class GpuTensor:
    """A buffer, texture or array, together with the shape, type and layout of the tensor in it.

    The constructor wraps an object of yours, and `empty`, `from_numpy` and `from_dlpack` make a new one.
    `quantization` is (scale, zero point), as in a tensor's details. Without it integers mean themselves.

    One with a single element works in `if`, `int()`, `float()` and a comparison with a number. Any compares with an
    array or another GpuTensor as in NumPy. Each of those downloads it.

    If a delegate gave it out or was given it to bind, that one's `report()` counts the bytes that it moves to and from
    the host.
    """

    _internal = ("format_in", "from_cuda", "holds_bools", "home", "host_bytes", "ties")

    def __init__(
        self,
        object: Object,
        object_def: ObjectDef,
        shape: Sequence[int],
        *,
        quantization: tuple[float, int] | None = None,
    ) -> None:
        check_def(object, object_def)
        #: The `OpenGlBuffer`, `OpenGlTexture` or array that holds the elements.
        self.object = object
        #: Their type and layout in that object.
        self.object_def = object_def
        #: The sizes of the axes, without any padding.
        self.shape: Shape = _checked_shape(shape)
        #: (scale, zero point), or None for floats and for integers that mean themselves.
        self.quantization = None if object_def.data_type in FLOATS else _checked_scaling(quantization)
        #: The context that the object is known to be in.
        self.home = allocation.context if (allocation := allocation_of(object)) else None
        self.ties = Ties()
        #: A pipeline's bools lie in bytes, since no DataType stands for them.
        self.holds_bools = False

    @classmethod
    def empty(
        cls,
        shape: Sequence[int],
        dtype: DTypeLike = np.float32,
        *,
        layout: DataLayout = DataLayout.BHWC,
        object_type: ObjectType = ObjectType.OPENGL_SSBO,
        quantization: tuple[float, int] | None = None,
        context: Context | None = None,
    ) -> Self:
        """A tensor in a new object, whose values are undefined. The object is deleted once nothing holds it.

        The GPU has float32, float16, int32, int8, uint8 and bool. Other floats become float32, and other integers
        int32. The default context is the thread's current one, or else the headless one that pipelines share.
        """
        if not isinstance(context, Context | None):
            raise ArgumentError(f"expected context to be None or a glinfer.Context, but got {context!r}")
        sizes, object_def = _checked_shape(shape), ObjectDef(_data_type_for(dtype), layout, object_type)
        if not 0 < math.prod(sizes) < 2**31:
            raise ArgumentError(f"expected a shape with 1 to {2**31 - 1} elements, but got {sizes}")
        made = new_object(context or default_context(), sizes, object_def)
        tensor = cls(made, object_def, sizes, quantization=quantization)
        tensor.holds_bools = np.dtype(dtype) == bool
        return tensor

    @classmethod
    def from_numpy(
        cls,
        array: ArrayLike,
        *,
        layout: DataLayout = DataLayout.BHWC,
        object_type: ObjectType = ObjectType.OPENGL_SSBO,
        quantization: tuple[float, int] | None = None,
        context: Context | None = None,
    ) -> Self:
        """A tensor in a new object, with a copy of `array`. The types and the options are those of `empty`.

        With `quantization`, an array of integers holds the stored values.
        """
        values = np.asarray(array)
        data_type = _data_type_for(values.dtype)
        check_rounding(values)
        stored = values.astype(DTYPES[data_type], order="C", copy=False)
        if stored.dtype != values.dtype and data_type == DataType.INT32 and (stored != values).any():
            raise ArgumentError(f"expected integers that fit int32, but got {values.min()} to {values.max()}")
        tensor = cls.empty(
            values.shape,
            values.dtype,
            layout=layout,
            object_type=object_type,
            quantization=quantization,
            context=context,
        )
        host_def = ObjectDef(data_type, DataLayout.BHWC, ObjectType.CPU_MEMORY)
        source = GpuTensor(stored, host_def, values.shape, quantization=quantization)
        (context or default_context()).within(_convert, source, tensor)
        return tensor

    @classmethod
    def from_dlpack(cls, array: Any, *, context: Context | None = None) -> Self:
        """A tensor in a new buffer, with a copy of an array of PyTorch, CuPy, JAX or NumPy.

        One in CUDA memory is copied on the GPU. It must be contiguous, and of a type that the GPU has.

        The host waits for the library's stream, and the array may then be freed or overwritten at once. Each copy maps
        a staging buffer once, which costs about the same whatever its size.

        The other way, as in `torch.from_dlpack(tensor)`, gives the values of `numpy()` in an array that owns its memory
        and outlives the tensor. Freeing it waits for CUDA's queued work. With no CUDA, `np.from_dlpack(tensor,
        device="cpu")` downloads any tensor. Other exports raise a BufferError, as does `copy=False` for anything but a
        tensor in an array.
        """
        if not hasattr(array, "__dlpack__"):
            raise ArgumentError(f"expected an array that has __dlpack__, but got {type(array).__name__}")
        if not isinstance(context, Context | None):
            raise ArgumentError(f"expected context to be None or a glinfer.Context, but got {context!r}")
        if not dlpack.is_on_cuda(array):
            return cls.from_numpy(np.from_dlpack(array), context=context)
        return (context or default_context()).within(cls.from_cuda, "the array", array)

    @classmethod
    def from_cuda(cls, context: Context, name: str, array: Any) -> Self:
        context.make_current()
        source = dlpack.borrow(context, name, array)
        tensor = cls.empty(source.shape, source.dtype, context=context)
        dlpack.copy_from_cuda(context, source, tensor.format_in(context, name), tensor.object)
        return tensor

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of `numpy()`. It is the def's, except for a pipeline's bools, which lie in UINT8."""
        return np.dtype(bool) if self.holds_bools else DTYPES[self.object_def.data_type]

    def numpy(self) -> Array:
        """Waits for the GPU, and gives the elements in the def's type and in NumPy's order, without padding."""
        array = np.empty(self.shape, DTYPES[self.object_def.data_type])
        host_def = ObjectDef(self.object_def.data_type, DataLayout.BHWC, ObjectType.CPU_MEMORY)
        convert(self, GpuTensor(array, host_def, self.shape, quantization=self.quantization))
        return array.view(bool) if self.holds_bools else array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        """Lets NumPy's functions take a GpuTensor. Each call is a download."""
        if copy is False:
            raise ArgumentError(
                "a GpuTensor becomes an array only by a copy: expected copy=None or True, but got False"
            )
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        """The CPU for a tensor in an array, and else the CUDA device of its context."""
        if isinstance(self.object, np.ndarray):
            return dlpack.CPU, 0
        return dlpack.CUDA, context_for(self.home).within(dlpack.staging_for_export).device.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        """Lets `torch.from_dlpack` and its like take the values of `numpy()`.

        A GL object is copied into CUDA memory, in order on the caller's stream, or downloaded if the CPU is asked for.
        """
        device = tuple(dl_device or self.__dlpack_device__())
        if device != (dlpack.CPU, 0) and device != self.__dlpack_device__():
            raise ExportError(f"expected the DLPack device {self.__dlpack_device__()} or the CPU, but got {device}")
        is_array = isinstance(self.object, np.ndarray) and self.object_def.data_layout == DataLayout.BHWC
        if copy is False and not is_array:
            raise ExportError("this GpuTensor is exported only by a copy: expected copy=None or True, but got False")
        if device[0] == dlpack.CPU:
            array = np.asarray(self.object).reshape(self.shape) if is_array and not copy else self.numpy()
            version: dict[str, Any] = {"max_version": max_version} if max_version else {}  # NumPy 2.0 takes none
            return array.view(self.dtype).__dlpack__(**version)
        return context_for(self.home).within(self._to_cuda, stream)

    def _to_cuda(self, context: Context, stream: int | None) -> object:
        return dlpack.copy_to_cuda(context, self.format_in(context, "the tensor"), self.object, self.dtype, stream)

    def reshape(self, *shape: int | Sequence[int]) -> "GpuTensor":
        """The same object under another shape, of which one size may be -1."""
        sizes = np.hstack([np.zeros(0, int), *shape]).tolist()
        if not all(isinstance(size, int) for size in sizes):
            raise ArgumentError(f"expected sizes that are integers, but got {shape!r}")
        known = math.prod(size for size in sizes if size != -1)
        if sizes.count(-1) == 1 and known:
            sizes[sizes.index(-1)] = math.prod(self.shape) // known
        view = GpuTensor(self.object, self.object_def, sizes, quantization=self.quantization)
        view.home, view.ties, view.holds_bools = self.home, self.ties, self.holds_bools
        if math.prod(view.shape) != math.prod(self.shape):
            raise ArgumentError(f"expected a shape with as many elements as {self.shape}, but got {view.shape}")
        if view._arrangement() != self._arrangement():
            raise ArgumentError(
                f"in {self.object_def.data_layout.name} the shapes {self.shape} and {view.shape} put elements in "
                "different places: convert() it to BHWC first"
            )
        return view

    def __bool__(self) -> bool:
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))
    __eq__, __ne__ = map(_comparison, (operator.eq, operator.ne))

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        held = "a NumPy array" if isinstance(self.object, np.ndarray) else self.object
        return f"<GpuTensor {self.shape} in {held}, {self.object_def}>"

    def _values(self) -> Array:
        if is_tracing.get():
            raise ArgumentError("a pipeline reads GL objects only as its arguments: pass this GpuTensor in")
        return self.numpy()

    def _item(self) -> Any:
        if math.prod(self.shape) != 1 and not is_tracing.get():
            raise ArgumentError(
                f"expected one element to take as a number or a bool, but got the shape {self.shape}: "
                "download it with numpy()"
            )
        return self._values().item()

    def _arrangement(self) -> object:
        layout = self.object_def.data_layout
        is_image = isinstance(self.object, OpenGlTexture) and layout != DataLayout.BHWC
        return bhwc(self.shape) if is_image else Format(self.shape, layout=layout).order()

    def host_bytes(self, format: Format) -> int:
        """How many cross to or from the host when a converter reads or writes it."""
        return format.nbytes if isinstance(self.object, np.ndarray) else 0

    def format_in(self, context: Context, name: str) -> Format:
        """Checks the object, unless it is a buffer: a run does that. The caller holds the context."""
        obj, object_def = self.object, self.object_def
        check_reach(context, name, obj, self.home)
        texture = obj.describe(context, name) if isinstance(obj, OpenGlTexture) else None
        format = make_format(name, self.shape, object_def.data_type, object_def.data_layout, texture, self.quantization)
        if isinstance(obj, np.ndarray):
            _check_array(name, obj, format)
        return format


def convert(source: GpuTensor, into: GpuTensor) -> None:
    """Gives `into` the values of `source`, whatever their layouts, types and kinds of object.

    A value is rounded to the nearest that `into` can hold. Nothing waits, unless `into` is in host memory.

    Halves are rounded away from zero for integers, and values beyond the type saturate.
    """
    check_tensor("source", source)
    check_tensor("into", into)
    if not are_alike(source.shape, into.shape):
        raise ArgumentError(f"expected `into` to have the source's shape {source.shape}, but got {into.shape}")
    check_writable("into", into.object)
    homes = [tensor.home for tensor in (source, into) if not isinstance(tensor.object, np.ndarray)]
    context_for(source.home or into.home, may_switch=all(homes)).within(_convert, source, into)


def _convert(context: Context, source: GpuTensor, into: GpuTensor) -> None:
    old, new = source.format_in(context, "source"), into.format_in(context, "into")
    convert_object(context, old, source.object, written_last(new, into.object, source.object), into.object)
    count_traffic(source.ties, into.ties, uploaded=source.host_bytes(old), downloaded=into.host_bytes(new))


def is_foreign(value: object) -> bool:
    """Whether it is another library's array in CUDA memory."""
    return not isinstance(value, np.ndarray | GpuTensor) and dlpack.is_on_cuda(value)


def is_on_gpu(value: object) -> bool:
    return isinstance(value, GpuTensor | OpenGlTexture) or is_foreign(value)


def written_last(format: Format, target: Object, *sources: Object) -> Format:
    """A texture that is also read is filled from a buffer afterwards, so that no read sees a write."""
    if format.texture and isinstance(target, OpenGlTexture):
        for source in sources:
            if isinstance(source, OpenGlTexture) and source.id == target.id:
                return format._replace(texture=format.texture._replace(is_storable=False))
    return format


def are_alike(a: Shape, b: Shape) -> bool:
    """Whether one shape comes from the other by merging axes. Two that only have the same size would be garbled."""
    if a == b:
        return True
    cuts_a, cuts_b = ({math.prod(shape[:axis]) for axis in range(len(shape) + 1)} for shape in (a, b))
    return math.prod(a) == math.prod(b) and (cuts_a <= cuts_b or cuts_b <= cuts_a)


def check_tensor(name: str, tensor: object) -> None:
    if not isinstance(tensor, GpuTensor):
        raise ArgumentError(f"expected `{name}` to be a GpuTensor, but got {type(tensor).__name__}")


def check_def(obj: object, object_def: object) -> None:
    if not isinstance(object_def, ObjectDef):
        raise ArgumentError(f"expected an ObjectDef, but got {object_def!r}")
    if type_of(obj) != object_def.object_type:
        raise ArgumentError(
            f"{type(obj).__name__} needs a def with ObjectType.{type_of(obj).name}, but got {object_def}"
        )


def check_reach(context: Context, name: str, obj: Object, home: Context | None = None) -> None:
    """Raises if the object is known to be deleted, or in a context that `context` does not see."""
    if allocation := allocation_of(obj):
        allocation.check(name)
        home = allocation.context
    if home and not isinstance(obj, np.ndarray) and not context.sees(home):
        raise ArgumentError(
            f"{name} belongs to a context that is not shared with this one: "
            "use the same Context for both, or one from its shared()"
        )


def check_writable(name: str, obj: Object) -> None:
    if isinstance(obj, np.ndarray) and not obj.flags.writeable:
        raise ArgumentError(f"{name} needs an array that can be written, but got a read-only one")
    if isinstance(obj, OpenGlTexture) and obj.target == TEXTURE_EXTERNAL_OES:
        raise ArgumentError(f"{name} needs a texture that can be written (GL_TEXTURE_2D), but got an external one")


def _check_array(name: str, array: Array, format: Format) -> None:
    dtype = DTYPES[format.data_type]
    is_misshapen = format.layout == DataLayout.BHWC and not are_alike(array.shape, format.shape)
    if array.dtype != dtype or array.size != format.stored_size or is_misshapen:
        raise ArgumentError(
            f"{name} of shape {format.shape} in {format.layout.name} needs {format.stored_size} elements of {dtype}, "
            f"but got an array of {array.dtype} with shape {array.shape}"
        )
    if not array.flags.c_contiguous:
        raise ArgumentError(f"{name} is used in place and needs a contiguous array, but got strides {array.strides}")


def _checked_shape(shape: Sequence[int]) -> Shape:
    if not np.iterable(shape):
        raise ArgumentError(f"expected a shape to be a sequence of sizes, but got {shape!r}")
    return tuple(whole_number("a size", size, 0, 2**31 - 1) for size in shape)


def _data_type_for(dtype: DTypeLike) -> DataType:
    by_kind = {"f": DataType.FLOAT32, "i": DataType.INT32, "u": DataType.INT32, "b": DataType.UINT8}
    try:
        given = np.dtype(dtype)
        return DATA_TYPES.get(given) or by_kind[given.kind]
    except (KeyError, TypeError):
        raise ArgumentError(f"expected a NumPy type of floats, integers or bools, but got {dtype!r}") from None


def _checked_scaling(quantization: tuple[float, int] | None) -> Scaling | None:
    if quantization is None:
        return None
    if np.shape(quantization) != (2,) or not isinstance(quantization[0], Real) or not 0 <= quantization[0] < math.inf:
        raise ArgumentError(f"expected quantization=(scale, zero_point), but got {quantization!r}")
    scale, zero_point = quantization
    # A tensor's details give a scale of zero for none.
    return (float(scale), whole_number("a zero point", zero_point, -(2**31), 2**31 - 1)) if scale else None
