/* From a plan's file to a model: at once, on a thread of its own, or a little at each poll. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "../runner.h"
#include "for_python.h"
#include "model.h"

/* A poll that does the work itself begins nothing new after this long. */
enum { POLL_NANOSECONDS = 4000000 };

typedef struct {
    /* It is read if `bytes` is NULL. */
    const char *path;
    const void *bytes;
    size_t size;
    const char *cache_folder;
} source;

/* While `is_working`, the thread has all of this to itself but for the fields that `lock` guards. */
struct glinfer_loader {
    /* NULL once it is handed over. */
    glinfer_model *model;
    char *path, *cache_folder, *file_bytes;
    const void *bytes;
    size_t size;
    uint64_t all_work;
    gi_status status;
    gi_error error;

    gi_thread thread;
    /* The thread's context, which shares with the model's. */
    gi_context *shared;
    int64_t process;
    gi_lock lock;
    int is_working, is_cancelled;
    float progress;
};

/* It does not ask for the size, so that a pipe will do. The caller frees `*bytes`, even after a failure. */
static int read_to_end(FILE *file, char **bytes, size_t *size) {
    for (size_t room = 1 << 16; room; room *= 2) {
        char *larger = realloc(*bytes, room);
        if (!larger) break;
        *bytes = larger;
        *size += fread(larger + *size, 1, room - *size, file);
        if (*size < room || memcmp(larger, "GLPL", 4)) return ferror(file) ? errno : 0;
    }
    return ENOMEM;
}

static gi_status read_file(const char *path, char **bytes, size_t *size, gi_error *error) {
    FILE *file = gi_open_to_read(path);
    int problem = file ? read_to_end(file, bytes, size) : errno;
    if (file) fclose(file);
    if (problem == ENOMEM) return gi_no_memory(error);
    if (problem == EILSEQ) return gi_fail(error, GI_BAD_PLAN, "expected a path in UTF-8, but got other bytes");
    return problem ? gi_fail(error, GI_BAD_PLAN, "could not read \"%s\": %s", path, strerror(problem)) : GI_OK;
}

static void lock(glinfer_loader *loader) {
    while (!gi_lock_take(&loader->lock, 1)) {
    }
}

/* Says whether to go on. Completing the model counts as one more piece of work, so only a finished load reaches 1. */
static int note_progress(glinfer_loader *loader, uint64_t left) {
    lock(loader);
    loader->progress = (float)(loader->all_work - left) / (float)(loader->all_work + 1);
    int goes_on = !loader->is_cancelled;
    gi_lock_release(&loader->lock);
    return goes_on;
}

static gi_status parse(glinfer_loader *loader, gi_error *error) {
    if (loader->model->plan) return GI_OK;
    if (!loader->bytes) {
        GI_TRY(read_file(loader->path, &loader->file_bytes, &loader->size, error));
        loader->bytes = loader->file_bytes;
    }
    GI_TRY(gi_plan_parse(loader->bytes, loader->size, &loader->model->plan, error));
    return gi_check_describable(loader->model->plan, error);
}

/* Makes programs and buffers in `context`, which is entered. With a `deadline` of zero it makes all that are left. */
static gi_status make_objects(glinfer_loader *loader, gi_context *context, uint64_t deadline, gi_error *error) {
    glinfer_model *model = loader->model;
    if (!model->signatures) {
        GI_TRY(gi_plan_choose(&model->plan, context, error));
        GI_TRY(gi_model_begin(model, error));
        loader->all_work = gi_runner_work_left(model->signatures->runner);
    }
    gi_runner *runner = model->signatures->runner;
    for (uint64_t left = gi_runner_work_left(runner); note_progress(loader, left) && left; left--) {
        if (deadline && (gi_nanoseconds() > deadline || gi_runner_would_wait(runner, context))) break;
        GI_TRY(gi_runner_make_next(runner, context, loader->cache_folder, error));
    }
    return GI_OK;
}

/* Where no context can share with the model's, as with GLX, this only parses the plan and leaves the rest to polls. */
static gi_status work_in_shared_context(glinfer_loader *loader, gi_error *error) {
    gi_context *own = loader->model->context;
    gi_previous previous;
    gi_status status = GI_OK;
    GI_TRY(parse(loader, error));
#ifndef _WIN32
    gi_context_share_from_any_thread(own, &loader->shared, error);
#endif
    if (!loader->shared || gi_context_enter(loader->shared, &previous, error)) return GI_OK;
    if (gi_context_sees(loader->shared, own)) status = make_objects(loader, loader->shared, 0, error);
    /* Another context may use an object only after the commands that filled it have finished. */
    if (!status) status = gi_finish(&loader->shared->gl, error);
    gi_context_leave(loader->shared, &previous);
    return status;
}

static void work_on_thread(void *given) {
    glinfer_loader *loader = given;
    loader->status = work_in_shared_context(loader, &loader->error);
    gi_context_free(loader->shared);
    loader->shared = NULL;
    lock(loader);
    loader->is_working = 0;
    gi_lock_release(&loader->lock);
}

/* If no thread can be had, the polls do the work. */
static void start_thread(glinfer_loader *loader) {
#ifdef _WIN32
    gi_context_share(loader->model->context, &loader->shared, &loader->error);
#endif
    loader->thread = (gi_thread){.work = work_on_thread, .argument = loader};
    loader->is_working = 1;
    if (!gi_thread_start(&loader->thread)) loader->is_working = 0;
}

/* The model's context is entered. `*model` stays NULL if the deadline comes first. */
static gi_status advance(glinfer_loader *loader, uint64_t deadline, glinfer_model **model, gi_error *error) {
    GI_TRY(parse(loader, error));
    GI_TRY(make_objects(loader, loader->model->context, deadline, error));
    if (gi_runner_work_left(loader->model->signatures->runner)) return GI_OK;
    GI_TRY(gi_model_complete(loader->model, error));
    *model = loader->model;
    loader->model = NULL;
    loader->progress = 1;
    return GI_OK;
}

/* A context that is not current may yet be made so. Any other failure is kept, and ends the load. */
static gi_status work_on_caller(glinfer_loader *loader, uint64_t deadline, glinfer_model **model, gi_error *error) {
    gi_context *context = loader->model->context;
    gi_previous previous;
    if (!loader->status) {
        GI_TRY(gi_context_enter(context, &previous, error));
        loader->status = advance(loader, deadline, model, &loader->error);
        gi_context_leave(context, &previous);
    }
    if (loader->status) *error = loader->error;
    return loader->status;
}

static gi_status poll_loader(glinfer_loader *loader, float *progress, glinfer_model **model, gi_error *error) {
    GI_TRY(gi_require(loader, "loader", error));
    GI_TRY(gi_require(model, "model", error));
    if (loader->process != gi_process_id())
        return gi_fail(error, GI_BAD_STATE, "a loader does not survive a fork: start processes with \"spawn\"");
    if (!loader->model) return gi_fail(error, GI_BAD_STATE, "the loader has handed over its model: destroy the loader");
    lock(loader);
    int is_working = loader->is_working;
    gi_status status = is_working ? GI_OK : work_on_caller(loader, gi_nanoseconds() + POLL_NANOSECONDS, model, error);
    if (progress) *progress = loader->progress;
    gi_lock_release(&loader->lock);
    return status;
}

/* Says whether there was memory for it. NULL stays NULL. */
static int copy_text(const char *text, char **copy) {
    if (text && (*copy = malloc(strlen(text) + 1))) memcpy(*copy, text, strlen(text) + 1);
    return !text || *copy;
}

/* The model has no context yet. `*made` is to be destroyed even after a failure. */
static gi_status new_loader(const source *from, glinfer_loader **made, gi_error *error) {
    glinfer_loader *loader = calloc(1, sizeof *loader);
    if (!loader || !gi_lock_init(&loader->lock)) return free(loader), gi_no_memory(error);
    *made = loader;
    loader->bytes = from->bytes, loader->size = from->size, loader->process = gi_process_id();
    loader->model = calloc(1, sizeof *loader->model);
    int has_texts = copy_text(from->path, &loader->path) && copy_text(from->cache_folder, &loader->cache_folder);
    return loader->model && has_texts ? GI_OK : gi_no_memory(error);
}

static gi_status open_context(glinfer_model *model, glinfer_context kind, gi_error *error) {
    model->is_headless = kind == GLINFER_HEADLESS_CONTEXT, model->owns_context = 1;
    return gi_open_context(kind, &model->context, error);
}

/* `name` is that of the caller's argument, the path or the bytes. */
static gi_status check_source(const source *from, const char *name, gi_error *error) {
    return gi_require(from->bytes ? from->bytes : from->path, name, error);
}

static glinfer_status create(const source *from, const char *name, glinfer_context kind, glinfer_model **model,
                             glinfer_error *into) {
    gi_error error;
    glinfer_loader *loader = NULL;
    if (model) *model = NULL;
    gi_status status = gi_require(model, "model", &error);
    if (!status) status = check_source(from, name, &error);
    if (!status) status = new_loader(from, &loader, &error);
    if (!status) status = parse(loader, &error);
    if (!status) status = open_context(loader->model, kind, &error);
    if (!status) status = work_on_caller(loader, 0, model, &error);
    glinfer_destroy_loader(loader);
    return gi_report(status, &error, into);
}

static glinfer_status start(const source *from, const char *name, glinfer_context kind, glinfer_loader **made,
                            glinfer_error *into) {
    gi_error error;
    glinfer_loader *loader = NULL;
    gi_status status = gi_require(made, "loader", &error);
    if (!status) status = check_source(from, name, &error);
    if (!status) status = new_loader(from, &loader, &error);
    if (!status) status = open_context(loader->model, kind, &error);
    if (status) glinfer_destroy_loader(loader);
    else start_thread(loader);
    if (made) *made = status ? NULL : loader;
    return gi_report(status, &error, into);
}

static const char *default_cache(char folder[GI_LONGEST_PATH]) {
    return gi_default_cache_folder(folder, GI_LONGEST_PATH) ? folder : NULL;
}

glinfer_status glinfer_create_with_cache(const void *plan, size_t size, glinfer_context context,
                                         const char *cache_folder, glinfer_model **model, glinfer_error *error) {
    return create(&(source){NULL, plan, size, cache_folder}, "plan", context, model, error);
}

glinfer_status glinfer_create_from_memory(const void *plan, size_t size, glinfer_context context, glinfer_model **model,
                                          glinfer_error *error) {
    char folder[GI_LONGEST_PATH];
    return glinfer_create_with_cache(plan, size, context, default_cache(folder), model, error);
}

glinfer_status glinfer_create_from_file(const char *path, glinfer_context context, glinfer_model **model,
                                        glinfer_error *error) {
    char folder[GI_LONGEST_PATH];
    return create(&(source){path, NULL, 0, default_cache(folder)}, "path", context, model, error);
}

glinfer_status glinfer_start_loading(const void *plan, size_t size, glinfer_context context, const char *cache_folder,
                                     glinfer_loader **loader, glinfer_error *error) {
    return start(&(source){NULL, plan, size, cache_folder}, "plan", context, loader, error);
}

glinfer_status glinfer_start_loading_file(const char *path, glinfer_context context, glinfer_loader **loader,
                                          glinfer_error *error) {
    char folder[GI_LONGEST_PATH];
    return start(&(source){path, NULL, 0, default_cache(folder)}, "path", context, loader, error);
}

glinfer_status gi_start_loading_in(gi_context *context, const char *path, int uses_thread, glinfer_loader **loader,
                                   glinfer_error *into) {
    gi_error error;
    char folder[GI_LONGEST_PATH];
    *loader = NULL;
    gi_status status = new_loader(&(source){path, NULL, 0, default_cache(folder)}, loader, &error);
    if (status) return glinfer_destroy_loader(*loader), gi_report(status, &error, into);
    (*loader)->model->context = context;
    if (uses_thread) start_thread(*loader);
    return GLINFER_OK;
}

glinfer_status glinfer_poll_loader(glinfer_loader *loader, float *progress, glinfer_model **model,
                                   glinfer_error *error) {
    gi_error found;
    if (model) *model = NULL;
    return gi_report(poll_loader(loader, progress, model, &found), &found, error);
}

void glinfer_destroy_loader(glinfer_loader *loader) {
    /* A forked child has no such thread, and what it has of the loader may be half written. */
    if (!loader || loader->process != gi_process_id()) return;
    lock(loader);
    loader->is_cancelled = 1;
    gi_lock_release(&loader->lock);
    gi_thread_join(&loader->thread);
    gi_context_free(loader->shared);
    glinfer_destroy(loader->model);
    gi_lock_destroy(&loader->lock);
    free(loader->path), free(loader->cache_folder), free(loader->file_bytes), free(loader);
}
