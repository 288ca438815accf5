/* Starting a worker: counting it, numbering it and listing it. thread.c makes its thread. */
#include "pool/worker.h"

#include "sync/point.h"

#include <time.h>

bool lfx_reserve_worker(lfx_pool *pool, int limit, bool with_task)
{
    lfx_state last_allowed = with_task ? LFX_RUNNING : LFX_SHUTDOWN;
    uint32_t word = atomic_load(&pool->word);
    do {
        if (lfx_is_past(word, last_allowed) || lfx_workers_in(word) >= limit)
            return false;
    } while (!atomic_compare_exchange_weak(&pool->word, &word, lfx_with_worker_added(word)));
    return true;
}

static lfx_status create_thread_with_id(lfx_pool *pool, lfx_worker *worker)
{
    pthread_mutex_lock(&pool->lock);
    bool has_id = lfx_id_take(&pool->worker_ids, &worker->id);
    pthread_mutex_unlock(&pool->lock);
    if (!has_id)
        return LFX_NO_MEMORY;
    lfx_status status = lfx_create_worker_thread(worker);
    if (status != LFX_OK) {
        pthread_mutex_lock(&pool->lock);
        LFX_INVARIANT(lfx_id_is_taken(&pool->worker_ids, worker->id));
        lfx_id_release(&pool->worker_ids, worker->id);
        pthread_mutex_unlock(&pool->lock);
    }
    return status;
}

static void list_and_release(lfx_pool *pool, lfx_worker *worker)
{
    LFX_POINT("start.listing");
    pthread_mutex_lock(&pool->lock);
    worker->link = &pool->workers;
    worker->next = pool->workers;
    if (pool->workers)
        pool->workers->link = &worker->next;
    pool->workers = worker;
    int listed = ++pool->listed - pool->leaving;
    if (listed > pool->largest)
        pool->largest = listed;
    pool->threads++;
    pool->threads_started++;
    lfx_check_worker_counts(pool);
    pthread_mutex_unlock(&pool->lock);
    lfx_parker_deliver(&worker->parker);
    /* The other worker may have outstayed its keep-alive for a task not yet due. Now it can go. */
    if (listed == 2 && pool->order == LFX_ORDER_DELAY)
        lfx_eventcount_wake_all(&pool->idle);
}

/*
 * A worker leaves the count a moment before it gives up its port. If the queue has no other for its
 * successor, that moment is waited out: it holds no task or callback.
 */
static lfx_status attach_worker(lfx_pool *pool, lfx_worker *worker)
{
    int ports = atomic_load(&pool->worker_ports);
    do {
        while (ports >= pool->worker_ports_limit) {
            LFX_POINT("start.awaiting_port");
            /* A real-time thread that only yielded would keep the worker off its CPU. */
            nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
            ports = atomic_load(&pool->worker_ports);
        }
    } while (!atomic_compare_exchange_strong(&pool->worker_ports, &ports, ports + 1));
    lfx_status status = lfx_caller_init(&worker->caller, pool);
    if (status != LFX_OK)
        atomic_fetch_sub(&pool->worker_ports, 1);
    return status;
}

void lfx_detach_worker(lfx_worker *worker)
{
    lfx_channel_detach(worker->pool->channel, &worker->caller.port);
    atomic_fetch_sub(&worker->pool->worker_ports, 1);
}

static lfx_status start_worker(lfx_pool *pool, lfx_item first)
{
    lfx_worker *worker = lfx_alloc_lines(sizeof *worker);
    if (!worker)
        return LFX_NO_MEMORY;
    worker->pool = pool;
    worker->counted = true;
    worker->delivered = first;
    atomic_init(&worker->task_sequence, first.fn ? LFX_HOLDS_TASK : 0);
    lfx_pacer_init(&worker->pacer, pool->pacing);

    lfx_status status = attach_worker(pool, worker);
    if (status == LFX_OK) {
        status = create_thread_with_id(pool, worker);
        if (status == LFX_OK) {
            list_and_release(pool, worker);
            return LFX_OK;
        }
        lfx_detach_worker(worker);
    }
    free(worker);
    return status;
}

lfx_status lfx_start_reserved_worker(lfx_pool *pool, lfx_item first)
{
    lfx_step_out_of_line(pool); /* a thread factory may take long, or itself submit and block */
    LFX_POINT("start.reserved");
    lfx_status status = start_worker(pool, first);
    if (status != LFX_OK) {
        pthread_mutex_lock(&pool->lock);
        pool->start_failures++;
        pool->last_start_failure = status;
        lfx_decrement_workers(pool);
        lfx_gate_close(&pool->idle.gate); /* the next task may need a new worker */
        lfx_check_worker_counts(pool);
        pthread_mutex_unlock(&pool->lock);
        lfx_wake_termination_waiters(pool);
        lfx_try_terminate(pool);
    }
    return status;
}

lfx_status lfx_add_worker(lfx_pool *pool, int limit, lfx_item first)
{
    return lfx_reserve_worker(pool, limit, first.fn != NULL)
               ? lfx_start_reserved_worker(pool, first)
               : LFX_FULL;
}

void lfx_join_worker(lfx_worker *worker)
{
    if (worker)
        pthread_join(worker->thread, NULL);
    free(worker);
}
