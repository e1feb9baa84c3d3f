package org.glinfer;

import android.content.res.AssetManager;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;

/** A plan in memory that the C library can read. It lies between index 0 and the limit. */
final class PlanBytes {
    private PlanBytes() {}

    /** An empty direct buffer may have no address, so it is copied like one on the heap, into at least a byte. */
    static ByteBuffer direct(ByteBuffer plan) {
        if (plan.isDirect() && plan.limit() > 0) {
            return plan;
        }
        ByteBuffer whole = plan.duplicate();
        whole.rewind();
        ByteBuffer copy = ByteBuffer.allocateDirect(Math.max(whole.limit(), 1)).put(whole);
        copy.flip();
        return copy;
    }

    static ByteBuffer read(AssetManager assets, String name) throws IOException {
        try (InputStream asset = assets.open(name)) {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream(asset.available());
            byte[] part = new byte[1 << 16];
            for (int count; (count = asset.read(part)) >= 0; ) {
                bytes.write(part, 0, count);
            }
            return ByteBuffer.wrap(bytes.toByteArray());
        }
    }
}
