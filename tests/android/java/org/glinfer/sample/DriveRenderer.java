package org.glinfer.sample;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNotSame;
import static org.junit.Assert.assertTrue;

import android.content.res.AssetManager;
import android.graphics.SurfaceTexture;
import desktop.Gl;
import desktop.Window;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Calls the sample's renderer as a GLSurfaceView would, and saves each screen for check_sample.py to judge. */
public final class DriveRenderer implements FaceRenderer.Listener {
    private static final int WIDTH = 600;
    private static final int HEIGHT = 640;

    private final List<Exception> failures = new ArrayList<>();
    private FaceRenderer renderer;
    private SurfaceTexture target;
    private float progress;
    private boolean wantsFrame;

    public static void main(String[] arguments) throws IOException {
        new DriveRenderer().liveAndLoseTheContext();
        new DriveRenderer().startWithNoPlan();
    }

    @Override
    public void onProgress(float share) {
        assertTrue(share >= progress && share < 1);
        progress = share;
        wantsFrame = true;
    }

    @Override
    public void onCameraTarget(SurfaceTexture made) {
        target = made;
    }

    @Override
    public void onFailure(Exception cause) {
        failures.add(cause);
    }

    private void liveAndLoseTheContext() throws IOException {
        renderer = new FaceRenderer(new AssetManager(new File(".")), new File("cache"), this);
        try (Window window = newContext()) {
            draw("waiting");
            film("first");
            window.release();
            window.makeCurrent();
            film("resumed");
            assertEquals(List.of(), failures);
        }
        SurfaceTexture old = target;
        try (Window window = newContext()) {
            assertNotSame(old, target);
            draw("waiting again");
            film("restarted");
            assertEquals(List.of(), failures);
        }
        // This time a frame is drawn before the view has noticed the loss.
        renderer.onDrawFrame(null);
        assertEquals(1, failures.size());
        try (Window window = newContext()) {
            film("recovered");
            renderer.setMirrorsScreen(true);
            film("mirrored");
            window.release();
            renderer.close();
            assertEquals(1, failures.size());
        }
    }

    private void startWithNoPlan() throws IOException {
        renderer = new FaceRenderer(new AssetManager(new File("nowhere")), null, this);
        try (Window window = newContext()) {
            draw("no plan");
            assertTrue(failures.size() == 1 && failures.get(0) instanceof FileNotFoundException && target == null);
        }
    }

    private Window newContext() {
        Window window = new Window(WIDTH, HEIGHT, 3);
        renderer.onSurfaceCreated(null, null);
        renderer.onSurfaceChanged(null, WIDTH, HEIGHT);
        progress = 0;
        do {
            wantsFrame = false;
            renderer.onDrawFrame(null);
            LockSupport.parkNanos(10_000_000);
        } while (wantsFrame);
        return window;
    }

    private void film(String screen) throws IOException {
        target.queue(640, 480, Files.readAllBytes(Path.of("sensor.rgba")), SurfaceTexture.SENSOR_AT_90);
        draw(screen);
    }

    private void draw(String screen) throws IOException {
        renderer.onDrawFrame(null);
        Files.write(Path.of(screen + ".rgba"), Gl.readFramebuffer(0, WIDTH, HEIGHT));
    }
}
