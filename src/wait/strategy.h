/*
 * What a wait strategy is. It decides only when a waiting thread polls and when it sleeps. The
 * event count and the parker keep wake-ups from being lost, whatever it decides.
 *
 * To add one, define `lfx_NAME_strategy` in NAME.c and add NAME to the list in meson.build.
 */
#ifndef LFX_WAIT_STRATEGY_H
#define LFX_WAIT_STRATEGY_H

#include "sync/clock.h"

#include <lfx/wait.h>
#include <stdalign.h>

typedef struct lfx_wait_strategy lfx_wait_strategy;

/* A pool's strategy, with its options in effect. */
typedef struct lfx_pacing {
    const lfx_wait_strategy *strategy;
    int64_t options[LFX_MAX_QUEUE_OPTIONS];
    char *options_text;
    alignas(LFX_LINE) _Atomic uintptr_t hint; /* the strategy's own, shared by the pool's threads */
} lfx_pacing;

/* One thread's waits on one pool. It outlasts each of them, so that a strategy can learn. */
typedef struct lfx_pacer {
    lfx_pacing *pacing;
    bool delays;        /* a wait may begin with a delay */
    bool spins;         /* and then spins before it sleeps */
    bool must_sleep;    /* this wait's spin is over */
    int64_t barging_ns; /* how long a submitter that has had its turn may go on ahead of the line */
    int64_t polls;      /* since the clock was last read */
    int64_t started;    /* 0 until the clock is first read: the shortest waits never read it */
    int64_t now;        /* the latest reading */
    int64_t memory[4];  /* the strategy's own; starts zeroed */
} lfx_pacer;

/* What a thread knows as it finds a queue empty (a worker) or full (a submitter). */
typedef struct lfx_wait_start {
    bool is_worker;
    uint64_t run_length; /* tasks that it has taken, or queued, since it last had to wait */
    int64_t deadline;
    size_t (*size)(void *queue, void *thread);
    void *queue, *thread;
} lfx_wait_start;

/* Every function is optional. */
struct lfx_wait_strategy {
    lfx_wait_info info;
    /* Changes the defaults in a copy of the option table, for a process with this many CPUs. */
    void (*fit_defaults)(lfx_queue_option *options, int cpus);
    /* Makes the parsed values consistent with each other. */
    void (*settle_options)(int64_t *values);
    void (*init)(lfx_pacer *pacer);
    /* May delay the first poll of a wait. True if it did. Not called on a handoff. */
    bool (*delay)(lfx_pacer *pacer, const lfx_wait_start *start);
    /*
     * Passes the time between two polls, and returns false once the thread should sleep instead.
     * Timeouts depend on `now`, so it must read the clock often. Without it, a wait sleeps at once.
     */
    bool (*spin)(lfx_pacer *pacer);
    void (*before_sleep)(lfx_pacer *pacer);
    void (*after_sleep)(lfx_pacer *pacer, int waker_cpu);
};

static inline void lfx_pacer_read_clock(lfx_pacer *pacer)
{
    pacer->now = lfx_clock_ns();
    if (!pacer->started)
        pacer->started = pacer->now;
}

/* One step of a busy wait, which reads the clock once in `polls_per_read` steps. */
static inline void lfx_pacer_relax(lfx_pacer *pacer, int64_t polls_per_read)
{
    lfx_cpu_relax();
    if (++pacer->polls >= polls_per_read) {
        pacer->polls = 0;
        lfx_pacer_read_clock(pacer);
    }
}

#endif
