/* What the files of libglinfer share. They put glinfer.h in front of the engine that Python uses too. */
#ifndef GI_MODEL_H
#define GI_MODEL_H

#include "../error.h"
#include "../glinfer.h"
#include "../plan.h"
#include "host_texture.h"

typedef struct {
    const gi_plan *plan;
    gi_runner *runner;
    /* Both have one for each slot of the plan. */
    glinfer_tensor *tensors;
    gi_host_texture *host_textures;
    /* The slots of the inputs and then of the outputs, without an input's further planes. */
    uint32_t *slots;
    size_t input_count, output_count;
    glinfer_parameter *parameters;
} gi_signature;

struct glinfer_model {
    gi_context *context;
    gi_plan *plan;
    int is_headless, owns_context;
    gi_signature *signatures, *selected;
    size_t signature_count;
};

gi_status gi_open_context(glinfer_context kind, gi_context **made, gi_error *error);
/* Gives a model that has its plan the signatures, of which the first has a runner that is only begun. */
gi_status gi_model_begin(glinfer_model *model, gi_error *error);
/* Makes it ready to run, once that runner has no work left. The model's context is entered. */
gi_status gi_model_complete(glinfer_model *model, gi_error *error);
/* Whether each signature's slots are a model's inputs, and then its outputs. */
gi_status gi_check_describable(const gi_plan *plan, gi_error *error);
/* Lists the inputs, outputs and parameters of a signature that has its plan. */
gi_status gi_describe(gi_signature *signature, gi_error *error);
/* Renews the sizes that follow from pictures, after one is bound. They are zero until all are. */
void gi_describe_sizes(const gi_signature *signature);
/* gi_runner_bind, for a slot of the selected signature. */
gi_status gi_bind(glinfer_model *model, uint32_t slot, const gi_object *object, gi_error *error);

/* The slot of an input, output or plane of the selected signature, if that is a texture. */
gi_status gi_find_picture(const glinfer_model *model, const glinfer_tensor *picture, uint32_t *found, gi_error *error);
/* Why host memory cannot replace a texture slot's object, or NULL. */
const char *gi_host_obstacle(const gi_slot *slot);
/* For a texture slot of the selected signature. A size of 0 x 0 is the slot's own. */
gi_status gi_bind_host_texture(glinfer_model *model, uint32_t slot, const gi_object *memory, uint32_t width,
                               uint32_t height, gi_error *error);
/* Hands a status, and its message if it has one, to the caller. */
glinfer_status gi_report(gi_status status, const gi_error *error, glinfer_error *into);
/* Fails if the argument is NULL. */
gi_status gi_require(const void *argument, const char *name, gi_error *error);

#endif
