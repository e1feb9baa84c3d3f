/* Fences that the application holds. A runner keeps its own, to bound the runs in flight. */
#include "context.h"
#include "error.h"

gi_status gi_fence_new(gi_context *context, void **made, gi_error *error) {
    GLsync fence = context->gl.FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    if (!fence) return gi_fail(error, GI_DEVICE_FAULT, "the driver refused a fence");
    context->gl.Flush(); /* another context cannot flush this one, and would wait for ever */
    *made = fence;
    return GI_OK;
}

gi_status gi_fence_wait(gi_context *context, void *fence, uint64_t nanoseconds, int *reached, gi_error *error) {
    GLenum result = context->gl.ClientWaitSync(fence, 0, nanoseconds);
    GI_TRY(gi_check_alive(&context->gl, error));
    if (result == GL_WAIT_FAILED) return gi_fail(error, GI_DEVICE_FAULT, "the wait for the GPU failed");
    *reached = result != GL_TIMEOUT_EXPIRED;
    return *reached ? gi_check_assertions(context, error) : GI_OK;
}

void gi_fence_wait_on_gpu(gi_context *context, void *fence) { context->gl.WaitSync(fence, 0, GL_TIMEOUT_IGNORED); }

void gi_fence_delete(gi_context *context, void *fence) {
    gi_previous previous;
    gi_error ignored;
    if (gi_context_enter(context, &previous, &ignored)) return;
    context->gl.DeleteSync(fence);
    gi_context_leave(context, &previous);
}
