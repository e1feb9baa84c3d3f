/* Questions for the driver. */
#include "context.h"

int64_t gi_query_integer(const gi_context *context, uint32_t name, int index) {
    int64_t value = 0;
    GLint indexed = 0;
    if (index < 0) context->gl.GetInteger64v(name, &value);
    else context->gl.GetIntegeri_v(name, (GLuint)index, &indexed), value = indexed;
    return value;
}

const char *gi_query_string(const gi_context *context, uint32_t name, int index) {
    const char *text = index < 0 ? context->gl.GetString(name) : context->gl.GetStringi(name, (GLuint)index);
    return text ? text : "";
}

int gi_query_is_software(const gi_context *context) { return context->gl.is_software; }
