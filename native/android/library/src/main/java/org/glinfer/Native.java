package org.glinfer;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Objects;

/** The C API, as glinfer_jni.c offers it. Models and tensors are addresses, and text is UTF-8. */
final class Native {
    static {
        System.loadLibrary("glinfer_jni");
    }

    // The positions that tensorField takes.
    static final int DATA_TYPE = 0;
    static final int ZERO_POINT = 1;
    static final int SIZE = 2;
    static final int TEXTURE_TARGET = 3;
    static final int TEXTURE_FORMAT = 4;
    static final int TEXTURE_WIDTH = 5;
    static final int TEXTURE_HEIGHT = 6;
    static final int TEXTURE_LAYERS = 7;
    static final int TEXEL_SIZE = 8;
    static final int NEXT_PLANE = 9;

    // The values of glinfer_status.
    private static final int BAD_ARGUMENT = 1;
    private static final int BAD_PLAN = 2;
    private static final int BAD_STATE = 3;
    private static final int OUT_OF_MEMORY = 5;

    private Native() {}

    /** A C string. A NUL within it would silently cut it short, and so name something else. */
    static byte[] encode(String text, String what) {
        int nul = Objects.requireNonNull(text, "expected " + what + ", but got null").indexOf('\0');
        if (nul >= 0) {
            throw new IllegalArgumentException("expected " + what + " with no NUL, but got one at index " + nul);
        }
        return (text + '\0').getBytes(StandardCharsets.UTF_8);
    }

    static String decode(byte[] text) {
        return text == null ? null : new String(text, StandardCharsets.UTF_8);
    }

    /** The C side calls this after each failure. */
    private static void fail(int status, byte[] text) {
        String message = decode(text);
        switch (status) {
            case BAD_ARGUMENT:
            case BAD_PLAN:
                throw new IllegalArgumentException(message);
            case BAD_STATE:
                throw new IllegalStateException(message);
            case OUT_OF_MEMORY:
                throw new OutOfMemoryError(message);
            default:
                throw new DeviceException(message);
        }
    }

    static native long create(ByteBuffer plan, int size, int context, byte[] cacheFolder);

    static native void destroy(long model);

    static native long startLoading(ByteBuffer plan, int size, int context, byte[] cacheFolder);

    /** Gives the model, or zero if it is not ready. `progress` has one element. */
    static native long pollLoader(long loader, float[] progress);

    static native void destroyLoader(long loader);

    static native byte[] metadata(long model, byte[] key);

    /** Null past the last. */
    static native byte[] signature(long model, int position);

    static native void selectSignature(long model, byte[] name);

    /** Zero past the last. */
    static native long tensor(long model, boolean isOutput, int position);

    static native byte[] tensorName(long tensor);

    static native int[] tensorShape(long tensor);

    static native float tensorScale(long tensor);

    static native long tensorField(long tensor, int position);

    static native void bindSsbo(long model, boolean isOutput, int position, int plane, int id, int offset);

    static native void bindTexture(long model, boolean isOutput, int position, int plane, int id);

    static native void bindBuffer(
            long model, boolean isOutput, int position, int plane, Buffer buffer, long size, int dataType);

    static native void bindPicture(
            long model, long tensor, Buffer buffer, long size, int dataType, int width, int height);

    static native void setTransform(long model, int position, float[] matrix);

    static native void setParameter(long model, byte[] name, double[] values);

    static native void run(long model);

    static native void resetState(long model);

    static native long fence(long model);

    static native void waitOnGpu(long model, long sync);

    static native byte[] doctor(int context);
}
