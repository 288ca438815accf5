#include "harness/slicing.h"

#include "harness/cell.h"

/* All are relative to the slice that was asked for. docs/pairing.md has the evidence. */
enum {
    CROWDED_FACTOR = 8, /* threads that share a CPU need several of the scheduler's turns each */
    LEAD_INS_PER_SLICE = 4,
    EDGES_PER_SLICE = 16, /* an edge must outlast the timing thread's visit and a usual trip */
    FEWEST_TASKS = 20,    /* in a slice, so that where its edges fall among them matters little */
    MOST_SLICES = 2000,   /* bounds a record's size; a long window gets longer slices */
};

static struct slicing whole(const char *obstacle)
{
    return (struct slicing){.obstacle = obstacle};
}

struct slicing slicing_plan(const struct cell *cell)
{
    int64_t slice_ns = cell->request->technique.slice_ns;
    if (slice_ns == 0)
        return whole(NULL);
    if (!(cell->workload->flags & LFX_WORKLOAD_SLICES))
        return whole("the workload does not allow slices");
    if (cell->plan.whole_because)
        return whole(cell->plan.whole_because);
    if (cell->plan.counts_bytes)
        return whole("the queue's bytes are followed over time, which slices would cut up");
    uint32_t flags = cell->executor ? cell->executor->flags : 0;
    if ((flags & LFX_EXECUTOR_HOSTED) && !(flags & LFX_EXECUTOR_HOSTED_SLICES))
        return whole("a hosted executor does not allow slices");
    if (cell_is_elastic(cell))
        return whole(
            "the pool is elastic, and its keep-alive would pass during other cells' turns");

    const lfx_plan *plan = &cell->plan;
    int64_t longest_ns = plan->usual_task_ns ? plan->usual_task_ns : plan->longest_task_ns;
    int64_t task_ns = lfx_param_int(&cell->params, "task_ns");
    longest_ns = task_ns > longest_ns ? task_ns : longest_ns;
    for (size_t i = 0; i < cell->params.tasks.count; i++) {
        const struct task_kind *kind = &cell->params.tasks.kinds[i];
        if (kind->sleep_ns)
            return whole("tasks sleep, and their sleep would pass during other cells' turns");
        longest_ns = kind->cpu_ns > longest_ns ? kind->cpu_ns : longest_ns;
    }
    if (cell->layout.crowded && cell->layout.unpinned &&
        (!(cell->workload->flags & LFX_WORKLOAD_CROWDED_SLICES) || plan->no_crowded_slices))
        return whole("unpinned threads outnumber the CPUs, and pauses would change how the "
                     "scheduler mixes them; pin them to get slices");
    if (cell->layout.crowded)
        slice_ns *= CROWDED_FACTOR;
    /* No edge falls among a program's tasks. */
    if (slice_ns < FEWEST_TASKS * longest_ns && !cell_is_program(cell))
        slice_ns = FEWEST_TASKS * longest_ns;
    int64_t lead_in_ns = slice_ns / LEAD_INS_PER_SLICE;
    if (plan->usual_run_ns > 0 && slice_ns < plan->usual_run_ns)
        slice_ns = plan->usual_run_ns;

    int64_t window_ns = (int64_t)(lfx_param_float(&cell->params, "seconds") * 1e9 + 0.5);
    int64_t count = window_ns / slice_ns < MOST_SLICES ? window_ns / slice_ns : MOST_SLICES;
    if (count < 2)
        return whole("the window is too short for two slices");
    return (struct slicing){
        .count = (size_t)count,
        .slice_ns = window_ns / count,
        .lead_in_ns = lead_in_ns,
        .edge_ns = slice_ns / EDGES_PER_SLICE,
    };
}
