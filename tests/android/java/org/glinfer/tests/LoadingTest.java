package org.glinfer.tests;

import static android.opengl.GLES30.GL_RGBA8;
import static android.opengl.GLES30.GL_TEXTURE_2D;
import static org.junit.Assert.*;

import desktop.Gl;
import desktop.Window;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.glinfer.DataType;
import org.glinfer.DeviceException;
import org.glinfer.Interpreter;
import org.glinfer.PlanLoader;
import org.glinfer.Tensor;
import org.junit.Test;

public final class LoadingTest extends WithContext {
    private static final Path DOUBLER = Path.of("doubler.glplan");

    private static Set<Object> inodes(File folder) throws IOException {
        Set<Object> found = new HashSet<>();
        for (File file : folder.listFiles()) {
            found.add(Files.getAttribute(file.toPath(), "unix:ino"));
        }
        return found;
    }

    @Test
    public void theDoctorReportsOnEachKindOfContext() {
        for (Interpreter.GlContext context : Interpreter.GlContext.values()) {
            String report = Interpreter.doctor(context);
            assertTrue(report, report.contains("OpenGL ES") && report.endsWith("checks passed\n"));
        }
        assertFails(NullPointerException.class, "GlContext", () -> Interpreter.doctor(null));
        window.release();
        assertFails(IllegalStateException.class, "current", () -> Interpreter.doctor(Interpreter.GlContext.CURRENT));
        window.makeCurrent();
    }

    @Test
    public void takesEveryKindOfByteBufferAndLeavesItsPosition() throws IOException {
        byte[] plan = Files.readAllBytes(DOUBLER);
        try (FileChannel file = FileChannel.open(DOUBLER)) {
            for (ByteBuffer buffer : List.of(
                    file.map(FileChannel.MapMode.READ_ONLY, 0, plan.length),
                    Gl.memory(plan),
                    Gl.memory(plan.length + 9).put(plan).flip(),
                    ByteBuffer.wrap(plan).asReadOnlyBuffer(),
                    ByteBuffer.allocate(plan.length).put(plan))) {
                int position = buffer.position();
                try (Interpreter doubler = new Interpreter(buffer)) {
                    assertArrayEquals(Y, run(doubler, X), 0);
                }
                assertEquals(position, buffer.position());
            }
        }
    }

    @Test
    public void refusesWhatIsNoPlan() throws IOException {
        byte[] plan = Files.readAllBytes(DOUBLER);
        assertRefused("GLPL", () -> new Interpreter(ByteBuffer.allocateDirect(0)));
        assertRefused("GLPL", () -> new Interpreter(ByteBuffer.wrap(Files.readAllBytes(Path.of("model.tflite")))));
        assertRefused("bytes", () -> new Interpreter(ByteBuffer.wrap(plan, 0, plan.length - 1)));
        plan[plan.length / 2] ^= 1;
        assertRefused("damaged", () -> new Interpreter(ByteBuffer.wrap(plan)));
        assertFails(NullPointerException.class, "a plan", () -> new Interpreter(null));
        assertFails(FileNotFoundException.class, "missing.glplan", () -> load("missing"));
    }

    private static Interpreter finish(PlanLoader loader) throws IOException, InterruptedException {
        Interpreter loaded;
        for (float before = 0; (loaded = loader.poll()) == null; before = loader.progress()) {
            assertTrue(before <= loader.progress() && loader.progress() < 1);
            Thread.sleep(1);
        }
        assertEquals(1, loader.progress(), 0);
        return loaded;
    }

    @Test
    public void aLoaderGivesAnInterpreterInEachKindOfContext() throws Exception {
        for (Interpreter.GlContext context : Interpreter.GlContext.values()) {
            Interpreter.Options options = new Interpreter.Options().setGlContext(context);
            ByteBuffer plan = ByteBuffer.wrap(Files.readAllBytes(DOUBLER));
            PlanLoader fromAsset = new PlanLoader(ASSETS, "doubler.glplan", options);
            for (PlanLoader loader : List.of(fromAsset, new PlanLoader(plan, options))) {
                try (Interpreter doubler = finish(loader)) {
                    assertArrayEquals(Y, run(doubler, X), 0);
                }
                assertFails(IllegalStateException.class, "has finished", loader::poll);
            }
        }
    }

    @Test
    public void aLoaderThrowsFromItsPollAndCanBeGivenUp() throws Exception {
        Interpreter.Options options = new Interpreter.Options();
        try (PlanLoader missing = new PlanLoader(ASSETS, "missing.glplan", options);
                PlanLoader model = new PlanLoader(ASSETS, "model.tflite", options);
                PlanLoader empty = new PlanLoader(ByteBuffer.allocateDirect(0), options)) {
            assertFails(FileNotFoundException.class, "missing.glplan", () -> finish(missing));
            assertRefused("GLPL", () -> finish(model));
            assertRefused("GLPL", () -> finish(empty));
        }
        PlanLoader loader = new PlanLoader(ASSETS, "doubler.glplan", options);
        loader.close();
        loader.close();
        assertFails(IllegalStateException.class, "closed", loader::poll);
    }

    @Test
    public void needsAContextWithComputeShaders() {
        window.release();
        assertFails(IllegalStateException.class, "no GL context is current", () -> load("doubler"));
        try (Window old = new Window(8, 8, 1)) {
            assertFails(DeviceException.class, "need OpenGL ES 3.1", () -> load("doubler"));
        }
    }

    @Test
    public void aSecondLaunchUsesTheCache() throws IOException {
        File folder = new File("caché \uD83D\uDE00/programs");
        Interpreter.Options options = new Interpreter.Options().setCacheDir(folder);
        new Interpreter(ASSETS, "doubler.glplan", options).close();
        Set<Object> first = inodes(folder);
        assertFalse(first.isEmpty());
        try (Interpreter doubler = new Interpreter(ASSETS, "doubler.glplan", options)) {
            assertArrayEquals(Y, run(doubler, X), 0);
        }
        // A program that was compiled again would have been saved as a new file.
        assertEquals(first, inodes(folder));
    }

    @Test
    public void describesItsTensors() throws IOException {
        try (Interpreter doubler = load("doubler"); Interpreter quantised = load("quantised");
                Interpreter negative = load("negative")) {
            Tensor x = doubler.getInputTensor(0);
            x.shape()[0] = 99;
            assertArrayEquals(new int[] {2, 3}, x.shape());
            assertEquals(List.of("x", DataType.FLOAT32, 24, 0),
                    List.of(x.name(), x.dataType(), x.numBytes(), x.textureTarget()));
            assertEquals(List.of(1, 1), List.of(doubler.getInputTensorCount(), doubler.getOutputTensorCount()));
            assertEquals("float32", doubler.getMetadata("precision"));
            assertNull(doubler.getMetadata("colour"));
            assertRefused("below 1, but got 1", () -> doubler.getInputTensor(1));
            assertRefused("below 1, but got -1", () -> doubler.getOutputTensor(-1));
            assertRefused("outputs [y], but got x", () -> doubler.getOutputIndex("x"));

            Tensor q = quantised.getInputTensor(0);
            assertEquals(List.of(DataType.INT8, 0.25f, -3), List.of(q.dataType(), q.scale(), q.zeroPoint()));

            Tensor t = negative.getOutputTensor(0);
            assertEquals(List.of(GL_TEXTURE_2D, GL_RGBA8, 3, 2, 24),
                    List.of(t.textureTarget(), t.textureFormat(), t.textureWidth(), t.textureHeight(), t.numBytes()));
        }
    }

    @Test
    public void namesAreAnyUnicode() throws IOException {
        String name = "größe \uD83D\uDE00";
        try (Interpreter quantised = load("quantised")) {
            assertEquals(0, quantised.getInputIndex(name));
            assertFails(IllegalStateException.class, name, quantised::run);
            assertRefused(name, () -> quantised.setParameter(name, 1));
            // The C library cuts a long message short, and for one of these it does so within a character.
            assertRefused("parameters", () -> quantised.setParameter("é".repeat(2000), 1));
            assertRefused("parameters", () -> quantised.setParameter("a" + "é".repeat(2000), 1));
            assertRefused("no NUL", () -> quantised.getMetadata("precision\0"));
        }
    }
}
