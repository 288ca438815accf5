/* A loop as a recursion: a range gives its upper halves away until what is left is one grain. */
#include "pool/group/child.h"
#include "pool/group/group.h"
#include "pool/group/state.h"

/*
 * Without a `grain`, a loop is cut into at least this many ranges for each worker, so that the last
 * to end keeps the others waiting for an eighth of their share at most, if indices cost alike.
 */
#define RANGES_PER_WORKER 8

typedef struct loop {
    lfx_group group; /* it has the first range, and the outcome of them all */
    lfx_range_fn body;
    void *arg;
    size_t grain;
} loop;

typedef struct range {
    loop *loop;
    size_t begin, end;
} range;

lfx_task lfx_range_as_task(void *part)
{
    const loop *whole = ((range *)part)->loop;
    return (lfx_task){.fn = (lfx_fn)(void (*)(void))whole->body, .arg = whole->arg};
}

int lfx_run_range(void *part)
{
    range kept = *(range *)part;
    loop *whole = kept.loop;
    range halves[sizeof(size_t) * CHAR_BIT];
    lfx_group group = LFX_GROUP_INIT(whole->group.pool);
    group.flags = LFX_GROUP_LENDS_ARGUMENTS;
    LFX_ABANDON_ON_UNWIND(&group);
    for (range *half = halves; kept.end - kept.begin > whole->grain; half++) {
        *half = (range){whole, kept.begin + (kept.end - kept.begin) / 2, kept.end};
        kept.end = half->begin;
        lfx_group_run(&group, lfx_run_range, half);
    }
    int error = whole->body(kept.begin, kept.end, whole->arg);
    if (error)
        lfx_group_fail(&whole->group, LFX_FAILED, error);
    unwinding = NULL;
    lfx_status status = lfx_group_wait(&group);
    if (status != LFX_OK && !lfx_group_outcome(&whole->group))
        lfx_group_fail(&whole->group, status, lfx_group_error(&group));
    return 0; /* NOLINT(clang-analyzer-core.StackAddressEscape): the wait has ended every half */
}

static size_t usual_grain(lfx_pool *pool, size_t indices)
{
    int core = atomic_load(&pool->core_workers), most = lfx_most_workers_for_children(pool);
    size_t ranges = (size_t)(core > most ? core : most) * RANGES_PER_WORKER;
    return (indices - 1) / ranges + 1;
}

lfx_status lfx_parallel_for(lfx_pool *pool, size_t begin, size_t end, size_t grain,
                            lfx_range_fn body, void *arg, int *error)
{
    if (error)
        *error = 0;
    if (!pool || !body || begin > end)
        return LFX_INVALID;
    if (begin == end)
        return LFX_OK;
    lfx_caller *caller;
    lfx_status status = lfx_caller_find(pool, &caller);
    if (status != LFX_OK)
        return status;
    LFX_SUBMITTING(caller);
    loop whole = {LFX_GROUP_INIT(pool), body, arg, grain ? grain : usual_grain(pool, end - begin)};
    whole.group.flags = LFX_GROUP_LENDS_ARGUMENTS;
    lfx_group_run(&whole.group, lfx_run_range, &(range){&whole, begin, end});
    status = lfx_group_wait(&whole.group);
    if (error)
        *error = lfx_group_error(&whole.group);
    return status;
}
