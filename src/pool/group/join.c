/* Waiting for a group: its owner runs what children it can reach, and then waits for the rest. */
#include "pool/group/child.h"
#include "pool/group/group.h"
#include "pool/group/offers.h"
#include "pool/group/pending.h"
#include "pool/group/state.h"
#include "sync/clock.h"

void lfx_group_abandon(lfx_group *group)
{
    lfx_group_fail(group, LFX_FAILED, LFX_ERROR_THREAD_DIED);
    lfx_forker *forker = lfx_self.forker;
    if (forker && group->owner == forker)
        forker->current = group->parent;
    lfx_group_wait_by(group, LFX_NEVER);
}

/* A group that has failed should end soon, and may be on a thread that is dying. */
static bool may_help(const lfx_forker *forker, const lfx_group *group, int64_t deadline)
{
    return deadline == LFX_NEVER && !lfx_group_outcome(group) &&
           (uintptr_t)__builtin_frame_address(0) > forker->help_limit;
}

/*
 * Brings one of the group's held children to the top of the stack, if there is any. A wait runs no
 * others: a child of an outer group may be the waiting task's sibling, and siblings on top of each
 * other would need a stack without bound. They sink to `*sunk`, for the pool or an outer call.
 */
static bool raise_own_child(lfx_forker *forker, const lfx_group *group, uint64_t *sunk)
{
    for (*sunk = *sunk > forker->bottom ? *sunk : forker->bottom; *sunk < forker->top; ++*sunk) {
        lfx_child *newest = lfx_held_at(forker, forker->top - 1), other = *newest;
        if (other.group == group)
            return true;
        *newest = *lfx_held_at(forker, *sunk);
        *lfx_held_at(forker, *sunk) = other;
        if (other.group->owner == forker && *sunk < other.group->base)
            other.group->base = *sunk;
    }
    return false;
}

/* These two return false if the time ran out. */
static bool wait_as_worker(lfx_forker *forker, lfx_group *group, int64_t deadline)
{
    uint64_t sunk = group->base;
    raise_own_child(forker, group, &sunk);
    while (lfx_run_newest(forker, group->base, group)) {
        bool holds_more = raise_own_child(forker, group, &sunk);
        if (lfx_deadline_passed(deadline))
            return !holds_more && !lfx_group_has_pending(group);
    }
    lfx_forker_trim(forker);
    if (!lfx_group_has_pending(group))
        return true;
    lfx_offer_all_held(); /* those of other groups */
    do {
        lfx_item item;
        lfx_trace(&forker->worker->caller.tracer, LFX_IS_SPINNING);
        bool helps = may_help(forker, group, deadline);
        bool found = helps && lfx_await_pending_or_task(forker, group, &item);
        bool in_time =
            helps || lfx_await_pending(forker, &forker->worker->pacer, group, deadline, false);
        lfx_trace(&forker->worker->caller.tracer, LFX_IS_RUNNING);
        if (!in_time)
            return false;
        if (found)
            lfx_run_helped(forker, item);
    } while (lfx_group_has_pending(group));
    return true;
}

static bool await_from_outside(lfx_forker *forker, lfx_caller *caller, lfx_group *group,
                               int64_t deadline, bool or_outcome)
{
    lfx_trace(&caller->tracer, LFX_IS_SPINNING);
    bool in_time = lfx_await_pending(forker, &caller->pacer, group, deadline, or_outcome);
    lfx_trace(&caller->tracer, LFX_IS_RUNNING);
    return in_time;
}

static bool wait_from_outside(lfx_forker *forker, lfx_caller *caller, lfx_group *group,
                              int64_t deadline)
{
    LFX_SUBMITTING(caller);
    lfx_offer_all_held(); /* this thread may be another pool's worker */
    if (LFX_TRACED(caller->tracer.track))
        lfx_caller_make_recent(forker->pool, caller); /* which is how its sleep finds the track */
    if (!await_from_outside(forker, caller, group, deadline, true))
        return false;
    if (!lfx_group_has_pending(group))
        return true;
    /* It was cancelled, and need not wait for a worker to reach what is queued. */
    lfx_drop_offers(forker, group);
    return await_from_outside(forker, caller, group, deadline, false);
}

LFX_NOINLINE lfx_status lfx_group_wait_by(lfx_group *group, int64_t deadline)
{
    if (!group || !group->pool)
        return LFX_INVALID;
    /* The pool may be gone by now. */
    if (!group->owner || (group->base == LFX_NO_BASE && !lfx_group_has_pending(group)))
        return lfx_group_status(group);

    lfx_caller *caller = lfx_caller_existing(group->pool);
    lfx_forker *forker = caller ? caller->forker : NULL;
    /* A child that waited for its own group would wait for itself. */
    if (!forker || group->owner != forker || group->parent != forker->current)
        return LFX_INVALID;
    LFX_ABANDON_ON_UNWIND(group);
    bool ended = forker->worker ? wait_as_worker(forker, group, deadline)
                                : wait_from_outside(forker, caller, group, deadline);
    unwinding = NULL;
    return ended ? lfx_group_status(group) : LFX_TIMEOUT;
}

lfx_status lfx_group_wait_for(lfx_group *group, int64_t timeout_ns)
{
    return timeout_ns < 0 ? LFX_INVALID : lfx_group_wait_by(group, lfx_deadline_after(timeout_ns));
}

/* The usual case: the children are still held, and there is no hook or cancellation to mind. */
lfx_status lfx_group_wait(lfx_group *group)
{
    lfx_forker *forker = lfx_self.forker;
    if (LFX_UNLIKELY(!forker || !group || group->owner != forker ||
                     group->parent != forker->current || forker->hooked))
        return lfx_group_wait_by(group, LFX_NEVER);

    while (forker->top > group->base) {
        const lfx_child *newest = lfx_held_at(forker, forker->top - 1);
        if (LFX_UNLIKELY(forker->top == forker->bottom || newest->group != group ||
                         lfx_group_outcome(group) || !lfx_group_is_checked(forker->pool, group)))
            return lfx_group_wait_by(group, LFX_NEVER);
        lfx_child child = *newest;
        lfx_pop_held(forker);
        /* After the last one, the next fork will look. */
        if (forker->top > group->base && LFX_UNLIKELY(lfx_may_want_offers(forker)))
            lfx_offer_wanted(forker);

        LFX_ABANDON_ON_UNWIND(group);
        forker->current = group;
        int error = child.fn(child.arg);
        forker->current = group->parent;
        unwinding = NULL;
        lfx_forker_count_task(forker);
        if (LFX_UNLIKELY(error))
            lfx_group_fail(group, LFX_FAILED, error);
    }
    if (LFX_UNLIKELY(lfx_group_has_pending(group) || lfx_forker_can_trim(forker)))
        return lfx_group_wait_by(group, LFX_NEVER);
    return lfx_group_status(group);
}
