/* What an executor declares: any thread pool that lfx should be compared with. Include
 * <lfx/bench.h>. */
#ifndef LFX_BENCH_EXECUTOR_H
#define LFX_BENCH_EXECUTOR_H

#include <lfx/bench/trial.h>
#include <lfx/pool.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lfx_executor_setup {
    size_t struct_size;
    /* Exactly this many threads must run tasks. The harness pins them, from inside a task. */
    int workers;
    size_t capacity;        /* one that the flags allow */
    bool reject;            /* when full, refuse a task instead of waiting for room */
    const int64_t *options; /* in the table's order */
    lfx_message *message;   /* say here why `create` failed */

    /* For an executor with `pool_size`. Its workers come and go, so it pins them itself. */
    int max_workers;
    int64_t keep_alive_ns;
    const char *worker_cpus; /* "none", or a list such as "0,2" */

    /* For lfx's own pool. */
    const lfx_queue *queue;
    const char *queue_options;
    lfx_wait wait;
    const char *wait_options;

    /* The most threads other than workers that will submit; 0 if that is unknown. */
    size_t submitters;

    /* For lfx's own pool: lfx_pool_config.group_offers, where 0 means the default. */
    size_t group_offers;
    lfx_timeline *timeline; /* and its `timeline`, which is NULL in an ordinary trial */
} lfx_executor_setup;

enum lfx_executor_flag {
    /* With neither of these two it stores no tasks, and its capacity is 0. */
    LFX_EXECUTOR_BOUNDED = 1 << 0,
    LFX_EXECUTOR_UNBOUNDED = 1 << 1,
    /* It lives in another language, and brings its own versions of the standard loops. */
    LFX_EXECUTOR_HOSTED = 1 << 2,
    /* Its own `round_trips` asks lfx_trial_trip_phase and _counts, so it can take turns. */
    LFX_EXECUTOR_HOSTED_SLICES = 1 << 3,
};

typedef struct lfx_executor {
    uint32_t version;     /* LFX_BENCH_VERSION */
    uint32_t struct_size; /* sizeof(lfx_executor) */
    const char *name;
    const char *summary; /* one line */
    lfx_order order;
    lfx_progress progress;
    uint32_t flags;

    /* `*pool` starts as NULL, and is the executor's to use. */
    lfx_status (*create)(const lfx_executor_setup *setup, void **pool);
    /* On any thread. Tasks remain only if the trial has failed: run them or drop them. */
    void (*destroy)(void *pool);
    /* From producers and from tasks. LFX_OK; LFX_REJECTED if full under `reject`; or a failure. */
    lfx_status (*submit)(void *handle, lfx_fn fn, void *arg);

    /* Everything below is optional. */

    const lfx_queue_option *options;
    const char *method; /* for the manual: how the library is driven, and why so */

    /* Makes the calling thread's handle, which lasts as long as the pool. Without it, the pool. */
    void *(*attach)(void *pool, bool is_worker);
    /* Every thread has been attached, and the workload's first task is yet to come. */
    lfx_status (*begin)(void *pool, lfx_trial *trial);
    /* Submits all the items, waiting for room. Without it they are submitted one by one. */
    lfx_status (*submit_bulk)(void *handle, const lfx_item *items, size_t count);
    /* Only an executor that grows and shrinks has this. */
    lfx_pool_size (*pool_size)(void *pool);

    /* The library behind it. A result records the version, which may be NULL if it is unknown. */
    const char *library;
    const char *(*library_version)(void);
    /* A built-in executor whose library was missing names its Debian package, and has no `create`.
     */
    const char *package;

    /* Instead of `create`: a stand-in for a queue, which stores nothing and runs without a pool. */
    const lfx_queue *stand_in;

    /*
     * For LFX_EXECUTOR_HOSTED. Crossing into another language costs more than an empty task, so the
     * loops of <lfx/bench/trial.h> run on the far side, and write the same checksums from there.
     */
    int64_t warmup_ns; /* added to every warm-up, for a JIT compiler */
    uint64_t (*submit_run)(lfx_trial_thread *self, uint64_t first, uint64_t end);
    void (*round_trips)(lfx_trial_thread *self, int64_t gap_ns, lfx_histogram *latencies);
    lfx_status (*start_chain)(lfx_trial_thread *self, uint64_t first, lfx_fn on_end);
    void (*pump)(lfx_trial_thread *self, lfx_arrivals next, void *context, lfx_fn task);
    int64_t (*compile_ms)(void); /* spent compiling so far; may be NULL */

    /* The settings of its runtime, such as a JVM's flags, for the record. */
    const char *(*runtime_flags)(void);

    /*
     * From a task: calls `fn` on each of `count` arguments, at least one, that lie `size` bytes
     * apart, and returns when all have ended. Any worker may take any of them, and calls nest. `fn`
     * returns 0. After a failure, some may not have been called.
     */
    lfx_status (*fork_join)(void *handle, lfx_child_fn fn, void *arguments, size_t size,
                            size_t count);

    /* For an executor that has priorities: `submit`, with the lowest key first. */
    lfx_status (*submit_keyed)(void *handle, lfx_fn fn, void *arg, int64_t key);

    /*
     * The workloads of which it has versions of its own, ending with NULL. A task calls
     * `run_program`, which returns once one run has ended, and the workload checks the answer. For
     * LFX_EXECUTOR_HOSTED a producer calls it instead, and with `serial` asks for plain recursion.
     */
    const char *const *programs;
    lfx_status (*run_program)(void *pool, const char *name, int64_t size, int64_t cutoff,
                              bool serial, uint64_t *answer);
} lfx_executor;

/* An executor plug-in is a shared object that defines this symbol. */
LFX_BENCH_API extern const lfx_executor lfx_executor_plugin;

#ifdef __cplusplus
}
#endif
#endif
