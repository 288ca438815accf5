/*
 * Submitting: a new core worker, else the queue, else a new extra worker, else the policy.
 *
 * Java offers, checks the state again and removes the task if the pool has shut down meanwhile. A
 * lock-free queue cannot remove, so here "read the state, offer" is one RCU read section, and
 * shutdown seals the queue only after a grace period. Nothing else happens inside that section.
 */
#include "pool/task.h"
#include "pool/worker.h"
#include "sync/clock.h"
#include "sync/point.h"
#include "sync/rcu.h"

/* No offer was made, because the pool lacks a core worker, is shut down or needs a key. */
#define NEEDS_ADMIT LFX_REJECTED

/*
 * A worker for each task just queued and still there, while the pool has fewer than `wanted`, and
 * in any case one. On failure a task stays queued for the next, as in Java; statistics tell of it.
 */
static LFX_NOINLINE void start_missing_workers(lfx_pool *pool, const lfx_caller *caller, int wanted,
                                               size_t tasks)
{
    /* A handoff's task is already with its worker. */
    if (pool->order == LFX_ORDER_HANDOFF)
        return;
    for (; tasks > 0; tasks--) {
        int limit = wanted > 1 && lfx_port_size(&caller->port) > 0 ? wanted : 1;
        if (lfx_add_worker(pool, limit, (lfx_item){0}) != LFX_OK)
            return;
    }
}

/*
 * Follows every successful offer, and wakes a worker if need be. `had_core` means that the tasks
 * were queued because the pool had all its core workers. If one has retired since, or the core size
 * has risen, they get the workers that they would have got a moment later: the rest may all be
 * busy.
 */
static LFX_INLINE void after_offer(lfx_pool *pool, const lfx_caller *caller, bool had_core,
                                   size_t tasks)
{
    LFX_POINT("execute.offered");
    /* Pairs with a worker's fence as it sleeps or leaves: it sees the task, or we see it go. */
    if (pool->fence_after_offer)
        lfx_full_fence();
    lfx_eventcount_notify(&pool->idle);
    int workers = lfx_workers_in(atomic_load(&pool->word));
    int wanted = had_core ? atomic_load(&pool->core_workers) : 0;
    if (LFX_UNLIKELY(workers < wanted || workers == 0))
        start_missing_workers(pool, caller, wanted, tasks);
}

/* True if the pool is running with at least `workers`. Valid until the read section ends. */
static LFX_INLINE bool accepts_offers(lfx_pool *pool, int workers)
{
    uint32_t word = atomic_load(&pool->word);
    LFX_POINT("execute.state_read");
    /* The seal waits for this read section, if it saw the pool running. */
    LFX_INVARIANT(!lfx_is_running(word) || !LFX_RELAXED(&pool->sealed));
    return lfx_running_with_at_least(word, workers);
}

static LFX_INLINE lfx_status offer(lfx_pool *pool, lfx_caller *caller, int workers, bool had_core,
                                   lfx_item item, int64_t key)
{
    lfx_rcu_enter();
    lfx_status status = LFX_LIKELY(accepts_offers(pool, workers))
                            ? lfx_port_offer(&caller->port, item, key)
                            : NEEDS_ADMIT;
    lfx_rcu_leave();
    if (LFX_LIKELY(status == LFX_OK)) {
        caller->run_length++;
        after_offer(pool, caller, had_core, 1);
    }
    return status;
}

/* As in Java, if no worker can be started the next step is tried. Only a failed pin is an error. */
static bool is_final(lfx_status start)
{
    return start == LFX_OK || start == LFX_PIN_FAILED;
}

static lfx_status admit_after_full(lfx_pool *pool, lfx_item item, int most_workers)
{
    /* The failed offer may have hidden a task from a worker, which then went to sleep. */
    if (pool->fence_after_offer)
        lfx_full_fence();
    lfx_eventcount_notify(&pool->idle);
    int most = atomic_load(&pool->max_workers);
    lfx_status status = lfx_add_worker(pool, most < most_workers ? most : most_workers, item);
    if (is_final(status))
        return status;
    return lfx_is_running(atomic_load(&pool->word)) ? LFX_FULL : LFX_REJECTED;
}

lfx_status lfx_admit_within(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key,
                            int most_workers)
{
    lfx_status status = lfx_add_worker(pool, atomic_load(&pool->core_workers), item);
    if (is_final(status))
        return status;
    status = offer(pool, caller, 0, status == LFX_FULL, item, key);
    return status == LFX_FULL ? admit_after_full(pool, item, most_workers) : status;
}

lfx_status lfx_admit(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key)
{
    return lfx_admit_within(pool, caller, item, key, LFX_MAX_WORKERS);
}

static LFX_NOINLINE lfx_status reject(lfx_pool *pool, lfx_item item, int64_t key)
{
    lfx_task task = lfx_task_of(item);
    task.key = key;
    /* Relaxed: a statistic. */
    atomic_fetch_add_explicit(&pool->rejected, 1, memory_order_relaxed);
    lfx_policy policy = atomic_load(&pool->policy);
    return policy(pool, task);
}

static int64_t key_of(lfx_pool *pool, lfx_item item)
{
    return pool->keyed ? pool->config.key(lfx_task_of(item), pool->config.context) : 0;
}

/* The steps that are left after the usual case, a plain offer, ended with `status`. */
static LFX_NOINLINE lfx_status execute_rest(lfx_pool *pool, lfx_caller *caller, lfx_item item,
                                            lfx_status status)
{
    int64_t key = key_of(pool, item);
    if (status == NEEDS_ADMIT)
        status = lfx_admit(pool, caller, item, key);
    else if (status == LFX_FULL)
        status = admit_after_full(pool, item, LFX_MAX_WORKERS);
    return status == LFX_FULL || status == LFX_REJECTED ? reject(pool, item, key) : status;
}

static LFX_INLINE lfx_status execute(lfx_pool *pool, lfx_caller *caller, lfx_item item)
{
    LFX_SUBMITTING(caller);
    lfx_status status = LFX_UNLIKELY(pool->keyed)
                            ? NEEDS_ADMIT
                            : offer(pool, caller, atomic_load(&pool->core_workers), true, item, 0);
    return LFX_LIKELY(status == LFX_OK) ? LFX_OK : execute_rest(pool, caller, item, status);
}

static LFX_NOINLINE lfx_status execute_after_lookup(lfx_pool *pool, lfx_item item)
{
    lfx_caller *caller;
    lfx_status status = item.fn ? lfx_caller_find(pool, &caller) : LFX_INVALID;
    return status == LFX_OK ? execute(pool, caller, item) : status;
}

lfx_status lfx_execute(lfx_pool *pool, lfx_fn fn, void *arg)
{
    lfx_caller *caller = LFX_LIKELY(pool && fn) ? lfx_caller_recent(pool) : NULL;
    if (LFX_UNLIKELY(!caller))
        return execute_after_lookup(pool, (lfx_item){fn, arg});
    return execute(pool, caller, (lfx_item){fn, arg});
}

lfx_status lfx_execute_task(lfx_pool *pool, lfx_task task)
{
    return execute_after_lookup(pool, lfx_item_of(task));
}

lfx_status lfx_try_execute(lfx_pool *pool, lfx_fn fn, void *arg, int64_t timeout_ns)
{
    lfx_caller *caller;
    lfx_status status = fn && timeout_ns >= 0 ? lfx_caller_find(pool, &caller) : LFX_INVALID;
    if (status != LFX_OK)
        return status;
    LFX_SUBMITTING(caller);
    lfx_item item = {fn, arg};
    int64_t key = key_of(pool, item);
    status = lfx_admit(pool, caller, item, key);
    if (status != LFX_FULL)
        return status;
    if (timeout_ns == 0)
        return LFX_TIMEOUT;
    if (timeout_ns == LFX_FOREVER && lfx_is_worker_of(pool))
        return LFX_WOULD_DEADLOCK;
    return lfx_admit_by(pool, caller, item, key, lfx_deadline_after(timeout_ns));
}

/* Bounds a read section, and how long the first task of a chunk waits for its wake-up. */
#define LONGEST_CHUNK 256

/* Queues as many leading items as fit, in one read section and with one wake-up decision. */
static size_t offer_chunk(lfx_pool *pool, lfx_caller *caller, const lfx_item *items, size_t count)
{
    size_t valid = 0;
    while (valid < count && valid < LONGEST_CHUNK && items[valid].fn)
        valid++;
    /* With no worker yet, the first task must start one before the next can find the queue full. */
    int core = atomic_load(&pool->core_workers);
    lfx_rcu_enter();
    size_t taken = valid && accepts_offers(pool, core ? core : 1)
                       ? lfx_port_offer_bulk(&caller->port, items, valid)
                       : 0;
    lfx_rcu_leave();
    if (taken) {
        caller->run_length += taken;
        after_offer(pool, caller, true, taken);
    }
    return taken;
}

lfx_status lfx_execute_bulk(lfx_pool *pool, const lfx_item *items, size_t count, size_t *accepted)
{
    size_t done = 0;
    lfx_caller *caller;
    lfx_status status = items || count == 0 ? lfx_caller_find(pool, &caller) : LFX_INVALID;
    if (status == LFX_OK) {
        LFX_SUBMITTING(caller);
        while (done < count && status == LFX_OK) {
            size_t taken = pool->keyed ? 0 : offer_chunk(pool, caller, items + done, count - done);
            if (taken == 0) {
                status = items[done].fn ? execute_rest(pool, caller, items[done], NEEDS_ADMIT)
                                        : LFX_INVALID;
                taken = status == LFX_OK;
            }
            done += taken;
        }
    }
    if (accepted)
        *accepted = done;
    return status;
}
