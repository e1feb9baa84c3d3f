/* load_plans parse|run FILE: tries each plan in the file, where each follows its size, and prints how far it got.
 * Every block of memory has exactly the size that is needed, so that a sanitizer sees any step outside. */
#include <glinfer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TENSORS = 8 };

static int run(glinfer_model *model) {
    size_t inputs = glinfer_input_count(model), count = inputs + glinfer_output_count(model);
    void *blocks[MOST_TENSORS] = {0};
    for (size_t i = 0; i < count && i < MOST_TENSORS; i++) {
        size_t size = (i < inputs ? glinfer_input(model, i) : glinfer_output(model, i - inputs))->size;
        glinfer_object object = {.type = GLINFER_CPU_MEMORY, .data = blocks[i] = calloc(1, size), .size = size};
        if (i < inputs) glinfer_set_input_object(model, i, &object, NULL);
        else glinfer_set_output_object(model, i - inputs, &object, NULL);
    }
    glinfer_status status = glinfer_run(model, NULL);
    for (size_t i = 0; i < MOST_TENSORS; i++) free(blocks[i]);
    return !status;
}

int main(int argc, char **argv) {
    FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
    if (!file) return 2;
    /* No context is current, so asking for that one stops after the plan has been checked. */
    glinfer_context context = strcmp(argv[1], "run") ? GLINFER_CURRENT_CONTEXT : GLINFER_HEADLESS_CONTEXT;
    for (uint64_t size; fread(&size, sizeof size, 1, file);) {
        void *plan = malloc(size);
        if (fread(plan, 1, size, file) != size) return 2;
        glinfer_model *model;
        glinfer_error error;
        glinfer_status status = glinfer_create_from_memory(plan, size, context, &model, &error);
        free(plan);
        puts(status == GLINFER_BAD_PLAN ? "refused" : !status && run(model) ? "ran" : "accepted");
        glinfer_destroy(model);
    }
    return fclose(file);
}
