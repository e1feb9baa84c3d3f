package org.glinfer.sample;

import static android.opengl.GLES11Ext.GL_TEXTURE_EXTERNAL_OES;

import android.content.res.AssetManager;
import android.graphics.SurfaceTexture;
import android.opengl.GLES31;
import android.opengl.GLSurfaceView;
import java.io.File;
import java.io.IOException;
import javax.microedition.khronos.egl.EGLConfig;
import javax.microedition.khronos.opengles.GL10;
import org.glinfer.Interpreter;
import org.glinfer.PlanLoader;
import org.glinfer.Tensor;

/** Runs the face tracker on the camera's newest frame, and shows the picture that it draws. Nothing leaves the GPU. */
final class FaceRenderer implements GLSurfaceView.Renderer {
    /** The methods are called on the render thread. */
    interface Listener {
        /** The plan is still loading, which goes on only if the listener asks for another frame. */
        void onProgress(float share);

        /** A new context wants its frames here. The listener releases it, once the camera no longer writes to it. */
        void onCameraTarget(SurfaceTexture target);

        /** The screen stays black until the next context. */
        void onFailure(Exception cause);
    }

    private static final String PLAN = "face.glplan";

    private final AssetManager assets;
    private final File cacheDir;
    private final Listener listener;

    // These belong to one context.
    private PlanLoader loader;
    private Interpreter tracker;
    private SurfaceTexture frames;
    private Tensor picture;
    private int framebuffer;

    private int screenWidth;
    private int screenHeight;
    private volatile int displayRotation;
    private volatile boolean mirrorsScreen;

    FaceRenderer(AssetManager assets, File cacheDir, Listener listener) {
        this.assets = assets;
        this.cacheDir = cacheDir;
        this.listener = listener;
    }

    /** Android calls this for the first context, and for each that replaces a lost one with all of its objects. */
    @Override
    public synchronized void onSurfaceCreated(GL10 unused, EGLConfig config) {
        close();
        loader = new PlanLoader(assets, PLAN, new Interpreter.Options().setCacheDir(cacheDir));
    }

    @Override
    public synchronized void onSurfaceChanged(GL10 unused, int width, int height) {
        screenWidth = width;
        screenHeight = height;
    }

    @Override
    public synchronized void onDrawFrame(GL10 unused) {
        GLES31.glClear(GLES31.GL_COLOR_BUFFER_BIT);
        try {
            if (loader != null) {
                goOnLoading();
            } else if (tracker != null) {
                track();
            }
        } catch (IOException | RuntimeException cause) {
            // If the context was lost, the view learns that as it swaps buffers, and makes another.
            fail(cause);
        }
    }

    /** Takes what {@code Display.getRotation()} gives. Any thread may call this. */
    void setDisplayRotation(int rotation) {
        displayRotation = rotation;
    }

    /** People expect a front camera to act as a mirror. Any thread may call this. */
    void setMirrorsScreen(boolean mirrors) {
        mirrorsScreen = mirrors;
    }

    /** Any thread may call this. GL objects are left to go with their context. */
    synchronized void close() {
        if (loader != null) {
            loader.close();
            loader = null;
        }
        if (tracker != null) {
            tracker.close();
            tracker = null;
        }
    }

    private void goOnLoading() throws IOException {
        tracker = loader.poll();
        if (tracker == null) {
            listener.onProgress(loader.progress());
            return;
        }
        loader = null;
        int camera = newTexture(GL_TEXTURE_EXTERNAL_OES);
        tracker.getInputTensor(0).bindTexture(camera);
        bindOutputs();
        frames = new SurfaceTexture(camera);
        listener.onCameraTarget(frames);
    }

    private void track() {
        frames.updateTexImage();
        if (frames.getTimestamp() != 0) { // which it is until the camera's first frame
            // The model sees the scene as it is, so that left and right are the subject's own.
            tracker.getInputTensor(0).setUprightTransform(frames, displayRotation, false);
            tracker.run();
            showPicture();
        }
    }

    private void fail(Exception cause) {
        close();
        listener.onFailure(cause);
    }

    private void bindOutputs() {
        picture = tracker.getOutputTensor(tracker.getOutputIndex("picture"));
        int texture = newTexture(GLES31.GL_TEXTURE_2D);
        GLES31.glTexStorage2D(
                GLES31.GL_TEXTURE_2D, 1, picture.textureFormat(), picture.textureWidth(), picture.textureHeight());
        picture.bindTexture(texture);

        int[] name = new int[1];
        GLES31.glGenFramebuffers(1, name, 0);
        framebuffer = name[0];
        GLES31.glBindFramebuffer(GLES31.GL_READ_FRAMEBUFFER, framebuffer);
        GLES31.glFramebufferTexture2D(
                GLES31.GL_READ_FRAMEBUFFER, GLES31.GL_COLOR_ATTACHMENT0, GLES31.GL_TEXTURE_2D, texture, 0);

        // Every output needs an object. An app's own shaders could read these two.
        for (String output : new String[] {"points", "count"}) {
            Tensor tensor = tracker.getOutputTensor(tracker.getOutputIndex(output));
            int size = (tensor.numBytes() + 3) / 4 * 4;
            GLES31.glGenBuffers(1, name, 0);
            GLES31.glBindBuffer(GLES31.GL_SHADER_STORAGE_BUFFER, name[0]);
            GLES31.glBufferData(GLES31.GL_SHADER_STORAGE_BUFFER, size, null, GLES31.GL_DYNAMIC_COPY);
            tensor.bindSsbo(name[0]);
        }
    }

    /** Fits the picture into the screen. Its row 0 is the top and the screen's is the bottom, so the blit flips it. */
    private void showPicture() {
        int width = picture.textureWidth();
        int height = picture.textureHeight();
        float scale = Math.min((float) screenWidth / width, (float) screenHeight / height);
        int left = Math.round((screenWidth - scale * width) / 2);
        int from = mirrorsScreen ? screenWidth - left : left;
        int bottom = Math.round((screenHeight - scale * height) / 2);
        GLES31.glBindFramebuffer(GLES31.GL_READ_FRAMEBUFFER, framebuffer);
        GLES31.glBlitFramebuffer(0, 0, width, height, from, screenHeight - bottom, screenWidth - from, bottom,
                GLES31.GL_COLOR_BUFFER_BIT, GLES31.GL_LINEAR);
    }

    private static int newTexture(int target) {
        int[] name = new int[1];
        GLES31.glGenTextures(1, name, 0);
        GLES31.glBindTexture(target, name[0]);
        return name[0];
    }
}
