/* What the files of the LiteRT plugin share. It runs a plan in place of each subgraph that the plan covers. */
#ifndef GI_PLUGIN_H
#define GI_PLUGIN_H

#include "../library/model.h"
#include "fingerprint.h"

/* What a subgraph has in place of the position of its signature, if it is left to LiteRT. */
enum { GI_CALLED = -1, GI_NOT_COMPILED = -2, GI_SHARES_VARIABLES = -3 };

/* A subgraph of the model that the plan was compiled from. delegate/litert/plan_source.py writes these numbers. */
typedef struct {
    int64_t signature;
    /* LiteRT's tensor index of each input. */
    int64_t input_count;
    const int64_t *inputs;
    /* Pairs of a tensor index, and the axis on which the plan pads that output or -1. */
    int64_t output_count;
    const int64_t *outputs;
    /* Whether a node of LiteRT's runs it now. */
    int is_taken;
} gi_subgraph;

typedef struct {
    int64_t *numbers;
    /* Both have an entry for each subgraph. */
    gi_subgraph *subgraphs;
    gi_expected_model expected;
} gi_source;

/* source.c */
/* Every tensor index in the result is below its subgraph's count, and every signature is one of the model's. */
gi_status gi_source_read(const glinfer_model *model, gi_source *source, gi_error *error);
void gi_source_free(gi_source *source);

/* elements.c */
/* Whether the plan has the tensor's own bytes, and whether the two functions below can convert it if not. */
int gi_same_type(const TfLiteTensor *tensor, glinfer_data_type type);
int gi_can_convert(const TfLiteTensor *tensor, glinfer_data_type type);
size_t gi_element_bytes(const TfLiteTensor *tensor);
/* `words` are GLINFER_FLOAT32, which holds real values, or GLINFER_INT32. */
gi_status gi_to_words(const TfLiteTensor *tensor, glinfer_data_type type, void *words, gi_error *error);
void gi_from_words(TfLiteTensor *tensor, glinfer_data_type type, const void *words);

/* states.c */
/* Copies the recurrent states of a subgraph from LiteRT's variable tensors to the GPU, or back. */
gi_status gi_copy_states(glinfer_model *model, size_t subgraph, TfLiteContext *context, int to_gpu, gi_error *error);

/* kernel.c */
typedef struct {
    glinfer_model *model;
    const gi_subgraph *subgraph;
    size_t index;
    /* For each of the plan's inputs and then outputs: memory for when LiteRT's own cannot be bound, made on demand. */
    void **staging;
    size_t slot_count;
} gi_kernel;

gi_status gi_kernel_prepare(gi_kernel *kernel, TfLiteContext *context, gi_error *error);
gi_status gi_kernel_invoke(gi_kernel *kernel, TfLiteContext *context, gi_error *error);
void gi_kernel_release(gi_kernel *kernel);

/* Makes a failure of libglinfer's public API one of ours. `failure` is read only after a failure. */
static inline gi_status gi_adopt(glinfer_status status, const glinfer_error *failure, gi_error *error) {
    return status ? gi_fail(error, (gi_status)status, "%s", failure->message) : GI_OK;
}

#endif
