/** @file
 * libglinfer runs a model on OpenGL ES 3.1 or OpenGL 4.3 compute shaders, from the plan that `glinfer compile` wrote.
 *
 * This header is C99 and C++, and needs no GL headers. The library has no global state, prints nothing and never
 * aborts. Each call leaves the thread's current context and its GL state as they were. One thread at a time may use a
 * model; different models are independent.
 *
 * A plan holds shader code, so trust it as you would a library.
 *
 * Later releases will open today's plans and keep all that is declared here. They may add functions, values of enums,
 * and fields at the end of glinfer_tensor and glinfer_parameter, which only the library allocates. */
#ifndef GLINFER_H
#define GLINFER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && defined(GI_BUILDING_DLL)
#define GLINFER_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32) && !defined(GI_BUILDING_EXTENSION)
#define GLINFER_API __attribute__((visibility("default")))
#else
#define GLINFER_API
#endif

/* Errors */

/** What a call that can fail returns. */
typedef enum glinfer_status {
    GLINFER_OK = 0,
    /** An argument, or a bound object, is not what the plan needs. Or an earlier run failed an assertion, as for an
     * index out of range: docs/ops.md lists them. */
    GLINFER_BAD_ARGUMENT = 1,
    /** The file cannot be read, is no plan, is damaged, or is from a later release. */
    GLINFER_BAD_PLAN = 2,
    /** The call is not legal now: an object is not bound yet, or the model's context is not current. */
    GLINFER_BAD_STATE = 3,
    /** The driver is missing or too old, refused a shader, or lost the context. */
    GLINFER_DEVICE_FAULT = 4,
    GLINFER_OUT_OF_MEMORY = 5
} glinfer_status;

/** Says what was expected and what came. A call writes to it only when it fails. It may be NULL. */
typedef struct glinfer_error {
    /** Text that ends in a NUL. */
    char message[1024];
} glinfer_error;

/* Models */

/** A loaded plan, with its GL objects and its bindings. */
typedef struct glinfer_model glinfer_model;

/** The GL context that a model runs in. */
typedef enum glinfer_context {
    /** The thread's EGL, GLX or WGL context. It has to be current for each later call that uses GL, even destroying. */
    GLINFER_CURRENT_CONTEXT = 0,
    /** A new context that shares objects with the thread's EGL or WGL context. Any thread can then use the model. */
    GLINFER_SHARED_CONTEXT = 1,
    /** A new context that shares nothing, on a GPU if there is one. Its inputs and outputs are in host memory. */
    GLINFER_HEADLESS_CONTEXT = 2
} glinfer_context;

/** Reads a plan, compiles its shaders and uploads its weights. `*model` is NULL after a failure.
 *
 * The driver's program binaries are cached, so a second launch compiles nothing. They are kept in
 * `$GLINFER_CACHE_DIR`, or else in the folder glinfer of `$XDG_CACHE_HOME` or of `~/.cache`. On Windows that folder is
 * `%LOCALAPPDATA%\glinfer\Cache`, and paths are UTF-8. */
GLINFER_API glinfer_status glinfer_create_from_file(const char *path, glinfer_context context, glinfer_model **model,
                                                    glinfer_error *error);
/** The same, from a plan's bytes. They are not needed after the call. */
GLINFER_API glinfer_status glinfer_create_from_memory(const void *plan, size_t size, glinfer_context context,
                                                      glinfer_model **model, glinfer_error *error);
/** The same, with another folder for the cache, such as Android's getCodeCacheDir(). With NULL nothing is cached. */
GLINFER_API glinfer_status glinfer_create_with_cache(const void *plan, size_t size, glinfer_context context,
                                                     const char *cache_folder, glinfer_model **model,
                                                     glinfer_error *error);

/** Frees all that the library made, and none of the caller's objects. NULL is allowed. If the model's context is lost
 * or not current, its GL objects are left to go with that context. */
GLINFER_API void glinfer_destroy(glinfer_model *model);

/** What the plan says under this key, such as "glinfer version", or NULL. It lives as long as the model. */
GLINFER_API const char *glinfer_metadata(const glinfer_model *model, const char *key);

/* Loading in the background */

/** A plan on its way to becoming a model. One thread at a time may use it. */
typedef struct glinfer_loader glinfer_loader;

/** As glinfer_create_from_file, but it only opens the context. A thread of the library's reads the file, compiles the
 * shaders and uploads the weights, so a fault of the file is reported by a later poll. `*loader` is NULL after a
 * failure. */
GLINFER_API glinfer_status glinfer_start_loading_file(const char *path, glinfer_context context,
                                                      glinfer_loader **loader, glinfer_error *error);
/** The same for the arguments of glinfer_create_with_cache. The bytes must stay until the loader is destroyed. */
GLINFER_API glinfer_status glinfer_start_loading(const void *plan, size_t size, glinfer_context context,
                                                 const char *cache_folder, glinfer_loader **loader,
                                                 glinfer_error *error);
/** Call it once a frame, until it fails or `*model` is no longer NULL. That model is then the caller's. `*progress`
 * rises from 0, and is 1 just when the model comes; `progress` may be NULL. With GLINFER_CURRENT_CONTEXT, that context
 * has to be current. Where it cannot be shared, as with GLX, each poll does a few milliseconds of the work. */
GLINFER_API glinfer_status glinfer_poll_loader(glinfer_loader *loader, float *progress, glinfer_model **model,
                                               glinfer_error *error);
/** Frees the loader. An unfinished load is given up, which waits for the shader in hand. NULL is allowed. */
GLINFER_API void glinfer_destroy_loader(glinfer_loader *loader);

/* Signatures: a plan has one or more, which share its weights. The first is selected at the start. */

/** A signature's name, or NULL past the last. */
GLINFER_API const char *glinfer_signature(const glinfer_model *model, size_t position);
/** All later calls are about this signature. Each keeps its own bound objects and parameters. */
GLINFER_API glinfer_status glinfer_select_signature(glinfer_model *model, const char *name, glinfer_error *error);

/* Inputs and outputs */

/** The type of the elements in an object. */
typedef enum glinfer_data_type {
    GLINFER_UNSTATED_TYPE = 0,
    GLINFER_FLOAT32 = 1,
    GLINFER_FLOAT16 = 2,
    GLINFER_UINT8 = 3,
    GLINFER_INT8 = 4,
    GLINFER_INT32 = 5
} glinfer_data_type;

/** The order of the elements in an object. B, H, W and C are the batch, height, width and channels. */
typedef enum glinfer_layout {
    GLINFER_UNSTATED_LAYOUT = 0,
    /** Row-major, with no padding. A texture is then dense: four consecutive values a texel. */
    GLINFER_BHWC = 1,
    /** Channels padded to a multiple of four. A texture is then an image: a texel a pixel. */
    GLINFER_BHWC4 = 2,
    /** Planes of four channels each. */
    GLINFER_DHWC4 = 3
} glinfer_layout;

/** What holds a tensor. */
typedef enum glinfer_object_type {
    GLINFER_OPENGL_SSBO = 1,
    GLINFER_OPENGL_TEXTURE = 2,
    GLINFER_CPU_MEMORY = 3
} glinfer_object_type;

/** An input or an output, as it was compiled. */
typedef struct glinfer_tensor {
    /** Its name in the model, or in the saved pipeline. */
    const char *name;
    /** The number of axes. */
    uint32_t rank;
    /** The size of each axis. */
    const uint32_t *shape;
    /** GLINFER_OPENGL_TEXTURE or GLINFER_OPENGL_SSBO. Host memory serves in place of either. */
    glinfer_object_type object_type;
    /** Of the stored elements. It is unstated for a picture, such as one that is resized into the tensor. */
    glinfer_data_type data_type;
    /** Of the stored elements. It too is unstated for a picture. */
    glinfer_layout layout;
    /** A stored integer stands for `scale * (stored - zero_point)`. */
    float scale;
    /** The stored integer that stands for zero. */
    int32_t zero_point;
    /** The bytes of host memory. An SSBO needs as many, rounded up to 4. Zero for a texture. */
    size_t size;
    /** A texture's GL target. */
    uint32_t texture_target;
    /** A texture's internal format. */
    uint32_t texture_format;
    /** A texture's width, or zero where any will do. */
    uint32_t texture_width;
    /** A texture's height, or zero where any will do. */
    uint32_t texture_height;
    /** A texture's number of layers. */
    uint32_t texture_layers;
    /** Of a picture in several textures, such as NV12 or I420: the next plane, or NULL. */
    const struct glinfer_tensor *next_plane;
    /** The bytes of a texel in host memory. Zero for an SSBO, and for a texture that host memory cannot replace. */
    size_t texel_size;
} glinfer_tensor;

/** How many inputs the selected signature has. */
GLINFER_API size_t glinfer_input_count(const glinfer_model *model);
/** How many outputs the selected signature has. */
GLINFER_API size_t glinfer_output_count(const glinfer_model *model);
/** An input, in the model's order, or NULL past the last. The result lives as long as the model. */
GLINFER_API const glinfer_tensor *glinfer_input(const glinfer_model *model, size_t position);
/** The same for an output. If its size follows from pictures of any size, it is that for the ones that are bound: its
 * `size`, `texture_width` and `texture_height` are zero until they all are. */
GLINFER_API const glinfer_tensor *glinfer_output(const glinfer_model *model, size_t position);

/** One of the caller's objects. Leave at zero what does not apply. */
typedef struct glinfer_object {
    /** The kind of object, which says whether `id` or `data` is used. */
    glinfer_object_type type;
    /** The name of an SSBO or a texture. */
    uint32_t id;
    /** Host memory. An input's is only read. */
    void *data;
    /** The bytes at `data`; or those of the SSBO that may be used, with zero for all. */
    size_t size;
    /** Where in the SSBO the tensor begins: any multiple of 4. */
    size_t offset;
    /** The type that the caller keeps in it. If it is stated, any but the plan's is refused. */
    glinfer_data_type data_type;
    /** The same for the layout. */
    glinfer_layout layout;
} glinfer_object;

/** Each later run uses the object, which is borrowed; `*object` itself is copied. After a failure the earlier object
 * stays bound. One object may be both an input and an output: the input is read as it was before the run. A run
 * refuses that only for a texture which the plan would still be reading when it stores to it.
 *
 * For a texture, host memory holds tightly packed texels: layer by layer, from row 0. The library keeps a texture of
 * its own, which each run fills from that memory or reads back into it. */
GLINFER_API glinfer_status glinfer_set_input_object(glinfer_model *model, size_t position, const glinfer_object *object,
                                                    glinfer_error *error);
/** Each later run writes an output to the object. All else is as for glinfer_set_input_object. */
GLINFER_API glinfer_status glinfer_set_output_object(glinfer_model *model, size_t position,
                                                     const glinfer_object *object, glinfer_error *error);

/** Binds one plane of a YUV input. Plane 0 is the input itself: Y. The others are UV, or U and V, with half its width
 * and height. */
GLINFER_API glinfer_status glinfer_set_input_plane(glinfer_model *model, size_t position, size_t plane,
                                                   const glinfer_object *object, glinfer_error *error);

/** Binds host memory to a texture together with its size, which one that may have any size needs. `picture` is what
 * glinfer_input, glinfer_output or a next_plane gave for the selected signature. */
GLINFER_API glinfer_status glinfer_set_host_picture(glinfer_model *model, const glinfer_tensor *picture,
                                                    const glinfer_object *object, uint32_t width, uint32_t height,
                                                    glinfer_error *error);

/** Where a picture from outside GL lies. */
typedef enum glinfer_image_type {
    /** An EGLImage of the context's display. */
    GLINFER_EGL_IMAGE = 1,
    /** A Linux dma-buf, as V4L2, libcamera and GStreamer give. */
    GLINFER_DMA_BUF = 2,
    /** An AHardwareBuffer of Android 8 or later, with AHARDWAREBUFFER_USAGE_GPU_SAMPLED_IMAGE. */
    GLINFER_HARDWARE_BUFFER = 3
} glinfer_image_type;

/** How the driver turns YUV into RGB. */
typedef enum glinfer_color_space { GLINFER_BT601 = 0, GLINFER_BT709 = 1, GLINFER_BT2020 = 2 } glinfer_color_space;

/** One plane of a dma-buf. */
typedef struct glinfer_image_plane {
    /** Its file descriptor, which stays the caller's. Planes may share one. */
    int32_t fd;
    /** The bytes before its first row. */
    uint32_t offset;
    /** The bytes from one row to the next. */
    uint32_t pitch;
} glinfer_image_plane;

/** A picture from outside GL. Leave at zero what does not apply: all after `handle` is for a dma-buf. */
typedef struct glinfer_image {
    /** The kind of memory. */
    glinfer_image_type type;
    /** The EGLImage or the AHardwareBuffer. */
    void *handle;
    /** In pixels. */
    uint32_t width;
    /** In pixels. */
    uint32_t height;
    /** Its DRM format, such as DRM_FORMAT_NV12. */
    uint32_t fourcc;
    /** From 1 to 4. */
    uint32_t plane_count;
    /** In the format's order. */
    glinfer_image_plane planes[4];
    /** Zero leaves the tiling for the driver to find. */
    int has_modifier;
    /** Its DRM format modifier, such as DRM_FORMAT_MOD_LINEAR. */
    uint64_t modifier;
    /** Of a YUV format. */
    glinfer_color_space color_space;
    /** Whether a YUV format has black at 0 and white at 255, and not at 16 and 235. */
    int is_full_range;
} glinfer_image;

/** Each later run reads `picture` from the image, with no copy, in any kind of EGL context. `picture` is what
 * glinfer_input or a next_plane gave for a texture. The library's texture keeps the memory alive until something else
 * is bound, so the handle or the descriptors may be released at once. This clears the context's GL errors. */
GLINFER_API glinfer_status glinfer_set_input_image(glinfer_model *model, const glinfer_tensor *picture,
                                                   const glinfer_image *image, glinfer_error *error);

/** For an external texture: the column-major matrix of SurfaceTexture's getTransformMatrix, at first the identity. */
GLINFER_API glinfer_status glinfer_set_input_transform(glinfer_model *model, size_t position, const float matrix[16],
                                                       glinfer_error *error);

/* Parameters */

/** Numbers that may change from run to run, such as a threshold or a region to crop. */
typedef struct glinfer_parameter {
    /** What glinfer_set_parameter knows it by. */
    const char *name;
    /** GLINFER_FLOAT32 or GLINFER_INT32. */
    glinfer_data_type data_type;
    /** How many numbers it has. */
    size_t count;
} glinfer_parameter;

/** A parameter of the selected signature, or NULL past the last. The result lives as long as the model. */
GLINFER_API const glinfer_parameter *glinfer_parameter_at(const glinfer_model *model, size_t position);
/** Each later run uses these values. Until then, it has those that the plan was saved with. */
GLINFER_API glinfer_status glinfer_set_parameter(glinfer_model *model, const char *name, const double *values,
                                                 size_t count, glinfer_error *error);

/* Running */

/** Checks the bound objects again, and queues one run. It waits for the GPU only if an input or output is in host
 * memory, or if several runs are unfinished. Later GL commands in the model's context see the outputs. */
GLINFER_API glinfer_status glinfer_run(glinfer_model *model, glinfer_error *error);

/** Gives the recurrent states and resource variables of every signature their initial values again. A plan of format 1
 * does not mark its state, and gives GLINFER_BAD_STATE. */
GLINFER_API glinfer_status glinfer_reset_state(glinfer_model *model, glinfer_error *error);

/* These two order a GLINFER_SHARED_CONTEXT against the caller's contexts. A `sync` is a GLsync. */

/** A fence after the runs so far, already flushed. Give it to glWaitSync or glClientWaitSync, then to glDeleteSync. */
GLINFER_API glinfer_status glinfer_fence(glinfer_model *model, void **sync, glinfer_error *error);
/** Holds back later runs on the GPU until the caller's fence, which has been flushed, is reached. The host goes on. */
GLINFER_API glinfer_status glinfer_wait_on_gpu(glinfer_model *model, void *sync, glinfer_error *error);

/* Checking a driver */

/** Compiles and runs built-in kernels against known results, which may take a few seconds, and writes a report for
 * people to read. The report is cut to `size` bytes with its NUL; 16384 hold it all. If a check fails, the status is
 * GLINFER_DEVICE_FAULT and the report says which. If no context could be had, the report is empty. */
GLINFER_API glinfer_status glinfer_doctor(glinfer_context context, char *report, size_t size, glinfer_error *error);

#ifdef __cplusplus
}
#endif

#endif
