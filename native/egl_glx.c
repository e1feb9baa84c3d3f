/* The half of platform.h that finds and switches EGL and GLX contexts. */
#include "context.h"
#include "error.h"

#ifndef _WIN32

#include <dlfcn.h>
#include <string.h>

/* GL drivers do not survive being unloaded, so the libraries are never closed. */
static void *open_either(const char *first, const char *second, int load) {
    int flags = RTLD_LAZY | (load ? 0 : RTLD_NOLOAD);
    void *library = dlopen(first, flags);
    return library ? library : dlopen(second, flags);
}

#define FIND(result, name, parameters) \
    if (!(platform->name = (result(*) parameters)dlsym(library, #name))) return 0;

int gi_open_egl(gi_platform *platform, int load) {
    if (platform->egl) return 1;
    void *library = open_either("libEGL.so.1", "libEGL.so", load);
    if (!library) return 0;
    GI_EGL_FUNCTIONS(FIND)
    platform->egl = library;
    return 1;
}

int gi_find_glx(gi_platform *platform) {
    if (platform->glx) return 1;
    void *library = open_either("libGLX.so.0", "libGL.so.1", 0);
    if (!library) return 0;
    GI_GLX_FUNCTIONS(FIND)
    platform->glx = library;
    return 1;
}

gi_status gi_require_egl(gi_platform *platform, gi_error *error) {
    if (gi_open_egl(platform, 1)) return GI_OK;
    return gi_fail(error, GI_DEVICE_FAULT,
                   "libEGL.so.1 cannot be loaded: install it (on Debian and Ubuntu: libegl1 libgles2 libgl1-mesa-dri)");
}

int gi_egl_has(const gi_platform *platform, void *display, const char *extension) {
    const char *list = platform->eglQueryString(display, EGL_EXTENSIONS);
    size_t length = strlen(extension);
    for (; list && (list = strstr(list, extension)); list += length)
        if (list[length] == ' ' || !list[length]) return 1;
    return 0;
}

void *gi_current_handle(void) {
    gi_platform platform = {0};
    void *handle = gi_open_egl(&platform, 0) ? platform.eglGetCurrentContext() : NULL;
    return handle || !gi_find_glx(&platform) ? handle : platform.glXGetCurrentContext();
}

int gi_platform_borrow(gi_context *context) {
    gi_platform *platform = &context->platform;
    if (gi_open_egl(platform, 0) && (context->handle = platform->eglGetCurrentContext()))
        context->display = platform->eglGetCurrentDisplay();
    else if (gi_find_glx(platform) && (context->handle = platform->glXGetCurrentContext())) platform->is_glx = 1;
    return context->handle != NULL;
}

gi_get_proc gi_platform_loader(const gi_context *context) {
    const gi_platform *platform = &context->platform;
    return platform->is_glx ? platform->glXGetProcAddressARB : platform->eglGetProcAddress;
}

int gi_platform_is_current(const gi_context *context) {
    const gi_platform *platform = &context->platform;
    return context->handle == (platform->is_glx ? platform->glXGetCurrentContext() : platform->eglGetCurrentContext());
}

int gi_platform_exists(const gi_context *context) {
    int type;
    return (int)context->platform.eglQueryContext(context->display, context->handle, EGL_CONTEXT_CLIENT_TYPE, &type);
}

int gi_switch_to(gi_context *context, gi_previous *previous) {
    gi_platform *platform = &context->platform;
    void *display = context->display, *surface = context->surface;
    *previous = (gi_previous){.switched = 1, .egl_api = platform->eglQueryAPI()};
    if ((previous->context = platform->eglGetCurrentContext())) {
        previous->display = platform->eglGetCurrentDisplay();
        previous->draw = platform->eglGetCurrentSurface(EGL_DRAW);
        previous->read = platform->eglGetCurrentSurface(EGL_READ);
    }
    platform->eglBindAPI(context->is_es ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    if (platform->eglMakeCurrent(display, surface, surface, context->handle)) return 1;

    /* A thread cannot have a GLX and an EGL context at once. Looking for GLX is slow, so it comes second. */
    if (gi_find_glx(platform) && (previous->glx_context = platform->glXGetCurrentContext())) {
        previous->glx_display = platform->glXGetCurrentDisplay();
        previous->glx_draw = platform->glXGetCurrentDrawable();
        previous->glx_read = platform->glXGetCurrentReadDrawable();
        platform->glXMakeContextCurrent(previous->glx_display, 0, 0, NULL);
        if (platform->eglMakeCurrent(display, surface, surface, context->handle)) return 1;
    }
    gi_switch_back(context, previous);
    return 0;
}

void gi_switch_back(const gi_context *context, const gi_previous *previous) {
    const gi_platform *platform = &context->platform;
    if (!previous->context ||
        !platform->eglMakeCurrent(previous->display, previous->draw, previous->read, previous->context))
        platform->eglMakeCurrent(context->display, NULL, NULL, NULL);
    platform->eglBindAPI(previous->egl_api);
    if (previous->glx_context)
        platform->glXMakeContextCurrent(previous->glx_display, previous->glx_draw, previous->glx_read,
                                        previous->glx_context);
}

#endif
