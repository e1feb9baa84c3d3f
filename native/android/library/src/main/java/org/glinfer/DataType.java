package org.glinfer;

/** The type of a tensor's stored elements. */
public enum DataType {
    // The ordinals are the values of glinfer_data_type.

    /** That of a picture which the plan resizes into a tensor. Its texture's format says what it holds. */
    UNSTATED,
    FLOAT32,
    FLOAT16,
    UINT8,
    INT8,
    INT32
}
