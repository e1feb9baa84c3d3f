package android.graphics;

import static android.opengl.GLES11Ext.GL_TEXTURE_EXTERNAL_OES;
import static desktop.Gl.call;

import android.opengl.EGL14;
import desktop.Gl;

/** Stands in for Android's class. As there, a frame reaches the external texture as an EGLImage. */
public final class SurfaceTexture {
    /** What Android gives for a frame that needs no turning. The frame's first row is its top, which is at t = 1. */
    public static final float[] UNTURNED = {1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1};
    /** What it gives for a back camera whose frames need a quarter turn clockwise. */
    public static final float[] SENSOR_AT_90 = {0, -1, 0, 0, -1, 0, 0, 0, 0, 0, 1, 0, 1, 1, 0, 1};
    /** What it gives for a front camera whose frames need a quarter turn anticlockwise. It mirrors them too. */
    public static final float[] FRONT_SENSOR_AT_270 = {0, -1, 0, 0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 1, 0, 1};

    private static final int EGL_GL_TEXTURE_2D_KHR = 0x30B1;
    private static final int EGL_IMAGE_PRESERVED_KHR = 0x30D2;

    private record Frame(int width, int height, byte[] texels, float[] transform) {}

    private final int texture;
    private final long context = call("eglGetCurrentContext");
    private Frame queued;
    private Frame latched;
    private long timestamp;

    public SurfaceTexture(int texture) {
        this.texture = texture;
    }

    /** The camera's side, which Android's class does not have. */
    public void queue(int width, int height, byte[] texels, float[] transform) {
        queued = new Frame(width, height, texels, transform);
    }

    public void updateTexImage() {
        if (call("eglGetCurrentContext") != context) {
            throw new IllegalStateException("Unable to update texture contents");
        }
        if (queued == latched) {
            return;
        }
        latched = queued;
        timestamp++;
        long display = call("eglGetCurrentDisplay");
        int source = Gl.texture(latched.width, latched.height, latched.texels);
        long preserved = Gl.address(Gl.ints(EGL_IMAGE_PRESERVED_KHR, 1, EGL14.EGL_NONE));
        long image = call("eglCreateImageKHR", display, context, EGL_GL_TEXTURE_2D_KHR, source, preserved);
        call("glBindTexture", GL_TEXTURE_EXTERNAL_OES, texture);
        call("glEGLImageTargetTexture2DOES", GL_TEXTURE_EXTERNAL_OES, image);
        call("eglDestroyImageKHR", display, image);
    }

    public long getTimestamp() {
        return timestamp;
    }

    public void getTransformMatrix(float[] matrix) {
        System.arraycopy(latched.transform, 0, matrix, 0, 16);
    }
}
