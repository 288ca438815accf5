/* The executor. Every call is safe from any thread, tasks and callbacks included, unless noted. */
#ifndef LFX_POOL_H
#define LFX_POOL_H

#include <lfx/base.h>
#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lfx_pool lfx_pool;
typedef struct lfx_timeline lfx_timeline;
typedef struct lfx_future lfx_future;

/* The body of a future: stores a value and returns 0, or returns an error code. */
typedef int (*lfx_callable)(void *arg, void **value);

/* A task as callbacks see it, with the function and argument that its submitter gave. */
typedef struct lfx_task {
    union {
        lfx_fn fn;
        lfx_callable callable; /* if `future` is set */
    };
    void *arg;
    lfx_future *future; /* borrowed; NULL unless the task came from lfx_submit */
    int64_t key;        /* for policies: what `config.key` returned */
} lfx_task;

/*
 * Called when the pool is saturated or shut down; its status is the submitter's. Returning LFX_OK
 * takes the task over: pass it to another policy, lfx_execute_task, lfx_task_run or lfx_task_drop.
 */
typedef lfx_status (*lfx_policy)(lfx_pool *pool, lfx_task task);

/* Returns LFX_REJECTED. */
LFX_API lfx_status lfx_policy_abort(lfx_pool *pool, lfx_task task);
/* Drops the task. */
LFX_API lfx_status lfx_policy_discard(lfx_pool *pool, lfx_task task);
/* Drops the queue's head and tries again. Rejects on a handoff; after shutdown drops the task. */
LFX_API lfx_status lfx_policy_discard_oldest(lfx_pool *pool, lfx_task task);
/* Runs the task in the submitter, without hooks. After shutdown drops it. */
LFX_API lfx_status lfx_policy_caller_runs(lfx_pool *pool, lfx_task task);
/* Waits its turn for room. LFX_REJECTED at shutdown; LFX_WOULD_DEADLOCK to the pool's own worker.
 */
LFX_API lfx_status lfx_policy_block(lfx_pool *pool, lfx_task task);

#define LFX_ABORT lfx_policy_abort
#define LFX_DISCARD lfx_policy_discard
#define LFX_DISCARD_OLDEST lfx_policy_discard_oldest
#define LFX_CALLER_RUNS lfx_policy_caller_runs
#define LFX_BLOCK lfx_policy_block

/* How idle workers and blocked submitters wait. Only the first has options, or delays a poll. */
typedef enum lfx_wait {
    LFX_WAIT_ADAPTIVE, /* let a fast stream build up a batch, spin briefly, then park */
    LFX_WAIT_PARK,     /* sleep on a futex at once */
    LFX_WAIT_SPIN,     /* poll without giving up the CPU */
    LFX_WAIT_YIELD,    /* sched_yield between polls */
} lfx_wait;

typedef enum lfx_state {
    LFX_RUNNING,
    LFX_SHUTDOWN, /* takes no new tasks, finishes the queued ones */
    LFX_STOP,     /* takes no new tasks, starts no queued ones, interrupts the running ones */
    LFX_TIDYING,  /* `on_terminated` is running */
    LFX_TERMINATED,
} lfx_state;

#define LFX_MAX_WORKERS ((1 << 29) - 1)

/*
 * Stands in for pthread_create: starts a joinable thread that calls `body(arg)` and returns 0, or
 * returns an error number. `attr` holds the configured stack size and CPU mask and may be changed.
 */
typedef int (*lfx_thread_factory)(pthread_t *thread, pthread_attr_t *attr, void *(*body)(void *),
                                  void *arg, void *context);

/* Start from a preset in <lfx/presets.h>. The pool keeps no pointer to the strings. */
typedef struct lfx_pool_config {
    size_t struct_size;

    int core_workers;
    int max_workers;
    int64_t keep_alive_ns; /* how long a worker above the core count may idle */
    bool core_timeout;     /* core workers retire too; needs a keep-alive above 0 */

    const lfx_queue *queue;
    size_t capacity;           /* LFX_UNBOUNDED, 1 to LFX_MAX_CAPACITY, or 0 for a handoff */
    const char *queue_options; /* NULL or "name=value,name=value" */
    lfx_policy policy;
    lfx_wait wait;

    const char *pin;   /* NULL or "none", "compact", "spread", "cores", or a list: "0-7,64-71" */
    const char *name;  /* workers are called NAME-0, NAME-1, ...; NULL means "lfx" */
    size_t stack_size; /* 0 means the system's default */
    int nice;          /* added to the niceness of the pool's creator; below 0 needs privilege */
    lfx_thread_factory thread_factory;

    /* Callbacks may be NULL. They run outside every lock and read section. */
    void *context;
    /* Needed by priority and delay queues: a rank, or a due time on the clock of lfx_now_ns. */
    int64_t (*key)(lfx_task task, void *context);
    void (*before_task)(lfx_task task, void *context);
    void (*after_task)(lfx_task task, bool worker_died, void *context);
    /* Receives each accepted task that will never run, to release its `arg`. */
    void (*on_drop)(lfx_task task, void *context);
    void (*on_shutdown)(lfx_pool *pool, void *context);   /* once, on leaving LFX_RUNNING */
    void (*on_terminated)(lfx_pool *pool, void *context); /* once, before any await returns */

    const char *wait_options; /* NULL or "name=value,name=value"; see <lfx/wait.h> */

    /*
     * The most threads, other than workers, that have submitted and are still alive; 0 means any
     * number. With it the queue learns how many threads it serves. One more submitter then gets
     * LFX_TOO_MANY_THREADS, and `max_workers` cannot rise above its first value.
     */
    size_t max_submitters;

    /*
     * For task groups; 0 means the default. While no worker is idle, each keeps the children of its
     * oldest `group_offers` groups in the queue. A worker that waits takes other tasks only while
     * its stack is less than `group_help_bytes` deep, so 1 means never.
     */
    size_t group_offers;
    size_t group_help_bytes;

    lfx_timeline *timeline; /* NULL, or one that no other pool has had; see <lfx/timeline.h> */
} lfx_pool_config;

/*
 * Workers get this thread's signal mask, niceness, scheduling class and other traits, whichever
 * thread starts them; docs/api.md has the limits. On failure `*pool` is NULL, and lfx_config_error
 * tells why.
 */
LFX_API lfx_status lfx_pool_create(const lfx_pool_config *config, lfx_pool **pool);

/* NULL if `config` is usable, else a message that names the field. It lasts until this thread's
 * next call. */
LFX_API const char *lfx_config_error(const lfx_pool_config *config);

/*
 * Shuts down, waits for queued tasks and for calls still inside the pool, joins every worker and
 * frees the pool. Tasks that can never run go to `on_drop`. Only the pool's own tasks and
 * callbacks may begin a call once this one has begun; from those it is LFX_WOULD_DEADLOCK.
 * Accepts NULL.
 */
LFX_API lfx_status lfx_pool_destroy(lfx_pool *pool);

/*
 * Tries a new core worker, the queue, a new extra worker, then the policy. After LFX_OK exactly one
 * of `fn`, `on_drop` and the callback of lfx_shutdown_now receives `arg`; otherwise none does.
 */
LFX_API lfx_status lfx_execute(lfx_pool *pool, lfx_fn fn, void *arg);

/* lfx_execute for a task that a policy or lfx_shutdown_now handed over, future included. */
LFX_API lfx_status lfx_execute_task(lfx_pool *pool, lfx_task task);

/*
 * Waits up to `timeout_ns` for room and never calls the policy: LFX_TIMEOUT if there was none,
 * LFX_REJECTED after shutdown, LFX_WOULD_DEADLOCK if the pool's own worker would wait LFX_FOREVER.
 */
LFX_API lfx_status lfx_try_execute(lfx_pool *pool, lfx_fn fn, void *arg, int64_t timeout_ns);

/* lfx_execute on each item in order, up to the first failure. `accepted` may be NULL. */
LFX_API lfx_status lfx_execute_bulk(lfx_pool *pool, const lfx_item *items, size_t count,
                                    size_t *accepted);

/* Starts up to `count` missing core workers (LFX_MAX_WORKERS: all). `started` may be NULL. */
LFX_API lfx_status lfx_prestart(lfx_pool *pool, int count, int *started);

/*
 * Both shutdowns wait for an RCU grace period, so they are not async-signal-safe, and inside a
 * liburcu-bp read section they return LFX_WOULD_DEADLOCK.
 */
LFX_API lfx_status lfx_shutdown(lfx_pool *pool);

/*
 * Interrupts running tasks and gives the queued ones, in order, to `receive`, which now or later
 * finishes each with lfx_task_run or lfx_task_drop. With a NULL `receive` they go to `on_drop`.
 */
LFX_API lfx_status lfx_shutdown_now(lfx_pool *pool, void (*receive)(lfx_task task, void *context),
                                    void *context);

/* LFX_WOULD_DEADLOCK from the pool's own tasks and callbacks. */
LFX_API lfx_status lfx_await_termination(lfx_pool *pool, int64_t timeout_ns);

/* Runs a task here. LFX_CANCELLED if its future was cancelled first: `arg` is then still yours. */
LFX_API lfx_status lfx_task_run(lfx_task task);

/* Gives a task up, cancelling its future. `on_drop` is not called: `arg` is yours. */
LFX_API void lfx_task_drop(lfx_task task);

/* Each returns LFX_INVALID, changing nothing, for a value that lfx_pool_create would refuse. */
LFX_API lfx_status lfx_set_core_workers(lfx_pool *pool, int core_workers);
LFX_API lfx_status lfx_set_max_workers(lfx_pool *pool, int max_workers);
LFX_API lfx_status lfx_set_keep_alive(lfx_pool *pool, int64_t keep_alive_ns);
LFX_API lfx_status lfx_set_core_timeout(lfx_pool *pool, bool core_timeout);
LFX_API lfx_status lfx_set_policy(lfx_pool *pool, lfx_policy policy);

/* `config.context`, for policies. */
LFX_API void *lfx_pool_context(const lfx_pool *pool);

/* The options in effect, of the queue and of the wait strategy, as "name=value,name=value". */
LFX_API const char *lfx_pool_queue_options(const lfx_pool *pool);
LFX_API const char *lfx_pool_wait_options(const lfx_pool *pool);

#ifdef __cplusplus
}
#endif
#endif
