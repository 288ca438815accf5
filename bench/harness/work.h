/* The body of a synthetic task: a counted amount of arithmetic, never a wait for the clock. */
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include <lfx/bench.h>
#include <stdatomic.h>

struct task_mix {
    size_t count;
    struct task_kind {
        double weight;
        int64_t cpu_ns, sleep_ns;
    } kinds[LFX_MAX_KINDS];
};

/* What the parameters ask for. */
struct work_request {
    uint64_t seed;
    int64_t task_ns; /* counts only if `mix` is empty */
    struct task_mix mix;
    bool exponential;
    double steps_per_ns; /* 0 calibrates */
    bool needs_rate;     /* even if tasks are empty */
};

struct work {
    double steps_per_ns; /* 0 if nothing needs it */
    double mean_cpu_ns;
    int64_t longest_ns;
    bool uniform;           /* every task is `steps` steps, and none sleeps */
    _Atomic uint64_t steps; /* relaxed: a task may use the old length or the new */
    bool exponential;
    uint64_t key;
    double total_weight;
    struct task_mix mix;
};

void work_init(struct work *work, const struct work_request *request);

static inline bool work_is_empty(const struct work *work)
{
    return work->longest_ns == 0;
}

/* Changes the length of uniform work, also for tasks that are already queued. */
void work_set_length(struct work *work, int64_t task_ns);

/* What the task `id` does. It depends on the seed and the id alone. */
lfx_task_shape work_draw(const struct work *work, uint64_t id);

void work_perform(const struct work *work, uint64_t id);
void work_perform_shape(const struct work *work, const lfx_task_shape *task);

#endif
