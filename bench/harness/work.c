#include "harness/work.h"

#include "harness/support.h"

#include <math.h>

/* Carried from task to task, so that the CPU cannot overlap one task's steps with the next's. */
static _Thread_local volatile uint64_t carried = 1;

static __attribute__((noinline)) void take_steps(uint64_t steps)
{
    carried = lfx_bench_steps(carried, steps);
}

/* The fastest of many short runs is the one that nothing disturbed. */
static double calibrate(void)
{
    enum { STEPS = 100000, RUNS = 200 };
    int64_t fastest = INT64_MAX;
    for (int run = 0; run < RUNS; run++) {
        int64_t start = now_ns();
        take_steps(STEPS);
        int64_t took = now_ns() - start;
        if (took > 0 && took < fastest)
            fastest = took;
    }
    return STEPS / (double)fastest;
}

void work_init(struct work *work, const struct work_request *request)
{
    *work = (struct work){
        .exponential = request->exponential,
        .key = lfx_scramble(request->seed + 1),
        .mix = request->mix,
    };
    if (work->mix.count == 0)
        work->mix = (struct task_mix){1, {{.weight = 1, .cpu_ns = request->task_ns}}};

    for (size_t i = 0; i < work->mix.count; i++) {
        const struct task_kind *kind = &work->mix.kinds[i];
        work->total_weight += kind->weight;
        work->mean_cpu_ns += kind->weight * (double)kind->cpu_ns;
        if (kind->cpu_ns + kind->sleep_ns > work->longest_ns)
            work->longest_ns = kind->cpu_ns + kind->sleep_ns;
    }
    work->mean_cpu_ns /= work->total_weight;
    work->uniform = work->mix.count == 1 && !work->exponential && !work->mix.kinds[0].sleep_ns;
    if (work->mean_cpu_ns > 0 || request->needs_rate)
        work->steps_per_ns = request->steps_per_ns > 0 ? request->steps_per_ns : calibrate();
    work_set_length(work, work->mix.kinds[0].cpu_ns);
}

static uint64_t steps_in(const struct work *work, int64_t duration_ns)
{
    return (uint64_t)((double)duration_ns * work->steps_per_ns + 0.5);
}

void work_set_length(struct work *work, int64_t task_ns)
{
    atomic_store_explicit(&work->steps, steps_in(work, task_ns), memory_order_relaxed);
}

lfx_task_shape work_draw(const struct work *work, uint64_t id)
{
    uint64_t bits = lfx_scramble(id ^ work->key);
    double rest = lfx_unit_interval(bits) * work->total_weight;
    size_t index = 0;
    while (index + 1 < work->mix.count && rest >= work->mix.kinds[index].weight)
        rest -= work->mix.kinds[index++].weight;

    lfx_task_shape task = {index, work->mix.kinds[index].cpu_ns, work->mix.kinds[index].sleep_ns};
    if (work->exponential)
        task.cpu_ns =
            (int64_t)(0.5 - log(lfx_unit_interval(lfx_scramble(bits))) * (double)task.cpu_ns);
    return task;
}

void work_perform_shape(const struct work *work, const lfx_task_shape *task)
{
    take_steps(steps_in(work, task->cpu_ns));
    if (task->sleep_ns)
        lfx_bench_sleep(task->sleep_ns);
}

void work_perform(const struct work *work, uint64_t id)
{
    if (work->uniform) {
        take_steps(atomic_load_explicit(&work->steps, memory_order_relaxed));
        return;
    }
    lfx_task_shape task = work_draw(work, id);
    work_perform_shape(work, &task);
}
