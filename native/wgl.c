/* platform.h for Windows. A context's `display` is an HDC, and its `handle` an HGLRC. */
#include "context.h"
#include "error.h"

#ifdef _WIN32

#include <windows.h>

enum {
    WGL_CONTEXT_CORE_PROFILE_BIT_ARB = 0x0001,
    WGL_CONTEXT_ES_PROFILE_BIT_EXT = 0x0004,
    WGL_CONTEXT_MAJOR_VERSION_ARB = 0x2091,
    WGL_CONTEXT_MINOR_VERSION_ARB = 0x2092,
    WGL_LOSE_CONTEXT_ON_RESET_ARB = 0x8252,
    WGL_CONTEXT_RESET_NOTIFICATION_STRATEGY_ARB = 0x8256,
    WGL_CONTEXT_PROFILE_MASK_ARB = 0x9126,
};

typedef HGLRC (*create_context_function)(HDC, HGLRC share, const int *attributes);
typedef HDC (*get_read_device_function)(void);
typedef BOOL (*make_current_function)(HDC draw, HDC read, HGLRC);

/* wglGetProcAddress needs a current context, and leaves the functions of OpenGL 1.1 to opengl32.dll. Some drivers
 * answer 1, 2, 3 or -1 in place of NULL. */
static gi_function find_function(const char *name) {
    PROC found = wglGetProcAddress(name);
    if ((intptr_t)found >= -1 && (intptr_t)found <= 3) found = GetProcAddress(GetModuleHandleW(L"opengl32.dll"), name);
    return (gi_function)found;
}

gi_get_proc gi_platform_loader(const gi_context *context) {
    (void)context;
    return find_function;
}

void *gi_current_handle(void) { return wglGetCurrentContext(); }

int gi_platform_borrow(gi_context *context) { return (context->handle = wglGetCurrentContext()) != NULL; }

int gi_platform_is_current(const gi_context *context) { return context->handle == wglGetCurrentContext(); }

int gi_platform_exists(const gi_context *context) { return context->handle != NULL; }

int gi_switch_to(gi_context *context, gi_previous *previous) {
    *previous = (gi_previous){.switched = 1, .context = wglGetCurrentContext()};
    if (previous->context) {
        get_read_device_function get_read_device = (get_read_device_function)find_function("wglGetCurrentReadDCARB");
        previous->draw = wglGetCurrentDC();
        previous->read = get_read_device ? get_read_device() : NULL;
    }
    if (wglMakeCurrent(context->display, context->handle)) return 1;
    gi_switch_back(context, previous); /* a failure leaves the thread with no context */
    return 0;
}

void gi_switch_back(const gi_context *context, const gi_previous *previous) {
    (void)context;
    if (!previous->context || !wglMakeCurrent(previous->draw, previous->context)) {
        wglMakeCurrent(NULL, NULL);
    } else if (previous->read && previous->read != previous->draw) {
        make_current_function make_current = (make_current_function)find_function("wglMakeContextCurrentARB");
        if (make_current) make_current(previous->draw, previous->read, previous->context);
    }
}

/* WGL cannot choose a GPU: Windows gives each program one. */
gi_status gi_count_devices(int *count, gi_error *error) {
    (void)error;
    *count = 1;
    return GI_OK;
}

gi_status gi_platform_count_candidates(int *count, gi_error *error) { return gi_count_devices(count, error); }

/* Only a current context can name the function that makes a modern one, so an old kind is made just to ask it. */
static create_context_function find_creator(gi_context *context) {
    gi_previous previous;
    gi_function found = NULL;
    if (!(context->handle = wglCreateContext(context->display))) return NULL;
    if (gi_switch_to(context, &previous)) {
        found = find_function("wglCreateContextAttribsARB");
        gi_switch_back(context, &previous);
    }
    wglDeleteContext(context->handle);
    context->handle = NULL;
    return (create_context_function)found;
}

/* `notices_resets` is only what to try first. A driver may not offer it, and contexts that share must agree on it. */
static int create_handle(gi_context *context, create_context_function create, HGLRC share, int is_es,
                         int notices_resets) {
    context->is_es = is_es;
    for (int attempt = 0; attempt < 2 && !context->handle; attempt++, notices_resets = !notices_resets) {
        int attributes[9] = {WGL_CONTEXT_MAJOR_VERSION_ARB, is_es ? 3 : 4, WGL_CONTEXT_MINOR_VERSION_ARB,
                             is_es ? 1 : 3};
        int *next = attributes + 4;
        *next++ = WGL_CONTEXT_PROFILE_MASK_ARB;
        *next++ = is_es ? WGL_CONTEXT_ES_PROFILE_BIT_EXT : WGL_CONTEXT_CORE_PROFILE_BIT_ARB;
        if (notices_resets)
            *next++ = WGL_CONTEXT_RESET_NOTIFICATION_STRATEGY_ARB, *next = WGL_LOSE_CONTEXT_ON_RESET_ARB;
        context->handle = create(context->display, share, attributes);
    }
    return context->handle != NULL;
}

static gi_status open_window(gi_context *context, int pixel_format, gi_error *error) {
    if (!gi_hidden_window_open(&context->platform.window, pixel_format))
        return gi_fail(error, GI_DEVICE_FAULT,
                       "WGL needs a hidden window with an OpenGL pixel format, but none could be made: does this "
                       "process have a desktop?");
    context->display = context->platform.window.device;
    return GI_OK;
}

/* Desktop GL comes first, because every vendor offers that on Windows, and only some offer ES. */
gi_status gi_platform_create(gi_context *context, int device, gi_api api, gi_error *error) {
    (void)device;
    GI_TRY(open_window(context, 0, error));
    create_context_function create = find_creator(context);
    if (create && api != GI_GLES && create_handle(context, create, NULL, 0, 1)) return GI_OK;
    if (create && api != GI_DESKTOP_GL && create_handle(context, create, NULL, 1, 1)) return GI_OK;
    return gi_fail(error, GI_DEVICE_FAULT, "the driver cannot make an %s context%s", gi_api_name(api),
                   create ? "" : ": Windows itself has only OpenGL 1.1, so install the GPU vendor's driver");
}

/* Contexts are only sure to share if they have the same pixel format. */
gi_status gi_platform_share(gi_context *context, const gi_context *parent, gi_error *error) {
    GI_TRY(open_window(context, GetPixelFormat(wglGetCurrentDC()), error));
    create_context_function create = (create_context_function)find_function("wglCreateContextAttribsARB");
    if (create &&
        create_handle(context, create, parent->handle, parent->gl.is_es, parent->gl.GetGraphicsResetStatus != NULL))
        return GI_OK;
    return gi_fail(error, GI_DEVICE_FAULT, "the driver cannot make a context that shares with this one (error 0x%lx)",
                   GetLastError());
}

void gi_platform_destroy(gi_context *context) {
    if (context->handle) wglDeleteContext(context->handle);
    gi_hidden_window_close(&context->platform.window);
}

#endif
