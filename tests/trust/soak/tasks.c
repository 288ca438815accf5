/* The soak's tasks, the callbacks that record their fates, and the ways of submitting them. */
#include "round.h"

#include "sync/cpu.h"

enum { ERROR_CODE = 7, LONGEST_BULK = 12 };

/* Tasks can also run in place, by the caller-runs policy or when shutdown_now hands them back. */
_Thread_local bool on_worker;
_Thread_local bool dying;
static _Thread_local int depth;

/* Relaxed, so that the ledger orders nothing and hides no race from ThreadSanitizer. */
static void increment(atomic_int *counter)
{
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
}

int fates_of(entry *task)
{
    return atomic_load(&task->runs) + atomic_load(&task->drops) + atomic_load(&task->returns);
}

void end_this_worker(soak_round *round)
{
    if (!on_worker)
        return;
    dying = true;
    increment(&round->deaths);
    pthread_exit(NULL);
}

static void note_status(entry *task, lfx_status status)
{
    task->accepted = status == LFX_OK;
    REQUIRE(status == LFX_OK || status == LFX_REJECTED || status == LFX_TIMEOUT ||
            (status == LFX_WOULD_DEADLOCK && on_worker) ||
            (status == LFX_NO_MEMORY && task->round->injects_faults));
}

static void run_task(void *arg);

static void spawn_child(entry *task)
{
    task->child->prepared = true;
    depth++;
    note_status(task->child, lfx_execute(task->round->pool, run_task, task->child));
    depth--;
}

static void check_order(entry *task)
{
    soak_round *round = task->round;
    if (round->in_order && on_worker && depth == 0 && task->submitter >= 0) {
        entry **last = &round->last_started[task->submitter];
        REQUIRE(!*last || *last < task);
        *last = task;
    }
}

static void run_task(void *arg)
{
    entry *task = arg;
    soak_round *round = task->round;
    REQUIRE(task->prepared);
    check_order(task);
    task->answered = true;
    if (task->action == SPAWNS)
        spawn_child(task);
    increment(&task->runs);
    if (task->action == WORKS) {
        lfx_cpu_relax_for(40);
    } else if (task->action == SLEEPS) {
        lfx_status status = lfx_sleep(100 * MICROSECOND);
        REQUIRE(status == LFX_OK || (status == LFX_INTERRUPTED && lfx_interrupted()));
    } else if (task->action == SHUTS_DOWN) {
        atomic_store_explicit(&round->shutdown_began, true, memory_order_relaxed);
        REQUIRE(lfx_shutdown(round->pool) == LFX_OK);
        REQUIRE(lfx_await_termination(round->pool, LFX_FOREVER) == LFX_WOULD_DEADLOCK);
    } else if (task->action == DIES) {
        end_this_worker(round);
    } else if (task->action == FORKS) {
        run_scope(round, round->seed + (uint64_t)(task - round->ledger));
    }
}

static int call_task(void *arg, void **value)
{
    run_task(arg);
    *value = arg;
    return ((entry *)arg)->action == FAILS ? ERROR_CODE : 0;
}

static void before_task(lfx_task task, void *context)
{
    (void)task;
    increment(&((soak_round *)context)->hooks_before);
}

static void after_task(lfx_task task, bool worker_died, void *context)
{
    (void)task;
    REQUIRE(!worker_died || dying);
    increment(&((soak_round *)context)->hooks_after);
}

static void on_drop(lfx_task task, void *context)
{
    (void)context;
    entry *dropped = task.arg;
    REQUIRE(dropped->prepared);
    REQUIRE(!task.future || lfx_future_poll(task.future, NULL) == LFX_CANCELLED);
    increment(&dropped->drops);
}

void receive_returned(lfx_task task, void *context)
{
    entry *returned = task.arg;
    REQUIRE(returned->prepared);
    if (returned->action != FAILS || ONE_IN((uint64_t *)context, 2)) {
        lfx_task_drop(task);
        increment(&returned->returns);
    } else if (lfx_task_run(task) == LFX_CANCELLED) {
        increment(&returned->returns);
    }
}

static void on_shutdown(lfx_pool *pool, void *context)
{
    REQUIRE(lfx_pool_stats(pool).state < LFX_TIDYING);
    increment(&((soak_round *)context)->shutdown_hooks);
}

static void on_terminated(lfx_pool *pool, void *context)
{
    lfx_stats stats = lfx_pool_stats(pool);
    REQUIRE(stats.state == LFX_TIDYING && stats.workers == 0 && stats.queued == 0);
    increment(&((soak_round *)context)->termination_hooks);
}

static int64_t key_of(lfx_task task, void *context)
{
    bool timed = ((soak_round *)context)->config.queue->order == LFX_ORDER_DELAY;
    return ((entry *)task.arg)->key + (timed ? lfx_now_ns() : 0);
}

static void *(*_Atomic worker_body)(void *);

static void *mark_worker(void *arg)
{
    on_worker = true;
    return atomic_load_explicit(&worker_body, memory_order_relaxed)(arg);
}

static int start_worker(pthread_t *thread, pthread_attr_t *attr, void *(*body)(void *), void *arg,
                        void *context)
{
    (void)context;
    /* Relaxed: it is always the same function, and creating the thread publishes it. */
    atomic_store_explicit(&worker_body, body, memory_order_relaxed);
    return pthread_create(thread, attr, mark_worker, arg);
}

void install_callbacks(lfx_pool_config *config)
{
    config->key = key_of;
    config->before_task = before_task;
    config->after_task = after_task;
    config->on_drop = on_drop;
    config->on_shutdown = on_shutdown;
    config->on_terminated = on_terminated;
    config->thread_factory = start_worker;
}

static void check_outcome(entry *task, int64_t timeout_ns)
{
    void *value = NULL;
    lfx_status outcome = lfx_future_get(task->future, timeout_ns, &value);
    int error = lfx_future_error(task->future);
    if (task->cancelled)
        REQUIRE(outcome == LFX_CANCELLED);
    else if (outcome == LFX_OK)
        REQUIRE(task->answered && value == task && task->action != FAILS);
    else if (outcome == LFX_FAILED)
        REQUIRE(task->answered &&
                (task->action == FAILS ? error == ERROR_CODE
                                       : error == LFX_ERROR_THREAD_DIED &&
                                             (task->action == DIES || task->action == FORKS)));
    else
        REQUIRE(outcome == LFX_CANCELLED || (outcome == LFX_TIMEOUT && timeout_ns < PATIENCE));
}

static void submit_future(entry *task, uint64_t *random)
{
    soak_round *round = task->round;
    note_status(task, lfx_submit(round->pool, call_task, task, &task->future));
    REQUIRE(task->accepted == (task->future != NULL));
    if (!task->accepted)
        return;
    if (ONE_IN(random, 4))
        task->cancelled = lfx_future_cancel(task->future, ONE_IN(random, 2));
    /* Without a worker to be had, a queued task may wait until the pool is destroyed. */
    if (ONE_IN(random, 3))
        check_outcome(task,
                      round->injects_faults || ONE_IN(random, 3) ? 20 * MICROSECOND : PATIENCE);
    if (ONE_IN(random, 2)) {
        lfx_future_release(task->future);
        task->future = NULL;
    }
}

static size_t submit_bulk(entry *first, size_t count)
{
    lfx_item items[LONGEST_BULK];
    for (size_t i = 0; i < count; i++) {
        first[i].prepared = true;
        items[i] = (lfx_item){run_task, &first[i]};
    }
    size_t accepted;
    lfx_status status = lfx_execute_bulk(first->round->pool, items, count, &accepted);
    REQUIRE((status == LFX_OK) == (accepted == count));
    for (size_t i = 0; i < count; i++)
        note_status(&first[i], i < accepted ? LFX_OK : status);
    return count;
}

static size_t submit_some(entry *task, size_t left, uint64_t *random)
{
    static const int64_t timeouts[] = {0, 30 * MICROSECOND, LFX_FOREVER};
    lfx_pool *pool = task->round->pool;
    task->prepared = true;
    uint64_t way = random_below(random, 16);
    if (way == 0)
        return submit_bulk(task,
                           1 + random_below(random, left < LONGEST_BULK ? left : LONGEST_BULK));
    if (way < 5)
        submit_future(task, random);
    else if (way < 8)
        note_status(task, lfx_try_execute(pool, run_task, task, timeouts[way - 5]));
    else
        note_status(task, lfx_execute(pool, run_task, task));
    return 1;
}

void submit_share(soak_round *round, int submitter)
{
    uint64_t random = round->seed * MOST_SUBMITTERS + (uint64_t)submitter;
    size_t count = (size_t)round->tasks_each;
    entry *share = round->ledger + (size_t)submitter * count;
    for (size_t done = 0; done < count;) {
        size_t taken = submit_some(share + done, count - done, &random);
        done += taken;
        atomic_fetch_add_explicit(&round->submitted, (int)taken, memory_order_relaxed);
        if (round->forks && ONE_IN(&random, 12))
            run_scope(round, random_below(&random, UINT64_MAX));
        /* Gaps let workers fall asleep and retire. */
        if (ONE_IN(&random, 48))
            nap((int64_t)random_below(&random, 150 * MICROSECOND));
    }
}
