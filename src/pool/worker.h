/* Workers: starting (start.c, thread.c), running and ending (worker.c), and idling (idle.c). */
#ifndef LFX_WORKER_H
#define LFX_WORKER_H

#include "pool/caller.h"

enum { LFX_HOLDS_TASK = 1, LFX_ONE_TASK = 2 }; /* the fields of `task_sequence` */

struct lfx_worker {
    lfx_caller caller; /* for its own polls, and for what its tasks submit */
    lfx_pool *pool;
    /* Tasks completed, and a flag while it holds one. Only the worker writes it. */
    _Atomic uint64_t task_sequence;
    _Atomic bool waiting;
    bool counted;              /* still part of the state word's count */
    bool counted_idle;         /* in the pool's `idle_workers` */
    uint64_t sequence_at_wait; /* tells how long its last run of tasks was */
    lfx_pacer pacer;

    alignas(LFX_LINE) lfx_parker parker;
    lfx_receiver receiver;
    lfx_item delivered;        /* the first task, and each task from a handoff */
    _Atomic int deliverer_cpu; /* relaxed: it only tunes the next spin */

    /* Start-up, and the pool's bookkeeping. */
    alignas(LFX_LINE) bool start_cancelled;
    bool cpu_mask_refused;
    char starter_name[16];
    sigset_t signal_mask;
    lfx_traits starter_traits; /* read only if there is a thread factory */
    pthread_t thread;
    uintptr_t stack_start; /* the address from which the depth of its stack is measured */
    unsigned id;           /* the number in its name, which also chooses its CPU */
    lfx_worker *next, **link;
};

static inline bool lfx_is_worker_of(const lfx_pool *pool)
{
    return lfx_self.worker && lfx_self.worker->pool == pool;
}

/* Raises the count if it is below `limit` and the state allows a worker, with or without a task. */
bool lfx_reserve_worker(lfx_pool *pool, int limit, bool with_task);

/* Starts the worker just reserved, or gives the reservation back. `first.fn` may be NULL. */
lfx_status lfx_start_reserved_worker(lfx_pool *pool, lfx_item first);

/* Both of the above; LFX_FULL if there was no reservation. Call it outside `pool->lock`. */
lfx_status lfx_add_worker(lfx_pool *pool, int limit, lfx_item first);

/* Makes and pins its thread, which waits for a delivery to the worker's parker. */
lfx_status lfx_create_worker_thread(lfx_worker *worker);

/* Waits for the worker's thread, if `worker` is not NULL, and frees it. */
void lfx_join_worker(lfx_worker *worker);
/* Gives up its port, which a successor may be waiting for. */
void lfx_detach_worker(lfx_worker *worker);

/* A worker thread's life, from the moment that it is listed. */
void lfx_worker_run(lfx_worker *worker);

/* Runs a task between the pool's hooks, for a worker that is waiting in another. */
void lfx_worker_run_item(lfx_pool *pool, lfx_item item);

/* The item that the worker's loop is running was no task of its own, and is not to be counted. */
void lfx_worker_discount_item(lfx_worker *worker);

/*
 * Frees the worker's id. Call it in the critical section that lowers the count: otherwise its
 * replacement could start first, and get a higher id and with that another CPU.
 */
void lfx_mark_leaving(lfx_worker *worker);

/* Waits for a task. False if the worker should end, in which case it is no longer counted. */
bool lfx_wait_for_task(lfx_worker *worker, lfx_item *item);

/* When the next task of a delay queue is due; LFX_NEVER on any other. */
int64_t lfx_next_due(const lfx_worker *worker);

/* Makes the worker a receiver of a handoff, and tells a blocked submitter. */
void lfx_enlist(lfx_worker *worker, lfx_receiver *receiver);

/*
 * Call at each step of a wait for a task. Workers that hold children then offer them. The count is
 * a hint, and so relaxed. The flag is seq_cst: a worker that misses it is asleep or enlisted for
 * the first group to find.
 */
static inline void lfx_count_as_idle(lfx_worker *worker)
{
    if (!worker->counted_idle && atomic_load(&worker->pool->has_groups)) {
        worker->counted_idle = true;
        atomic_fetch_add_explicit(&worker->pool->idle_workers, 1, memory_order_relaxed);
    }
}

static inline void lfx_count_as_busy(lfx_worker *worker)
{
    if (worker->counted_idle) {
        worker->counted_idle = false;
        atomic_fetch_sub_explicit(&worker->pool->idle_workers, 1, memory_order_relaxed);
    }
}

/* Wakes another worker if none is searching and the queue holds more. */
void lfx_pass_on_wakeup(lfx_worker *worker);

/* After a worker's successful poll: wakes a blocked submitter, and a worker if tasks remain. */
static LFX_INLINE void lfx_after_poll(lfx_pool *pool, lfx_worker *worker)
{
    /* Pairs with lfx_eventcount_prepare_wait: it sees our poll, or we see it asleep. */
    if (pool->fence_after_poll)
        lfx_full_fence();
    lfx_eventcount_notify(&pool->room);
    if (LFX_UNLIKELY(lfx_eventcount_needs_wake(&pool->idle)))
        lfx_pass_on_wakeup(worker);
}

#endif
