/* One workload on one executor with every parameter resolved: what each repetition repeats. */
#ifndef BENCH_CELL_H
#define BENCH_CELL_H

#include "harness/declaration.h"
#include "harness/layout.h"
#include "harness/params.h"
#include "harness/slicing.h"

/* How a cell is measured. Unlike a parameter, none of this is part of what the cell is. */
struct technique {
    int64_t slice_ns;   /* 0 for a whole window */
    int64_t page_draws; /* sets of physical pages that a sliced window goes through; see pages.h */
    int64_t timer_slack_ns;
    bool counters;
    bool splits;                  /* see split.h */
    const char *trace_path;       /* with `splits`, where the timeline goes; or NULL */
    int64_t warmup_ns, window_ns; /* if the second is not 0, in place of the parameters */
};

struct request {
    struct workload workload;
    lfx_executor executor;
    const lfx_queue *queue;    /* for lfx's own pool; NULL for a peer */
    const char *executor_name; /* as it was typed */
    const char *options;       /* "name=value,name=value", or empty */
    const char *wait_options;  /* the same */
    json_t *given;             /* parameters by name, as the text that was typed */
    json_t *sources;           /* by role, what each plug-in was compiled from; NULL for none */
    struct technique technique;
    lfx_message absence; /* why an adapter could not be loaded, or empty */
};

struct cell {
    const struct request *request;
    const lfx_workload *workload;
    const lfx_executor *executor; /* NULL if the workload runs no pool */
    const lfx_queue *queue;       /* lfx's queue under test, or NULL */

    lfx_params params;
    const lfx_metric *primary;
    lfx_plan plan;
    struct layout layout;
    struct slicing slicing;
    size_t producers; /* threads that call `produce` */
    int64_t executor_options[LFX_MAX_QUEUE_OPTIONS];
    bool boxed;           /* each item travels in a box */
    size_t real_capacity; /* of `queue`; LFX_UNBOUNDED also if there is none, or it cannot run */

    json_t *options, *wait_options; /* those in effect; the second is NULL without an lfx pool */
    lfx_message unsupported;        /* why this cannot run; empty if it can */
};

/* False on bad input. `request` must outlive the cell, which needs cell_free either way. */
bool cell_resolve(struct cell *cell, const struct request *request, lfx_message *error);
void cell_free(struct cell *cell);

static inline bool cell_is_elastic(const struct cell *cell)
{
    return cell->plan.max_workers > 0;
}

static inline bool cell_is_program(const struct cell *cell)
{
    return cell->workload->run_root != NULL;
}

static inline size_t cell_most_workers(const struct cell *cell)
{
    return (size_t)(cell_is_elastic(cell) ? cell->plan.max_workers
                                          : lfx_param_int(&cell->params, "workers"));
}

/* Of the threads that call `produce`, the first so many are pinned as producers. */
static inline size_t cell_pinned_as_producers(const struct cell *cell)
{
    return cell->executor ? cell->producers : cell->producers - cell_most_workers(cell);
}

/* No standard parameter, but where a workload has one of this name, peers ignore it. */
#define GROUP_OFFERS "group_offers"

/* Whether an executor has no use for a parameter. `flags` are its LFX_QUEUE_ capacities. */
bool executor_ignores(bool is_peer, uint32_t flags, const char *parameter);

#endif
