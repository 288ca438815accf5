/* Adding a child to a group. */
#include "pool/group/child.h"
#include "pool/group/group.h"
#include "pool/group/offers.h"
#include "pool/group/state.h"
#include "sync/clock.h"

/* Releases pair with lfx_group_cancelled, which any thread may be calling. */
static LFX_INLINE void bind_group(lfx_group *group, lfx_forker *forker, uint64_t base)
{
    lfx_group *parent = forker->current;
    group->base = base;
    if (LFX_LIKELY(parent)) {
        __atomic_store_n(&group->parent, parent, __ATOMIC_RELEASE);
        /*
         * The group is as sound as its parent, but for an outcome of its own. Acquire pairs with
         * is_doomed: if that epoch counts such an outcome, we see it before any child starts.
         */
        uint64_t checked = __atomic_load_n(&parent->checked, __ATOMIC_ACQUIRE);
        __atomic_store_n(&group->checked, checked, __ATOMIC_RELEASE);
    }
    __atomic_store_n(&group->owner, forker, __ATOMIC_RELEASE);
}

static LFX_NOINLINE lfx_status offer_and_succeed(lfx_forker *forker)
{
    lfx_offer_wanted(forker);
    return LFX_OK;
}

static LFX_INLINE lfx_status hold(lfx_forker *forker, lfx_child child)
{
    *lfx_held_at(forker, forker->top++) = child;
    return LFX_UNLIKELY(lfx_may_want_offers(forker)) ? offer_and_succeed(forker) : LFX_OK;
}

static lfx_status run_in_place(lfx_forker *forker, lfx_child child)
{
    LFX_ABANDON_ON_UNWIND(child.group);
    lfx_run_child(forker, child, false);
    unwinding = NULL;
    return LFX_OK;
}

void lfx_group_run_here(lfx_forker *forker, lfx_group *group, lfx_child_fn fn, void *arg)
{
    if (!group->owner)
        bind_group(group, forker, forker->top);
    run_in_place(forker, (lfx_child){fn, arg, group});
}

static lfx_status add_from_worker(lfx_forker *forker, lfx_child child)
{
    lfx_group *group = child.group;
    if (!group->owner)
        bind_group(group, forker, forker->top);
    bool owns = group->owner == forker;
    /* With no runner below, this task is none of the group's, and nothing would run the child. */
    if (!owns && !forker->runners)
        return LFX_INVALID;
    /* A wait for another group may have left the stack below this one's first child. */
    if (owns && forker->top < group->base)
        group->base = forker->top;

    if (lfx_forker_is_full(forker))
        lfx_offer_wanted(forker);
    if (lfx_forker_is_full(forker)) {
        /* Only the owner: children that add siblings in place would recurse without bound. */
        if (owns && group->parent == forker->current)
            return run_in_place(forker, child);
        if (!lfx_forker_resize(forker, 2 * (forker->mask + 1)))
            return LFX_NO_MEMORY;
    }
    if (!owns)
        lfx_group_count_child(group);
    return hold(forker, child);
}

static lfx_status add_from_outside(lfx_forker *forker, lfx_caller *caller, lfx_child child,
                                   int64_t deadline)
{
    lfx_group *group = child.group;
    if (!group->owner)
        bind_group(group, forker, LFX_NO_BASE);
    if (group->owner != forker)
        return LFX_INVALID;
    LFX_SUBMITTING(caller);
    if (!lfx_is_running(atomic_load(&group->pool->word)))
        return LFX_REJECTED;
    lfx_group_count_child(group);
    if (lfx_group_outcome(group)) {
        lfx_drop_child(child);
        return LFX_OK;
    }
    lfx_status status = lfx_offer_from_outside(forker, caller, child, deadline);
    if (status != LFX_OK)
        lfx_group_end_child(group);
    return status;
}

LFX_NOINLINE lfx_status lfx_group_run_by(lfx_group *group, lfx_child_fn fn, void *arg,
                                         int64_t deadline)
{
    if (!group)
        return LFX_INVALID;
    if (!group->pool)
        return lfx_group_fail(group, LFX_INVALID, 0);
    lfx_caller *caller;
    lfx_forker *forker;
    lfx_child child = {fn, arg, group};
    lfx_status status = fn ? lfx_forker_find(group->pool, &caller, &forker) : LFX_INVALID;
    if (status == LFX_OK)
        status = forker->worker ? add_from_worker(forker, child)
                                : add_from_outside(forker, caller, child, deadline);
    return status == LFX_OK ? LFX_OK : lfx_group_fail(group, status, 0);
}

lfx_status lfx_group_run(lfx_group *group, lfx_child_fn fn, void *arg)
{
    lfx_forker *forker = lfx_self.forker;
    if (LFX_UNLIKELY(!forker || !group || !fn || group->pool != forker->pool ||
                     lfx_forker_is_full(forker)))
        return lfx_group_run_by(group, fn, arg, LFX_NEVER);
    if (!group->owner)
        bind_group(group, forker, forker->top);
    else if (LFX_UNLIKELY(group->owner != forker || forker->top < group->base))
        return lfx_group_run_by(group, fn, arg, LFX_NEVER);
    return hold(forker, (lfx_child){fn, arg, group});
}
