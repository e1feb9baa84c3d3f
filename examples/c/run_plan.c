/* Runs a plan, from one file of raw bytes to another.
 *
 *     glinfer compile model.tflite -o model.glplan --picture rgba8
 *     build/run_plan model.glplan input.bin output.bin --size 640x480 --frames 3
 *
 * A frame is all the inputs, or all the outputs, in order. A texture is its tightly packed texels, and a picture's
 * planes follow each other. State is carried from frame to frame.
 */
#include "output_file.h"

#include <glinfer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "usage: run_plan PLAN INPUT OUTPUT [OPTION]...\n"
    "  --frames N                   run N frames, which follow each other in both files (default: 1)\n"
    "  --size [NAME=]WIDTHxHEIGHT   the size of a picture, or of all that may have any size\n"
    "  --set NAME=VALUE[,VALUE]...  set a parameter\n"
    "  --signature NAME             run this signature (default: the first)\n";

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), 0)

enum { LONGEST_SIDE = 1 << 16 };

/* Options */

typedef struct {
    /* A name of length zero stands for every picture that may have any size. */
    const char *name;
    size_t name_length;
    uint32_t width, height;
    int is_used;
} picture_size;

typedef struct {
    const char *paths[3], *signature;
    size_t frames, size_count, setting_count;
    picture_size *sizes;
    char **settings;
} options;

/* Reads a number from 1 to `most` that ends at `last`, and moves past both. Gives zero if there is none. */
static size_t take_number(const char **text, char last, size_t most) {
    char *end;
    unsigned long long number = strtoull(*text, &end, 10);
    if (**text < '0' || **text > '9' || *end != last || number > most) return 0;
    *text = end + 1;
    return (size_t)number;
}

static int parse_size(const char *text, picture_size *size) {
    const char *equals = strrchr(text, '='), *rest = equals ? equals + 1 : text;
    *size = (picture_size){.name = text, .name_length = equals ? (size_t)(equals - text) : 0};
    if ((size->width = (uint32_t)take_number(&rest, 'x', LONGEST_SIDE)) &&
        (size->height = (uint32_t)take_number(&rest, '\0', LONGEST_SIDE)))
        return 1;
    return FAIL("expected --size [NAME=]WIDTHxHEIGHT, with sides from 1 to %d, but got \"%s\"", LONGEST_SIDE, text);
}

static int parse_option(const char *name, char *value, options *given) {
    const char *rest = value;
    if (!value) return FAIL("expected a value after %s", name);
    if (!strcmp(name, "--size")) return parse_size(value, &given->sizes[given->size_count++]);
    if (!strcmp(name, "--set")) return given->settings[given->setting_count++] = value, 1;
    if (!strcmp(name, "--signature")) return given->signature = value, 1;
    if (strcmp(name, "--frames")) return FAIL("expected one of the options below, but got %s", name);
    if ((given->frames = take_number(&rest, '\0', INT32_MAX))) return 1;
    return FAIL("expected --frames to be a whole number above 0, but got \"%s\"", value);
}

static int parse_options(int argc, char **argv, options *given) {
    int paths = 0;
    for (int i = 1; i < argc; i++) {
        if (!strncmp(argv[i], "--", 2)) {
            if (!parse_option(argv[i], argv[i + 1], given)) return 0;
            i++;
        } else if (paths++ < 3) {
            given->paths[paths - 1] = argv[i];
        }
    }
    return paths == 3 || FAIL("expected 3 paths, but got %d", paths);
}

/* Parameters */

static int set_parameter(glinfer_model *model, char *setting) {
    char *end = strrchr(setting, '='), *equals = end;
    if (!equals) return FAIL("expected --set NAME=VALUE[,VALUE]..., but got \"%s\"", setting);
    double *values = malloc(strlen(equals) * sizeof *values);
    if (!values) return perror("run_plan"), 0;
    size_t count = 0;
    int is_set;
    do {
        const char *start = end + 1;
        values[count++] = strtod(start, &end);
        is_set = end != start && (*end == ',' || !*end);
    } while (is_set && *end);

    glinfer_error error;
    *equals = '\0';
    if (!is_set) is_set = FAIL("expected numbers with commas between them for %s, but got \"%s\"", setting, equals + 1);
    else if (glinfer_set_parameter(model, setting, values, count, &error)) is_set = FAIL("%s", error.message);
    free(values);
    return is_set;
}

static int configure(glinfer_model *model, const options *given) {
    glinfer_error error;
    if (given->signature && glinfer_select_signature(model, given->signature, &error)) return FAIL("%s", error.message);
    for (size_t i = 0; i < given->setting_count; i++)
        if (!set_parameter(model, given->settings[i])) return 0;
    return 1;
}

/* Frames */

/* What a frame holds of one tensor, or of one plane of a picture. */
typedef struct {
    const glinfer_tensor *tensor;
    size_t position, size;
    uint32_t width, height;
} part;

/* The inputs or the outputs. */
typedef struct {
    const glinfer_tensor *(*describe)(const glinfer_model *, size_t);
    glinfer_status (*bind)(glinfer_model *, size_t, const glinfer_object *, glinfer_error *);
    part *parts;
    size_t part_count, frame_size;
    /* All the frames. */
    char *data;
} side;

/* The last size that names the picture, or else the last that names none. */
static const picture_size *size_of(const glinfer_tensor *picture, const options *given) {
    const picture_size *found = NULL;
    for (picture_size *size = given->sizes; size < given->sizes + given->size_count; size++) {
        size_t length = size->name_length;
        if (length ? strlen(picture->name) != length || strncmp(picture->name, size->name, length)
                   : picture->texture_width != 0)
            continue;
        size->is_used = 1;
        if (length || !found || !found->name_length) found = size;
    }
    return found;
}

static int measure_plane(part *plane, const glinfer_tensor *picture, const options *given) {
    const glinfer_tensor *tensor = plane->tensor;
    const picture_size *size = size_of(picture, given);
    uint32_t width = size ? size->width : picture->texture_width;
    uint32_t height = size ? size->height : picture->texture_height;
    if (!tensor->texel_size) return FAIL("%s needs a GL texture, but run_plan has only files", tensor->name);
    if (!width) return FAIL("%s may have any size: give it, as in --size 640x480", tensor->name);
    plane->width = tensor == picture ? width : tensor->texture_width ? tensor->texture_width : (width + 1) / 2;
    plane->height = tensor == picture ? height : tensor->texture_height ? tensor->texture_height : (height + 1) / 2;
    plane->size = (size_t)plane->width * plane->height * tensor->texel_size;
    if (tensor->texture_layers) plane->size *= tensor->texture_layers;
    return 1;
}

static int allocate(const glinfer_model *model, const options *given, side *all) {
    const glinfer_tensor *first;
    for (size_t position = 0; (first = all->describe(model, position)); position++) {
        for (const glinfer_tensor *tensor = first; tensor; tensor = tensor->next_plane) {
            part *parts = realloc(all->parts, (all->part_count + 1) * sizeof *parts);
            if (!parts) return perror("run_plan"), 0;
            part *added = (all->parts = parts) + all->part_count++;
            *added = (part){.tensor = tensor, .position = position, .size = tensor->size};
            if (tensor->object_type == GLINFER_OPENGL_TEXTURE && !measure_plane(added, first, given)) return 0;
            all->frame_size += added->size;
        }
    }
    /* The spare bytes show whether a file is too long. */
    return (all->data = calloc(given->frames, all->frame_size + 1)) || (perror("run_plan"), 0);
}

static int are_sizes_used(const options *given) {
    for (size_t i = 0; i < given->size_count; i++)
        if (!given->sizes[i].is_used)
            return FAIL("expected --size to name a picture, or the plan to have one of any size, but got \"%s\"",
                        given->sizes[i].name);
    return 1;
}

static int bind_frame(glinfer_model *model, const side *all, size_t frame) {
    char *data = all->data + frame * all->frame_size;
    for (size_t i = 0; i < all->part_count; data += all->parts[i++].size) {
        const part *each = &all->parts[i];
        glinfer_object memory = {.type = GLINFER_CPU_MEMORY, .data = data, .size = each->size};
        glinfer_error error;
        if (each->width ? glinfer_set_host_picture(model, each->tensor, &memory, each->width, each->height, &error)
                        : all->bind(model, each->position, &memory, &error))
            return FAIL("%s", error.message);
    }
    return 1;
}

static int run(glinfer_model *model, const side *inputs, const side *outputs, size_t frames) {
    glinfer_error error;
    for (size_t frame = 0; frame < frames; frame++) {
        if (!bind_frame(model, inputs, frame) || !bind_frame(model, outputs, frame)) return 0;
        if (glinfer_run(model, &error)) return FAIL("%s", error.message);
    }
    return 1;
}

/* Files */

static int read_exactly(const char *path, char *data, size_t size) {
    FILE *file = fopen(path, "rb");
    if (!file) return perror(path), 0;
    size_t got = fread(data, 1, size + 1, file);
    fclose(file);
    return got == size ||
           FAIL("expected %zu bytes in %s, but got %s%zu", size, path, got > size ? "at least " : "", got);
}

static int write_all(const char *path, const char *data, size_t size) {
    output_file out;
    if (!open_output(&out, path)) return 0;
    fwrite(data, 1, size, out.file);
    return close_output(&out);
}

static int run_files(const options *given) {
    glinfer_model *model;
    glinfer_error error;
    if (!check_output(given->paths[2], given->paths[0]) || !check_output(given->paths[2], given->paths[1])) return 0;
    if (glinfer_create_from_file(given->paths[0], GLINFER_HEADLESS_CONTEXT, &model, &error))
        return FAIL("%s", error.message);

    side inputs = {.describe = glinfer_input, .bind = glinfer_set_input_object};
    side outputs = {.describe = glinfer_output, .bind = glinfer_set_output_object};
    int is_done = configure(model, given) && allocate(model, given, &inputs) && allocate(model, given, &outputs) &&
                  are_sizes_used(given) &&
                  read_exactly(given->paths[1], inputs.data, given->frames * inputs.frame_size) &&
                  run(model, &inputs, &outputs, given->frames) &&
                  write_all(given->paths[2], outputs.data, given->frames * outputs.frame_size);

    glinfer_destroy(model);
    free(inputs.parts), free(inputs.data), free(outputs.parts), free(outputs.data);
    return is_done;
}

int main(int argc, char **argv) {
    options given = {
        .frames = 1, .sizes = calloc(argc, sizeof(picture_size)), .settings = calloc(argc, sizeof(char *))};
    int status = 1;
    if (!given.sizes || !given.settings) perror("run_plan");
    else if (!parse_options(argc, argv, &given)) status = 2, fputs(USAGE, stderr);
    else status = !run_files(&given);
    free(given.sizes), free(given.settings);
    return status;
}
