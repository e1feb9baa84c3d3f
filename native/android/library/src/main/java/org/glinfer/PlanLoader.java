package org.glinfer;

import android.content.res.AssetManager;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/**
 * Loads a plan on other threads, so that the app goes on drawing. Call {@link #poll} once a frame, until it gives the
 * interpreter. Unless the context is HEADLESS, do so on the thread where the app's context is current.
 */
public final class PlanLoader implements AutoCloseable {
    private final FutureTask<ByteBuffer> reading;
    private final int context;
    private final byte[] cacheFolder;
    private final float[] progress = new float[1];

    /** The C library has only the address of the plan, so this keeps it from the garbage collector. */
    private ByteBuffer plan;
    /** Zero until the plan has been read, and once the loader is closed. */
    private long loader;
    private boolean isClosed;

    /** The plan lies between index 0 and the buffer's limit, and must not change until the loader is closed. */
    public PlanLoader(ByteBuffer plan, Interpreter.Options options) {
        this(fromBuffer(Objects.requireNonNull(plan, "expected a plan, but got null")), options);
    }

    /** Loads the plan from an asset, which may be compressed. */
    public PlanLoader(AssetManager assets, String name, Interpreter.Options options) {
        this(fromAsset(assets, name), options);
    }

    private PlanLoader(Callable<ByteBuffer> source, Interpreter.Options options) {
        context = Objects.requireNonNull(options, "expected Options, but got null").nativeContext();
        cacheFolder = options.nativeCacheFolder();
        reading = new FutureTask<>(source);
        new Thread(reading, "glinfer plan reader").start();
    }

    /**
     * Gives the interpreter once it is ready, and null until then. The interpreter is the caller's to close, and the
     * loader then closes itself. It throws what the constructors of {@link Interpreter} do.
     */
    public synchronized Interpreter poll() throws IOException {
        if (isClosed) {
            throw new IllegalStateException("expected an open loader, but this one is closed or has finished");
        }
        if (loader == 0) {
            if (!reading.isDone()) {
                return null;
            }
            plan = bytesRead();
            loader = Native.startLoading(plan, plan.limit(), context, cacheFolder);
        }
        long model = Native.pollLoader(loader, progress);
        if (model == 0) {
            return null;
        }
        close();
        return new Interpreter(model);
    }

    /** The share of the work that was done at the last poll, from 0 to 1. */
    public synchronized float progress() {
        return progress[0];
    }

    /** Gives up an unfinished load, which waits for the shader in hand. It may be called again. */
    @Override
    public synchronized void close() {
        Native.destroyLoader(loader);
        loader = 0;
        plan = null;
        isClosed = true;
    }

    private ByteBuffer bytesRead() throws IOException {
        try {
            return reading.get();
        } catch (InterruptedException impossible) {
            throw new AssertionError("a task that is done does not wait", impossible);
        } catch (ExecutionException failure) {
            Throwable cause = failure.getCause();
            if (cause instanceof IOException) {
                throw (IOException) cause;
            }
            if (cause instanceof Error) {
                throw (Error) cause;
            }
            throw (RuntimeException) cause;
        }
    }

    private static Callable<ByteBuffer> fromBuffer(ByteBuffer plan) {
        final ByteBuffer view = plan.duplicate();
        return new Callable<ByteBuffer>() {
            @Override
            public ByteBuffer call() {
                return PlanBytes.direct(view);
            }
        };
    }

    private static Callable<ByteBuffer> fromAsset(final AssetManager assets, final String name) {
        return new Callable<ByteBuffer>() {
            @Override
            public ByteBuffer call() throws IOException {
                return PlanBytes.direct(PlanBytes.read(assets, name));
            }
        };
    }
}
