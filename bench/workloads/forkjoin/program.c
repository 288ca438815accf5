#include "program.h"

#include "continuation.h"

#include <inttypes.h>

enum {
    /* Between the fastest executors and the slowest. Only the number of slices depends on them. */
    USUAL_JOIN_NS = 25,
    USUAL_SUBMIT_NS = 100,
    /* A task itself, its share of its family's allocation, and a queue that doubles or boxes. */
    BYTES_BESIDE_NODE = 112,
    MIB = 1 << 20,
};

enum { JOIN, SUBMIT, OWN };
const char *const program_forks[] = {"join", "submit", "own", NULL};

static bool program_joins(const lfx_params *params)
{
    return lfx_param_int(params, "fork") != SUBMIT;
}

lfx_status program_plan(const lfx_params *params, struct estimate estimate, lfx_plan *plan,
                        lfx_message *message)
{
    bool joins = program_joins(params);
    double work_ns =
        estimate.serial_ns + estimate.tasks * (joins ? USUAL_JOIN_NS : USUAL_SUBMIT_NS);
    plan->submitters = 2;
    plan->forks = joins;
    plan->own_version = lfx_param_int(params, "fork") == OWN;
    plan->reject = !joins;
    plan->group_offers = (size_t)lfx_param_int(params, "group_offers");
    plan->usual_run_ns = (int64_t)(work_ns / (double)lfx_param_int(params, "workers"));
    plan->longest_task_ns = estimate.has_long_tasks ? (int64_t)estimate.serial_ns : 0;
    /* What a trial takes beyond its window: a serial run, and the end of the last parallel one. */
    plan->longest_pause_ns = (int64_t)estimate.serial_ns + plan->usual_run_ns;

    double most_mib = estimate.tasks * (double)(estimate.node_bytes + BYTES_BESIDE_NODE) / MIB;
    int64_t limit_mib = lfx_param_int(params, "memory_limit_mib");
    if (joins || most_mib <= (double)limit_mib)
        return LFX_OK;
    return lfx_bench_explain(message, LFX_INVALID,
                             "with fork = submit, a run of up to %.0f tasks may take %.0f MiB, and "
                             "memory_limit_mib is %" PRId64 ": choose a smaller run, or raise that",
                             estimate.tasks, most_mib, limit_mib);
}

bool program_setup(lfx_trial *trial)
{
    continuation_setup(trial);
    return program_joins(trial->params);
}

void program_report(lfx_trial *trial)
{
    if (!program_joins(trial->params))
        lfx_report_ratio(trial, "ran_in_place", (double)continuation_refused(trial),
                         (double)trial->completed, "no task finished in the window");
}

bool program_expect(const char *what, uint64_t found, uint64_t expected, lfx_message *message)
{
    if (found != expected)
        lfx_bench_explain(message, LFX_FAILED, "%s is %" PRIu64 ", and should be %" PRIu64, what,
                          found, expected);
    return found == expected;
}

void program_fork_failed(lfx_status status)
{
    lfx_trial_fail(lfx_this_thread.trial, "a fork failed: %s", lfx_strerror(status));
}

const lfx_metric program_metrics[] = {
    LFX_PROGRAM_METRICS,
    {"ran_in_place", "ratio", LFX_BETTER_NEITHER,
     "The share of tasks that a full queue refused, and their parent then ran itself",
     .flags = LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    LFX_POOL_METRICS,
    {.name = "jit_ms"},
    {0},
};

const lfx_condition program_conditions[] = {
    {"group_offers", "fork", "join,own"},
    {"memory_limit_mib", "fork", "submit"},
    {"ran_in_place", "fork", "submit"},
    {0},
};
