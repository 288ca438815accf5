/* The parameters and metrics that the harness itself declares, for any workload to name. */
#ifndef BENCH_STANDARD_H
#define BENCH_STANDARD_H

#include <lfx/bench.h>

/* Two more types, which only a standard parameter has. */
#define PARAMETER_CAPACITY ((lfx_parameter_type)(LFX_PARAMETER_FILE + 1))
#define PARAMETER_TASKS ((lfx_parameter_type)(LFX_PARAMETER_FILE + 2))

#define LONGEST_TASK_NS 60e9
enum { MAX_STANDARD_PARAMETERS = 24 };

/* Both end with a NULL name. */
const lfx_parameter *standard_parameters(void);
/* Every workload that has a pool gets these, whether or not it names them. */
#define EVENT_METRICS "parks_per_task", "wakeups_per_task"

const lfx_metric *standard_metrics(void);

/* The row of this name, or NULL. */
const lfx_parameter *find_parameter(const lfx_parameter *table, const char *name);
const lfx_metric *find_metric(const lfx_metric *table, const char *name);

#endif
