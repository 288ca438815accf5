/* A worker with no task: it waits for one, and decides when to retire instead. */
#include "pool/worker.h"

#include "sync/clock.h"
#include "sync/point.h"

#include <sched.h>

int64_t lfx_next_due(const lfx_worker *worker)
{
    const lfx_port *port = &worker->caller.port;
    return worker->pool->order == LFX_ORDER_DELAY ? port->calls->next_due(port->queue, port->thread)
                                                  : LFX_NEVER;
}

static bool has_work_to_pass_on(lfx_worker *worker)
{
    lfx_pool *pool = worker->pool;
    return pool->order == LFX_ORDER_DELAY
               ? !lfx_eventcount_alarm_covers(&pool->idle, lfx_next_due(worker))
               : lfx_port_size(&worker->caller.port) > 0;
}

void lfx_pass_on_wakeup(lfx_worker *worker)
{
    lfx_pool *pool = worker->pool;
    /* Pairs with the fence after an offer: we see its task, or it sees our search end. */
    if (pool->fence_after_offer)
        lfx_full_fence();
    /* Before the queue is read: a gate that another thread closes after that could hide a task. */
    bool may_be_leased = !lfx_gate_is_closed(&pool->idle.gate);
    bool has_work = has_work_to_pass_on(worker);
    if (!has_work && may_be_leased) {
        lfx_gate_close(&pool->idle.gate);
        has_work = has_work_to_pass_on(worker);
    }
    if (has_work)
        lfx_eventcount_wake_one(&pool->idle);
}

/* When this wait outlasts the keep-alive, or LFX_NEVER if the pool needs all of its workers. */
static int64_t keep_alive_deadline(const lfx_worker *worker, uint32_t word)
{
    lfx_pool *pool = worker->pool;
    bool surplus =
        lfx_workers_in(word) > atomic_load(&pool->core_workers) || atomic_load(&pool->core_timeout);
    if (!surplus || !worker->pacer.started)
        return LFX_NEVER;
    return lfx_time_add(worker->pacer.started, atomic_load(&pool->keep_alive_ns));
}

static bool must_retire(lfx_pool *pool, uint32_t word)
{
    /* This worker is still in the count, which holds termination off. */
    LFX_INVARIANT(lfx_workers_in(word) > 0 && !lfx_has_reached(word, LFX_TIDYING));
    return lfx_has_reached(word, LFX_STOP) ||
           lfx_workers_in(word) > atomic_load(&pool->max_workers);
}

/* Leaves the count unless the word has changed, or workers that time out together would all go. */
static bool uncount(lfx_worker *worker, uint32_t word)
{
    LFX_POINT("idle.retiring");
    lfx_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    bool gone = atomic_compare_exchange_strong(&pool->word, &word, lfx_with_worker_removed(word));
    if (gone)
        lfx_mark_leaving(worker);
    pthread_mutex_unlock(&pool->lock);
    return gone;
}

/* Release pairs with the load in stats.c; on a handoff, a worker seen waiting is enlisted. */
static void set_waiting(lfx_worker *worker, bool waiting)
{
    atomic_store_explicit(&worker->waiting, waiting, memory_order_release);
}

static bool wait_on_queue(lfx_worker *worker, lfx_waiter *waiter, lfx_item *item)
{
    lfx_pool *pool = worker->pool;
    const lfx_port *port = &worker->caller.port;
    for (;;) {
        uint32_t word = atomic_load(&pool->word);
        if (must_retire(pool, word)) {
            if (uncount(worker, word))
                return false;
            continue;
        }
        /* The seal must be read before the poll: only then does "empty" mean empty for good. */
        bool sealed = atomic_load(&pool->sealed);
        LFX_POINT("idle.polling");
        if (lfx_port_poll(port, item))
            return true;
        LFX_POINT("idle.found_nothing");
        lfx_count_as_idle(worker);

        int64_t deadline = keep_alive_deadline(worker, word);
        bool expired = worker->pacer.now >= deadline;
        if (sealed || expired) {
            bool others_stay = expired && lfx_workers_in(word) > 1;
            if (others_stay || !lfx_work_remains(pool, port)) {
                if (uncount(worker, word))
                    return false;
                continue;
            }
            if (pool->order != LFX_ORDER_DELAY) {
                sched_yield(); /* another call in progress hides the task, or inflates the size */
                continue;
            }
            if (expired)
                deadline = LFX_NEVER;
        }
        if (lfx_waiter_is_prepared(waiter))
            lfx_eventcount_notify(&pool->room); /* a submitter may sleep on an early "full" */
        lfx_waiter_step(waiter, deadline, lfx_next_due(worker));
    }
}

static void deliver(lfx_receiver *receiver, lfx_item item)
{
    lfx_worker *worker = (lfx_worker *)((char *)receiver - offsetof(lfx_worker, receiver));
    lfx_eventcount *idle = &worker->pool->idle;
    worker->delivered = item;
    atomic_store_explicit(&worker->deliverer_cpu, sched_getcpu(), memory_order_relaxed);
    if (lfx_parker_deliver(&worker->parker))
        lfx_eventcount_count(&idle->wakeups);
}

static bool should_leave_handoff(lfx_worker *worker, uint32_t word)
{
    return must_retire(worker->pool, word) || atomic_load(&worker->pool->sealed) ||
           worker->pacer.now >= keep_alive_deadline(worker, word);
}

/* True once a task has been delivered; false once the worker has withdrawn without one. */
static bool await_delivery(lfx_worker *worker)
{
    lfx_pool *pool = worker->pool;
    const lfx_port *port = &worker->caller.port;
    for (;;) {
        uint32_t seen = lfx_parker_read(&worker->parker);
        if (lfx_parker_delivered(seen)) {
            lfx_parker_clear_delivery(&worker->parker);
            return true;
        }
        lfx_count_as_idle(worker);
        uint32_t word = atomic_load(&pool->word);
        if (should_leave_handoff(worker, word)) {
            /* Clear `waiting` first, or statistics could show us enlisted as we withdraw. */
            atomic_store(&worker->waiting, false);
            if (should_leave_handoff(worker, atomic_load(&pool->word)))
                break;
            set_waiting(worker, true);
        } else if (!lfx_pacer_spin(&worker->pacer)) {
            word = atomic_load(&pool->word);
            lfx_pacer_before_sleep(&worker->pacer);
            lfx_eventcount_count(&pool->idle.parks);
            lfx_parker_park(&worker->parker, seen, keep_alive_deadline(worker, word));
            lfx_pacer_after_sleep(
                &worker->pacer, atomic_load_explicit(&worker->deliverer_cpu, memory_order_relaxed));
        }
    }
    LFX_POINT("idle.withdrawing");
    if (port->calls->withdraw(port->queue, port->thread, &worker->receiver))
        return false;
    lfx_parker_await_delivery(&worker->parker);
    return true;
}

void lfx_enlist(lfx_worker *worker, lfx_receiver *receiver)
{
    lfx_pool *pool = worker->pool;
    const lfx_port *port = &worker->caller.port;
    port->calls->enlist(port->queue, port->thread, receiver);
    /* Pairs with lfx_eventcount_prepare_wait: it sees us enlisted, or we see it asleep. */
    if (pool->fence_after_poll)
        lfx_full_fence();
    lfx_eventcount_notify(&pool->room);
}

static bool wait_on_handoff(lfx_worker *worker, lfx_item *item)
{
    lfx_pool *pool = worker->pool;
    worker->receiver.deliver = deliver;
    lfx_pacer_begin(&worker->pacer);
    for (;;) {
        uint32_t word = atomic_load(&pool->word);
        if (should_leave_handoff(worker, word)) {
            if (uncount(worker, word))
                return false;
            continue;
        }
        lfx_enlist(worker, &worker->receiver);
        set_waiting(worker, true);
        bool delivered = await_delivery(worker);
        lfx_count_as_busy(worker);
        if (delivered) {
            set_waiting(worker, false);
            *item = worker->delivered;
            return true;
        }
    }
}

bool lfx_wait_for_task(lfx_worker *worker, lfx_item *item)
{
    lfx_pool *pool = worker->pool;
    if (pool->order == LFX_ORDER_HANDOFF)
        return wait_on_handoff(worker, item);

    lfx_waiter waiter;
    lfx_waiter_begin(&waiter, &pool->idle, &worker->pacer);
    set_waiting(worker, true);
    /* Relaxed: this thread is the only writer. */
    uint64_t sequence = atomic_load_explicit(&worker->task_sequence, memory_order_relaxed);
    uint64_t run_length = (sequence - worker->sequence_at_wait) / LFX_ONE_TASK;
    lfx_caller_delay(
        &worker->caller, &worker->pacer,
        (lfx_wait_start){.is_worker = true, .run_length = run_length, .deadline = LFX_NEVER});
    worker->sequence_at_wait = sequence;

    bool found = wait_on_queue(worker, &waiter, item);
    lfx_count_as_busy(worker);
    set_waiting(worker, false);
    lfx_waiter_end(&waiter);
    if (found)
        lfx_after_poll(pool, worker);
    return found;
}
