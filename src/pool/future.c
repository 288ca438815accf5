/* Futures. Each starts with two owners: the submitter's handle, and the task until it ends. */
#include "pool/group/offers.h"
#include "pool/interrupt.h"
#include "pool/task.h"
#include "sync/clock.h"
#include "sync/point.h"

#define PENDING LFX_TIMEOUT

/* On the stack of a thread that waits in lfx_future_get. */
typedef struct getter {
    lfx_parker *parker;
    struct getter *next, **link;
} getter;

struct lfx_future {
    lfx_callable fn;
    void *arg;
    int64_t deadline;
    _Atomic unsigned owners; /* in no invariant: a user who releases twice would break it */
    /* Written once, under `lock`. Release and acquire: it publishes `value` and `error`. */
    _Atomic lfx_status outcome;
    void *value;
    int error;

    /* Guards the two below. They point into stacks, whose threads unlink them under this lock. */
    pthread_mutex_t lock;
    lfx_running_future *runner;
    getter *getters;
};

static lfx_status outcome_of(lfx_future *future)
{
    return atomic_load_explicit(&future->outcome, memory_order_acquire);
}

void lfx_future_retain(lfx_future *future)
{
    if (future) /* Relaxed: the caller is already an owner. */
        atomic_fetch_add_explicit(&future->owners, 1, memory_order_relaxed);
}

void lfx_future_release(lfx_future *future)
{
    /* Each owner releases its last use, and the final one acquires them all before freeing. */
    if (future && atomic_fetch_sub_explicit(&future->owners, 1, memory_order_acq_rel) == 1) {
        pthread_mutex_destroy(&future->lock);
        free(future);
    }
}

/* The lock is held. False if there already is an outcome. */
static bool set_outcome(lfx_future *future, lfx_status outcome)
{
    LFX_INVARIANT(outcome == LFX_OK || outcome == LFX_FAILED || outcome == LFX_CANCELLED);
    if (outcome_of(future) != PENDING)
        return false;
    atomic_store_explicit(&future->outcome, outcome, memory_order_release);
    for (getter *waiting = future->getters; waiting; waiting = waiting->next)
        lfx_parker_unpark(waiting->parker);
    return true;
}

bool lfx_future_cancel(lfx_future *future, bool interrupt)
{
    if (!future)
        return false;
    pthread_mutex_lock(&future->lock);
    bool cancelled = set_outcome(future, LFX_CANCELLED);
    if (cancelled && interrupt && future->runner) {
        atomic_store(&future->runner->interrupted, true);
        lfx_parker_unpark(future->runner->parker);
    }
    pthread_mutex_unlock(&future->lock);
    return cancelled;
}

lfx_status lfx_future_poll(lfx_future *future, void **value)
{
    if (!future)
        return LFX_INVALID;
    lfx_status outcome = outcome_of(future);
    if (outcome == LFX_OK && value)
        *value = future->value;
    return outcome;
}

int lfx_future_error(lfx_future *future)
{
    return future && outcome_of(future) == LFX_FAILED ? future->error : 0;
}

static void await_outcome(lfx_future *future, int64_t deadline)
{
    lfx_offer_all_held();
    pthread_mutex_lock(&future->lock);
    getter self = {lfx_own_parker(), future->getters, &future->getters};
    if (self.next)
        self.next->link = &self.next;
    future->getters = &self;
    pthread_mutex_unlock(&future->lock);
    for (;;) {
        uint32_t seen = lfx_parker_read(self.parker);
        if (outcome_of(future) != PENDING || lfx_interrupted() || lfx_deadline_passed(deadline))
            break;
        lfx_park_interruptibly(seen, deadline);
    }
    pthread_mutex_lock(&future->lock);
    LFX_INVARIANT(*self.link == &self);
    *self.link = self.next;
    if (self.next)
        self.next->link = self.link;
    pthread_mutex_unlock(&future->lock);
}

lfx_status lfx_future_get(lfx_future *future, int64_t timeout_ns, void **value)
{
    if (!future || timeout_ns < 0)
        return LFX_INVALID;
    if (outcome_of(future) == PENDING && timeout_ns > 0)
        await_outcome(future, lfx_deadline_after(timeout_ns));
    lfx_status outcome = lfx_future_poll(future, value);
    return outcome == PENDING && lfx_interrupted() ? LFX_INTERRUPTED : outcome;
}

/* Also runs as the thread unwinds from pthread_exit, when `error` is LFX_ERROR_THREAD_DIED. */
static void finish_running(lfx_running_future *running)
{
    lfx_future *future = running->future;
    lfx_self.futures = running->outer;
    LFX_POINT("future.finishing");
    pthread_mutex_lock(&future->lock);
    future->runner = NULL;
    set_outcome(future, future->error ? LFX_FAILED : LFX_OK);
    pthread_mutex_unlock(&future->lock);
    lfx_future_release(future);
}

/* Runs the future and gives up the task's share of it, unless it was cancelled first. */
static bool run_unless_cancelled(lfx_future *future)
{
    pthread_mutex_lock(&future->lock);
    if (outcome_of(future) != PENDING) {
        pthread_mutex_unlock(&future->lock);
        return false;
    }
    __attribute__((cleanup(finish_running))) lfx_running_future running = {
        future, false, future->deadline, lfx_own_parker(), lfx_self.futures};
    future->runner = lfx_self.futures = &running;
    pthread_mutex_unlock(&future->lock);
    future->error = LFX_ERROR_THREAD_DIED;
    future->error = future->fn(future->arg, &future->value);
    return true; /* NOLINT(clang-analyzer-core.StackAddressEscape): finish_running unlinks it */
}

static void run_in_worker(void *future)
{
    lfx_task_run_or_discard(lfx_self.worker->pool, lfx_task_of_future(future));
}

lfx_task lfx_task_of_future(lfx_future *future)
{
    return (lfx_task){.callable = future->fn, .arg = future->arg, .future = future};
}

lfx_task lfx_task_of(lfx_item item)
{
    if (item.fn != run_in_worker)
        return (lfx_task){.fn = item.fn, .arg = item.arg};
    return lfx_task_of_future(item.arg);
}

lfx_item lfx_item_of(lfx_task task)
{
    return task.future ? (lfx_item){run_in_worker, task.future} : (lfx_item){task.fn, task.arg};
}

lfx_status lfx_task_run(lfx_task task)
{
    if (!task.fn)
        return LFX_INVALID;
    if (!task.future) {
        task.fn(task.arg);
    } else if (!run_unless_cancelled(task.future)) {
        lfx_future_release(task.future);
        return LFX_CANCELLED;
    }
    return LFX_OK;
}

void lfx_task_run_or_discard(lfx_pool *pool, lfx_task task)
{
    if (!task.future)
        task.fn(task.arg);
    else if (!run_unless_cancelled(task.future))
        lfx_task_discard(pool, task);
}

void lfx_task_drop(lfx_task task)
{
    lfx_future_cancel(task.future, false);
    lfx_future_release(task.future);
}

static void release_on_return(lfx_future *const *future)
{
    lfx_future_release(*future);
}

void lfx_task_discard(lfx_pool *pool, lfx_task task)
{
    __attribute__((cleanup(release_on_return))) lfx_future *const future = task.future;
    lfx_future_cancel(future, false);
    if (pool->config.on_drop)
        pool->config.on_drop(task, pool->config.context);
}

lfx_future *lfx_future_create(lfx_callable fn, void *arg, int64_t deadline)
{
    lfx_future *made = malloc(sizeof *made);
    if (made)
        *made = (lfx_future){.fn = fn,
                             .arg = arg,
                             .deadline = deadline,
                             .owners = 2,
                             .outcome = PENDING,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    return made;
}

lfx_status lfx_submit(lfx_pool *pool, lfx_callable fn, void *arg, lfx_future **future)
{
    if (!future)
        return LFX_INVALID;
    *future = NULL;
    if (!pool || !fn)
        return LFX_INVALID;
    lfx_future *made = lfx_future_create(fn, arg, LFX_NEVER);
    if (!made)
        return LFX_NO_MEMORY;
    /* Released unless it reaches the caller, also if a task run here ends the thread. */
    __attribute__((cleanup(release_on_return))) lfx_future *handle = made;
    lfx_status status = lfx_execute(pool, run_in_worker, made);
    if (status != LFX_OK) {
        lfx_future_release(made);
        return status;
    }
    *future = handle;
    handle = NULL;
    return LFX_OK;
}
