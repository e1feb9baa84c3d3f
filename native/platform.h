/* What contexts need of the window system. egl_glx.c and egl_create.c have it for EGL and GLX, and wgl.c for WGL.
 * They also have gi_current_handle and gi_count_devices. */
#ifndef GI_PLATFORM_H
#define GI_PLATFORM_H

#include "gl_api.h"

#ifdef _WIN32
#include "hidden_window.h"
typedef struct {
    gi_hidden_window window;
} gi_platform;
#else
#include "egl_glx.h"
#endif

/* Gives a new context the handles of the thread's current one. Returns zero if there is none. */
int gi_platform_borrow(gi_context *context);
/* How many headless devices there are to try, which may be one more than gi_count_devices: a default display. */
gi_status gi_platform_count_candidates(int *count, gi_error *error);
/* Each gives a new context handles of its own. On Windows `parent` is entered. */
gi_status gi_platform_create(gi_context *context, int device, gi_api api, gi_error *error);
gi_status gi_platform_share(gi_context *context, const gi_context *parent, gi_error *error);
/* It also takes a context that was only partly made. */
void gi_platform_destroy(gi_context *context);

gi_get_proc gi_platform_loader(const gi_context *context);
int gi_platform_is_current(const gi_context *context);
/* Whether the context, which is owned, is still there. Any library in the process can terminate its display. */
int gi_platform_exists(const gi_context *context);
/* Notes what is current, and makes this context, which is owned, current in its place. */
int gi_switch_to(gi_context *context, gi_previous *previous);
void gi_switch_back(const gi_context *context, const gi_previous *previous);

#endif
