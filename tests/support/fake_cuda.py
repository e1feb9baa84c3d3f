"""A CUDA driver whose device memory is the host's, and a library that keeps its arrays there."""

import ctypes

import numpy as np

from glinfer.delegate.runtime.gl.buffers import read_buffer, write_buffer
from glinfer.delegate.runtime.gl.context import has_current_context
from glinfer.delegate.runtime.gl.cuda import staging_of
from glinfer.delegate.runtime.tensors.dlpack import _DLTensor, _pointer_in


class FakeDriver:
    """Mapping downloads the GL buffer and unmapping uploads it, so a copy outside the two would be lost."""

    def __init__(self, context):
        self.context, self.depth = context, 0
        self.allocations, self.registered, self.calls = {}, set(), []
        self._mapped = None

    def cuInit(self, flags):
        return 0

    def cuGLGetDevices_v2(self, count, devices, room, which):
        count._obj.value, devices._obj.value = 1, 3

    def cuDevicePrimaryCtxRetain(self, context, device):
        context._obj.value = 1

    def cuCtxPushCurrent_v2(self, context):
        self.depth += 1

    def cuCtxPopCurrent_v2(self, context):
        self.depth -= 1

    def cuCtxSynchronize(self):
        self.calls.append("wait for all")

    def cuStreamSynchronize(self, stream):
        self.calls.append(f"wait for {stream.value}")

    def cuMemAlloc_v2(self, address, size):
        memory = np.full(size.value, 0xAB, np.uint8)
        address._obj.value = memory.ctypes.data
        self.allocations[memory.ctypes.data] = memory

    def cuMemFree_v2(self, address):
        self.calls.append("free")
        del self.allocations[address.value]

    def cuMemcpyDtoDAsync_v2(self, to, source, size, stream):
        assert self.depth and size.value <= self._mapped.size
        self.calls.append(f"copy on {stream.value}")
        ctypes.memmove(to.value, source.value, size.value)

    def cuGraphicsGLRegisterBuffer(self, resource, buffer, flags):
        resource._obj.value = buffer.value
        self.registered.add(buffer.value)

    def cuGraphicsUnregisterResource(self, resource):
        assert has_current_context()
        self.registered.remove(resource.value)

    def cuGraphicsMapResources(self, count, resource, stream):
        assert resource._obj.value in self.registered and self.context.is_current()
        self._mapped = np.empty(staging_of(self.context)._registered.buffer.size, np.uint8)
        read_buffer(self.context, resource._obj.value, 0, self._mapped)

    def cuGraphicsResourceGetMappedPointer_v2(self, address, size, resource):
        address._obj.value = self._mapped.ctypes.data

    def cuGraphicsUnmapResources(self, count, resource, stream):
        write_buffer(self.context, resource._obj.value, 0, self._mapped)
        self._mapped = None


class FakeArray:
    def __init__(self, values, device=3):
        self.values, self.device, self.shape = values, device, values.shape

    def __dlpack_device__(self):
        return 2, self.device

    def __dlpack__(self, *, stream):
        assert stream == 1
        return self.values.__dlpack__()

    def __array__(self, *arguments, **keywords):
        raise TypeError("it is not on the host")


def taken(tensor, stream=None):
    """The tensor as an array in the fake device's memory, which that array owns."""

    class OnHost:
        def __dlpack__(self, **keywords):
            capsule = tensor.__dlpack__(stream=stream, max_version=(1, 0))
            header = _DLTensor.from_address(_pointer_in(capsule, b"dltensor"))
            assert (header.device_type, header.device_id) == tensor.__dlpack_device__() == (2, 3)
            header.device_type, header.device_id = 1, 0
            return capsule

    return np.from_dlpack(OnHost())
