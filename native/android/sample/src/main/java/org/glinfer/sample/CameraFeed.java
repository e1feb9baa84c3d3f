package org.glinfer.sample;

import android.graphics.SurfaceTexture;
import android.hardware.camera2.CameraAccessException;
import android.hardware.camera2.CameraCaptureSession;
import android.hardware.camera2.CameraCharacteristics;
import android.hardware.camera2.CameraDevice;
import android.hardware.camera2.CameraManager;
import android.hardware.camera2.CaptureRequest;
import android.view.Surface;
import java.util.Collections;

/** Streams the front camera into a SurfaceTexture until it is closed. It lives on the main thread. */
final class CameraFeed {
    interface Listener {
        void onCameraFailure(String message);
    }

    // The sensor lies on its side, and the SurfaceTexture's transform turns the frames into the 480 x 640 of the plan.
    private static final int WIDTH = 640;
    private static final int HEIGHT = 480;

    private final Surface surface;
    private final Listener listener;
    private CameraDevice device;
    private boolean facesFront;
    /** Opening takes a while, so a callback may come after the activity has paused. */
    private boolean isClosed;

    CameraFeed(CameraManager cameras, SurfaceTexture target, Listener listener) {
        this.listener = listener;
        target.setDefaultBufferSize(WIDTH, HEIGHT);
        surface = new Surface(target);
        try {
            String id = choose(cameras);
            facesFront = facesFront(cameras, id);
            cameras.openCamera(id, new DeviceCallback(), null);
        } catch (CameraAccessException | RuntimeException cause) {
            fail("The camera cannot be opened: " + cause.getMessage());
        }
    }

    boolean facesFront() {
        return facesFront;
    }

    void close() {
        isClosed = true;
        if (device != null) {
            device.close();
            device = null;
        }
        surface.release();
    }

    private void fail(String message) {
        if (!isClosed) {
            close();
            listener.onCameraFailure(message);
        }
    }

    private static boolean facesFront(CameraManager cameras, String id) throws CameraAccessException {
        Integer facing = cameras.getCameraCharacteristics(id).get(CameraCharacteristics.LENS_FACING);
        return facing != null && facing == CameraCharacteristics.LENS_FACING_FRONT;
    }

    /** The front camera, or else the first. */
    private static String choose(CameraManager cameras) throws CameraAccessException {
        String[] ids = cameras.getCameraIdList();
        for (String id : ids) {
            if (facesFront(cameras, id)) {
                return id;
            }
        }
        if (ids.length == 0) {
            throw new IllegalStateException("this device has none");
        }
        return ids[0];
    }

    private final class DeviceCallback extends CameraDevice.StateCallback {
        @Override
        public void onOpened(CameraDevice opened) {
            if (isClosed) {
                opened.close();
                return;
            }
            device = opened;
            try {
                device.createCaptureSession(Collections.singletonList(surface), new SessionCallback(), null);
            } catch (CameraAccessException | RuntimeException cause) {
                fail("The camera cannot be set up: " + cause.getMessage());
            }
        }

        @Override
        public void onDisconnected(CameraDevice lost) {
            lost.close();
            fail("The camera was disconnected, or another app took it");
        }

        @Override
        public void onError(CameraDevice broken, int error) {
            broken.close();
            fail("The camera reported error " + error);
        }
    }

    private final class SessionCallback extends CameraCaptureSession.StateCallback {
        @Override
        public void onConfigured(CameraCaptureSession session) {
            if (isClosed) {
                return;
            }
            try {
                CaptureRequest.Builder request = device.createCaptureRequest(CameraDevice.TEMPLATE_PREVIEW);
                request.addTarget(surface);
                session.setRepeatingRequest(request.build(), null, null);
            } catch (CameraAccessException | RuntimeException cause) {
                fail("The camera cannot be started: " + cause.getMessage());
            }
        }

        @Override
        public void onConfigureFailed(CameraCaptureSession session) {
            fail("The camera refused frames of " + WIDTH + " x " + HEIGHT);
        }
    }
}
