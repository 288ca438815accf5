/* A worker's task loop, and its end. */
#include "pool/worker.h"

#include "pool/group/forker.h"
#include "pool/leasing.h"
#include "pool/task.h"
#include "sync/point.h"

/* Release pairs with the load in stats.c: whoever sees a task counted also sees what it did. */
static LFX_INLINE void set_task_sequence(lfx_worker *worker, uint64_t sequence)
{
    atomic_store_explicit(&worker->task_sequence, sequence, memory_order_release);
}

typedef struct hooked_task {
    lfx_pool *pool;
    lfx_task task;
    enum { BEFORE, RUNNING, AFTER } step;
} hooked_task;

/* Also runs as the thread unwinds from pthread_exit, in which case `step` says where it was. */
static void finish_hooked(hooked_task *hooked)
{
    const lfx_pool_config *config = &hooked->pool->config;
    if (hooked->step == BEFORE)
        lfx_task_discard(hooked->pool, hooked->task);
    else if (hooked->step == RUNNING && config->after_task)
        config->after_task(hooked->task, true, config->context);
    lfx_future_release(hooked->task.future);
}

static LFX_NOINLINE void run_hooked(lfx_pool *pool, lfx_item item)
{
    const lfx_pool_config *config = &pool->config;
    __attribute__((cleanup(finish_hooked))) hooked_task hooked = {pool, lfx_task_of(item), BEFORE};
    lfx_future_retain(hooked.task.future);
    if (config->before_task)
        config->before_task(hooked.task, config->context);
    hooked.step = RUNNING;
    item.fn(item.arg);
    hooked.step = AFTER;
    if (config->after_task)
        config->after_task(hooked.task, false, config->context);
}

void lfx_worker_run_item(lfx_pool *pool, lfx_item item)
{
    lfx_sample *sample = lfx_restore_item(pool, &item);
    if (sample)
        lfx_sample_start(sample, lfx_self.worker->caller.tracer.track);
    if (pool->config.before_task || pool->config.after_task)
        run_hooked(pool, item);
    else
        item.fn(item.arg);
    if (sample)
        lfx_sample_end(sample);
}

void lfx_worker_discount_item(lfx_worker *worker)
{
    set_task_sequence(worker, LFX_RELAXED(&worker->task_sequence) - LFX_HOLDS_TASK);
}

/* Returns the new sequence. */
static LFX_INLINE uint64_t run_task(lfx_worker *worker, lfx_pool *pool, lfx_item item,
                                    uint64_t sequence, bool hooked, bool sampled)
{
    set_task_sequence(worker, sequence + LFX_HOLDS_TASK);
    if (LFX_UNLIKELY(sampled))
        lfx_worker_run_item(pool, item);
    else if (hooked && item.fn != lfx_run_offer)
        run_hooked(pool, item);
    else
        item.fn(item.arg);
    /* Rounded up to a whole task, unless the item has discounted itself. */
    sequence = (LFX_RELAXED(&worker->task_sequence) + LFX_HOLDS_TASK) & -(uint64_t)LFX_ONE_TASK;
    set_task_sequence(worker, sequence);
    return sequence;
}

static LFX_INLINE bool may_stay(lfx_pool *pool)
{
    uint32_t word = atomic_load(&pool->word);
    return lfx_running_with_at_most(word, atomic_load(&pool->max_workers));
}

static LFX_INLINE lfx_item poll_queue(lfx_worker *worker)
{
    lfx_pool *pool = worker->pool;
    lfx_caller *caller = &worker->caller;
    lfx_item item;
    if (!lfx_port_poll(&caller->port, &item))
        return (lfx_item){0};
    lfx_after_poll(pool, worker);
    if (lfx_gate_is_in_the_way(&caller->leases->polls, &pool->room, &caller->gated_polls))
        lfx_open_gate_for_polls(pool);
    return item;
}

/* The next task, with no wait, or a NULL `fn`. It is returned by value, to stay in registers. */
static LFX_INLINE lfx_item next_task(lfx_pool *pool, lfx_worker *worker, lfx_leases *leases)
{
    lfx_item item;
    if (LFX_UNLIKELY(!may_stay(pool)))
        return (lfx_item){0};
    return LFX_LIKELY(lfx_poll_leased(pool, leases, &item)) ? item : poll_queue(worker);
}

static LFX_NOINLINE lfx_item await_task(lfx_worker *worker)
{
    lfx_item item;
    return lfx_wait_for_task(worker, &item) ? item : (lfx_item){0};
}

static LFX_INLINE void run_tasks(lfx_worker *worker, bool hooked)
{
    lfx_pool *pool = worker->pool;
    lfx_leases *leases = worker->caller.leases;
    uint64_t sequence = 0;
    lfx_item item = worker->delivered;
    while (LFX_LIKELY(item.fn) || (item = await_task(worker)).fn) {
        sequence = run_task(worker, pool, item, sequence, hooked, false);
        item = next_task(pool, worker, leases);
    }
}

static LFX_NOINLINE lfx_item await_task_traced(lfx_worker *worker)
{
    const lfx_tracer *tracer = &worker->caller.tracer;
    lfx_trace(tracer, LFX_IS_SPINNING);
    if (tracer->track && tracer->track->saw_backlog) /* or the depth would seem to stay */
        lfx_track_note_depth(tracer->track, lfx_port_size(&worker->caller.port));
    lfx_item item = await_task(worker);
    lfx_trace(tracer, LFX_IS_RUNNING);
    return item;
}

/* One turn of the loop, with its task and its poll timed. Returns what next_task would. */
static LFX_NOINLINE lfx_item take_timed_turn(lfx_worker *worker, lfx_item item, uint64_t sequence,
                                             bool hooked, int64_t weight)
{
    lfx_pool *pool = worker->pool;
    lfx_track *track = worker->caller.tracer.track;
    bool sampled = lfx_is_sampled(pool->config.timeline, item);
    lfx_stopwatch task = lfx_stopwatch_start(track);
    run_task(worker, pool, item, sequence, hooked, sampled);
    int64_t ended = lfx_clock_ns();
    lfx_stopwatch_add(task, ended, track, &track->tasks, weight, 1);
    if (!may_stay(pool))
        return (lfx_item){0};
    lfx_stopwatch poll = lfx_stopwatch_start(track);
    bool found = lfx_poll_leased(pool, worker->caller.leases, &item) ||
                 lfx_port_poll(&worker->caller.port, &item);
    lfx_stopwatch_add(poll, lfx_clock_ns(), track, &track->polls, weight, 1);
    lfx_track_note_depth(track, lfx_port_size(&worker->caller.port));
    if (!found)
        return (lfx_item){0};
    lfx_after_poll(pool, worker);
    return item;
}

/* run_tasks for a pool with a timeline. Most turns add only a count and a comparison. */
static LFX_INLINE void run_tasks_traced(lfx_worker *worker, bool hooked)
{
    lfx_pool *pool = worker->pool;
    lfx_leases *leases = worker->caller.leases;
    const lfx_timeline *timeline = pool->config.timeline;
    lfx_track *track = worker->caller.tracer.track;
    int64_t countdown = track ? 1 : INT64_MAX;
    uint64_t sequence = 0;
    lfx_item item = worker->delivered;
    while (LFX_LIKELY(item.fn) || (item = await_task_traced(worker)).fn) {
        int64_t weight = 0;
        if (LFX_UNLIKELY(--countdown == 0)) {
            weight = lfx_sampler_choose(&track->turns, track);
            countdown = track->turns.countdown;
        }
        if (LFX_UNLIKELY(weight)) {
            item = take_timed_turn(worker, item, sequence, hooked, weight);
            sequence = LFX_RELAXED(&worker->task_sequence);
        } else {
            sequence =
                run_task(worker, pool, item, sequence, hooked, lfx_is_sampled(timeline, item));
            item = next_task(pool, worker, leases);
        }
    }
}

static LFX_NOINLINE void run_with_timeline(lfx_worker *worker, bool hooked)
{
    lfx_trace_open(&worker->caller.tracer, worker->pool, true);
    if (hooked)
        run_tasks_traced(worker, true);
    else
        run_tasks_traced(worker, false);
}

void lfx_mark_leaving(lfx_worker *worker)
{
    LFX_INVARIANT(worker->counted);
    LFX_INVARIANT(lfx_id_is_taken(&worker->pool->worker_ids, worker->id));
    lfx_gate_close(&worker->pool->idle.gate); /* the next task may need a new worker */
    worker->counted = false;
    worker->pool->leaving++;
    lfx_id_release(&worker->pool->worker_ids, worker->id);
    lfx_check_worker_counts(worker->pool);
}

/* How many workers the pool should have now that one has gone. */
static int workers_wanted(lfx_pool *pool, bool died)
{
    bool work_remains = lfx_work_remains(pool, &pool->port);
    if (!lfx_is_running(atomic_load(&pool->word)) && !work_remains)
        return 0;
    if (died)
        return atomic_load(&pool->max_workers);
    /* A task that came as a core worker timed out was queued for it, and the rest may be busy. */
    bool core_wanted = !atomic_load(&pool->core_timeout) || lfx_work_is_due(pool, &pool->port);
    int core = core_wanted ? atomic_load(&pool->core_workers) : 0;
    return core == 0 && work_remains ? 1 : core;
}

/* True if it reserved a replacement. One critical section, so no setting changes half way. */
static bool unlist(lfx_pool *pool, lfx_worker *worker)
{
    bool died = worker->counted;
    pthread_mutex_lock(&pool->lock);
    if (died) {
        lfx_decrement_workers(pool);
        lfx_mark_leaving(worker);
    }
    LFX_INVARIANT(*worker->link == worker);
    *worker->link = worker->next;
    if (worker->next)
        worker->next->link = worker->link;
    pool->listed--;
    pool->leaving--;
    lfx_check_worker_counts(pool);
    /* Rounded up, so that a task which ended the thread counts too. */
    pool->completed += (atomic_load(&worker->task_sequence) + LFX_HOLDS_TASK) / LFX_ONE_TASK;
    /* Pairs with the fence after an offer: we see its task, or it sees that we have gone. */
    lfx_full_fence();
    bool replace = lfx_reserve_worker(pool, workers_wanted(pool, died), false);
    pthread_mutex_unlock(&pool->lock);
    return replace;
}

/* Runs when the task loop returns, and as the thread unwinds from pthread_exit in a task. */
static void end_worker(lfx_worker *const *ending)
{
    lfx_worker *worker = *ending;
    lfx_pool *pool = worker->pool;
    LFX_POINT("worker.ending");
    lfx_pass_on_wakeup(worker);
    lfx_trace(&worker->caller.tracer, LFX_IS_GONE);
    lfx_self.worker = NULL;
    lfx_self.recent = NULL;
    lfx_forget_own_forker();
    lfx_forker_release(worker->caller.forker);
    lfx_detach_worker(worker);

    LFX_CALLING(pool);
    if (unlist(pool, worker))
        lfx_start_reserved_worker(pool, (lfx_item){0});
    /* Others may be asleep beside a sealed queue that we emptied, or blocked on `max_workers`. */
    if (!lfx_is_running(atomic_load(&pool->word)))
        lfx_eventcount_wake_all(&pool->idle);
    lfx_eventcount_notify(&pool->room);
    lfx_try_terminate(pool);
}

/* A thread cannot join itself, so each joins the one that ended before it, and destroy the last. */
static void join_previous_worker(lfx_worker *const *ending)
{
    lfx_pool *pool = (*ending)->pool;
    pthread_mutex_lock(&pool->lock);
    lfx_worker *previous = pool->ended;
    pool->ended = *ending;
    LFX_INVARIANT(pool->threads > 0);
    bool last = --pool->threads == 0;
    pthread_mutex_unlock(&pool->lock);
    if (last)
        lfx_wake_termination_waiters(pool);
    lfx_join_worker(previous);
}

void lfx_worker_run(lfx_worker *worker)
{
    __attribute__((cleanup(join_previous_worker), unused)) lfx_worker *const joinable = worker;
    __attribute__((cleanup(end_worker), unused)) lfx_worker *const listed = worker;
    lfx_self.worker = worker;
    worker->stack_start = (uintptr_t)__builtin_frame_address(0);
    /* Copies of the loop, so that a pool without hooks or a timeline does not test for them. */
    bool hooked = worker->pool->config.before_task || worker->pool->config.after_task;
    if (LFX_TRACED(worker->pool->config.timeline))
        run_with_timeline(worker, hooked);
    else if (hooked)
        run_tasks(worker, true);
    else
        run_tasks(worker, false);
}
