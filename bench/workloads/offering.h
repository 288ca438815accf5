/*
 * The open loop of `openloop` and `replay`. Producers offer each task when it is due, whatever
 * became of the earlier ones, and its latency runs from then.
 */
#ifndef BENCH_OFFERING_H
#define BENCH_OFFERING_H

#include "schedule.h"

/* One producer's place among its tasks. Their due times never fall. */
struct cursor {
    uint64_t id;
    int64_t due_ns;
    struct arrivals arrivals; /* for a supply that draws its times */
};

/* The tasks of a workload. The same calls give the same tasks again. */
struct supply {
    const void *context;
    struct cursor (*first)(const lfx_trial *trial, size_t producer);
    void (*advance)(const lfx_trial *trial, struct cursor *cursor);
    lfx_task_shape (*shape)(const lfx_trial *trial, uint64_t id);
    lfx_fn serve; /* does a task's work, and then calls offering_finish */
    size_t kinds; /* 0 gives no figures by kind, and `shape` is then never called */
    const char *(*kind_name)(const lfx_trial *trial, size_t kind);
    int64_t stall_ns; /* for which a task may hold its worker, beyond its work */
};

/* For `setup`. It takes `trial->state`. */
void offering_setup(lfx_trial *trial, const struct supply *supply);
const void *offering_context(const lfx_trial *trial);

/* Ends the task that this worker runs. */
void offering_finish(uint64_t id, int64_t due_ns);

/* The workload's `produce` and `linger`. */
void offering_produce(lfx_trial_thread *thread);
void offering_linger(lfx_trial *trial);

struct offering_result {
    struct load_summary load;
    int64_t time_ns; /* from the window's opening to the end of the last task that was not missed */
};

/* For `report`. Gives the latencies, the figures of each kind, and OFFERING_METRICS. */
struct offering_result offering_report(lfx_trial *trial);

/* clang-format off */
#define OFFERING_METRICS \
    {.name = "p99_ns"}, \
    {"p50_ns", .flags = LFX_SHOW_IN_TABLE}, \
    LFX_TAIL_METRICS, \
    {.name = "tasks_per_s"}, \
    {.name = "offered"}, \
    {.name = "rejected"}, \
    {"missed", "tasks", LFX_BETTER_LOWER, \
     "Offered tasks that were rejected or did not finish in time", \
     .flags = LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL}, \
    {"saturated", "bool", LFX_BETTER_LOWER, \
     "The backlog grew through the window, or over 1% was rejected", .flags = LFX_SHOW_IN_LABEL}, \
    {"lateness_p50_ns", "ns", LFX_BETTER_LOWER, \
     .help = "Median time from when a task was due to its submit call, waits for in_flight " \
             "included"}, \
    {"lateness_p99_ns", "ns", LFX_BETTER_LOWER, \
     .help = "99th percentile of the generator's lateness"}, \
    {"lateness_max_ns", "ns", LFX_BETTER_LOWER, .help = "The generator's worst lateness"}, \
    LFX_POOL_METRICS, \
    {.name = "work_rate"}, \
    {.name = "jit_ms"}, \
    {"slowdown_p50", "ratio", LFX_BETTER_LOWER, \
     "Median of a task's latency over its service time", .title = "p50 slowdown"}, \
    {"slowdown_p99", "ratio", LFX_BETTER_LOWER, "99th percentile of slowdown", \
     "p99 slowdown", LFX_SHOW_COUNTER}, \
    {"slowdown_p999", "ratio", LFX_BETTER_LOWER, "99.9th percentile of slowdown", \
     .title = "p99.9 slowdown"}
/* clang-format on */

#endif
