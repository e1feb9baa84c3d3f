/* Callers hold the context's lock, so there is one at a time, and the thread itself needs none. */
#include "context_thread.h"

#include "context.h"

#ifdef _WIN32 /* MSVC has no C11 atomics by default. */

void gi_context_use_thread(gi_context *context, uint64_t pause) { (void)context, (void)pause; }
void gi_recall_context(gi_context *context) { (void)context; }
int gi_call_on_context_thread(gi_context *context, void (*work)(void *), void *argument) {
    return (void)context, (void)work, (void)argument, 0;
}

#else

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

/* To wake a sleeping thread takes as long as a run, so each side polls first. */
enum { POLL_NANOSECONDS = 300000, RUNS_BEFORE_A_BURST = 2, LONG_BURST = 8, PATIENCE_SECONDS = 10 };
/* The thread has the context in all but the first and the last. */
enum { IDLE, WORKING, READY, RELEASING, ENDING };

struct gi_context_thread {
    gi_context *context;
    /* Runs that are further apart than this many nanoseconds are no burst. */
    uint64_t pause;
    /* The runs so far that followed each other closely, and the context's count of entries if nothing came between. */
    uint64_t close_runs, expected_entries;
    gi_thread thread;
    atomic_int state;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    /* The thread clears `work` once it is done. */
    void (*work)(void *);
    void *argument;
};

/* Says whether the state was `from`. */
static int change(gi_context_thread *own, int from, int to) {
    if (!atomic_compare_exchange_strong(&own->state, &from, to)) return 0;
    pthread_mutex_lock(&own->mutex);
    pthread_cond_broadcast(&own->changed);
    pthread_mutex_unlock(&own->mutex);
    return 1;
}

static void poll_while(gi_context_thread *own, int state, uint64_t nanoseconds) {
    for (uint64_t start = gi_nanoseconds(); own->state == state && gi_nanoseconds() - start < nanoseconds;)
        sched_yield();
}

static void wait_while(gi_context_thread *own, int state) {
    poll_while(own, state, POLL_NANOSECONDS);
    pthread_mutex_lock(&own->mutex);
    while (own->state == state) pthread_cond_wait(&own->changed, &own->mutex);
    pthread_mutex_unlock(&own->mutex);
}

static void serve_burst(gi_context_thread *own) {
    gi_previous previous;
    if (!gi_switch_to(own->context, &previous)) return (void)change(own, WORKING, IDLE);
    while (own->state == WORKING) {
        own->work(own->argument);
        own->work = NULL;
        change(own, WORKING, READY);
        poll_while(own, READY, own->pause);
        change(own, READY, RELEASING);
    }
    gi_switch_back(own->context, &previous);
    change(own, RELEASING, IDLE);
}

static void serve(void *given) {
    gi_context_thread *own = given;
    for (wait_while(own, IDLE); own->state != ENDING; wait_while(own, IDLE)) serve_burst(own);
}

static int is_in_burst(gi_context_thread *own) {
    const gi_context *context = own->context;
    int follows = context->entries == own->expected_entries && gi_nanoseconds() - context->left_at < own->pause;
    /* After a long burst the next run most likely starts another, so it need not prove that first. */
    own->close_runs = follows ? own->close_runs + 1 : own->close_runs >= LONG_BURST ? RUNS_BEFORE_A_BURST : 0;
    return own->close_runs >= RUNS_BEFORE_A_BURST;
}

static int hand_over(gi_context_thread *own, void (*work)(void *), void *argument) {
    if (!own->thread.is_started && !gi_thread_start(&own->thread)) return 0;
    own->work = work, own->argument = argument;
    while (!change(own, READY, WORKING) && !change(own, IDLE, WORKING)) wait_while(own, RELEASING);
    wait_while(own, WORKING);
    own->context->left_at = gi_nanoseconds();
    return !own->work;
}

/* With a context current on the caller's thread, the switch is kept: a program may rely on the flush that it makes. */
int gi_call_on_context_thread(gi_context *context, void (*work)(void *), void *argument) {
    if (!context->is_owned || context->process != gi_process_id() || context->platform.eglGetCurrentContext()) return 0;
    if (!gi_lock_take(&context->turn, 0)) return 0;
    gi_context_thread *own = context->thread;
    int is_done = own && is_in_burst(own) && hand_over(own, work, argument);
    if (own) own->expected_entries = context->entries + !is_done;
    gi_lock_release(&context->turn);
    return is_done;
}

void gi_recall_context(gi_context *context) {
    gi_context_thread *own = context->thread;
    if (!own || own->state == IDLE) return;
    change(own, READY, RELEASING);
    wait_while(own, RELEASING);
}

static void end_thread(gi_context *context) {
    gi_context_thread *own = context->thread;
    gi_recall_context(context);
    change(own, IDLE, ENDING);
    gi_thread_join(&own->thread);
    pthread_cond_destroy(&own->changed), pthread_mutex_destroy(&own->mutex);
    free(own);
    context->thread = NULL;
}

void gi_context_use_thread(gi_context *context, uint64_t pause) {
    if (!context->is_owned || context->process != gi_process_id() || !(pause || context->thread)) return;
    if (!gi_lock_take(&context->turn, PATIENCE_SECONDS)) return;
    if (context->thread) end_thread(context);
    gi_context_thread *own = context->thread = pause && gi_core_count() > 1 ? calloc(1, sizeof *own) : NULL;
    if (own) {
        own->context = context, own->pause = pause;
        own->thread = (gi_thread){.work = serve, .argument = own};
        pthread_mutex_init(&own->mutex, NULL), pthread_cond_init(&own->changed, NULL);
    }
    gi_lock_release(&context->turn);
}

#endif
