/* What the files of libglinfer share. They put glinfer.h in front of the engine that Python uses too. */
#ifndef GI_MODEL_H
#define GI_MODEL_H

#include "../error.h"
#include "../glinfer.h"
#include "../plan.h"

struct glinfer_model {
    gi_context *context;
    gi_plan *plan;
    gi_runner *runner;
    int is_headless;
    /* One for each slot of the plan: the inputs, and then the outputs. */
    glinfer_tensor *tensors;
    size_t input_count;
};

/* Hands a status, and its message if it has one, to the caller. */
glinfer_status gi_report(gi_status status, const gi_error *error, glinfer_error *into);
/* Fails if the argument is NULL. */
gi_status gi_require(const void *argument, const char *name, gi_error *error);

#endif
