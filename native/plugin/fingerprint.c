/* The CRC-32s that tie a plan to its model: of each subgraph's ops and their options, of the indices, names, types and
 * quantisation of its tensors, of its constants and of its outputs. LiteRT does not show a delegate in what order a
 * subgraph lists its inputs and outputs, so a file in which nothing but such a list was rearranged passes. */
#include "fingerprint.h"

#include <stdlib.h>
#include <string.h>

#include "../error.h"
#include "../plan.h"

/* Each aspect is written as a list of words, and its checksum is that of the list. */
typedef struct {
    uint32_t *items;
    size_t count, capacity;
    int has_failed;
} words;

static void add(words *list, uint32_t word) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 256;
        uint32_t *items = realloc(list->items, capacity * sizeof *items);
        if (!items) {
            list->has_failed = 1;
            return;
        }
        list->items = items, list->capacity = capacity;
    }
    list->items[list->count++] = word;
}

static uint32_t checksum(const void *bytes, size_t size) { return size ? gi_checksum(bytes, size) : 0; }

static void add_bytes(words *list, const void *bytes, size_t size) { add(list, checksum(bytes, size)); }

static void add_text(words *list, const char *text) { add_bytes(list, text, text ? strlen(text) : 0); }

static void add_ints(words *list, const TfLiteIntArray *ints) {
    add(list, ints ? (uint32_t)ints->size : 0);
    for (int i = 0; ints && i < ints->size; i++) add(list, (uint32_t)ints->data[i]);
}

/* Structure and weights */

static void add_operands(words *list, const gi_litert_graph *graph, const TfLiteIntArray *operands) {
    for (int i = 0; i < operands->size; i++) {
        int index = operands->data[i];
        add(list, (uint32_t)index);
        add_text(list, index >= 0 && (size_t)index < graph->tensor_count ? graph->tensors[index].name : NULL);
    }
}

static void add_structure(words *list, const gi_litert_graph *graph) {
    for (size_t i = 0; i < graph->op_count; i++) {
        const TfLiteNode *node = graph->ops[i].node;
        add(list, (uint32_t)graph->ops[i].registration->builtin_code);
        add(list, (uint32_t)node->inputs->size);
        add(list, (uint32_t)node->outputs->size);
        add_operands(list, graph, node->inputs);
        add_operands(list, graph, node->outputs);
    }
}

static const TfLiteAffineQuantization *affine_of(const TfLiteTensor *tensor) {
    return tensor->quantization.type == kTfLiteAffineQuantization ? tensor->quantization.params : NULL;
}

/* LiteRT may keep one zero point in place of many that are equal. */
static uint32_t zero_point(const TfLiteAffineQuantization *affine, int channel) {
    const TfLiteIntArray *points = affine->zero_point;
    return points->size ? (uint32_t)points->data[channel < points->size ? channel : 0] : 0;
}

static size_t constant_bytes(const TfLiteTensor *tensor) {
    return tensor->allocation_type == kTfLiteMmapRo ? tensor->bytes : 0;
}

static void add_weights(words *list, const gi_litert_graph *graph) {
    for (size_t i = 0; i < graph->tensor_count; i++) {
        const TfLiteTensor *tensor = &graph->tensors[i];
        const TfLiteAffineQuantization *affine = affine_of(tensor);
        add_bytes(list, tensor->data, constant_bytes(tensor));
        add(list, affine ? checksum(affine->scale->data, (size_t)affine->scale->size * sizeof(float)) : 0);
        add(list, affine ? zero_point(affine, 0) : 0);
    }
}

/* Options */

static const char *layout_of(int32_t builtin_code) {
    switch (builtin_code) {
#define OPTIONS(name, code, layout, fields) \
    case code: return layout;
#include "litert_options.def"
#undef OPTIONS
    default: return "";
    }
}

/* Steps over the next field of a struct, and gives its address. Each of these fields is aligned to its size. */
static const void *next_field(const char *options, size_t *offset, size_t size) {
    *offset = (*offset + size - 1) / size * size + size;
    return options + *offset - size;
}

#define NEXT(type) (*(type const *)next_field(options, &offset, sizeof(type)))

/* The struct is read field by field, since its padding is undefined and its pointers differ from run to run. */
static void add_builtin_options(words *list, const char *layout, const char *options) {
    for (size_t offset = 0; *layout; layout++) {
        if (*layout == '?') {
            add(list, NEXT(bool));
        } else if (*layout == 's') {
            add_text(list, NEXT(char *));
        } else if (*layout == 'l') {
            for (int i = 0; i < 8 + 1; i++) add(list, NEXT(uint32_t));
        } else if (*layout == 'v') {
            size_t count = NEXT(uint32_t);
            add_bytes(list, NEXT(void *), count * sizeof(float));
        } else if (*layout == 'b') {
            const void *bytes = NEXT(void *);
            add_bytes(list, bytes, NEXT(size_t));
        } else {
            add(list, NEXT(uint32_t));
        }
    }
}

static void add_options(words *list, const gi_litert_graph *graph) {
    for (size_t i = 0; i < graph->op_count; i++) {
        const TfLiteNode *node = graph->ops[i].node;
        const TfLiteRegistration *registration = graph->ops[i].registration;
        add_ints(list, node->intermediates);
        if (registration->builtin_code == kTfLiteBuiltinCustom) {
            add_text(list, registration->custom_name);
            add_bytes(list, node->custom_initial_data, (size_t)node->custom_initial_data_size);
        } else if (node->builtin_data) {
            add_builtin_options(list, layout_of(registration->builtin_code), node->builtin_data);
        }
    }
}

/* Tensors and outputs */

static void add_quantization(words *list, const TfLiteTensor *tensor) {
    const TfLiteAffineQuantization *affine = affine_of(tensor);
    add(list, (uint32_t)tensor->quantization.type);
    if (affine && affine->scale->size > 1) {
        add(list, (uint32_t)affine->quantized_dimension);
        for (int channel = 1; channel < affine->scale->size; channel++) add(list, zero_point(affine, channel));
    }
    if (tensor->quantization.type == kTfLiteBlockwiseQuantization)
        add_bytes(list, tensor->quantization.params, sizeof(TfLiteBlockwiseQuantization));
}

static void add_sparsity(words *list, const TfLiteSparsity *sparsity) {
    add_ints(list, sparsity->traversal_order);
    add_ints(list, sparsity->block_map);
    for (int i = 0; i < sparsity->dim_metadata_size; i++) {
        const TfLiteDimensionMetadata *level = &sparsity->dim_metadata[i];
        add(list, (uint32_t)level->format);
        if (level->format == kTfLiteDimDense) add(list, (uint32_t)level->dense_size);
        else add_ints(list, level->array_segments), add_ints(list, level->array_indices);
    }
}

/* Only a constant's shape counts, because the application may have resized the other tensors. */
static void add_tensors(words *list, const gi_litert_graph *graph) {
    for (size_t i = 0; i < graph->tensor_count; i++) {
        const TfLiteTensor *tensor = &graph->tensors[i];
        add(list, (uint32_t)tensor->type);
        add(list, tensor->is_variable);
        add_quantization(list, tensor);
        if (!constant_bytes(tensor)) continue;
        add_ints(list, tensor->dims);
        if (tensor->sparsity) add_sparsity(list, tensor->sparsity);
    }
}

static int contains(const TfLiteIntArray *ints, int wanted) {
    for (int i = 0; i < ints->size; i++)
        if (ints->data[i] == wanted) return 1;
    return 0;
}

static void add_outputs(words *list, const gi_litert_graph *graph) {
    for (size_t i = 0; i < graph->op_count; i++) {
        const TfLiteIntArray *results = graph->ops[i].node->outputs;
        for (int j = 0; j < results->size; j++)
            if (contains(graph->outputs, results->data[j])) add(list, (uint32_t)results->data[j]);
    }
}

/* Fingerprints */

static const struct {
    void (*write)(words *list, const gi_litert_graph *graph);
    const char *difference;
} ASPECTS[GI_ASPECTS] = {
    [GI_STRUCTURE] = {add_structure, "other ops or tensor names"},
    [GI_WEIGHTS] = {add_weights, "other weights"},
    [GI_OPTIONS] = {add_options, "other options for an op"},
    [GI_TENSORS] = {add_tensors, "another type, shape, sparsity or quantisation for a tensor"},
    [GI_OUTPUTS] = {add_outputs, "other outputs"},
};

static gi_status checksum_of(const gi_litert_graph *graph, int aspect, int64_t *result, gi_error *error) {
    words list = {0};
    ASPECTS[aspect].write(&list, graph);
    *result = checksum(list.items, list.count * sizeof *list.items);
    free(list.items);
    return list.has_failed ? gi_no_memory(error) : GI_OK;
}

gi_status gi_take_fingerprint(const gi_litert_graph *graph, gi_fingerprint *result, gi_error *error) {
    *result = (gi_fingerprint){.tensor_count = (int64_t)graph->tensor_count};
    for (int aspect = 0; aspect < GI_ASPECTS; aspect++)
        GI_TRY(checksum_of(graph, aspect, &result->checksums[aspect], error));
    return GI_OK;
}

/* Gives the first aspect that differs, or GI_ASPECTS. LiteRT may have added tensors of its own after the file's. */
static gi_status compare(gi_litert_graph graph, const gi_fingerprint *known, int *aspect, gi_error *error) {
    *aspect = GI_STRUCTURE;
    if ((uint64_t)known->tensor_count > graph.tensor_count) return GI_OK;
    graph.tensor_count = (size_t)known->tensor_count;
    for (int64_t found; *aspect < GI_ASPECTS; ++*aspect) {
        if (known->checksums[*aspect] < 0 || (*aspect == GI_OUTPUTS && !graph.outputs)) continue;
        GI_TRY(checksum_of(&graph, *aspect, &found, error));
        if (found != known->checksums[*aspect]) break;
    }
    return GI_OK;
}

/* Ops name the subgraphs that they call by index, so the order matters. LiteRT offers them in order, though it may
 * skip some. It goes back only for a new interpreter, or to offer one again after a resize. */
static gi_status search(const TfLiteContext *context, const gi_litert_graph *graph, gi_expected_model *model,
                        size_t *index, gi_error *error) {
    int nearest = GI_STRUCTURE;
    for (size_t tried = 0; tried < model->count; tried++) {
        size_t candidate = (model->next + tried) % model->count;
        gi_fingerprint *known = &model->subgraphs[candidate];
        int aspect;
        if (candidate > 0 && candidate < model->next && known->context != context) continue;
        GI_TRY(compare(*graph, known, &aspect, error));
        if (aspect == GI_ASPECTS) {
            known->context = context, model->next = candidate + 1, *index = candidate;
            return GI_OK;
        }
        if (aspect > nearest) nearest = aspect;
    }
    return gi_fail(error, GI_BAD_PLAN, "%s", ASPECTS[nearest].difference);
}

static gi_status list_ops(TfLiteContext *context, const TfLiteIntArray *nodes, gi_litert_op *ops, gi_error *error) {
    for (int i = 0; i < nodes->size; i++) {
        TfLiteNode *node;
        TfLiteRegistration *registration;
        if (context->GetNodeAndRegistration(context, nodes->data[i], &node, &registration))
            return gi_fail(error, GI_BAD_STATE, "LiteRT has no node %d", nodes->data[i]);
        if (node->delegate)
            return gi_fail(error, GI_BAD_STATE,
                           "expected to be the first delegate, but another has already taken some ops");
        ops[i] = (gi_litert_op){node, registration};
    }
    return GI_OK;
}

/* A delegate learns a subgraph's outputs only as those of the one node that would replace all of its ops. */
static const TfLiteIntArray *outputs_of(TfLiteContext *context, const TfLiteIntArray *nodes) {
    TfLiteDelegateParams *parts;
    int count;
    if (context->PreviewDelegatePartitioning(context, nodes, &parts, &count) || count != 1) return NULL;
    return parts->output_tensors;
}

gi_status gi_find_subgraph(TfLiteContext *context, gi_expected_model *model, size_t *index, gi_error *error) {
    TfLiteIntArray *nodes;
    if (context->GetExecutionPlan(context, &nodes)) return gi_fail(error, GI_BAD_STATE, "LiteRT gave no nodes");
    gi_litert_op *ops = calloc((size_t)nodes->size + 1, sizeof *ops);
    if (!ops) return gi_no_memory(error);
    gi_status status = list_ops(context, nodes, ops, error);
    if (!status) {
        const TfLiteIntArray *outputs = outputs_of(context, nodes);
        gi_litert_graph graph = {context->tensors, context->tensors_size, ops, (size_t)nodes->size, outputs};
        status = search(context, &graph, model, index, error);
    }
    free(ops);
    return status;
}
