/* Telling subgraphs apart by what LiteRT shows to a delegate, which is never the file or an index.
 *
 * Both delegates use this, and so does `glinfer compile`, which lays a file out as LiteRT would. Plans hold the
 * checksums, so what one covers must never change: a new difference needs a new aspect, at the end.
 *
 * cffi reads this file without its preprocessor lines, so it holds only plain declarations. */
#ifndef GI_FINGERPRINT_H
#define GI_FINGERPRINT_H

#include "../engine.h"
#include "litert_abi.h"

enum {
    /* The kinds of the ops, and the indices and names of their tensors. */
    GI_STRUCTURE,
    /* The bytes of the constants, the scales, and each tensor's first zero point. */
    GI_WEIGHTS,
    /* Builtin options, the names and options of custom ops, and the indices of intermediate tensors. */
    GI_OPTIONS,
    /* Types, the shapes and sparsity of the constants, and the rest of the quantisation. */
    GI_TENSORS,
    /* Which results of ops are outputs of the subgraph. */
    GI_OUTPUTS,
    GI_ASPECTS
};

typedef struct {
    const TfLiteNode *node;
    const TfLiteRegistration *registration;
} gi_litert_op;

typedef struct {
    const TfLiteTensor *tensors;
    size_t tensor_count;
    const gi_litert_op *ops;
    size_t op_count;
    /* In any order. NULL if LiteRT does not tell them. */
    const TfLiteIntArray *outputs;
} gi_litert_graph;

typedef struct {
    int64_t tensor_count;
    /* A CRC-32 for each aspect, or -1 for one that the plan does not record. */
    int64_t checksums[GI_ASPECTS];
    /* The context in which LiteRT last offered this subgraph. */
    const TfLiteContext *context;
} gi_fingerprint;

/* The subgraphs of the model that a delegate expects. */
typedef struct {
    gi_fingerprint *subgraphs;
    size_t count;
    /* The one that LiteRT should offer next. */
    size_t next;
} gi_expected_model;

gi_status gi_take_fingerprint(const gi_litert_graph *graph, gi_fingerprint *result, gi_error *error);

/* The index of the subgraph that LiteRT is offering. If there is none, it gives GI_BAD_PLAN, and the message is only
 * the difference, such as "other weights", for the caller to make a sentence of. */
gi_status gi_find_subgraph(TfLiteContext *context, gi_expected_model *model, size_t *index, gi_error *error);

#endif
