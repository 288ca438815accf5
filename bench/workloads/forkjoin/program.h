/* What the fork-join programs share. docs/programs.md describes them. */
#ifndef BENCH_FORKJOIN_PROGRAM_H
#define BENCH_FORKJOIN_PROGRAM_H

#include <lfx/bench.h>

/* A rough idea of one run. It decides the slices, the watchdog's patience and what is refused. */
struct estimate {
    double tasks;
    double serial_ns;
    size_t node_bytes; /* of a task's argument */
    bool has_long_tasks;
};

/* These two are for a program's `prepare` and `report`. */
lfx_status program_plan(const lfx_params *params, struct estimate estimate, lfx_plan *plan,
                        lfx_message *message);
void program_report(lfx_trial *trial);

/* For `setup`. Returns whether tasks use the executor's fork and join, and not continuation.h. */
bool program_setup(lfx_trial *trial);

/* For `check_run`. */
bool program_expect(const char *what, uint64_t found, uint64_t expected, lfx_message *message);

void program_fork_failed(lfx_status status) __attribute__((cold));

static inline void fork_and_join(lfx_child_fn fn, void *children, size_t size, size_t count)
{
    lfx_status status =
        lfx_this_thread.trial->fork_join(lfx_this_thread.handle, fn, children, size, count);
    if (__builtin_expect(status != LFX_OK, false))
        program_fork_failed(status);
}

extern const char *const program_forks[];
extern const lfx_metric program_metrics[];
extern const lfx_condition program_conditions[];

/* clang-format off */
#define PROGRAM_PARAMETERS \
    LFX_POOL_PARAMETERS, {"workers", .initial = "2"}, \
    {"fork", "join", \
     "join calls the executor's fork and join; submit makes each child an ordinary task; own is " \
     "the executor's own version of the program", \
     LFX_PARAMETER_CHOICE, .choices = program_forks}, \
    {"group_offers", "0", \
     "Groups whose children a worker of lfx's pool offers while none is idle; 0 for its default", \
     .max = 1 << 20}, \
    {"memory_limit_mib", "2048", \
     "Refuses a run whose tasks might take more, if all of them were queued at once", \
     .min = 1, .max = 1 << 24}

#define PROGRAM_DECLARATION \
    .version = LFX_BENCH_VERSION, .struct_size = sizeof(lfx_workload), \
    .flags = LFX_WORKLOAD_SLICES, .metrics = program_metrics, .conditions = program_conditions, \
    .report = program_report
/* clang-format on */

#endif
