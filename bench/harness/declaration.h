/* Reading what a workload or an executor declares. Built-in ones and plug-ins are checked alike. */
#ifndef BENCH_DECLARATION_H
#define BENCH_DECLARATION_H

#include <lfx/bench.h>

/* A declaration at full size, in which every row that names a standard one has been filled in. */
struct workload {
    lfx_workload declared;
    lfx_parameter parameters[LFX_MAX_PARAMETERS + 1];
    lfx_metric metrics[LFX_MAX_METRICS + 1];
};

/* Both return false, with the cause, if the declaration cannot be used. */
bool workload_read(const lfx_workload *given, struct workload *workload, lfx_message *error);
bool executor_read(const lfx_executor *given, lfx_executor *executor, lfx_message *error);

/* Whether its primary metric is the median of its round trips. */
bool workload_times_trips(const struct workload *workload);

static inline bool executor_is_built(const lfx_executor *executor)
{
    return executor->create || executor->stand_in;
}

/* For an executor other than lfx's own, which runs every workload. */
bool executor_runs(const lfx_executor *executor, const lfx_workload *workload);

/* Whether it brings its own version of a program. */
bool executor_has_version_of(const lfx_executor *executor, const lfx_workload *workload);

/* The LFX_QUEUE_ flags of the capacities that it takes. */
uint32_t executor_capacities(const lfx_executor *executor);

#endif
