"""Copies between a GL buffer and CUDA memory, through the CUDA driver's interop. The driver is loaded on first use."""

import contextlib
import ctypes
import functools
import sys
import weakref
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

from ....core.errors import DeviceError
from .buffers import OwnedBuffer
from .context import Context

#: The number that both CUDA and DLPack give to the default stream.
DEFAULT_STREAM = 1
_ALL_DEVICES = 1  # CU_GL_DEVICE_LIST_ALL


@functools.cache
def _driver() -> ctypes.CDLL:
    name = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    try:
        return ctypes.CDLL(name)
    except OSError:
        raise DeviceError(f"expected NVIDIA's CUDA driver, but {name} cannot be loaded") from None


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        text = c_char_p()
        _driver().cuGetErrorString(status, byref(text))
        raise DeviceError(f"CUDA's {name} failed with error {status}: {(text.value or b'unknown').decode()}")


class CudaMemory:
    """It is freed once nothing holds it, on whichever thread that is."""

    def __init__(self, device: "CudaDevice", size: int) -> None:
        address = c_uint64()
        with device.current():
            _call("cuMemAlloc_v2", byref(address), c_size_t(size))
        self.address = address.value
        weakref.finalize(self, device.free, self.address).atexit = False  # the driver may already be shutting down


class CudaDevice:
    """The device of the current GL context, in its primary CUDA context, which PyTorch, CuPy and JAX use too."""

    def __init__(self, renderer: str) -> None:
        count, device, self._context = c_uint(), c_int(), c_void_p()
        _call("cuInit", 0)
        try:
            _call("cuGLGetDevices_v2", byref(count), byref(device), 1, _ALL_DEVICES)
        except DeviceError as error:
            raise DeviceError(f"expected a GL context on a GPU that CUDA sees, but got {renderer} ({error})") from None
        _call("cuDevicePrimaryCtxRetain", byref(self._context), device)
        self.ordinal = device.value

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            yield
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def free(self, address: int) -> None:
        """Waits first, since a library lets go of a tensor while its kernels may still be reading it."""
        with self.current():
            _call("cuCtxSynchronize")
            _call("cuMemFree_v2", c_uint64(address))


class CudaStaging:
    """A GL buffer that CUDA can map. Registering one takes milliseconds, so a context keeps it.

    GL may not touch a buffer while CUDA has it mapped, so no other library is given its address: data is copied through
    it. The context is entered for each call.
    """

    def __init__(self, context: Context) -> None:
        self.device = CudaDevice(context.renderer)
        self._registered: _Registered | None = None

    def buffer(self, context: Context, size: int) -> int:
        """Its name, once it has room for this many bytes."""
        if not self._registered or self._registered.buffer.size < size:
            self._registered = None
            context.resources.collect()
            self._registered = _Registered(context, self.device, size)
        return self._registered.buffer.id

    def copy_out(self, size: int, stream: int, *, waits: bool) -> CudaMemory:
        """The copy follows the GL commands so far, and comes before later work on `stream`."""
        memory = CudaMemory(self.device, size)
        with self._mapped(stream, waits) as address:
            _call("cuMemcpyDtoDAsync_v2", c_uint64(memory.address), address, c_size_t(size), c_void_p(stream))
        return memory

    def copy_in(self, source: int, size: int) -> None:
        """Waits, so that the owner of `source` may free or overwrite it at once."""
        with self._mapped(DEFAULT_STREAM, waits=True) as address:
            _call("cuMemcpyDtoDAsync_v2", address, c_uint64(source), c_size_t(size), c_void_p(DEFAULT_STREAM))

    @contextlib.contextmanager
    def _mapped(self, stream: int, waits: bool) -> Iterator[c_uint64]:
        assert self._registered
        resource, address = self._registered.resource, c_uint64()
        with self.device.current():
            _call("cuGraphicsMapResources", 1, byref(resource), c_void_p(stream))
            try:
                _call("cuGraphicsResourceGetMappedPointer_v2", byref(address), byref(c_size_t()), resource)
                yield address
            finally:
                _call("cuGraphicsUnmapResources", 1, byref(resource), c_void_p(stream))
            if waits:
                _call("cuStreamSynchronize", c_void_p(stream))


class _Registered:
    def __init__(self, context: Context, device: CudaDevice, size: int) -> None:
        self.buffer, self.resource = OwnedBuffer(context, size), c_void_p()
        with device.current():
            _call("cuGraphicsGLRegisterBuffer", byref(self.resource), c_uint(self.buffer.id), 0)
        context.own(self, functools.partial(_unregister, device, self.resource, self.buffer))


def _unregister(device: CudaDevice, resource: c_void_p, buffer: OwnedBuffer) -> None:
    with contextlib.suppress(DeviceError), device.current():  # it fails if the GL context has gone first
        _call("cuGraphicsUnregisterResource", resource)
    buffer.close()


def staging_of(context: Context) -> CudaStaging:
    return context.cached(CudaStaging, lambda: CudaStaging(context))
