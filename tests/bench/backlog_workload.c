/* Floods a slow worker, and reports how many tasks were submitted but not begun when it stopped. */
#include <lfx/bench.h>
#include <stdatomic.h>

enum { TASK_NS = 1000000 };

static _Atomic uint64_t submitted, begun;

static void produce(lfx_trial_thread *self)
{
    lfx_trial_flood(self);
    submitted += self->submitted;
}

/* The harness does not call this once the trial is stopping. */
static void task(lfx_trial *trial, size_t worker, uint64_t id)
{
    (void)trial, (void)worker, (void)id;
    begun++;
    lfx_bench_sleep(TASK_NS);
}

static void report(lfx_trial *trial)
{
    lfx_report_count(trial, "backlog", submitted - begun);
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS, {.name = "producers"}, {.name = "in_flight"}, {.name = "batch"}, {0},
};

static const lfx_metric metrics[] = {
    {"backlog", "tasks", LFX_BETTER_LOWER, .help = "Tasks left at the end"},
    LFX_POOL_METRICS,
    {0},
};

const lfx_workload lfx_workload_plugin = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "backlog",
    .summary = "How far producers get ahead of a slow worker",
    .parameters = parameters,
    .metrics = metrics,
    .produce = produce,
    .task = task,
    .report = report,
};
