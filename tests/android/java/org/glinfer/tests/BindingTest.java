package org.glinfer.tests;

import static android.opengl.GLES11Ext.GL_TEXTURE_EXTERNAL_OES;
import static org.junit.Assert.*;

import android.graphics.SurfaceTexture;
import desktop.Gl;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.glinfer.Interpreter;
import org.glinfer.Tensor;
import org.junit.Test;

public final class BindingTest extends WithContext {
    /** Grey RGBA texels. */
    private static byte[] grey(int... levels) {
        byte[] texels = new byte[4 * levels.length];
        for (int i = 0; i < texels.length; i++) {
            texels[i] = (byte) levels[i / 4];
        }
        return texels;
    }

    private static int externalTexture() {
        int texture = Gl.generate("glGenTextures");
        Gl.call("glBindTexture", GL_TEXTURE_EXTERNAL_OES, texture);
        return texture;
    }

    @Test
    public void ssbosAtOffsets() throws IOException {
        try (Interpreter doubler = load("doubler")) {
            int output = Gl.buffer(Gl.floats(7, 7, 7, 7, 7, 7, 7, 7));
            doubler.getInputTensor(0).bindSsbo(Gl.buffer(Gl.floats(X)));
            doubler.getOutputTensor(0).bindSsbo(output, 4);
            doubler.run();
            assertArrayEquals(new float[] {7, 1, 3, -3, 8, 9, 11, 7}, Gl.readBuffer(output, 8), 0);
        }
    }

    @Test
    public void typedBuffersAndSlices() throws IOException {
        try (Interpreter doubler = load("doubler"); Interpreter integers = load("integers")) {
            ByteBuffer output = Gl.floats(7, 7, 7, 7, 7, 7, 7);
            doubler.run(Gl.floats(X).rewind().asFloatBuffer().asReadOnlyBuffer(),
                    output.position(4).asFloatBuffer());
            assertArrayEquals(new float[] {7, 1, 3, -3, 8, 9, 11}, Gl.floatsOf(output), 0);

            ByteBuffer both = Gl.ints(5, -100000001).rewind();
            integers.run(both.asIntBuffer(), both.asIntBuffer());
            assertEquals(Gl.ints(6, -100000000).rewind(), both);
        }
    }

    @Test
    public void bytesMayHaveEitherOrder() throws IOException {
        try (Interpreter quantised = load("quantised")) {
            ByteBuffer output = ByteBuffer.allocateDirect(3);
            quantised.run(ByteBuffer.allocateDirect(3).put(new byte[] {-128, 5, 127}), output);
            assertEquals(ByteBuffer.wrap(new byte[] {-128, 5, 127}), output);
        }
    }

    @Test
    public void texturesAndBuffersInTheirPlace() throws IOException {
        byte[] picture = grey(0, 10, 20, 100, 200, 255);
        byte[] expected = grey(255, 245, 235, 155, 55, 0);
        try (Interpreter negative = load("negative")) {
            int output = Gl.texture(3, 2, new byte[24]);
            negative.getInputTensor(0).bindTexture(Gl.texture(3, 2, picture));
            negative.getOutputTensor(0).bindTexture(output);
            negative.run();
            assertArrayEquals(expected, Gl.readTexture(output, 3, 2));

            ByteBuffer texels = Gl.memory(24);
            negative.run(Gl.memory(picture), texels);
            assertEquals(ByteBuffer.wrap(expected), texels);
            assertRefused("3 x 2", () -> negative.getInputTensor(0).bindTexture(Gl.texture(2, 3, picture)));
        }
    }

    @Test
    public void planesOfAnySize() throws IOException {
        try (Interpreter nv12 = load("nv12")) {
            Tensor luma = nv12.getInputTensor(0);
            Tensor chroma = luma.nextPlane();
            assertNull(chroma.nextPlane());
            assertEquals(0, luma.numBytes());
            byte[] white = new byte[24];
            Arrays.fill(white, (byte) 255);
            byte[] neutral = new byte[12];
            Arrays.fill(neutral, (byte) 128);
            assertRefused("bindBuffer(buffer, width, height)", () -> luma.bindBuffer(Gl.memory(white)));
            assertRefused("but got -6 x 4", () -> luma.bindBuffer(Gl.memory(white), -6, 4));
            assertRefused("needs 30 bytes", () -> luma.bindBuffer(Gl.memory(white), 6, 5));
            assertRefused("RG8", () -> chroma.bindTexture(Gl.texture(1, 1, grey(0))));

            ByteBuffer colour = Gl.memory(12);
            luma.bindBuffer(Gl.memory(white), 6, 4);
            chroma.bindBuffer(Gl.memory(neutral), 3, 2);
            nv12.getOutputTensor(0).bindBuffer(colour);
            nv12.run();
            assertArrayEquals(new float[] {1, 1, 1}, Gl.floatsOf(colour), 1 / 255f);
        }
    }

    @Test
    public void aSurfaceTextureIsUprightWhicheverWayItsSensorLies() throws IOException {
        try (Interpreter camera = load("camera")) {
            Tensor input = camera.getInputTensor(0);
            assertEquals(GL_TEXTURE_EXTERNAL_OES, input.textureTarget());
            int texture = externalTexture();
            SurfaceTexture frames = new SurfaceTexture(texture);
            ByteBuffer seen = Gl.memory(24);
            input.bindTexture(texture);
            camera.getOutputTensor(0).bindBuffer(seen);
            float[] upright = {10, 20, 30, 40, 50, 60};

            frames.queue(3, 2, grey(10, 20, 30, 40, 50, 60), SurfaceTexture.UNTURNED);
            frames.updateTexImage();
            input.setUprightTransform(frames, 0, false);
            camera.run();
            assertArrayEquals(upright, Gl.floatsOf(seen), 0.01f);

            input.setTransform(SurfaceTexture.UNTURNED);
            camera.run();
            assertArrayEquals(new float[] {40, 50, 60, 10, 20, 30}, Gl.floatsOf(seen), 0.01f);

            frames.queue(2, 3, grey(30, 60, 20, 50, 10, 40), SurfaceTexture.SENSOR_AT_90);
            frames.updateTexImage();
            input.setUprightTransform(frames, 0, false);
            camera.run();
            assertArrayEquals(upright, Gl.floatsOf(seen), 0.01f);

            // Each row has Android's matrix, the display's rotation, and the frame as the sensor then sees the scene.
            Object[][] views = {
                {SurfaceTexture.FRONT_SENSOR_AT_270, 0, 2, grey(40, 10, 50, 20, 60, 30)},
                {SurfaceTexture.FRONT_SENSOR_AT_270, 1, 3, grey(10, 20, 30, 40, 50, 60)},
                {SurfaceTexture.FRONT_SENSOR_AT_270, 3, 3, grey(60, 50, 40, 30, 20, 10)},
                {SurfaceTexture.SENSOR_AT_90, 1, 3, grey(10, 20, 30, 40, 50, 60)},
                {SurfaceTexture.SENSOR_AT_90, 2, 2, grey(40, 10, 50, 20, 60, 30)},
                {SurfaceTexture.SENSOR_AT_90, 3, 3, grey(60, 50, 40, 30, 20, 10)},
            };
            for (Object[] view : views) {
                frames.queue((int) view[2], 6 / (int) view[2], (byte[]) view[3], (float[]) view[0]);
                frames.updateTexImage();
                input.setUprightTransform(frames, (int) view[1], false);
                camera.run();
                assertArrayEquals(upright, Gl.floatsOf(seen), 0.01f);
                input.setUprightTransform(frames, (int) view[1], true);
                camera.run();
                assertArrayEquals(new float[] {30, 20, 10, 60, 50, 40}, Gl.floatsOf(seen), 0.01f);
            }

            assertRefused("0 to 3, but got 90", () -> input.setUprightTransform(frames, 90, false));
            assertRefused("16 numbers, but got 9", () -> input.setTransform(new float[9]));
            assertRefused("is an output", () -> camera.getOutputTensor(0).setTransform(new float[16]));
            assertRefused("needs a GL texture", () -> input.bindBuffer(seen));
        }
    }

    @Test
    public void aPlanWithFlipTakesAndroidsMatrixAsItIs() throws IOException {
        try (Interpreter flipped = load("flipped")) {
            int texture = externalTexture();
            SurfaceTexture frames = new SurfaceTexture(texture);
            frames.queue(2, 1, grey(255, 0), SurfaceTexture.SENSOR_AT_90);
            frames.updateTexImage();
            ByteBuffer seen = Gl.memory(24);
            flipped.getInputTensor(0).bindTexture(texture);
            flipped.getInputTensor(0).setTransform(SurfaceTexture.SENSOR_AT_90);
            flipped.getOutputTensor(0).bindBuffer(seen);
            flipped.run();
            assertArrayEquals(new float[] {1, 1, 1, 0, 0, 0}, Gl.floatsOf(seen), 0);
        }
    }

    @Test
    public void aRefusedObjectLeavesTheEarlierOneBound() throws IOException {
        try (Interpreter doubler = load("doubler")) {
            Tensor x = doubler.getInputTensor(0);
            Tensor y = doubler.getOutputTensor(0);
            ByteBuffer output = Gl.memory(24);
            x.bindBuffer(Gl.floats(X));
            y.bindBuffer(output);

            assertRefused("needs 24 bytes of host memory, but got 20", () -> x.bindBuffer(Gl.memory(24).limit(20)));
            assertRefused("direct buffer", () -> x.bindBuffer(ByteBuffer.allocate(24)));
            assertRefused("but got one in BIG_ENDIAN", () -> x.bindBuffer(ByteBuffer.allocateDirect(24)));
            assertRefused("BIG_ENDIAN", () -> x.bindBuffer(ByteBuffer.allocateDirect(24).asFloatBuffer()));
            assertRefused("FLOAT32, but got INT32", () -> x.bindBuffer(Gl.memory(24).asIntBuffer()));
            assertRefused("DoubleBuffer", () -> x.bindBuffer(Gl.memory(48).asDoubleBuffer()));
            assertRefused("read-only", () -> y.bindBuffer(Gl.memory(24).asFloatBuffer().asReadOnlyBuffer()));
            assertRefused("for memory, but got a picture", () -> x.bindBuffer(Gl.memory(24), 3, 2));
            assertRefused("777 is not one", () -> x.bindSsbo(777));
            assertRefused("but got -4", () -> x.bindSsbo(Gl.buffer(Gl.memory(24)), -4));
            assertRefused("needs 24 bytes", () -> x.bindSsbo(Gl.buffer(Gl.memory(24)), 4));
            assertRefused("but got a texture", () -> x.bindTexture(Gl.texture(1, 1, grey(0))));
            assertRefused("only an external texture", () -> x.setTransform(SurfaceTexture.UNTURNED));
            assertFails(NullPointerException.class, "x needs a buffer", () -> x.bindBuffer(null));

            doubler.run();
            assertArrayEquals(Y, Gl.floatsOf(output), 0);
        }
    }

    @Test
    public void aBufferLivesJustAsLongAsItIsBound() throws IOException {
        try (Interpreter doubler = load("doubler")) {
            ByteBuffer input = Gl.floats(X);
            WeakReference<ByteBuffer> watched = new WeakReference<>(input);
            doubler.getInputTensor(0).bindBuffer(input);
            input = null;
            assertRefused("bytes", () -> doubler.getInputTensor(0).bindBuffer(Gl.memory(4)));
            System.gc();
            assertNotNull(watched.get());
            doubler.getInputTensor(0).bindSsbo(Gl.buffer(Gl.floats(X)));
            System.gc();
            assertNull(watched.get());
        }
    }
}
