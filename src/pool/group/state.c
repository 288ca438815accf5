/*
 * Ending a group's children, and cancelling it. A cancellation does not visit the groups nested in
 * it. It changes one word in the pool, after which each group looks at its ancestors once.
 */
#include "pool/group/state.h"

#include "sync/point.h"

static void wake_owner(lfx_forker *owner, uint64_t pending)
{
    if (pending & LFX_OWNER_ON_PARKER)
        lfx_parker_unpark(&owner->parker);
    if (pending & LFX_OWNER_ON_IDLE)
        lfx_eventcount_wake_tagged(&owner->pool->idle, lfx_forker_tag(owner));
}

void lfx_group_end_child(lfx_group *group)
{
    lfx_forker *owner = group->owner;
    /* seq_cst pairs with announce_sleep: the owner sees the count, or we see it asleep. */
    uint64_t pending = __atomic_sub_fetch(&group->pending, LFX_ONE_CHILD, __ATOMIC_SEQ_CST);
    LFX_POINT("group.child_ended");
    if (pending < LFX_ONE_CHILD)
        wake_owner(owner, pending);
}

static void set_outcome(lfx_group *group, lfx_status status, int error)
{
    uint64_t none = 0, outcome = (uint64_t)(uint32_t)error << 32 | status;
    __atomic_compare_exchange_n(&group->outcome, &none, outcome, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
}

lfx_status lfx_group_fail(lfx_group *group, lfx_status status, int error)
{
    set_outcome(group, status, error);
    LFX_POINT("group.failing");
    /* Even if another thread set the outcome: it may not have got this far. */
    if (group->pool)
        lfx_groups_recheck(group->pool);
    /* An owner that is no worker takes back what is still queued. Pairs with announce_sleep. */
    if (__atomic_load_n(&group->pending, __ATOMIC_SEQ_CST) & LFX_OWNER_ON_PARKER)
        lfx_parker_unpark(&group->owner->parker);
    return status;
}

void lfx_group_cancel(lfx_group *group)
{
    if (!group || !group->pool)
        return;
    LFX_CALLING(group->pool);
    lfx_group_fail(group, LFX_CANCELLED, 0);
}

/* Acquire pairs with bind_group, for a thread that asks while the owner adds its first child. */
static lfx_group *parent_of(const lfx_group *group)
{
    return __atomic_load_n(&group->parent, __ATOMIC_ACQUIRE);
}

static bool is_doomed(lfx_group *group)
{
    lfx_pool *pool = group->pool;
    /* Read first. Pairs with lfx_groups_recheck: we see every outcome that this epoch counts. */
    uint64_t epoch = atomic_load(&pool->cancel_epoch);
    if (lfx_has_reached(atomic_load(&pool->word), LFX_STOP))
        return true;
    /* Any value that `checked` has ever had is true, so its load is relaxed. */
    lfx_group *sound = group;
    for (; sound && __atomic_load_n(&sound->checked, __ATOMIC_RELAXED) != epoch;
         sound = parent_of(sound))
        if (lfx_group_outcome(sound))
            return true;
    for (; group && group != sound; group = parent_of(group))
        __atomic_store_n(&group->checked, epoch, __ATOMIC_RELEASE); /* pairs with bind_group */
    return false;
}

bool lfx_group_cancelled(lfx_group *group)
{
    if (!group || !group->pool)
        return false;
    if (lfx_group_outcome(group))
        return true;
    /* Before its first child it has no parent, and must not be marked as checked without one. */
    if (!__atomic_load_n(&group->owner, __ATOMIC_ACQUIRE))
        return false;
    if (lfx_group_is_checked(group->pool, group) || !is_doomed(group))
        return false;
    set_outcome(group, LFX_CANCELLED, 0);
    return true;
}

int lfx_group_error(const lfx_group *group)
{
    return group ? (int)(uint32_t)(lfx_group_outcome(group) >> 32) : 0;
}
