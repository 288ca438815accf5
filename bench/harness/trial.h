/*
 * One run of a cell. trial.c takes it through its phases, threads.c starts and stops its threads,
 * window.c measures, turns.c does so in slices, loops.c has the standard loops, runs.c runs a
 * program, and figures.c takes the workload's results, of which sense.c asks whether they can be
 * true.
 *
 * Atomics without an explicit order are seq_cst. None of those is on a measured path.
 */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "harness/cell.h"
#include "harness/counters.h"
#include "harness/events.h"
#include "harness/footprint.h"
#include "harness/ledger.h"
#include "harness/split.h"
#include "harness/throttle.h"

/* The harness's record of a producer or a worker. */
struct member {
    _Alignas(LFX_ISOLATED) struct trial *trial;
    size_t index;
    uint64_t submitted;
    struct throttle throttle;
    pthread_t thread;
    pid_t roaming_id; /* the kernel's id of a thread that may use any CPU; 0 if it is pinned */
    clockid_t cpu_clock;
    char *binding;
    _Atomic(lfx_histogram *) latencies;            /* of its round trips */
    _Atomic bool timing;                           /* one of them; see lfx_trial_trip_phase */
    _Alignas(LFX_ISOLATED) _Atomic uint64_t reply; /* the id of its last round trip */
};

/* The state of things at one edge of the window or of a slice; or the sum of its rises. */
struct edge {
    int64_t time_ns;
    uint64_t total, progress;
    uint64_t *finished; /* by source */
    struct reading reading;
};

struct trial {
    /* Tasks read these, and nothing here is written more than a few times. */
    _Alignas(LFX_ISOLATED) lfx_trial shared;
    struct member *producers, *workers;
    void (*task)(lfx_trial *trial, size_t worker, uint64_t id);
    _Atomic lfx_fn on_chain_end;
    struct ledger ledger;
    struct work work;
    _Atomic int64_t window_clock;          /* see lfx_trial_window_clock */
    int64_t trips_from_ns, trips_until_ns; /* published by the phase; see lfx_trial_trip_counts */

    const struct cell *cell;
    const lfx_executor *hosted; /* the executor, if it brings its own loops */
    struct outcome *outcome;
    const lfx_queue *queue; /* the cell's, as attaching.h observes it */
    void *pool;
    struct opened *channels;
    struct footprint footprint;
    struct events events;
    struct split split;
    pthread_t timing_thread;
    int64_t created_ns;
    lfx_message invalid; /* empty, or why the measurement does not count */
    int64_t compile_ms;  /* the total when the window began, and then its rise */
    bool has_pool, pool_ending, needs_teardown, window_closed, task_length_changed;
    size_t producers_started, producers_joined;
    int numa_nodes;
    struct edge opening, closing, sum;
    size_t openings;   /* of the window */
    struct runs *runs; /* NULL unless the workload is a program */

    _Alignas(LFX_ISOLATED) _Atomic size_t workers_arrived, workers_enrolled, workers_released;
    _Atomic size_t producers_enrolled, producers_ready, producers_returned;
    _Atomic bool pool_ended, footprint_resumed;
    struct first_message failure;

    /* Guards `allocations` and the outcome's JSON. Threads also wait here: many could not poll. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct allocation *allocations;
};

static inline struct trial *trial_of(const lfx_trial *shared)
{
    return (struct trial *)shared;
}

static inline void trial_set_phase(struct trial *trial, lfx_phase phase)
{
    __atomic_store_n(&trial->shared.phase, phase, __ATOMIC_SEQ_CST);
}

/* trial.c */
void trial_run(const struct cell *cell, struct outcome *outcome);
/* These two are for the timing thread. The first reason is kept, and the trial runs to its end. */
void trial_invalidate(struct trial *trial, const char *format, ...) LFX_BENCH_PRINTF(2, 3);
void trial_end_watch(struct trial *trial);
/* As lfx_trial_await with `extra_ns` more patience, but it only looks soon after a watch_wake. */
bool trial_await_wake(struct trial *trial, bool (*done)(lfx_trial *trial), int64_t extra_ns);

/* threads.c. Starting returns once every producer and worker is ready, or the trial has failed. */
void threads_start(struct trial *trial);
void threads_release(struct trial *trial, lfx_phase phase);
void threads_stop(struct trial *trial);
void threads_report_bindings(struct trial *trial);
void threads_free(struct trial *trial);
/* Gives the calling thread the trial's timer slack, which the threads that it starts inherit. */
void threads_set_timer_slack(struct trial *trial);

/* window.c. The report has the figures that the harness gives for every workload. */
void window_open(struct trial *trial);
void window_pause(struct trial *trial); /* until it is opened again, or ended */
void window_end(struct trial *trial);
void window_report(struct trial *trial);
/* Whether this thread may use what the window measured. If not, the trial fails. */
bool window_is_readable(struct trial *trial);

/* sense.c. After the window or each slice has closed, and after the workload's report. */
void sense_check_span(struct trial *trial);
void sense_check_figures(struct trial *trial);

/* runs.c, for a program. Creation comes after the workload's setup, and before the pool's. */
void runs_create(struct trial *trial);
void runs_produce(lfx_trial_thread *self);
void runs_warm_up(struct trial *trial, int64_t until_ns);
/* Opens the window for whole runs, until they fill `span_ns`. Returns their number and time. */
uint64_t runs_measure(struct trial *trial, int64_t span_ns, int64_t *took_ns);
void runs_stop(struct trial *trial);
void runs_report(struct trial *trial);

/* turns.c. Measures the window in slices, and stops the process before, between and after them. */
void turns_take(struct trial *trial);

#endif
