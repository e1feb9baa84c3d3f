/* Runs a plan once, from one file of raw bytes to another. Several tensors follow each other in order.
 *
 *     glinfer compile model.tflite -o model.glplan
 *     build/run_plan model.glplan input.bin output.bin
 */
#include <glinfer.h>
#include <stdio.h>
#include <stdlib.h>

typedef const glinfer_tensor *describer(const glinfer_model *, size_t);
typedef glinfer_status binder(glinfer_model *, size_t, const glinfer_object *, glinfer_error *);

typedef struct {
    char *data;
    size_t size;
} block;

/* Allocates one block, and binds a part of it to each input or to each output. */
static int bind_all(glinfer_model *model, describer *describe, binder *bind, block *all) {
    glinfer_error error;
    for (size_t i = 0; describe(model, i); i++) all->size += describe(model, i)->size;
    if (!(all->data = malloc(all->size + 1))) return perror("run_plan"), 0;
    for (size_t i = 0, offset = 0; describe(model, i); offset += describe(model, i++)->size) {
        glinfer_object part = {
            .type = GLINFER_CPU_MEMORY, .data = all->data + offset, .size = describe(model, i)->size};
        if (bind(model, i, &part, &error)) return fprintf(stderr, "%s\n", error.message), 0;
    }
    return 1;
}

static int read_exactly(const char *path, block into) {
    FILE *file = fopen(path, "rb");
    if (!file) return perror(path), 0;
    size_t size = fread(into.data, 1, into.size + 1, file);
    fclose(file);
    if (size != into.size)
        fprintf(stderr, "expected %zu bytes in %s, but got %s%zu\n", into.size, path,
                size > into.size ? "at least " : "", size);
    return size == into.size;
}

static int write_all(const char *path, block from) {
    FILE *file = fopen(path, "wb");
    int is_written = file && fwrite(from.data, 1, from.size, file) == from.size;
    if ((file && fclose(file)) || !is_written) return perror(path), 0;
    return 1;
}

static int run(glinfer_model *model) {
    glinfer_error error;
    if (glinfer_run(model, &error)) return fprintf(stderr, "%s\n", error.message), 0;
    return 1;
}

int main(int argc, char **argv) {
    if (argc != 4) return fputs("usage: run_plan PLAN INPUT OUTPUT\n", stderr), 2;

    glinfer_model *model;
    glinfer_error error;
    if (glinfer_create_from_file(argv[1], GLINFER_HEADLESS_CONTEXT, &model, &error))
        return fprintf(stderr, "%s\n", error.message), 1;

    block inputs = {0}, outputs = {0};
    int is_done = bind_all(model, glinfer_input, glinfer_set_input_object, &inputs) &&
                  bind_all(model, glinfer_output, glinfer_set_output_object, &outputs) &&
                  read_exactly(argv[2], inputs) && run(model) && write_all(argv[3], outputs);

    glinfer_destroy(model);
    free(inputs.data);
    free(outputs.data);
    return !is_done;
}
