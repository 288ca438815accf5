/* The five rejection policies. */
#include "pool/task.h"
#include "pool/worker.h"
#include "sync/clock.h"
#include "sync/point.h"
#include "sync/rcu.h"

#include <sched.h>

static bool is_running(lfx_pool *pool)
{
    return lfx_is_running(atomic_load(&pool->word));
}

lfx_status lfx_policy_abort(lfx_pool *pool, lfx_task task)
{
    (void)pool;
    (void)task;
    return LFX_REJECTED;
}

lfx_status lfx_policy_discard(lfx_pool *pool, lfx_task task)
{
    if (!pool || !task.fn)
        return LFX_INVALID;
    lfx_task_discard(pool, task);
    return LFX_OK;
}

lfx_status lfx_policy_caller_runs(lfx_pool *pool, lfx_task task)
{
    if (!pool || !task.fn)
        return LFX_INVALID;
    if (!is_running(pool))
        return lfx_policy_discard(pool, task);
    lfx_task_run_or_discard(pool, task);
    return LFX_OK;
}

/*
 * In a read section, like an offer, so that no policy takes a task out of a sealed queue, and
 * whoever sees the seal sees the eviction. That holds termination off until the task is dropped.
 */
static bool take_oldest(lfx_pool *pool, lfx_caller *caller, lfx_item *oldest)
{
    lfx_rcu_enter();
    bool taken = is_running(pool) && lfx_port_drain(&caller->port, oldest);
    if (taken)
        atomic_fetch_add(&pool->evictions, 1);
    lfx_rcu_leave();
    /* This poll may have hidden a task from a worker. Pairs with lfx_eventcount_prepare_wait. */
    lfx_full_fence();
    lfx_eventcount_notify(&pool->idle);
    return taken;
}

static void end_eviction(lfx_pool *const *pool)
{
    atomic_fetch_sub(&(*pool)->evictions, 1);
    if (is_running(*pool))
        return;
    lfx_try_terminate(*pool);
    lfx_wake_termination_waiters(*pool);
}

static void drop_evicted(lfx_pool *pool, lfx_item oldest)
{
    __attribute__((cleanup(end_eviction), unused)) lfx_pool *const evicting = pool;
    LFX_POINT("policy.evicted");
    lfx_item_discard(pool, oldest);
}

lfx_status lfx_policy_discard_oldest(lfx_pool *pool, lfx_task task)
{
    lfx_caller *caller;
    lfx_status status = task.fn ? lfx_caller_find(pool, &caller) : LFX_INVALID;
    if (status != LFX_OK)
        return status;
    LFX_SUBMITTING(caller);
    if (pool->order == LFX_ORDER_HANDOFF && is_running(pool))
        return LFX_REJECTED;
    do {
        lfx_item oldest;
        if (take_oldest(pool, caller, &oldest))
            drop_evicted(pool, oldest);
        else if (status == LFX_FULL)
            sched_yield(); /* full and empty at once: another call is in progress */
        LFX_POINT("policy.discarded_oldest");
        status = lfx_admit(pool, caller, lfx_item_of(task), task.key);
    } while (status == LFX_FULL);
    /* The task may have gone to a new worker, leaving the oldest one's slot free. */
    lfx_eventcount_notify(&pool->room);
    return status == LFX_REJECTED ? lfx_policy_discard(pool, task) : status;
}

lfx_status lfx_policy_block(lfx_pool *pool, lfx_task task)
{
    lfx_caller *caller;
    lfx_status status = task.fn ? lfx_caller_find(pool, &caller) : LFX_INVALID;
    if (status != LFX_OK)
        return status;
    LFX_SUBMITTING(caller);
    if (!is_running(pool))
        return LFX_REJECTED;
    if (lfx_is_worker_of(pool))
        return LFX_WOULD_DEADLOCK;
    return lfx_admit_by(pool, caller, lfx_item_of(task), task.key, LFX_NEVER);
}
