/* `throughput` down a ladder of task lengths, on one pool. */
#include "metg.h"

#include <lfx/bench.h>
#include <math.h>

enum { RUNGS = 16 }; /* from task_ns, halving down to 4 ns */

const char *find_metg(const struct rung *rungs, size_t count, double *metg_ns)
{
    size_t efficient = count;
    while (efficient > 0 && rungs[efficient - 1].efficiency < 0.5)
        efficient--;
    if (efficient == 0)
        return "no task length on the ladder reaches 50% efficiency";
    if (efficient == count)
        return "even the shortest task on the ladder keeps 50% efficiency";
    const struct rung *above = &rungs[efficient - 1], *below = &rungs[efficient];
    double fraction = (0.5 - below->efficiency) / (above->efficiency - below->efficiency);
    *metg_ns =
        (double)below->task_ns * pow((double)above->task_ns / (double)below->task_ns, fraction);
    return NULL;
}

/* A fifth of each rung's time lets the pool and the throttle adjust to the new length. */
static struct rung measure_rung(lfx_trial *trial, int64_t task_ns)
{
    int64_t share_ns = trial->window_ns / RUNGS, first_ns, last_ns;
    lfx_trial_set_task_ns(trial, task_ns);
    lfx_bench_sleep(share_ns / 5);
    uint64_t first = lfx_trial_count(trial, &first_ns);
    lfx_bench_sleep(share_ns - share_ns / 5);
    uint64_t last = lfx_trial_count(trial, &last_ns);
    double per_ns = (double)(last - first) / (double)(last_ns - first_ns);
    return (struct rung){task_ns, per_ns * 1e9,
                         per_ns * (double)task_ns / (double)trial->worker_cpus};
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    plan->submitters = (size_t)lfx_param_int(params, "producers") + 1;
#ifdef LFX_SIMULATED
    /* The throttle alone takes milliseconds to follow each change of length. */
    return lfx_bench_explain(message, LFX_REJECTED,
                             "a simulated window is too short for a ladder of task lengths; sweep "
                             "`throughput` over task_ns, and read its efficiency");
#else
    (void)message;
    return LFX_OK;
#endif
}

static void setup(lfx_trial *trial)
{
    trial->state = lfx_trial_allocate(trial, RUNGS, sizeof(struct rung));
}

static void descend_ladder(lfx_trial *trial)
{
    struct rung *rungs = trial->state;
    for (int i = 0; i < RUNGS; i++)
        rungs[i] = measure_rung(trial, lfx_param_int(trial->params, "task_ns") >> i);
}

static void report(lfx_trial *trial)
{
    const struct rung *rungs = trial->state;
    for (int i = RUNGS - 1; i >= 0; i--)
        lfx_report_curve_point(trial, rungs[i].task_ns, rungs[i].tasks_per_s, rungs[i].efficiency);
    double metg_ns = 0;
    const char *absence = find_metg(rungs, RUNGS, &metg_ns);
    if (absence)
        lfx_report_absent(trial, "metg_ns", absence);
    else
        lfx_report_number(trial, "metg_ns", metg_ns);
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS,
    {"seconds", .initial = "2"},
    {.name = "producers"},
    {.name = "in_flight"},
    {.name = "batch"},
    {.name = "work_rate"},
    {"task_ns", "131072", .fixed = true},
    {0},
};

static const lfx_metric metrics[] = {
    {"metg_ns", "ns", LFX_BETTER_LOWER, "Shortest task that keeps 50% efficiency", .title = "METG"},
    LFX_POOL_METRICS,
    {.name = "work_rate"},
    {0},
};

const lfx_workload granularity_workload = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "granularity",
    .summary = "Efficiency at 16 task lengths from 131,072 ns to 4 ns, which share `seconds`, and "
               "the shortest that keeps 50% (METG)",
    .parameters = parameters,
    .metrics = metrics,
    .prepare = prepare,
    .setup = setup,
    .observe = descend_ladder,
    .report = report,
};
