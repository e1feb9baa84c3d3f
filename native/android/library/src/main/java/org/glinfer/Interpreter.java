package org.glinfer;

import android.content.res.AssetManager;
import java.io.File;
import java.io.IOException;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Runs a plan, which {@code glinfer compile} or a pipeline's {@code save} wrote, on OpenGL ES 3.1.
 *
 * <p>Each call leaves the thread's context and its GL state as they were. Calls from several threads take turns. A plan
 * holds shader code, so trust it as you would a library.
 *
 * <p>A bad plan, argument or bound object throws IllegalArgumentException. A call that is not legal yet, or any more,
 * throws IllegalStateException. A fault of the driver throws {@link DeviceException}.
 */
public final class Interpreter implements AutoCloseable {
    /** Where an interpreter's shaders and weights live. */
    public enum GlContext {
        // The ordinals are the values of glinfer_context.

        /** The thread's context. It has to be current for each later call that uses GL, closing included. */
        CURRENT,
        /** A new context that shares objects with the thread's. The interpreter can then be used on any thread. */
        SHARED,
        /** A new context that shares nothing. It needs no GL from the caller, and takes only direct buffers. */
        HEADLESS
    }

    public static final class Options {
        private GlContext context = GlContext.CURRENT;
        private File cacheDir;

        public Options() {}

        /** The default is {@link GlContext#CURRENT}. */
        public Options setGlContext(GlContext context) {
            this.context = Objects.requireNonNull(context, "expected a GlContext, but got null");
            return this;
        }

        /**
         * Keeps the driver's program binaries in this folder, such as {@code getCodeCacheDir()}, so that a second
         * launch compiles nothing. With null, which is the default, nothing is kept.
         */
        public Options setCacheDir(File cacheDir) {
            this.cacheDir = cacheDir;
            return this;
        }

        int nativeContext() {
            return context.ordinal();
        }

        byte[] nativeCacheFolder() {
            return cacheDir == null ? null : Native.encode(cacheDir.getPath(), "a cache folder");
        }
    }

    // Both have an entry for each signature, in the plan's order.
    private final Map<String, List<Tensor>> inputs = new LinkedHashMap<>();
    private final Map<String, List<Tensor>> outputs = new LinkedHashMap<>();
    private String selected;
    /** Zero once it is closed. */
    private long model;

    public Interpreter(ByteBuffer plan) {
        this(plan, new Options());
    }

    /**
     * Compiles the plan's shaders and uploads its weights, which may take seconds: on a thread that draws, use a
     * {@link PlanLoader}. The plan lies between index 0 and the buffer's limit.
     */
    public Interpreter(ByteBuffer plan, Options options) {
        this(create(plan, options));
    }

    /** Takes over a glinfer_model. */
    Interpreter(long model) {
        this.model = model;
        for (int i = 0; selectAt(i); i++) {
            inputs.put(selected, describe(false));
            outputs.put(selected, describe(true));
        }
        selectAt(0);
    }

    /** Loads the plan from an asset, which may be compressed. */
    public Interpreter(AssetManager assets, String name, Options options) throws IOException {
        this(PlanBytes.read(assets, name), options);
    }

    /**
     * Runs built-in kernels against known results, and returns a report on the driver for people to read. It may take
     * a few seconds, so keep it off the UI thread.
     *
     * @throws DeviceException if a check fails. Its message is then the report.
     */
    public static String doctor(GlContext context) {
        Objects.requireNonNull(context, "expected a GlContext, but got null");
        return Native.decode(Native.doctor(context.ordinal()));
    }

    public synchronized int getInputTensorCount() {
        return inputs.get(selected).size();
    }

    public synchronized int getOutputTensorCount() {
        return outputs.get(selected).size();
    }

    public synchronized Tensor getInputTensor(int index) {
        return at(inputs.get(selected), index, "input");
    }

    public synchronized Tensor getOutputTensor(int index) {
        return at(outputs.get(selected), index, "output");
    }

    public synchronized int getInputIndex(String name) {
        return indexOf(inputs.get(selected), name, "inputs");
    }

    public synchronized int getOutputIndex(String name) {
        return indexOf(outputs.get(selected), name, "outputs");
    }

    public synchronized String[] getSignatureKeys() {
        return inputs.keySet().toArray(new String[0]);
    }

    /** Makes all later calls about this signature. The first is selected at the start, and each keeps its bindings. */
    public synchronized void selectSignature(String key) {
        Native.selectSignature(model(), Native.encode(key, "a signature's key"));
        selected = key;
    }

    /** What the plan says under this key, such as "glinfer version", or null. */
    public synchronized String getMetadata(String key) {
        return Native.decode(Native.metadata(model(), Native.encode(key, "a key")));
    }

    /** Sets one of a pipeline's parameters for each later run. Until then it has the values that it was saved with. */
    public synchronized void setParameter(String name, double... values) {
        Objects.requireNonNull(values, "expected values, but got null");
        Native.setParameter(model(), Native.encode(name, "a parameter's name"), values);
    }

    /**
     * Queues one run on the bound objects. It waits for the GPU only if one of them is a direct buffer, or if several
     * runs are unfinished. Later GL commands in the interpreter's context see the outputs.
     */
    public synchronized void run() {
        Native.run(model());
    }

    /** Binds two direct buffers to the first input and the first output, and runs. They stay bound. */
    public synchronized void run(Buffer input, Buffer output) {
        getInputTensor(0).bindBuffer(input);
        getOutputTensor(0).bindBuffer(output);
        run();
    }

    /** Gives the variables, recurrent states and pipeline states of every signature their initial values again. */
    public synchronized void resetVariableTensors() {
        Native.resetState(model());
    }

    /** A flushed fence after the runs so far. Give it to glWaitSync or glClientWaitSync, and then to glDeleteSync. */
    public synchronized long fence() {
        return Native.fence(model());
    }

    /** Holds back later runs on the GPU until a flushed fence from glFenceSync is reached. The thread goes on. */
    public synchronized void waitOnGpu(long sync) {
        Native.waitOnGpu(model(), sync);
    }

    /**
     * Frees all that the interpreter made, and none of the caller's objects. It may be called again. If the context is
     * lost or not current, the interpreter's GL objects are left to go with that context.
     */
    @Override
    public synchronized void close() {
        Native.destroy(model);
        model = 0;
    }

    long model() {
        if (model == 0) {
            throw new IllegalStateException("expected an open interpreter, but this one is closed");
        }
        return model;
    }

    String selectedSignature() {
        return selected;
    }

    /** The sizes of the outputs follow from those of the pictures that are bound. */
    void measureOutputs() {
        for (Tensor output : outputs.get(selected)) {
            output.measure();
        }
    }

    private static long create(ByteBuffer plan, Options options) {
        Objects.requireNonNull(plan, "expected a plan, but got null");
        Objects.requireNonNull(options, "expected Options, but got null");
        byte[] folder = options.nativeCacheFolder();
        return Native.create(PlanBytes.direct(plan), plan.limit(), options.nativeContext(), folder);
    }

    /** False past the last signature. */
    private boolean selectAt(int position) {
        byte[] key = Native.signature(model, position);
        if (key != null) {
            Native.selectSignature(model, Arrays.copyOf(key, key.length + 1));
            selected = Native.decode(key);
        }
        return key != null;
    }

    private List<Tensor> describe(boolean isOutput) {
        List<Tensor> tensors = new ArrayList<>();
        long handle;
        while ((handle = Native.tensor(model, isOutput, tensors.size())) != 0) {
            tensors.add(new Tensor(this, selected, handle, isOutput, tensors.size(), 0));
        }
        return tensors;
    }

    private static Tensor at(List<Tensor> tensors, int index, String side) {
        if (index < 0 || index >= tensors.size()) {
            throw new IllegalArgumentException(
                    "expected the index of an " + side + ", below " + tensors.size() + ", but got " + index);
        }
        return tensors.get(index);
    }

    private static int indexOf(List<Tensor> tensors, String name, String side) {
        List<String> names = new ArrayList<>();
        for (Tensor tensor : tensors) {
            names.add(tensor.name());
        }
        if (!names.contains(name)) {
            throw new IllegalArgumentException("expected one of the " + side + " " + names + ", but got " + name);
        }
        return names.indexOf(name);
    }
}
