/* Making EGL contexts that need no window. */
#include "context.h"
#include "error.h"

enum { MAX_DEVICES = 64 };

typedef struct {
    void *display, *share;
    int is_es;
    /* What to try first. A driver may not offer it, and contexts that share must agree on it. */
    int notices_resets;
} recipe;

static int list_devices(const gi_platform *platform, void **devices) {
    unsigned (*query)(int, void **, int *) =
        (unsigned (*)(int, void **, int *))platform->eglGetProcAddress("eglQueryDevicesEXT");
    int count = 0;
    return query && gi_egl_has(platform, NULL, "EGL_EXT_platform_device") && query(MAX_DEVICES, devices, &count) ? count
                                                                                                                 : 0;
}

static void *platform_display(const gi_platform *platform, unsigned kind, void *device) {
    void *(*get)(unsigned, void *, const int *) =
        (void *(*)(unsigned, void *, const int *))platform->eglGetProcAddress("eglGetPlatformDisplayEXT");
    return get ? get(kind, device, NULL) : NULL;
}

static void *default_display(const gi_platform *platform) {
    if (gi_egl_has(platform, NULL, "EGL_MESA_platform_surfaceless"))
        return platform_display(platform, EGL_PLATFORM_SURFACELESS_MESA, NULL);
    return platform->eglGetDisplay(NULL);
}

static void *create_handle(const gi_platform *platform, const recipe *wanted, void *config, int notices_resets) {
    int attributes[9] = {EGL_CONTEXT_MAJOR_VERSION, wanted->is_es ? 3 : 4, EGL_CONTEXT_MINOR_VERSION,
                         wanted->is_es ? 1 : 3};
    int *next = attributes + 4;
    if (!wanted->is_es) *next++ = EGL_CONTEXT_OPENGL_PROFILE_MASK, *next++ = EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT;
    if (notices_resets) {
        *next++ = wanted->is_es ? EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT
                                : EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY;
        *next++ = EGL_LOSE_CONTEXT_ON_RESET;
    }
    *next = EGL_NONE;
    unsigned api = platform->eglQueryAPI();
    platform->eglBindAPI(wanted->is_es ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    void *handle = platform->eglCreateContext(wanted->display, config, wanted->share, attributes);
    platform->eglBindAPI(api);
    return handle;
}

static gi_status fill(gi_context *context, const recipe *wanted, gi_error *error) {
    gi_platform *platform = &context->platform;
    void *display = context->display = wanted->display, *config = NULL;
    if (!display || !platform->eglInitialize(display, NULL, NULL))
        return gi_fail(error, GI_DEVICE_FAULT,
                       "EGL has no display that it can start (error 0x%x): is a GL driver installed?",
                       (unsigned)platform->eglGetError());

    int surfaceless = gi_egl_has(platform, display, "EGL_KHR_surfaceless_context"), configs = 0;
    const int needs[] = {EGL_SURFACE_TYPE, surfaceless ? 0 : EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                         wanted->is_es ? EGL_OPENGL_ES3_BIT : EGL_OPENGL_BIT, EGL_NONE};
    const int one_pixel[] = {EGL_WIDTH, 1, EGL_HEIGHT, 1, EGL_NONE};
    platform->eglChooseConfig(display, needs, &config, 1, &configs);
    if (configs && !(context->handle = create_handle(platform, wanted, config, wanted->notices_resets)))
        context->handle = create_handle(platform, wanted, config, !wanted->notices_resets);
    if (!context->handle)
        return gi_fail(error, GI_DEVICE_FAULT, "the driver cannot make an %s context",
                       wanted->is_es ? "OpenGL ES 3.1" : "OpenGL 4.3");
    if (!surfaceless) context->surface = platform->eglCreatePbufferSurface(display, config, one_pixel);

    gi_previous previous;
    if (!gi_switch_to(platform, display, context->handle, context->surface,
                      wanted->is_es ? EGL_OPENGL_ES_API : EGL_OPENGL_API, &previous))
        return gi_fail(error, GI_DEVICE_FAULT, "the new GL context cannot be made current");
    gi_status status = gi_context_adopt(context, error);
    gi_switch_back(platform, display, &previous);
    return status;
}

static gi_status create(const gi_platform *platform, const recipe *wanted, gi_context **made, gi_error *error) {
    gi_context *context = gi_context_new();
    if (!context) return gi_no_memory(error);
    context->platform = *platform;
    context->is_owned = 1;
    gi_status status = fill(context, wanted, error);
    if (status) gi_context_free(context);
    else *made = context;
    return status;
}

gi_status gi_count_devices(int *count, gi_error *error) {
    gi_platform platform = {0};
    void *devices[MAX_DEVICES];
    GI_TRY(gi_require_egl(&platform, error));
    *count = list_devices(&platform, devices);
    if (!*count) *count = 1; /* the default display */
    return GI_OK;
}

gi_status gi_context_headless(int device, int desktop, gi_context **made, gi_error *error) {
    gi_platform platform = {0};
    void *devices[MAX_DEVICES];
    GI_TRY(gi_require_egl(&platform, error));
    int count = list_devices(&platform, devices);
    if (device > 0 && device >= count)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected a device from 0 to %d, but got %d", count ? count - 1 : 0,
                       device);

    /* The default display comes last, as device `count`. */
    gi_context *best = NULL;
    gi_status status = GI_OK;
    for (int i = device < 0 ? 0 : device; i <= (device < 0 ? count : device); i++) {
        if (best && (!best->gl.is_software || i == count)) break;
        void *display =
            i < count ? platform_display(&platform, EGL_PLATFORM_DEVICE_EXT, devices[i]) : default_display(&platform);
        gi_context *context = NULL;
        recipe wanted = {.display = display, .is_es = !desktop, .notices_resets = 1};
        if ((status = create(&platform, &wanted, &context, error))) continue;
        int is_better = !best || !context->gl.is_software;
        gi_context_free(is_better ? best : context);
        if (is_better) best = context;
    }
    if (!best) return status;
    *made = best;
    return GI_OK;
}

gi_status gi_context_share(gi_context *parent, gi_context **made, gi_error *error) {
    if (parent->is_glx)
        return gi_fail(error, GI_BAD_STATE,
                       "only an EGL context can be shared, but this one is GLX: create the window with EGL");
    gi_previous previous;
    GI_TRY(gi_context_enter(parent, &previous, error));
    recipe wanted = {parent->display, parent->handle, parent->gl.is_es, parent->gl.GetGraphicsResetStatus != NULL};
    gi_status status = create(&parent->platform, &wanted, made, error);
    gi_context_leave(parent, &previous);
    return status;
}
