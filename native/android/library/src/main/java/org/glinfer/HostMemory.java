package org.glinfer;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.Objects;

/** A buffer that has passed the checks which only Java can make. The C library checks its size and type. */
final class HostMemory {
    final Buffer buffer;
    /** The bytes up to its limit. */
    final long size;
    /** Unstated for a ByteBuffer, which may hold any type. */
    final DataType dataType;

    HostMemory(Buffer buffer, Tensor tensor, boolean isOutput) {
        String name = tensor.name();
        this.buffer = Objects.requireNonNull(buffer, name + " needs a buffer, but got null");
        ByteOrder order;
        if (buffer instanceof ByteBuffer) {
            dataType = DataType.UNSTATED;
            order = ((ByteBuffer) buffer).order();
        } else if (buffer instanceof FloatBuffer) {
            dataType = DataType.FLOAT32;
            order = ((FloatBuffer) buffer).order();
        } else if (buffer instanceof IntBuffer) {
            dataType = DataType.INT32;
            order = ((IntBuffer) buffer).order();
        } else {
            throw new IllegalArgumentException(
                    name + " needs a ByteBuffer, FloatBuffer or IntBuffer, but got a " + buffer.getClass().getName());
        }
        size = (dataType == DataType.UNSTATED ? 1L : 4L) * buffer.limit();

        if (!buffer.isDirect()) {
            throw new IllegalArgumentException(
                    name + " needs a direct buffer, but got one on the heap: use ByteBuffer.allocateDirect");
        }
        if (isOutput && buffer.isReadOnly()) {
            throw new IllegalArgumentException(name + " needs a buffer that can be written, but got a read-only one");
        }
        // A new ByteBuffer is big-endian, and its numbers would be wrong with no error.
        if (isWiderThanAByte(tensor.dataType()) && order != ByteOrder.nativeOrder()) {
            throw new IllegalArgumentException(
                    name + " needs a buffer in ByteOrder.nativeOrder(), but got one in " + order);
        }
    }

    private static boolean isWiderThanAByte(DataType type) {
        return type == DataType.FLOAT32 || type == DataType.FLOAT16 || type == DataType.INT32;
    }
}
