/* What the Python extension and libglinfer are both built on. It is private, and may change.
 *
 * cffi reads this file too, with the preprocessor lines left out. Every function that takes a gi_error returns
 * its status, and writes to it only on failure. A GL error cannot be put back, so glGetError is called only after
 * GL has refused a call of ours. */
#ifndef GI_ENGINE_H
#define GI_ENGINE_H

#include <stddef.h>
#include <stdint.h>

typedef enum {
    GI_OK,
    GI_BAD_ARGUMENT,
    GI_BAD_PLAN,
    GI_BAD_STATE,
    GI_DEVICE_FAULT,
    GI_OUT_OF_MEMORY,
    /* A shader's assertion failed. */
    GI_BAD_VALUE
} gi_status;

typedef struct {
    char message[1024];
} gi_error;

/* memcpy, on a few threads if the size is worth it. */
void gi_copy_memory(void *to, const void *from, size_t size);

/* Contexts */

typedef struct gi_context gi_context;

/* GI_ANY_API is the platform's usual one, or else the other: ES on EGL, and desktop GL on WGL. */
typedef enum { GI_ANY_API, GI_DESKTOP_GL, GI_GLES } gi_api;

/* What was current before gi_context_enter. */
typedef struct {
    int entered, switched;
    unsigned egl_api;
    void *display, *context, *draw, *read;
    void *glx_display, *glx_context;
    unsigned long glx_draw, glx_read;
} gi_previous;

/* The EGL, GLX or WGL handle of this thread's context, or NULL. */
void *gi_current_handle(void);
gi_status gi_count_devices(int *count, gi_error *error);
gi_status gi_context_borrow(gi_context **made, gi_error *error);
/* A negative device asks for the best one: hardware before software. */
gi_status gi_context_headless(int device, gi_api api, gi_context **made, gi_error *error);
gi_status gi_context_share(gi_context *parent, gi_context **made, gi_error *error);
void gi_context_free(gi_context *context);
void *gi_context_handle(const gi_context *context);
/* Whether it is this thread's context, and not a later one that was given the same handle. */
int gi_context_is_current(const gi_context *context);
/* Whether it is owned, and what it has mapped is still there. It makes no GL call. */
int gi_context_exists(const gi_context *context);
/* An owned context is made current; a borrowed one has to be. Calls nest. */
gi_status gi_context_enter(gi_context *context, gi_previous *previous, gi_error *error);
/* Keeps other threads out until gi_context_leave, as an enter does, but does not make an owned context current. */
gi_status gi_context_reserve(gi_context *context, gi_previous *previous, gi_error *error);
/* Does nothing if there is nothing to undo: the enter failed, or `previous` is all zero. */
void gi_context_leave(gi_context *context, gi_previous *previous);
/* Sets how long a wait for the GPU may take before it fails. */
void gi_context_set_deadline(gi_context *context, uint32_t seconds);
/* Lets a thread of an owned context's own do the runs that come within `pause` nanoseconds of each other. Zero ends that
 * thread, which must be done before the process exits. */
void gi_context_use_thread(gi_context *context, uint64_t pause);
/* Whether `context`, which is entered, can use the objects of `other`. */
int gi_context_sees(const gi_context *context, const gi_context *other);

/* Questions for the driver of a context that is entered. `index` is negative for a name that takes none. */
int64_t gi_query_integer(const gi_context *context, uint32_t name, int index);
const char *gi_query_string(const gi_context *context, uint32_t name, int index);
int gi_query_is_software(const gi_context *context);

/* The faults of drivers that the executor works around. faults.c has their table. */
enum {
    GI_FAULT_CLIP_QUERY = 1,
    GI_FAULT_TIMERS = 2,
    GI_FAULT_READONLY_BUFFERS = 4,
    GI_FAULT_VECTOR_BITS = 8,
    GI_FAULT_BARRIER_FLUSH = 16,
    GI_FAULT_PROGRAM_BINARIES = 32,
    GI_FAULT_HALF_ROUNDING = 64,
    GI_FAULT_EXTERNAL_YUV = 128
};
unsigned gi_faults_of(const char *renderer);
/* Its name in GLINFER_FAULTS, or NULL if the bit is no fault's. */
const char *gi_fault_name(unsigned bit);

/* GL objects. The context is entered, except for deleting, which does nothing if the context is out of reach. */

/* Lets the driver compile on this many threads, and returns the number that it had. */
uint32_t gi_set_compiler_threads(gi_context *context, uint32_t count);
/* The driver compiles in the background between start and finish, so start them all first. */
uint32_t gi_program_start(gi_context *context, const char *source, const char *vertex);
/* Whether gi_program_finish would wait. A driver that cannot tell says no. */
int gi_program_is_compiling(gi_context *context, uint32_t program);
gi_status gi_program_finish(gi_context *context, uint32_t program, gi_error *error);
/* Dispatches no work groups, since some drivers compile only then. It changes the context's bindings. */
void gi_program_warm_up(gi_context *context, uint32_t program);
/* The cache of program binaries, in a folder that may be NULL. Whatever goes wrong with it is only a miss: zero. */
uint32_t gi_program_from_cache(gi_context *context, const char *folder, const char *source, const char *vertex);
void gi_program_to_cache(gi_context *context, const char *folder, const char *source, const char *vertex,
                         uint32_t program);
/* GLINFER_CACHE_DIR, or else the user's cache folder. Returns zero if there is neither, or no room for the path. */
int gi_default_cache_folder(char *path, size_t room);
void gi_program_delete(gi_context *context, uint32_t program);

/* `constants` is NULL, or all `size` bytes of a buffer that gi_buffer_write will never be used on. */
gi_status gi_buffer_new(gi_context *context, uint64_t size, const void *constants, uint32_t *made, gi_error *error);
/* For a buffer that was made with no constants. It keeps its name, and loses its contents. */
gi_status gi_buffer_resize(gi_context *context, uint32_t buffer, uint64_t size, gi_error *error);
/* A buffer of four bytes, in which a shader reports a failed assertion by the number of a line of `messages`. The next
 * download or wait for a fence in this context then fails with that line. */
gi_status gi_buffer_new_status_word(gi_context *context, const char *messages, int may_map, uint32_t *made,
                                    gi_error *error);
void gi_buffer_write(gi_context *context, uint32_t buffer, uint64_t offset, uint64_t size, const void *data);
gi_status gi_buffer_read(gi_context *context, uint32_t buffer, uint64_t offset, uint64_t size, void *data,
                         gi_error *error);
void gi_buffer_delete(gi_context *context, uint32_t buffer);

typedef struct {
    uint32_t target, format, width, height, layers, is_immutable;
} gi_texture;

gi_status gi_texture_new(gi_context *context, const gi_texture *texture, uint32_t *made, gi_error *error);
void gi_texture_delete(gi_context *context, uint32_t texture);

enum { GI_MOST_PLANES = 4, GI_MOST_IMAGE_ATTRIBUTES = 52 };
typedef enum { GI_EGL_IMAGE = 1, GI_DMA_BUF, GI_HARDWARE_BUFFER } gi_image_type;

typedef struct {
    int32_t fd;
    uint32_t offset, pitch;
} gi_image_plane;

/* Memory from outside GL, as glinfer_image describes it. */
typedef struct {
    gi_image_type type;
    void *handle;
    uint32_t width, height, fourcc, plane_count;
    gi_image_plane planes[GI_MOST_PLANES];
    int has_modifier;
    uint64_t modifier;
    uint32_t color_space;
    int is_full_range;
} gi_image;

/* Checks a dma-buf, and lists what eglCreateImage is told of it. */
gi_status gi_dma_buf_attributes(const gi_image *image, int32_t attributes[GI_MOST_IMAGE_ATTRIBUTES], gi_error *error);
/* Only glGetError tells whether GL took the image, so this clears any error of the application's. */
gi_status gi_texture_import(gi_context *context, const gi_image *image, uint32_t target, uint32_t *made,
                            gi_error *error);

/* The checks that a run makes, for an object that has no slot yet. `name` is for the message. */
gi_status gi_buffer_check(gi_context *context, const char *name, uint64_t needed, uint32_t buffer, uint64_t offset,
                          uint64_t size, gi_error *error);
gi_status gi_texture_check(gi_context *context, const char *name, uint32_t texture, uint32_t target, gi_texture *found,
                           gi_error *error);

/* A fence after all that is queued. It may be waited for in any context that sees the one it was made in. */
gi_status gi_fence_new(gi_context *context, void **made, gi_error *error);
gi_status gi_fence_wait(gi_context *context, void *fence, uint64_t nanoseconds, int *reached, gi_error *error);
void gi_fence_wait_on_gpu(gi_context *context, void *fence);
void gi_fence_delete(gi_context *context, void *fence);

/* Plans */

typedef struct gi_plan gi_plan;

/* Checks everything, and gives the first signature. Shader sources, constants and labels point into `bytes`. */
gi_status gi_plan_parse(const void *bytes, size_t size, gi_plan **made, gi_error *error);
/* Replaces the plan by its version for the GPU of a context that is entered, if the file has one. */
gi_status gi_plan_choose(gi_plan **plan, const gi_context *context, gi_error *error);
void gi_plan_free(gi_plan *plan);

/* Runners: a plan loaded in a context. These calls enter the context themselves. */

typedef struct gi_runner gi_runner;

typedef enum { GI_NOTHING, GI_SSBO, GI_HOST, GI_TEXTURE, GI_FRAMEBUFFER, GI_BOUND_FRAMEBUFFER } gi_object_kind;

typedef struct {
    gi_object_kind kind;
    uint32_t id;
    /* Of an SSBO or host memory. An SSBO's size may be zero, for all that follows the offset. */
    uint64_t offset, size;
    void *host;
} gi_object;

typedef struct {
    /* Objects to borrow, one for each of the plan's. With NULL, the runner makes its own. */
    const uint32_t *programs, *buffers;
    int no_persistent_mapping;
} gi_runner_options;

typedef struct {
    uint64_t uploaded, downloaded;
    /* What the runner holds for slots: staging buffers and private copies. */
    uint64_t held;
} gi_traffic;

gi_status gi_runner_new(gi_context *context, const gi_plan *plan, const gi_runner_options *options, gi_runner **made,
                        gi_error *error);
/* GL objects are left alone if the context cannot be entered. */
void gi_runner_free(gi_runner *runner);
/* Checks the object now. Each run checks it again. */
gi_status gi_runner_bind(gi_runner *runner, uint32_t slot, const gi_object *object, gi_error *error);
/* The same, but it leaves the check to the run if it would have to make the context current for that. */
gi_status gi_runner_bind_lazily(gi_runner *runner, uint32_t slot, const gi_object *object, gi_error *error);
int32_t *gi_runner_parameters(gi_runner *runner);
/* Where a host slot's staging buffer is mapped, or NULL. A slot that is bound to it is not copied on the host. */
void *gi_runner_staging(gi_runner *runner, uint32_t slot);
/* Gives each state buffer its first contents again. */
gi_status gi_runner_reset(gi_runner *runner, gi_error *error);
const gi_traffic *gi_runner_traffic(const gi_runner *runner);
/* Waits only for outputs in host memory, and when too many runs are in flight. */
gi_status gi_runner_run(gi_runner *runner, gi_error *error);
/* The same, with an object for each slot. The caller has reserved the context if that is owned. */
gi_status gi_runner_run_with(gi_runner *runner, const gi_object *objects, gi_error *error);
/* A run that gives the microseconds of each step. It is repeated if the GPU's clock was disturbed. */
gi_status gi_runner_profile(gi_runner *runner, double *microseconds, gi_error *error);

/* The doctor */

/* Runs the built-in checks, counts those that fail, and writes as much of its report as there is room for. */
gi_status gi_doctor(gi_context *context, char *text, size_t room, int *failures, gi_error *error);

#endif
