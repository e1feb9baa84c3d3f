/* One run of a loaded plan. */
#include "error.h"
#include "plan.h"
#include "runner.h"
#include "stopwatch.h"

/* A submission costs as much as several dispatches, so a busy GPU gets a batch of runs in each. A batch grows only as
 * far as the GPU finishes it within so many nanoseconds. */
enum { LEAST_BATCH = 4, MOST_BATCH = 32, BATCH_NANOSECONDS = 6000000 };
/* A run that follows the last so soon is part of a stream, which is submitted as for a busy GPU. */
enum { STREAM_NANOSECONDS = 12000 };

/* If the GPU's clock is disturbed in so many runs in a row, the host's is used. */
enum { RUNS_WITH_TIMERS = 3 };

/* A long loop is submitted in parts of so many steps, which keeps each far below a driver's limit on time. */
enum { STEPS_A_SUBMISSION = 1024 };

/* The steps of one run, as they are queued. */
typedef struct {
    gi_runner *runner;
    const gi_guard *saved;
    /* An idle GPU starts on the first steps while the host queues the rest. */
    int starts_early;
    const gi_step *previous;
    uint64_t count;
} queue;

static gi_status check_slots(gi_runner *runner, uint32_t are_resized, gi_error *error) {
    for (uint32_t i = 0; i < runner->plan->slot_count; i++) {
        gi_binding *binding = &runner->bindings[i];
        if (runner->plan->slots[i].is_resized == are_resized)
            GI_TRY(gi_check_object(runner, &runner->plan->slots[i], &binding->object, &binding->texture, error));
    }
    return GI_OK;
}

static gi_status check_objects(gi_runner *runner, gi_error *error) {
    const gi_gl *gl = runner->gl;
    if (gi_integer(gl, GL_TRANSFORM_FEEDBACK_ACTIVE) && !gi_integer(gl, GL_TRANSFORM_FEEDBACK_PAUSED))
        return gi_fail(error, GI_BAD_STATE,
                       "GL cannot change programs during transform feedback: pause or end it first");
    GI_TRY(check_slots(runner, 0, error));
    if (!runner->plan->picture_count) return GI_OK;
    GI_TRY(gi_follow_pictures(runner, error));
    return check_slots(runner, 1, error);
}

static int is_idle(const gi_runner *runner) {
    if (gi_nanoseconds() - runner->queued_at < STREAM_NANOSECONDS) return 0;
    return !runner->newest.fence || runner->gl->ClientWaitSync(runner->newest.fence, 0, 0) != GL_TIMEOUT_EXPIRED;
}

/* Of a loop, the watch sees only the last iteration of each version. The others count as the REPEAT step's time. */
static gi_status queue_steps(queue *run, const gi_step *steps, uint64_t count, int depth, gi_stopwatch *watch,
                             gi_error *error) {
    gi_runner *runner = run->runner;
    for (const gi_step *step = steps; step < steps + count; step += 1 + gi_repeated(step)) {
        GI_TRY(gi_run_step(runner, step, run->previous, run->saved, error));
        run->previous = step, run->count++;
        if ((run->starts_early && (run->count == 4 || run->count == 16)) || run->count % STEPS_A_SUBMISSION == 0)
            runner->gl->Flush();
        uint32_t position = (uint32_t)(step - runner->plan->steps) + 1;
        if (step->kind != GI_REPEAT) {
            if (watch) GI_TRY(gi_stopwatch_note(watch, position, error));
            continue;
        }
        int32_t iterations = step->arguments[0].value, length = step->arguments[1].value;
        int32_t versions = step->arguments[2].value;
        for (int32_t left = iterations; left; left--) {
            const gi_step *first = step + 1 + (int64_t)length * (versions - 1 - (left - 1) % versions);
            if (watch && left == versions) GI_TRY(gi_stopwatch_note(watch, position, error));
            runner->counters[depth] = iterations - left;
            GI_TRY(queue_steps(run, first, (uint64_t)length, depth + 1, left <= versions ? watch : NULL, error));
        }
    }
    return GI_OK;
}

/* `done` has just been waited for. A batch at most doubles, so that the GPU has work while the host queues it. */
static uint64_t next_batch(const gi_submission *done, const gi_submission *newest) {
    uint64_t fitting = BATCH_NANOSECONDS * done->runs / (gi_nanoseconds() - done->queued_at + 1);
    uint64_t most = 2 * newest->runs < MOST_BATCH ? 2 * newest->runs : MOST_BATCH;
    uint64_t batch = fitting < most ? fitting : most;
    return batch > LEAST_BATCH ? batch : LEAST_BATCH;
}

/* Sends what is queued to the GPU. Waiting for the fence before last is what bounds the runs in flight. */
static gi_status submit(gi_runner *runner, gi_error *error) {
    gi_gl *gl = runner->gl;
    gi_submission oldest = runner->older;
    runner->older = runner->newest;
    GLsync fence = gl->FenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    runner->newest = (gi_submission){fence, gi_nanoseconds(), runner->unfenced_runs};
    runner->unfenced_runs = 0;
    gl->Flush();
    gi_status status = oldest.fence ? gi_wait(gl, oldest.fence, error) : GI_OK;
    gl->DeleteSync(oldest.fence);
    runner->batch = next_batch(&oldest, &runner->newest);
    return status;
}

static gi_status run_guarded(gi_runner *runner, const gi_guard *saved, gi_stopwatch *watch, gi_error *error) {
    GI_TRY(check_objects(runner, error));
    GI_TRY(gi_copy_external_textures(runner, error));
    uint64_t uploaded = runner->traffic.uploaded;
    GI_TRY(gi_bring_inputs(runner, error));
    int was_idle = is_idle(runner);
    queue steps = {.runner = runner, .saved = saved, .starts_early = was_idle && !watch};
    if (watch) GI_TRY(gi_stopwatch_note(watch, 0, error));
    GI_TRY(queue_steps(&steps, runner->plan->steps, runner->plan->step_count, 0, watch, error));
    gi_memory_barrier(runner->gl, GL_ALL_BARRIER_BITS); /* the application may use an output in any way at all */
    int downloads = gi_queue_downloads(runner), uploads = runner->traffic.uploaded != uploaded;
    int ends_batch = ++runner->unfenced_runs >= runner->batch;
    if (was_idle || uploads || downloads || ends_batch) GI_TRY(submit(runner, error));
    if (runner->has_assertions) GI_TRY(gi_count_unchecked_run(runner->context, error));
    runner->queued_at = gi_nanoseconds();
    if (!downloads) return GI_OK;
    GI_TRY(gi_wait(runner->gl, runner->newest.fence, error));
    GI_TRY(gi_check_assertions(runner->context, error));
    return gi_finish_downloads(runner, error);
}

static gi_status run(gi_runner *runner, gi_stopwatch *watch, gi_error *error) {
    gi_guard saved;
    gi_guard_save(runner->gl, &runner->plan->reach, &saved);
    gi_status status = run_guarded(runner, &saved, watch, error);
    gi_guard_restore(runner->gl, &runner->plan->reach, &saved);
    return status;
}

typedef struct {
    gi_runner *runner;
    gi_error *error;
    gi_status status;
} run_call;

static void run_for_caller(void *given) {
    run_call *call = given;
    call->status = gi_check_alive(call->runner->gl, call->error);
    if (!call->status) call->status = run(call->runner, NULL, call->error);
}

gi_status gi_runner_run(gi_runner *runner, gi_error *error) {
    gi_previous previous;
    run_call call = {runner, error, GI_OK};
    if (gi_call_on_context_thread(runner->context, run_for_caller, &call)) return call.status;
    GI_TRY(gi_context_enter(runner->context, &previous, error));
    gi_status status = run(runner, NULL, error);
    gi_context_leave(runner->context, &previous);
    return status;
}

gi_status gi_runner_run_with(gi_runner *runner, const gi_object *objects, gi_error *error) {
    for (uint32_t i = 0; i < runner->plan->slot_count; i++) runner->bindings[i].object = objects[i];
    return gi_runner_run(runner, error);
}

static gi_status run_timed(gi_runner *runner, int may_use_timers, double *microseconds, int *is_valid,
                           gi_error *error) {
    gi_stopwatch watch;
    gi_status status = gi_stopwatch_open(&watch, runner->gl, runner->plan->step_count, may_use_timers, error);
    if (!status) status = run(runner, &watch, error);
    if (!status) status = gi_stopwatch_read(&watch, microseconds, is_valid, error);
    gi_stopwatch_close(&watch);
    return status;
}

gi_status gi_runner_profile(gi_runner *runner, double *microseconds, gi_error *error) {
    gi_previous previous;
    GI_TRY(gi_context_enter(runner->context, &previous, error));
    gi_status status = GI_OK;
    for (int runs = 0, is_valid = 0; !status && !is_valid; runs++)
        status = run_timed(runner, runs < RUNS_WITH_TIMERS, microseconds, &is_valid, error);
    gi_context_leave(runner->context, &previous);
    return status;
}
