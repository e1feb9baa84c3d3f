package org.glinfer;

import android.graphics.SurfaceTexture;
import android.view.Surface;
import java.nio.Buffer;
import java.util.Objects;

/**
 * An input or an output of an {@link Interpreter}, as it was compiled.
 *
 * <p>Each later run uses the object that was last bound to it. That object stays the caller's, and a binding that
 * fails leaves the earlier one in place. Only the tensors of the selected signature can be bound.
 */
public final class Tensor {
    // Where the columns of a transform begin.
    private static final int S = 0;
    private static final int T = 4;
    private static final int OFFSET = 12;

    private final Interpreter owner;
    private final String signature;
    private final long handle;
    private final boolean isOutput;
    private final int position;
    private final int plane;

    // These are copies, so that they can be read after the interpreter is closed.
    private final String name;
    private volatile int[] shape;
    private final float scale;
    private volatile long[] fields;
    private final Tensor nextPlane;

    /** The C library has only the address of a bound buffer, so this keeps it from the garbage collector. */
    private HostMemory bound;

    Tensor(Interpreter owner, String signature, long handle, boolean isOutput, int position, int plane) {
        this.owner = owner;
        this.signature = signature;
        this.handle = handle;
        this.isOutput = isOutput;
        this.position = position;
        this.plane = plane;
        name = Native.decode(Native.tensorName(handle));
        scale = Native.tensorScale(handle);
        measure();
        long next = fields[Native.NEXT_PLANE];
        nextPlane = next == 0 ? null : new Tensor(owner, signature, next, isOutput, position, plane + 1);
    }

    public String name() {
        return name;
    }

    public int[] shape() {
        return shape.clone();
    }

    public DataType dataType() {
        return DataType.values()[(int) fields[Native.DATA_TYPE]];
    }

    /** A stored integer stands for {@code scale() * (stored - zeroPoint())}. */
    public float scale() {
        return scale;
    }

    public int zeroPoint() {
        return (int) fields[Native.ZERO_POINT];
    }

    /**
     * The bytes that a direct buffer needs. An SSBO needs as many, rounded up to 4. It is 0 for a texture that may have
     * any size, or that no buffer can replace.
     */
    public int numBytes() {
        long texels = (long) textureWidth() * textureHeight() * Math.max(textureLayers(), 1);
        return (int) (textureTarget() == 0 ? fields[Native.SIZE] : texels * fields[Native.TEXEL_SIZE]);
    }

    /** GL_TEXTURE_2D, GL_TEXTURE_2D_ARRAY or GL_TEXTURE_EXTERNAL_OES; or 0 if the tensor is not a texture. */
    public int textureTarget() {
        return (int) fields[Native.TEXTURE_TARGET];
    }

    /** The internal format, such as GL_RGBA8. */
    public int textureFormat() {
        return (int) fields[Native.TEXTURE_FORMAT];
    }

    /** It is 0 where any size will do. An output's follows from the picture that is bound as the input. */
    public int textureWidth() {
        return (int) fields[Native.TEXTURE_WIDTH];
    }

    public int textureHeight() {
        return (int) fields[Native.TEXTURE_HEIGHT];
    }

    public int textureLayers() {
        return (int) fields[Native.TEXTURE_LAYERS];
    }

    /** Of a picture in several textures, such as NV12 or I420: the next plane, or null. Each is bound on its own. */
    public Tensor nextPlane() {
        return nextPlane;
    }

    public void bindSsbo(int buffer) {
        bindSsbo(buffer, 0);
    }

    /** The offset is in bytes, and is a multiple of 4. */
    public void bindSsbo(int buffer, int offset) {
        if (offset < 0) {
            throw new IllegalArgumentException(name + " needs an offset of 0 or more, but got " + offset);
        }
        synchronized (owner) {
            Native.bindSsbo(model(), isOutput, position, plane, buffer, offset);
            bound = null;
        }
    }

    /** Binds a texture of {@link #textureTarget}. For a SurfaceTexture, that is the texture it was made with. */
    public void bindTexture(int texture) {
        synchronized (owner) {
            Native.bindTexture(model(), isOutput, position, plane, texture);
            noteBoundPicture(null);
        }
    }

    /**
     * Binds a direct ByteBuffer, FloatBuffer or IntBuffer in native byte order. Each run reads or writes it from index
     * 0, and neither uses nor moves its position. In place of a texture it holds tightly packed texels, from row 0.
     */
    public void bindBuffer(Buffer buffer) {
        HostMemory memory = new HostMemory(buffer, this, isOutput);
        if (fields[Native.TEXEL_SIZE] != 0 && textureWidth() == 0) {
            throw new IllegalArgumentException(name + " may have any size, so it needs a width and a height with its "
                    + "buffer: use bindBuffer(buffer, width, height)");
        }
        synchronized (owner) {
            Native.bindBuffer(model(), isOutput, position, plane, buffer, memory.size, memory.dataType.ordinal());
            bound = memory;
        }
    }

    /** Binds a direct buffer in place of a texture that may have any size. */
    public void bindBuffer(Buffer buffer, int width, int height) {
        HostMemory memory = new HostMemory(buffer, this, isOutput);
        if (width < 1 || height < 1) {
            throw new IllegalArgumentException(name + " needs sides of 1 or more, but got " + width + " x " + height);
        }
        synchronized (owner) {
            Native.bindPicture(model(), handle, buffer, memory.size, memory.dataType.ordinal(), width, height);
            noteBoundPicture(memory);
        }
    }

    /**
     * Makes an external texture show the SurfaceTexture's frame upright, with its top in row 0 as models expect. Call
     * it after each {@code updateTexImage}.
     *
     * @param displayRotation what {@code Display.getRotation()} gives, since Android turns a camera's frames only to
     *     the device's natural orientation. For a decoder's frames it is {@code Surface.ROTATION_0}.
     * @param mirrored whether the model is to see a mirror image. Android mirrors a front camera, in which a left hand
     *     looks like a right one. With false, that is undone.
     */
    public void setUprightTransform(SurfaceTexture frames, int displayRotation, boolean mirrored) {
        if (displayRotation < Surface.ROTATION_0 || displayRotation > Surface.ROTATION_270) {
            throw new IllegalArgumentException(
                    "expected one of Surface.ROTATION_0 to ROTATION_270, which are 0 to 3, but got " + displayRotation);
        }
        float[] matrix = new float[16];
        Objects.requireNonNull(frames, "expected a SurfaceTexture, but got null").getTransformMatrix(matrix);
        reverse(matrix, T); // Android's matrix has t = 0 at the bottom of the picture
        for (int turns = 0; turns < displayRotation; turns++) { // each is a quarter turn anticlockwise
            reverse(matrix, S);
            swapAxes(matrix);
        }
        boolean isMirrored = matrix[S] * matrix[T + 1] < matrix[S + 1] * matrix[T];
        if (isMirrored != mirrored) {
            reverse(matrix, S);
        }
        setTransform(matrix);
    }

    /**
     * Sets the column-major matrix from {@code (s, t, 0, 1)} to the coordinates of an external texture, where row 0 of
     * the input is at {@code t = 0}. At first it is the identity.
     */
    public void setTransform(float[] matrix) {
        if (Objects.requireNonNull(matrix, "expected a matrix, but got null").length != 16) {
            throw new IllegalArgumentException("expected a matrix of 16 numbers, but got " + matrix.length);
        }
        if (isOutput) {
            throw new IllegalArgumentException("only an input has a transform, but " + name + " is an output");
        }
        synchronized (owner) {
            Native.setTransform(model(), position, matrix);
        }
    }

    /** Puts 1 - s in the place of s, or the same for t. */
    private static void reverse(float[] matrix, int column) {
        for (int row = 0; row < 4; row++) {
            matrix[OFFSET + row] += matrix[column + row];
            matrix[column + row] = -matrix[column + row];
        }
    }

    private static void swapAxes(float[] matrix) {
        for (int row = 0; row < 4; row++) {
            float s = matrix[S + row];
            matrix[S + row] = matrix[T + row];
            matrix[T + row] = s;
        }
    }

    /** Copies what the C library says of it now. The caller holds the owner's lock. */
    void measure() {
        long[] found = new long[Native.NEXT_PLANE + 1];
        for (int i = 0; i < found.length; i++) {
            found[i] = Native.tensorField(handle, i);
        }
        fields = found;
        shape = Native.tensorShape(handle);
    }

    /** The caller holds the owner's lock. */
    private void noteBoundPicture(HostMemory memory) {
        bound = memory;
        if (!isOutput) {
            owner.measureOutputs();
        }
    }

    /** The caller holds the owner's lock. */
    private long model() {
        long model = owner.model();
        if (!signature.equals(owner.selectedSignature())) {
            throw new IllegalStateException(name + " needs the signature \"" + signature + "\" to be selected, but \""
                    + owner.selectedSignature() + "\" is");
        }
        return model;
    }
}
