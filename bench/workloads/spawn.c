/* Chains of tasks, in which each task submits the next. Each chain is a source of ids. */
#include <lfx/bench.h>
#include <stdatomic.h>

/* The state holds, for each chain, the number of its last task once it has ended. seq_cst. */
typedef _Atomic uint64_t chain_length;

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    (void)message;
    plan->sources = plan->least_capacity = (size_t)lfx_param_int(params, "chains");
    plan->reject = true;
    return LFX_OK;
}

static void setup(lfx_trial *trial)
{
    trial->state = lfx_trial_allocate(trial, trial->sources, sizeof(chain_length));
}

static void end_chain(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    lfx_trial *trial = lfx_this_thread.trial;
    chain_length *lengths = trial->state;
    if (atomic_exchange(&lengths[lfx_id_source(id)], lfx_id_number(id)) != 0)
        lfx_trial_fail(trial, "tasks were repeated: a chain forked");
}

static void start_chains(lfx_trial_thread *self)
{
    lfx_trial *trial = self->trial;
    for (size_t chain = 0; chain < trial->sources && !lfx_trial_failed(trial);) {
        lfx_status status = lfx_trial_start_chain(self, lfx_id(chain, 1), end_chain);
        if (status == LFX_OK)
            chain++;
        else if (status != LFX_REJECTED)
            lfx_trial_fail(trial, "a submit failed: %s", lfx_strerror(status));
    }
}

static bool chains_have_ended(lfx_trial *trial)
{
    chain_length *lengths = trial->state;
    for (size_t chain = 0; chain < trial->sources; chain++)
        if (lengths[chain] == 0)
            return false;
    return true;
}

static void settle(lfx_trial *trial)
{
    chain_length *lengths = trial->state;
    if (!lfx_trial_await(trial, chains_have_ended)) {
        lfx_trial_fail(trial, "tasks were lost: a chain never ended");
        return;
    }
    for (size_t chain = 0; chain < trial->sources; chain++)
        lfx_trial_expect(trial, chain, lengths[chain]);
}

static void report(lfx_trial *trial)
{
    uint64_t starved = 0;
    for (size_t chain = 0; chain < trial->sources; chain++)
        starved += lfx_trial_completed_by(trial, chain) == 0;
    lfx_report_count(trial, "starved_chains", starved);
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS,
    LFX_WORK_PARAMETERS,
    {"workers", .initial = "2"},
    {"chains", "64", "Chains of tasks, each of which submits its successor", .min = 1,
     .max = 16384},
    {0},
};

static const lfx_metric metrics[] = {
    {.name = "tasks_per_s"},
    {"starved_chains", "count", LFX_BETTER_LOWER, "Chains that made no step in the window",
     .flags = LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {.name = "efficiency"},
    LFX_POOL_METRICS,
    {.name = "work_rate"},
    {.name = "jit_ms"},
    {0},
};

const lfx_workload spawn_workload = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "spawn",
    .summary =
        "Tasks per second when each task submits its successor, and how many such chains starve",
    .flags = LFX_WORKLOAD_STANDARD_LOOPS | LFX_WORKLOAD_SLICES | LFX_WORKLOAD_CROWDED_SLICES,
    .parameters = parameters,
    .metrics = metrics,
    .prepare = prepare,
    .setup = setup,
    .produce = start_chains,
    .settle = settle,
    .report = report,
};
