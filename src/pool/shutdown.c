/* From RUNNING to TERMINATED. */
#include "pool/group/forker.h"
#include "pool/task.h"
#include "sync/clock.h"
#include "sync/futex.h"
#include "sync/point.h"
#include "sync/rcu.h"

#include <sched.h>

void lfx_wake_termination_waiters(lfx_pool *pool)
{
    atomic_fetch_add(&pool->termination_epoch, 1);
    lfx_futex_wake(&pool->termination_epoch, LFX_FUTEX_ALL, LFX_FUTEX_ANY);
}

void lfx_wake_everyone(lfx_pool *pool)
{
    lfx_eventcount_wake_all(&pool->room);
    lfx_eventcount_wake_all(&pool->idle);
    /* A worker sleeps on its parker on a handoff, and while its task is in lfx_sleep or a get. */
    pthread_mutex_lock(&pool->lock);
    for (lfx_worker *worker = pool->workers; worker; worker = worker->next)
        lfx_parker_unpark(&worker->parker);
    pthread_mutex_unlock(&pool->lock);
}

static bool begin_tidying(lfx_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    uint32_t word = atomic_load(&pool->word);
    LFX_INVARIANT(!lfx_is_running(word)); /* the seal follows the change of state */
    /* Nobody offers to a sealed queue and nobody is left to poll it, so its size is exact. */
    bool begun = !lfx_has_reached(word, LFX_TIDYING) && lfx_workers_in(word) == 0 &&
                 pool->listed == 0 && pool->shutdowns == 0 && atomic_load(&pool->evictions) == 0 &&
                 lfx_port_size(&pool->port) == 0 &&
                 atomic_compare_exchange_strong(&pool->word, &word, lfx_with_state(0, LFX_TIDYING));
    pthread_mutex_unlock(&pool->lock);
    return begun;
}

static void finish_tidying(lfx_pool *const *pool)
{
    LFX_INVARIANT(LFX_RELAXED(&(*pool)->word) == lfx_with_state(0, LFX_TIDYING));
    atomic_store(&(*pool)->word, lfx_with_state(0, LFX_TERMINATED));
    lfx_wake_termination_waiters(*pool);
}

void lfx_try_terminate(lfx_pool *pool)
{
    LFX_POINT("shutdown.trying_termination");
    if (!atomic_load(&pool->sealed) || !begin_tidying(pool))
        return;
    __attribute__((cleanup(finish_tidying), unused)) lfx_pool *const tidying = pool;
    if (pool->config.on_terminated)
        pool->config.on_terminated(pool, pool->config.context);
}

static void drain(lfx_pool *pool, void (*receive)(lfx_task task, void *context), void *context)
{
    for (bool more = true; more;) {
        lfx_item item;
        pthread_mutex_lock(&pool->lock);
        lfx_rcu_enter(); /* here `rcu` will not wait for a grace period, with our lock held */
        bool taken = lfx_port_drain(&pool->port, &item);
        if (taken)
            lfx_restore_item(pool, &item);
        lfx_rcu_leave();
        /* A worker's last poll may still be in progress, and make "empty" early. */
        more = taken || lfx_port_size(&pool->port) > 0;
        pthread_mutex_unlock(&pool->lock);
        if (taken && receive && item.fn != lfx_run_offer)
            receive(lfx_task_of(item), context);
        else if (taken)
            lfx_item_discard(pool, item);
        else if (more)
            sched_yield();
    }
}

typedef struct shutdown_call {
    lfx_pool *pool;
    lfx_state before;
    bool drains; /* as in Java, the first of overlapping calls gets the whole queue */
} shutdown_call;

/* Holds termination off until end_shutdown, so `on_terminated` follows this call's callbacks. */
static shutdown_call begin_shutdown(lfx_pool *pool, lfx_state target)
{
    pthread_mutex_lock(&pool->lock);
    pool->shutdowns++;
    bool drains = target == LFX_STOP && !pool->draining;
    pool->draining |= drains;
    /* First, or an offer could pass the gate after its thread had seen the new state. */
    atomic_store(&pool->closing, true);
    lfx_gate_close(&pool->idle.gate);
    uint32_t word = atomic_load(&pool->word);
    while (!lfx_has_reached(word, target) &&
           !atomic_compare_exchange_weak(&pool->word, &word, lfx_with_state(word, target)))
        continue;
    pthread_mutex_unlock(&pool->lock);
    return (shutdown_call){pool, lfx_state_of(word), drains};
}

static void end_shutdown(const shutdown_call *call)
{
    lfx_pool *pool = call->pool;
    pthread_mutex_lock(&pool->lock);
    LFX_INVARIANT(pool->shutdowns > 0 && (!call->drains || pool->draining));
    /* Tidying did not begin during this call. */
    LFX_INVARIANT(call->before >= LFX_TIDYING ||
                  !lfx_has_reached(LFX_RELAXED(&pool->word), LFX_TIDYING));
    pool->shutdowns--;
    if (call->drains)
        pool->draining = false;
    pthread_mutex_unlock(&pool->lock);
    lfx_try_terminate(pool);
    lfx_wake_termination_waiters(pool);
}

static lfx_status shut_down(lfx_pool *pool, lfx_state target,
                            void (*receive)(lfx_task task, void *context), void *context)
{
    if (!pool)
        return LFX_INVALID;
    if (lfx_rcu_reading())
        return LFX_WOULD_DEADLOCK;
    LFX_CALLING(pool);
    __attribute__((cleanup(end_shutdown))) const shutdown_call call = begin_shutdown(pool, target);
    /* A grace period can take milliseconds; interrupts should not wait for it. */
    if (target == LFX_STOP) {
        lfx_groups_recheck(pool);
        lfx_wake_everyone(pool);
    } else {
        /* A submitter that is blocked in a read section of its own would hold it up. */
        lfx_eventcount_wake_all(&pool->room);
    }

    LFX_POINT("shutdown.sealing");
    if (!atomic_load(&pool->sealed)) {
        /* After this, every submitter has either finished its offer or will see the new state. */
        lfx_rcu_synchronize();
        atomic_store(&pool->sealed, true);
    }
    LFX_POINT("shutdown.sealed");
    lfx_wake_everyone(pool);

    if (call.before == LFX_RUNNING && pool->config.on_shutdown)
        pool->config.on_shutdown(pool, pool->config.context);
    if (call.drains)
        drain(pool, receive, context);
    return LFX_OK;
}

lfx_status lfx_shutdown(lfx_pool *pool)
{
    return shut_down(pool, LFX_SHUTDOWN, NULL, NULL);
}

lfx_status lfx_shutdown_now(lfx_pool *pool, void (*receive)(lfx_task task, void *context),
                            void *context)
{
    return shut_down(pool, LFX_STOP, receive, context);
}

lfx_status lfx_await_termination(lfx_pool *pool, int64_t timeout_ns)
{
    if (!pool || timeout_ns < 0)
        return LFX_INVALID;
    /* The grace period of a shutdown that has yet to begin would wait for this read section. */
    bool holds_up_shutdown =
        timeout_ns == LFX_FOREVER && lfx_rcu_reading() && lfx_is_running(atomic_load(&pool->word));
    if (lfx_inside(pool) || holds_up_shutdown)
        return LFX_WOULD_DEADLOCK;
    LFX_CALLING(pool);
    int64_t deadline = lfx_deadline_after(timeout_ns);
    for (;;) {
        uint32_t seen = atomic_load(&pool->termination_epoch);
        if (lfx_state_of(atomic_load(&pool->word)) == LFX_TERMINATED)
            return LFX_OK;
        if (lfx_deadline_passed(deadline))
            return LFX_TIMEOUT;
        lfx_futex_wait(&pool->termination_epoch, seen, deadline, LFX_FUTEX_ANY);
    }
}
