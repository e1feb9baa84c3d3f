package org.glinfer.sample;

import android.Manifest;
import android.app.Activity;
import android.content.pm.PackageManager;
import android.graphics.SurfaceTexture;
import android.hardware.camera2.CameraManager;
import android.opengl.GLSurfaceView;
import android.os.Bundle;
import android.util.Log;
import android.view.Gravity;
import android.widget.FrameLayout;
import android.widget.TextView;

/** The lifecycle. The camera runs while the activity is resumed, has permission, and has a context to feed. */
public final class MainActivity extends Activity implements FaceRenderer.Listener, CameraFeed.Listener {
    private GLSurfaceView view;
    private TextView message;
    private FaceRenderer renderer;

    // Only the main thread uses these.
    private SurfaceTexture target;
    private CameraFeed camera;
    private boolean isInFront;

    @Override
    protected void onCreate(Bundle state) {
        super.onCreate(state);
        renderer = new FaceRenderer(getAssets(), getCodeCacheDir(), this);
        view = new GLSurfaceView(this);
        view.setEGLContextClientVersion(3);
        view.setPreserveEGLContextOnPause(true); // which Android may not honour
        view.setRenderer(renderer);
        view.setRenderMode(GLSurfaceView.RENDERMODE_WHEN_DIRTY);
        view.setKeepScreenOn(true);
        message = new TextView(this);
        message.setGravity(Gravity.CENTER);

        FrameLayout layout = new FrameLayout(this);
        layout.addView(view);
        layout.addView(message);
        setContentView(layout);
        if (!mayUseCamera()) {
            message.setText("This app needs permission to use the camera");
            // Answering the request resumes the activity, which then starts the camera.
            requestPermissions(new String[] {Manifest.permission.CAMERA}, 0);
        }
    }

    @Override
    protected void onResume() {
        super.onResume();
        view.onResume();
        isInFront = true;
        startCamera();
    }

    @Override
    protected void onPause() {
        isInFront = false;
        stopCamera();
        view.onPause();
        super.onPause();
    }

    @Override
    protected void onDestroy() {
        renderer.close();
        replaceTarget(null);
        super.onDestroy();
    }

    @Override
    public void onProgress(final float share) {
        view.requestRender();
        runOnUiThread(new Runnable() {
            @Override
            public void run() {
                if (mayUseCamera()) {
                    message.setText("Loading the face tracker: " + (int) (100 * share) + "%");
                }
            }
        });
    }

    @Override
    public void onCameraTarget(final SurfaceTexture made) {
        made.setOnFrameAvailableListener(new SurfaceTexture.OnFrameAvailableListener() {
            @Override
            public void onFrameAvailable(SurfaceTexture frames) {
                view.requestRender();
            }
        });
        runOnUiThread(new Runnable() {
            @Override
            public void run() {
                replaceTarget(made);
                if (isDestroyed()) {
                    replaceTarget(null);
                }
                startCamera();
            }
        });
    }

    @Override
    public void onFailure(final Exception cause) {
        Log.e("glinfer", "The face tracker stopped", cause);
        runOnUiThread(new Runnable() {
            @Override
            public void run() {
                replaceTarget(null);
                message.setText(cause.toString());
            }
        });
    }

    @Override
    public void onCameraFailure(String problem) {
        message.setText(problem);
    }

    private boolean mayUseCamera() {
        return checkSelfPermission(Manifest.permission.CAMERA) == PackageManager.PERMISSION_GRANTED;
    }

    private void replaceTarget(SurfaceTexture next) {
        stopCamera();
        if (target != null) {
            target.release();
        }
        target = next;
    }

    private void startCamera() {
        if (camera == null && isInFront && target != null && mayUseCamera()) {
            message.setText("");
            camera = new CameraFeed(getSystemService(CameraManager.class), target, this);
            renderer.setMirrorsScreen(camera.facesFront());
            // The manifest fixes the orientation, so the rotation does not change while the camera runs.
            renderer.setDisplayRotation(getWindowManager().getDefaultDisplay().getRotation());
        }
    }

    private void stopCamera() {
        if (camera != null) {
            camera.close();
            camera = null;
        }
    }
}
