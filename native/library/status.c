#include <stdio.h>

#include "model.h"

glinfer_status gi_report(gi_status status, const gi_error *error, glinfer_error *into) {
    static const glinfer_status statuses[] = {
        [GI_OK] = GLINFER_OK,
        [GI_BAD_ARGUMENT] = GLINFER_BAD_ARGUMENT,
        [GI_BAD_PLAN] = GLINFER_BAD_PLAN,
        [GI_BAD_STATE] = GLINFER_BAD_STATE,
        [GI_DEVICE_FAULT] = GLINFER_DEVICE_FAULT,
        [GI_OUT_OF_MEMORY] = GLINFER_OUT_OF_MEMORY,
        [GI_BAD_VALUE] = GLINFER_BAD_ARGUMENT,
    };
    if (status && into) snprintf(into->message, sizeof into->message, "%s", error->message);
    return statuses[status];
}

gi_status gi_require(const void *argument, const char *name, gi_error *error) {
    return argument ? GI_OK : gi_fail(error, GI_BAD_ARGUMENT, "expected a pointer as `%s`, but got NULL", name);
}
