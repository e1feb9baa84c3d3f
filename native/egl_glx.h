/* EGL and GLX, opened at run time: a machine may have either, both or neither. */
#ifndef GI_EGL_GLX_H
#define GI_EGL_GLX_H

#include "gl_api.h"

enum {
    EGL_PBUFFER_BIT = 0x0001,
    EGL_CONTEXT_OPENGL_CORE_PROFILE_BIT = 0x0001,
    EGL_OPENGL_BIT = 0x0008,
    EGL_OPENGL_ES3_BIT = 0x0040,
    EGL_SURFACE_TYPE = 0x3033,
    EGL_NONE = 0x3038,
    EGL_RENDERABLE_TYPE = 0x3040,
    EGL_EXTENSIONS = 0x3055,
    EGL_CONTEXT_CLIENT_TYPE = 0x3097,
    EGL_HEIGHT = 0x3056,
    EGL_WIDTH = 0x3057,
    EGL_DRAW = 0x3059,
    EGL_READ = 0x305A,
    EGL_CONTEXT_MAJOR_VERSION = 0x3098,
    EGL_OPENGL_ES_API = 0x30A0,
    EGL_OPENGL_API = 0x30A2,
    EGL_CONTEXT_MINOR_VERSION = 0x30FB,
    EGL_CONTEXT_OPENGL_PROFILE_MASK = 0x30FD,
    EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY_EXT = 0x3138,
    EGL_PLATFORM_DEVICE_EXT = 0x313F,
    EGL_CONTEXT_OPENGL_RESET_NOTIFICATION_STRATEGY = 0x31BD,
    EGL_LOSE_CONTEXT_ON_RESET = 0x31BF,
    EGL_PLATFORM_SURFACELESS_MESA = 0x31DD,
};

#define GI_EGL_FUNCTIONS(X) \
    X(unsigned, eglBindAPI, (unsigned)) \
    X(unsigned, eglChooseConfig, (void *, const int *, void **, int, int *)) \
    X(void *, eglCreateContext, (void *, void *, void *, const int *)) \
    X(void *, eglCreatePbufferSurface, (void *, void *, const int *)) \
    X(unsigned, eglDestroyContext, (void *, void *)) \
    X(unsigned, eglDestroySurface, (void *, void *)) \
    X(void *, eglGetCurrentContext, (void)) \
    X(void *, eglGetCurrentDisplay, (void)) \
    X(void *, eglGetCurrentSurface, (int)) \
    X(void *, eglGetDisplay, (void *)) \
    X(int, eglGetError, (void)) \
    X(gi_function, eglGetProcAddress, (const char *)) \
    X(unsigned, eglInitialize, (void *, int *, int *)) \
    X(unsigned, eglMakeCurrent, (void *, void *, void *, void *)) \
    X(unsigned, eglQueryAPI, (void)) \
    X(unsigned, eglQueryContext, (void *, void *, int, int *)) \
    X(const char *, eglQueryString, (void *, int))

#define GI_GLX_FUNCTIONS(X) \
    X(void *, glXGetCurrentContext, (void)) \
    X(void *, glXGetCurrentDisplay, (void)) \
    X(unsigned long, glXGetCurrentDrawable, (void)) \
    X(unsigned long, glXGetCurrentReadDrawable, (void)) \
    X(gi_function, glXGetProcAddressARB, (const char *)) \
    X(int, glXMakeContextCurrent, (void *, unsigned long, unsigned long, void *))

typedef struct {
    void *egl, *glx;
    /* Whether the context that has this table is GLX's. Only a borrowed one can be. */
    int is_glx;
#define GI_MEMBER(result, name, parameters) result(*name) parameters;
    GI_EGL_FUNCTIONS(GI_MEMBER)
    GI_GLX_FUNCTIONS(GI_MEMBER)
#undef GI_MEMBER
} gi_platform;

/* Each says whether the library is there. GLX is only ever found, never loaded: no context of ours needs it. */
int gi_open_egl(gi_platform *platform, int load);
int gi_find_glx(gi_platform *platform);
gi_status gi_require_egl(gi_platform *platform, gi_error *error);
int gi_egl_has(const gi_platform *platform, void *display, const char *extension);

#endif
