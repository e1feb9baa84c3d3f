/* Making contexts of our own: headless and shared. */
#include "context.h"
#include "error.h"

const char *gi_api_name(gi_api api) {
    return api == GI_GLES ? "OpenGL ES 3.1" : api == GI_DESKTOP_GL ? "OpenGL 4.3" : "OpenGL ES 3.1 or OpenGL 4.3";
}

static gi_status start(gi_context *context, gi_error *error) {
    gi_previous previous;
    if (!gi_switch_to(context, &previous))
        return gi_fail(error, GI_DEVICE_FAULT, "the new GL context cannot be made current");
    gi_status status = gi_context_adopt(context, error);
    gi_switch_back(context, &previous);
    return status;
}

/* With a parent, the device and the API are the parent's. */
static gi_status create(const gi_context *parent, int device, gi_api api, gi_context **made, gi_error *error) {
    gi_context *context = gi_context_new();
    if (!context) return gi_no_memory(error);
    context->is_owned = 1;
    gi_status status =
        parent ? gi_platform_share(context, parent, error) : gi_platform_create(context, device, api, error);
    if (!status) status = start(context, error);
    if (status) gi_context_free(context);
    else *made = context;
    return status;
}

static gi_status create_on_best(int devices, gi_api api, gi_context **made, gi_error *error) {
    int candidates;
    gi_context *best = NULL;
    gi_status status = gi_platform_count_candidates(&candidates, error);
    if (status) return status;
    /* A default display is one of the devices again, so it is tried only if none of them would do. */
    for (int i = 0; i < (best ? devices : candidates) && (!best || best->gl.is_software); i++) {
        gi_context *context = NULL;
        if ((status = create(NULL, i, api, &context, error))) continue;
        int is_better = !best || !context->gl.is_software;
        gi_context_free(is_better ? best : context);
        if (is_better) best = context;
    }
    if (!best) return status;
    *made = best;
    return GI_OK;
}

gi_status gi_context_headless(int device, gi_api api, gi_context **made, gi_error *error) {
    int count;
    GI_TRY(gi_count_devices(&count, error));
    if (device >= count)
        return gi_fail(error, GI_BAD_ARGUMENT, "expected a device from 0 to %d, but got %d", count - 1, device);
    return device < 0 ? create_on_best(count, api, made, error) : create(NULL, device, api, made, error);
}

#ifndef _WIN32
gi_status gi_context_share_from_any_thread(const gi_context *parent, gi_context **made, gi_error *error) {
    return create(parent, 0, GI_ANY_API, made, error);
}
#endif

gi_status gi_context_share(gi_context *parent, gi_context **made, gi_error *error) {
    gi_previous previous;
    GI_TRY(gi_context_enter(parent, &previous, error));
    gi_status status = create(parent, 0, GI_ANY_API, made, error);
    gi_context_leave(parent, &previous);
    return status;
}
