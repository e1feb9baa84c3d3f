#include "error.h"

#include <stdarg.h>
#include <stdio.h>

gi_status gi_fail(gi_error *error, gi_status status, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(error->message, sizeof error->message, format, values);
    va_end(values);
    return status;
}

gi_status gi_no_memory(gi_error *error) { return gi_fail(error, GI_OUT_OF_MEMORY, "out of host memory"); }
