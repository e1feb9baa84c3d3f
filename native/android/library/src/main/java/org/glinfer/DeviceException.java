package org.glinfer;

/** The GL driver is missing or too old, refused a shader, or lost the context. */
public final class DeviceException extends RuntimeException {
    private static final long serialVersionUID = 1;

    DeviceException(String message) {
        super(message);
    }
}
