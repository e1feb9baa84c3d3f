/* Reading the notes that tie a plan to the model it was compiled from. */
#include <stdlib.h>
#include <string.h>

#include "plugin.h"

typedef struct {
    const int64_t *at, *end;
} cursor;

/* NULL if fewer are left. */
static const int64_t *take(cursor *numbers, int64_t count, int each) {
    if (count < 0 || count > (numbers->end - numbers->at) / each) return NULL;
    numbers->at += count * each;
    return numbers->at - count * each;
}

static int read_subgraph(cursor *numbers, gi_subgraph *subgraph, gi_fingerprint *fingerprint) {
    const int64_t *head = take(numbers, 5, 1);
    const int64_t *inputs = head ? take(numbers, head[4], 1) : NULL;
    const int64_t *count = inputs ? take(numbers, 1, 1) : NULL;
    const int64_t *outputs = count ? take(numbers, *count, 2) : NULL;
    if (!outputs) return 0;
    *fingerprint = (gi_fingerprint){head[0], {head[1], head[2]}, NULL};
    *subgraph = (gi_subgraph){head[3], head[4], inputs, *count, outputs, 0};
    return 1;
}

/* The checksums of the later aspects, one aspect after another. The note ends at the last that its writer knew. */
static void read_checksums(const char *text, gi_expected_model *expected) {
    char *end;
    for (int aspect = GI_OPTIONS; aspect < GI_ASPECTS; aspect++) {
        for (size_t i = 0; i < expected->count; i++, text = end) {
            int64_t checksum = strtoll(text, &end, 10);
            expected->subgraphs[i].checksums[aspect] = end == text ? -1 : checksum;
        }
    }
}

static int fits(const gi_subgraph *subgraph, int64_t tensor_count, const glinfer_model *model) {
    if (tensor_count < 0 || subgraph->signature >= (int64_t)model->signature_count) return 0;
    if (subgraph->signature < 0) return 1;
    const gi_signature *signature = &model->signatures[subgraph->signature];
    if (subgraph->input_count != (int64_t)signature->input_count) return 0;
    if (subgraph->output_count > (int64_t)signature->output_count) return 0;
    for (int64_t i = 0; i < subgraph->input_count; i++)
        if (subgraph->inputs[i] < 0 || subgraph->inputs[i] >= tensor_count) return 0;
    int64_t padded = 0;
    for (int64_t i = 0; i < subgraph->output_count; i++) {
        int64_t index = subgraph->outputs[2 * i], axis = subgraph->outputs[2 * i + 1];
        const glinfer_tensor *slot = &signature->tensors[signature->slots[subgraph->input_count + i]];
        if (index < 0 || index >= tensor_count || axis >= (int64_t)slot->rank) return 0;
        padded += axis >= 0;
    }
    return subgraph->output_count + padded == (int64_t)signature->output_count;
}

gi_status gi_source_read(const glinfer_model *model, gi_source *source, gi_error *error) {
    const char *text = glinfer_metadata(model, "source model");
    if (!text)
        return gi_fail(error, GI_BAD_PLAN,
                       "expected a plan that names its model, but got a saved pipeline or an early plan: "
                       "make one with `glinfer compile`");
    size_t most = strlen(text) + 1, count = 0;
    source->numbers = calloc(most, sizeof *source->numbers);
    if (!source->numbers) return gi_no_memory(error);
    for (char *end; source->numbers[count] = strtoll(text, &end, 10), end != text; text = end) count++;

    cursor numbers = {source->numbers, source->numbers + count};
    const int64_t *subgraphs = take(&numbers, 1, 1);
    int is_sound = subgraphs && *subgraphs > 0 && *subgraphs < (int64_t)count;
    gi_expected_model *expected = &source->expected;
    if (is_sound) {
        expected->count = (size_t)*subgraphs;
        expected->subgraphs = calloc(expected->count, sizeof *expected->subgraphs);
        source->subgraphs = calloc(expected->count, sizeof *source->subgraphs);
        if (!expected->subgraphs || !source->subgraphs) return gi_no_memory(error);
    }
    for (size_t i = 0; is_sound && i < expected->count; i++)
        is_sound = read_subgraph(&numbers, &source->subgraphs[i], &expected->subgraphs[i]) &&
                   fits(&source->subgraphs[i], expected->subgraphs[i].tensor_count, model);
    if (!is_sound) return gi_fail(error, GI_BAD_PLAN, "the plan's description of its model is damaged");
    const char *checksums = glinfer_metadata(model, "source checksums");
    read_checksums(checksums ? checksums : "", expected);
    return GI_OK;
}

void gi_source_free(gi_source *source) {
    free(source->numbers), free(source->subgraphs), free(source->expected.subgraphs);
    *source = (gi_source){0};
}
