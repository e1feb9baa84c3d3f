#ifndef GI_ERROR_H
#define GI_ERROR_H

#include "engine.h"

/* Writes the message and returns the status. */
gi_status gi_fail(gi_error *error, gi_status status, const char *format, ...) __attribute__((format(printf, 3, 4)));
gi_status gi_no_memory(gi_error *error);

#define GI_TRY(call)                  \
    do {                              \
        gi_status tried_ = (call);    \
        if (tried_) return tried_;    \
    } while (0)

#endif
