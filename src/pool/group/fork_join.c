/*
 * lfx_fork_join makes tasks of its children only while the worker has too few to share, and
 * otherwise calls them: lazy splitting, after Tzannes, Caragea, Barua and Vishkin (PPoPP 2010).
 *
 * The inline part reads one word, the worker's permit. The worker grants that to itself here, while
 * an offer of its own is in the queue. Whoever takes the offer revokes it, as does a cancellation.
 */
#include "pool/group/group.h"
#include "pool/group/offers.h"
#include "pool/group/state.h"
#include "sync/point.h"

const uintptr_t lfx_no_permit = LFX_NO_PERMIT;
_Thread_local const uintptr_t *lfx_inline_permit = &lfx_no_permit;

/* A child that is still held shows that the pool wants no more offers. */
static bool has_reserve(lfx_forker *forker)
{
    if (lfx_may_want_offers(forker))
        lfx_offer_wanted(forker);
    return forker->top > forker->bottom;
}

static bool is_cancelled(lfx_forker *forker)
{
    return forker->current ? lfx_group_cancelled(forker->current)
                           : lfx_has_reached(atomic_load(&forker->pool->word), LFX_STOP);
}

/* Without an offer, nobody who wants work would revoke a permit. */
static bool would_hear_of_demand(lfx_forker *forker)
{
    return lfx_has_untaken_offer(forker) || atomic_load(&forker->pool->max_workers) == 1;
}

/* False if the caller is cancelled. */
static bool renew_permit(lfx_forker *forker)
{
    if (!would_hear_of_demand(forker))
        return !is_cancelled(forker);
    uint64_t epoch = atomic_load(&forker->pool->cancel_epoch);
    if (is_cancelled(forker))
        return false;
    LFX_POINT("group.permitting");
    /* Pairs with lfx_rouse_forker: it sees the permit, or we see its reason. */
    __atomic_store_n(&forker->permit, (uintptr_t)forker->pool, __ATOMIC_SEQ_CST);
    if (!would_hear_of_demand(forker) || atomic_load(&forker->pool->cancel_epoch) != epoch)
        lfx_revoke_permit(forker);
    return true;
}

static lfx_status run_as_group(lfx_forker *forker, lfx_child_fn fn, uintptr_t first, size_t size,
                               size_t count, int *error)
{
    lfx_group group = LFX_GROUP_INIT(forker->pool);
    group.flags = LFX_GROUP_LENDS_ARGUMENTS;
    /* A worker takes its newest child first, and other workers the oldest. */
    bool in_reverse = lfx_is_worker_of(forker->pool);
    for (size_t i = in_reverse; i < count; i++)
        lfx_group_run(&group, fn, (void *)(first + (in_reverse ? count - i : i) * size));
    if (in_reverse)
        lfx_group_run_here(forker, &group, fn, (void *)first);
    lfx_status status = lfx_group_wait(&group);
    *error = lfx_group_error(&group);
    return status;
}

lfx_status lfx_fork_join_rest(lfx_pool *pool, lfx_child_fn fn, void *arguments, size_t size,
                              size_t count, int *error)
{
    int ignored;
    error = error ? error : &ignored;
    *error = 0;
    if (!pool || !fn)
        return LFX_INVALID;
    uintptr_t next = (uintptr_t)arguments;
    lfx_forker *forker = lfx_self.forker;
    if (forker && forker->pool == pool && !forker->hooked) {
        for (; count > 0 && has_reserve(forker); count--, next += size) {
            if (!renew_permit(forker))
                return LFX_CANCELLED;
            if ((*error = fn((void *)next)) != 0)
                return LFX_FAILED;
        }
    }
    if (count == 0)
        return LFX_OK;
    lfx_caller *caller;
    lfx_status status = lfx_forker_find(pool, &caller, &forker);
    if (status != LFX_OK)
        return status;
    LFX_SUBMITTING(caller);
    return run_as_group(forker, fn, next, size, count, error);
}
