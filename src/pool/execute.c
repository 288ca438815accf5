/*
 * Submitting: a new core worker, else the queue, else a new extra worker, else the policy.
 *
 * Java offers, checks the state again and removes the task if the pool has shut down meanwhile. A
 * lock-free queue cannot remove, so here "read the state, offer" is one RCU read section, and
 * shutdown seals the queue only after a grace period. Nothing else happens inside that section.
 * A submitter with a lease needs none of this; see leasing.h.
 */
#include "pool/leasing.h"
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

static lfx_status timed_offer(lfx_pool *pool, lfx_caller *caller, lfx_sample *sample, int64_t key)
{
    lfx_stopwatch watch = lfx_stopwatch_start(sample->submitter);
    lfx_item item = lfx_item_of_sample(sample);
    lfx_status status = lfx_offer_leased(pool, caller->leases, item)
                            ? LFX_OK
                            : lfx_port_offer(&caller->port, item, key);
    if (status == LFX_OK)
        lfx_sample_queued(sample, watch, lfx_clock_ns(), 1);
    return status;
}

static LFX_INLINE lfx_status offer(lfx_pool *pool, lfx_caller *caller, int workers, bool had_core,
                                   lfx_item item, int64_t key, lfx_sample *sample)
{
    lfx_rcu_enter();
    lfx_status status = LFX_UNLIKELY(!accepts_offers(pool, workers)) ? NEEDS_ADMIT
                        : sample ? timed_offer(pool, caller, sample, key)
                                 : lfx_port_offer(&caller->port, item, key);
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

static LFX_INLINE lfx_status admit(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key,
                                   int most_workers, lfx_sample *sample)
{
    lfx_status status = lfx_add_worker(pool, atomic_load(&pool->core_workers), item);
    if (is_final(status))
        return status;
    status = offer(pool, caller, 0, status == LFX_FULL, item, key, sample);
    return status == LFX_FULL ? admit_after_full(pool, item, most_workers) : status;
}

static LFX_NOINLINE lfx_status admit_sample(lfx_pool *pool, lfx_caller *caller, int64_t key,
                                            int most_workers)
{
    lfx_sample *sample = caller->tracer.pending;
    caller->tracer.pending = NULL; /* a thread factory may submit the same task again */
    sample->due = pool->order == LFX_ORDER_DELAY ? key : 0;
    lfx_stopwatch attempt = lfx_stopwatch_start(sample->submitter);
    lfx_status status = admit(pool, caller, lfx_item_of_sample(sample), key, most_workers, sample);
    if (status != LFX_OK)
        caller->tracer.pending = sample;
    else if (!LFX_PEEK(&sample->queued)) /* it went to a new worker, with no offer */
        lfx_sample_queued(sample, attempt, attempt.began, 0);
    return status;
}

lfx_status lfx_admit_within(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key,
                            int most_workers)
{
    /* Policies see the task as it was submitted, and one that blocks brings it back here. */
    if (LFX_TRACED(caller->tracer.pending) && caller->tracer.pending->item.fn == item.fn &&
        caller->tracer.pending->item.arg == item.arg)
        return admit_sample(pool, caller, key, most_workers);
    return admit(pool, caller, item, key, most_workers, NULL);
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

/* Counts a submit towards the next sample. Returns `caller` if this task is it, and else NULL. */
static LFX_INLINE lfx_caller *begin_sample(lfx_caller *caller, lfx_item item)
{
    if (!LFX_TRACED(caller->tracer.track) || caller->tracer.pending)
        return NULL;
    lfx_tracer *tracer = &caller->tracer;
    if (tracer->submits.countdown > 1) {
        tracer->submits.countdown--;
        return NULL;
    }
    tracer->pending = lfx_sample_begin(tracer->track, &tracer->submits, item);
    return tracer->pending ? caller : NULL;
}

static LFX_INLINE void end_sample(lfx_caller *const *caller)
{
    if (*caller) {
        (*caller)->tracer.pending = NULL;
        lfx_track_note_depth((*caller)->tracer.track, lfx_port_size(&(*caller)->port));
    }
}

#define MAYBE_SAMPLING(caller, item)                                                               \
    __attribute__((cleanup(end_sample), unused)) lfx_caller *const sampling =                      \
        begin_sample(caller, item)

static LFX_NOINLINE lfx_status execute_slowly(lfx_pool *pool, lfx_caller *caller, lfx_item item)
{
    MAYBE_SAMPLING(caller, item);
    return execute_rest(pool, caller, item, NEEDS_ADMIT);
}

/* Whether a pool that detours can take this task by a plain offer after all. If so, it counts. */
static LFX_INLINE bool passes_unsampled(const lfx_pool *pool, lfx_caller *caller)
{
    if (LFX_UNLIKELY(pool->keyed || caller->tracer.submits.countdown == 1))
        return false;
    caller->tracer.submits.countdown--;
    return true;
}

static LFX_INLINE bool submit_leased(lfx_pool *pool, lfx_caller *caller, lfx_leases *leases,
                                     lfx_item item)
{
    if (!lfx_offer_leased(pool, leases, item))
        return false;
    caller->run_length++; /* the pool may be gone by now, but the record is this thread's */
    return true;
}

static LFX_NOINLINE lfx_status execute(lfx_pool *pool, lfx_fn fn, void *arg, lfx_caller *caller)
{
    lfx_item item = {fn, arg};
    LFX_SUBMITTING(caller);
    if (LFX_UNLIKELY(pool->detours) && !passes_unsampled(pool, caller))
        return execute_slowly(pool, caller, item);
    lfx_status status = offer(pool, caller, atomic_load(&pool->core_workers), true, item, 0, NULL);
    if (LFX_UNLIKELY(status != LFX_OK))
        return execute_rest(pool, caller, item, status);
    if (lfx_gate_is_in_the_way(&caller->leases->offers, &pool->idle, &caller->gated_offers))
        lfx_open_gate_for_offers(pool);
    return LFX_OK;
}

/* `caller` is the recent one. */
static LFX_INLINE lfx_status lease_or_execute(lfx_pool *pool, lfx_caller *caller, lfx_item item)
{
    if (LFX_LIKELY(submit_leased(pool, caller, lfx_self.recent_leases, item)))
        return LFX_OK;
    /* With a timeline, a leased submit must also count towards the next sample. */
    int64_t *countdown = &caller->tracer.submits.countdown;
    if (!pool->detours || *countdown == 1 || !submit_leased(pool, caller, caller->leases, item))
        return execute(pool, item.fn, item.arg, caller);
    --*countdown;
    return LFX_OK;
}

static LFX_NOINLINE lfx_status execute_after_lookup(lfx_pool *pool, lfx_item item)
{
    lfx_caller *caller;
    lfx_status status = item.fn ? lfx_caller_find(pool, &caller) : LFX_INVALID;
    return status == LFX_OK ? lease_or_execute(pool, caller, item) : status;
}

lfx_status lfx_execute(lfx_pool *pool, lfx_fn fn, void *arg)
{
    lfx_caller *caller = LFX_LIKELY(pool && fn) ? lfx_caller_recent(pool) : NULL;
    if (LFX_UNLIKELY(!caller))
        return execute_after_lookup(pool, (lfx_item){fn, arg});
    return lease_or_execute(pool, caller, (lfx_item){fn, arg});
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
    MAYBE_SAMPLING(caller, item);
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

/* lfx_port_offer_bulk for a thread with a track. The chunk that holds the next sample is timed. */
static LFX_NOINLINE size_t offer_bulk_traced(lfx_caller *caller, const lfx_item *items,
                                             size_t count)
{
    lfx_tracer *tracer = &caller->tracer;
    size_t chosen = (size_t)tracer->submits.countdown - 1;
    if (chosen >= count) {
        size_t taken = lfx_port_offer_bulk(&caller->port, items, count);
        tracer->submits.countdown -= (int64_t)taken;
        return taken;
    }
    lfx_item copy[LONGEST_CHUNK];
    memcpy(copy, items, count * sizeof *items);
    lfx_sampler before = tracer->submits;
    int64_t counted = LFX_PEEK(&tracer->track->submitted);
    lfx_sample *sample = lfx_sample_begin(tracer->track, &tracer->submits, items[chosen]);
    if (sample)
        copy[chosen] = lfx_item_of_sample(sample);
    lfx_stopwatch watch = lfx_stopwatch_start(tracer->track);
    size_t taken = lfx_port_offer_bulk(&caller->port, copy, count);
    int64_t now = lfx_clock_ns();
    if (taken <= chosen) { /* the chosen task's turn is still to come */
        tracer->submits = before;
        tracer->submits.countdown -= (int64_t)taken;
        LFX_POKE(&tracer->track->submitted, counted);
        if (sample)
            tracer->track->unused = sample;
    } else if (LFX_PEEK(&tracer->track->submitted) != counted) {
        /* The rest of the chunk counts too, or the sample would stand for too few. */
        int64_t rest = (int64_t)(taken - chosen - 1);
        lfx_raise(&tracer->track->submitted, rest);
        if (sample) {
            sample->weight += rest;
            lfx_sample_queued(sample, watch, now, taken);
        }
    }
    return taken;
}

/* Queues as many leading items as fit, in one read section and with one wake-up decision. */
static size_t offer_chunk(lfx_pool *pool, lfx_caller *caller, const lfx_item *items, size_t count)
{
    size_t valid = 0;
    while (valid < count && valid < LONGEST_CHUNK && items[valid].fn)
        valid++;
    /* With no worker yet, the first task must start one before the next can find the queue full. */
    int core = atomic_load(&pool->core_workers);
    lfx_rcu_enter();
    size_t taken = 0;
    if (valid && accepts_offers(pool, core ? core : 1))
        taken = !LFX_TRACED(caller->tracer.track) ? lfx_port_offer_bulk(&caller->port, items, valid)
                                                  : offer_bulk_traced(caller, items, valid);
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
                status = items[done].fn ? execute_slowly(pool, caller, items[done]) : LFX_INVALID;
                taken = status == LFX_OK;
            }
            done += taken;
        }
    }
    if (accepted)
        *accepted = done;
    return status;
}
