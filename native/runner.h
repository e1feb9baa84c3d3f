#ifndef GI_RUNNER_H
#define GI_RUNNER_H

#include "context.h"
#include "guard.h"

typedef struct {
    gi_object object;
    /* What was found at the last check of a texture. */
    gi_texture texture;
    /* Where the steps find a memory slot in this run. */
    GLuint buffer;
    uint64_t offset;
    /* Stands in for host memory, and for an input that the run also writes. */
    GLuint private_buffer;
    /* Host copies pass through here: a driver may move a buffer that the host touches to slower memory. */
    GLuint staging;
    void *mapped;
    /* Zero, or what the steps sample in place of an external texture. */
    GLuint copy;
    gi_texture copy_texture;
} gi_binding;

typedef struct {
    GLsync fence;
    uint64_t queued_at, runs;
} gi_submission;

struct gi_runner {
    gi_context *context;
    gi_gl *gl;
    const gi_plan *plan;
    GLuint *programs, *buffers, *textures;
    int owns_programs, owns_buffers, maps_persistently, has_assertions;
    /* How many of each are there so far, and for each program whether it was not in the cache. */
    struct {
        uint32_t started_programs, programs, buffers;
    } made;
    char *is_compiled;
    GLuint samplers[2], framebuffer, vertex_array;
    /* The programs, the buffer and the samplers of external.c, which makes them on first use. */
    struct {
        GLuint measure, copy, size, samplers[2];
    } external;
    gi_binding *bindings;
    int32_t *parameters;
    /* The iteration of each loop that is running. */
    int32_t counters[GI_MAX_COUNTERS];
    /* Of the part of a dispatch that is being queued. */
    int32_t first_group;
    /* The last two submissions. A run that touches host memory always ends with one. */
    gi_submission older, newest;
    /* The runs queued since, and how many are to make up the next submission. */
    uint64_t unfenced_runs, batch;
    uint64_t queued_at;
    gi_traffic traffic;
};

/* gi_runner_new in parts, so that the slow ones can be spread over time or done on another thread. */

/* Makes no GL call. After it succeeds, gi_runner_free takes the runner at any stage. */
gi_status gi_runner_begin(gi_context *context, const gi_plan *plan, const gi_runner_options *options, gi_runner **made,
                          gi_error *error);
/* How many calls of gi_runner_make_next are still needed. */
uint64_t gi_runner_work_left(const gi_runner *runner);
/* Starts or finishes a program, or makes a buffer. `context` is entered, and is the runner's or shares with it. The
 * folder of the program cache may be NULL. */
gi_status gi_runner_make_next(gi_runner *runner, gi_context *context, const char *cache, gi_error *error);
/* Whether that call would wait for the driver's compiler threads. */
int gi_runner_would_wait(const gi_runner *runner, gi_context *context);
/* Makes what contexts do not share, which is quick. The runner's own context is entered. */
gi_status gi_runner_complete(gi_runner *runner, gi_error *error);

/* These are called with the context entered and its state guarded. */

/* objects.c */
gi_status gi_check_object(const gi_runner *runner, const gi_slot *slot, const gi_object *object, gi_texture *found,
                          gi_error *error);
/* The size of what the bound framebuffer object draws into, or zeros. It may change what texture unit 0 holds. */
void gi_measure_framebuffer(const gi_gl *gl, GLint *width, GLint *height);

/* resizing.c */
/* Fits the plan and its buffers to the `texture`s of its pictures' bindings, once all have one. */
gi_status gi_follow_pictures(gi_runner *runner, gi_error *error);

/* external.c */
/* Gives each external texture its `copy` for this run, if the driver needs that. */
gi_status gi_copy_external_textures(gi_runner *runner, gi_error *error);
void gi_delete_external_copies(gi_runner *runner);

/* transfers.c */
/* Gives every memory slot its buffer for this run, and fills those of the inputs. */
gi_status gi_bring_inputs(gi_runner *runner, gi_error *error);
/* Returns whether any output is bound to host memory. */
int gi_queue_downloads(gi_runner *runner);
gi_status gi_finish_downloads(gi_runner *runner, gi_error *error);

/* steps.c */
gi_status gi_check_steps(const gi_runner *runner, gi_error *error);
/* Binds only what differs from `previous`, the step before, which is NULL for the first. */
gi_status gi_run_step(gi_runner *runner, const gi_step *step, const gi_step *previous, const gi_guard *saved,
                      gi_error *error);

#endif
