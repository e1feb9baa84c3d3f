/* The two functions that LiteRT looks for in an external delegate, and the callbacks that they hand to it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

/* A plan's header holds its length and its checksum, so it tells one plan from another. */
enum { PLAN_HEADER = 20 };

typedef struct {
    TfLiteDelegate delegate;
    glinfer_model *model;
    gi_source source;
    /* The plan came as an option. If not, it is the one in the model's metadata that begins with `header`. */
    int has_own_plan;
    char header[PLAN_HEADER];
    /* The subgraph that LiteRT offered last. */
    size_t offered;
    /* LiteRT's Python interface can free a delegate before its nodes, so the last of them to go frees it. */
    size_t node_count;
    int is_destroyed;
} plugin;

typedef struct {
    gi_kernel kernel;
    plugin *owner;
} node_data;

static void unload(plugin *self) {
    gi_source_free(&self->source);
    glinfer_destroy(self->model);
    self->model = NULL;
}

static void free_if_unused(plugin *self) {
    if (self->is_destroyed && !self->node_count) unload(self), free(self);
}

static TfLiteStatus report(TfLiteContext *context, gi_status status, const gi_error *error) {
    if (status) context->ReportError(context, "glinfer: %s\n", error->message);
    return status ? kTfLiteError : kTfLiteOk;
}

static void *init_node(TfLiteContext *context, const char *buffer, size_t length) {
    (void)context, (void)length;
    plugin *self = ((const TfLiteDelegateParams *)buffer)->delegate->data_;
    node_data *data = calloc(1, sizeof *data);
    if (!data) return NULL;
    gi_subgraph *subgraph = &self->source.subgraphs[self->offered];
    *data = (node_data){{.model = self->model, .subgraph = subgraph, .index = self->offered}, self};
    subgraph->is_taken = 1, self->node_count++;
    return data;
}

static void free_node(TfLiteContext *context, void *user_data) {
    (void)context;
    node_data *data = user_data;
    if (!data) return;
    plugin *self = data->owner;
    self->source.subgraphs[data->kernel.index].is_taken = 0, self->node_count--;
    gi_kernel_release(&data->kernel), free(data);
    free_if_unused(self);
}

static TfLiteStatus prepare_node(TfLiteContext *context, TfLiteNode *node) {
    gi_error error;
    node_data *data = node->user_data;
    return report(context, data ? gi_kernel_prepare(&data->kernel, context, &error) : gi_no_memory(&error), &error);
}

static TfLiteStatus invoke_node(TfLiteContext *context, TfLiteNode *node) {
    gi_error error;
    node_data *data = node->user_data;
    return report(context, gi_kernel_invoke(&data->kernel, context, &error), &error);
}

static gi_status already_serving(gi_error *error) {
    return gi_fail(error, GI_BAD_STATE, "a delegate serves one interpreter at a time: create another delegate");
}

static gi_status load_embedded_plan(plugin *self, const TfLiteContext *context, gi_error *error) {
    const char *bytes;
    size_t size;
    /* delegate/litert/embedding.py gives the plan this name. */
    if (context->GetModelMetadata(context, "glinfer plan", &bytes, &size))
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "expected the option \"plan\", or a model from `glinfer compile --embed`, but got neither");
    if (self->model && size >= PLAN_HEADER && !memcmp(self->header, bytes, PLAN_HEADER)) return GI_OK;
    if (self->node_count) return already_serving(error);
    unload(self);
    glinfer_error failure;
    GI_TRY(gi_adopt(glinfer_create_from_memory(bytes, size, GLINFER_HEADLESS_CONTEXT, &self->model, &failure), &failure,
                    error));
    memcpy(self->header, bytes, PLAN_HEADER);
    gi_status status = gi_source_read(self->model, &self->source, error);
    if (status) unload(self);
    return status;
}

/* LiteRT shows a delegate's report only after a failure, so this goes where its own log does. */
static void decline(size_t index, int64_t why) {
    if (why == GI_CALLED) return;
    fprintf(stderr, "glinfer leaves subgraph %zu to LiteRT: %s. Compile with --all-signatures.\n", index,
            why == GI_SHARES_VARIABLES ? "it may share resource variables with one that the plan lacks"
                                       : "the plan does not hold it");
}

static gi_status find_offered(plugin *self, TfLiteContext *context, gi_error *error) {
    gi_status status = gi_find_subgraph(context, &self->source.expected, &self->offered, error);
    if (status != GI_BAD_PLAN) return status;
    gi_error difference = *error;
    return gi_fail(error, status,
                   "expected the model that the plan was compiled from, but the interpreter has one with %s: "
                   "run `glinfer compile` again",
                   difference.message);
}

/* LiteRT offers every subgraph in turn, so those that ops call are checked too. */
static gi_status take_subgraph(plugin *self, TfLiteContext *context, gi_error *error) {
    if (!self->has_own_plan) GI_TRY(load_embedded_plan(self, context, error));
    GI_TRY(find_offered(self, context, error));
    const gi_subgraph *subgraph = &self->source.subgraphs[self->offered];
    if (subgraph->is_taken) return already_serving(error);
    if (subgraph->signature < 0) return decline(self->offered, subgraph->signature), GI_OK;

    /* An earlier interpreter may have left its values in the resource variables. */
    glinfer_error failure;
    if (!self->node_count) GI_TRY(gi_adopt(glinfer_reset_state(self->model, &failure), &failure, error));
    TfLiteRegistration registration = {.init = init_node,
                                       .free = free_node,
                                       .prepare = prepare_node,
                                       .invoke = invoke_node,
                                       .custom_name = "glinfer",
                                       .version = 1};
    TfLiteIntArray *nodes;
    if (context->GetExecutionPlan(context, &nodes) ||
        context->ReplaceNodeSubsetsWithDelegateKernels(context, registration, nodes, &self->delegate))
        return gi_fail(error, GI_BAD_STATE, "LiteRT could not replace the subgraph's ops");
    /* Each of several nodes would run the whole subgraph. */
    if (!context->GetExecutionPlan(context, &nodes) && nodes->size > 1)
        return gi_fail(error, GI_BAD_ARGUMENT,
                       "expected one node for the subgraph, but LiteRT made %d: allow node fusion", nodes->size);
    return GI_OK;
}

static TfLiteStatus on_offer(TfLiteContext *context, TfLiteDelegate *delegate) {
    gi_error error;
    return report(context, take_subgraph(delegate->data_, context, &error), &error);
}

static gi_status configure(plugin *self, const char *const *keys, const char *const *values, int count,
                           gi_error *error) {
    const char *path = NULL;
    for (int i = 0; i < count; i++) {
        GI_TRY(gi_require(keys ? keys[i] : NULL, "an option's key", error));
        GI_TRY(gi_require(values ? values[i] : NULL, "an option's value", error));
        if (strcmp(keys[i], "plan"))
            return gi_fail(error, GI_BAD_ARGUMENT, "expected the option \"plan\", but got \"%s\"", keys[i]);
        path = values[i];
    }
    if (!path) return GI_OK;
    glinfer_error failure;
    self->has_own_plan = 1;
    GI_TRY(gi_adopt(glinfer_create_from_file(path, GLINFER_HEADLESS_CONTEXT, &self->model, &failure), &failure, error));
    return gi_source_read(self->model, &self->source, error);
}

/** Frees the delegate, as soon as no interpreter uses it. NULL is allowed. */
GLINFER_API void tflite_plugin_destroy_delegate(TfLiteDelegate *delegate) {
    if (!delegate) return;
    plugin *self = delegate->data_;
    self->is_destroyed = 1;
    free_if_unused(self);
}

/** Makes a delegate from `count` options. On a failure it tells `report_error`, if there is one, and gives NULL. */
GLINFER_API TfLiteDelegate *tflite_plugin_create_delegate(const char *const *keys, const char *const *values,
                                                          size_t count, void (*report_error)(const char *)) {
    gi_error error;
    plugin *self = calloc(1, sizeof *self);
    /* LiteRT's Python interface passes the count as an int, which leaves its upper half undefined. */
    if (self ? configure(self, keys, values, (int)count, &error) : gi_no_memory(&error)) {
        if (report_error) report_error(error.message);
        if (self) unload(self), free(self);
        return NULL;
    }
    self->delegate =
        (TfLiteDelegate){.data_ = self, .Prepare = on_offer, .flags = kTfLiteDelegateFlagsAllowDynamicTensors};
    return &self->delegate;
}
