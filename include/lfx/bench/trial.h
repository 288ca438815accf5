/*
 * A trial, as its workload sees it. Include <lfx/bench.h>.
 *
 * One timing thread runs the trial. Producers submit tasks, and the executor's workers run them. A
 * task's argument is its id, which names its source (usually a producer) and its number from that
 * source. From the ids, the harness checks that a pool ran every task exactly once.
 */
#ifndef LFX_BENCH_TRIAL_H
#define LFX_BENCH_TRIAL_H

#include <lfx/channel.h>
#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when a field changes its meaning, or a table's rows their layout. */
#define LFX_BENCH_VERSION 1

#define LFX_BENCH_API __attribute__((visibility("default")))
#define LFX_BENCH_PRINTF(text, first) __attribute__((format(printf, text, first)))

/* Keeps data off its neighbours' cache lines: x86 fetches lines in pairs, and some are this long.
 */
#define LFX_ISOLATED 128

typedef struct lfx_params lfx_params;
typedef struct lfx_histogram lfx_histogram;

typedef enum lfx_phase {
    LFX_PHASE_PREPARING,
    LFX_PHASE_WARMING,   /* before the window, and between its slices */
    LFX_PHASE_MEASURING, /* the window is open */
    LFX_PHASE_CLOSED,
    LFX_PHASE_STOPPING, /* producers must return; tasks may skip their work */
} lfx_phase;

/* Only `state` is the workload's to write. */
typedef struct lfx_trial {
    size_t struct_size;
    int phase; /* read it with lfx_trial_phase */
    void *state;
    const lfx_params *params;

    /* LFX_OK, LFX_REJECTED if the queue is full and the plan says `reject`, or a failure. */
    lfx_status (*submit)(void *handle, lfx_fn fn, void *arg);
    lfx_channel *channel;      /* for LFX_SUBJECT_QUEUE: the queue under test */
    bool channel_stores_items; /* false for a stand-in that only counts calls */

    size_t producers, workers, sources;
    size_t worker_cpus; /* the CPUs that the workers can use at once */
    bool crowded;       /* threads outnumber CPUs, so one that spins should yield */
    uint64_t seed;
    uint64_t key; /* of the checksums */

    /* The synthetic work that the parameters ask for. */
    bool has_work;
    bool work_is_uniform; /* every task is `work_steps` steps, and none sleeps */
    uint64_t work_steps;
    int64_t longest_task_ns;

    /* A hosted executor's own warm-up comes before `start_ns`, and the workload's after it. */
    int64_t start_ns, warmup_ns, window_ns;

    /* For the timing thread, once the window has closed: in `linger`, `settle` and `report`. */
    uint64_t completed_before, completed; /* tasks that finished before the window, and in it */
    int64_t measured_ns;                  /* how long it was really open */
    uint64_t progressed;                  /* how far the workload's `progress` rose in it */

    double work_rate; /* lfx_bench_steps in a nanosecond; 0 if nothing needs it */

    /* The executor's, as <lfx/bench/executor.h> describes them; NULL where it has none. */
    lfx_status (*fork_join)(void *handle, lfx_child_fn fn, void *arguments, size_t size,
                            size_t count);
    lfx_status (*submit_keyed)(void *handle, lfx_fn fn, void *arg, int64_t key);
} lfx_trial;

/* The number of some ids and the sum of their hashes. One thread writes each. */
typedef struct lfx_checksum {
    uint64_t count, sum;
} lfx_checksum;

/* A producer or a worker. */
typedef struct lfx_trial_thread {
    lfx_trial *trial;
    size_t index;       /* among the producers, or among the workers */
    void *handle;       /* for `trial->submit` */
    uint64_t submitted; /* a producer leaves here how many ids it submitted, counting from 1 */

    /* For the inline functions below. */
    lfx_checksum *ran, *accepted; /* by source */
    size_t sources;               /* 0 on a thread that may not run tasks */
    uint64_t key;
    bool has_work;
} lfx_trial_thread;

/* lfx-bench's own code overrides this, and so saves a load that a plug-in needs. */
#if defined(LFX_SIMULATED)
#define LFX_BENCH_TLS_MODEL "global-dynamic" /* simulated threads are not the system's */
#elif !defined(LFX_BENCH_TLS_MODEL)
#define LFX_BENCH_TLS_MODEL "initial-exec"
#endif

/* How a task finds its trial, with no shared write and no argument but its id. */
LFX_BENCH_API extern __thread lfx_trial_thread lfx_this_thread
    __attribute__((tls_model(LFX_BENCH_TLS_MODEL)));

/* ---- Parameters. One that the workload lacks fails the trial, or if standard has its default. */

/* A choice gives its index, and an unbounded capacity INT64_MAX. */
LFX_BENCH_API int64_t lfx_param_int(const lfx_params *params, const char *name);
LFX_BENCH_API double lfx_param_float(const lfx_params *params, const char *name);
LFX_BENCH_API const char *lfx_param_text(const lfx_params *params, const char *name);

/* ---- For any thread */

/* Relaxed: the phase carries no data, and a thread that sees it late is a moment late. */
static inline lfx_phase lfx_trial_phase(const lfx_trial *trial)
{
    return (lfx_phase)__atomic_load_n(&trial->phase, __ATOMIC_RELAXED);
}

static inline bool lfx_trial_stopping(const lfx_trial *trial)
{
    return lfx_trial_phase(trial) == LFX_PHASE_STOPPING;
}

/* A trial that has failed reports no figures. The first reason is kept. */
LFX_BENCH_API void lfx_trial_fail(lfx_trial *trial, const char *format, ...) LFX_BENCH_PRINTF(2, 3);
LFX_BENCH_API bool lfx_trial_failed(const lfx_trial *trial);

/* Zeroed memory on cache lines of its own, freed with the trial. Never NULL: lfx-bench ends. */
LFX_BENCH_API void *lfx_trial_allocate(lfx_trial *trial, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* The tasks finished so far, and the time at which they were counted. Async-signal-safe. */
LFX_BENCH_API uint64_t lfx_trial_count(const lfx_trial *trial, int64_t *time_ns);

/* For how long the window has been open. This clock stands still before, between and after. */
LFX_BENCH_API int64_t lfx_trial_window_clock(const lfx_trial *trial);

/* On the clock of lfx_now_ns. A signal does not end either early. */
LFX_BENCH_API void lfx_bench_sleep(int64_t duration_ns);
LFX_BENCH_API void lfx_bench_sleep_until(int64_t deadline_ns);

/* One step of a busy wait. */
static inline void lfx_bench_pause(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* The synthetic work. Each step needs the one before, and touches no memory. */
static inline uint64_t lfx_bench_steps(uint64_t value, uint64_t steps)
{
#ifdef LFX_SIMULATED
    lfx_vm_work(steps);
#else
    for (; steps; steps--)
        value = value * value + 1;
#endif
    return value;
}

/* A bijection that destroys arithmetic relations between its inputs: a hash, or a seeded stream. */
static inline uint64_t lfx_scramble(uint64_t value)
{
    value *= UINT64_C(0x9e3779b97f4a7c15);
    value ^= value >> 32;
    value *= UINT64_C(0xd6e8feb86659fd93);
    return value ^ (value >> 32);
}

/* Maps random bits to the open interval (0, 1). */
static inline double lfx_unit_interval(uint64_t bits)
{
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}

/* Writes the message and returns `status`. */
LFX_BENCH_API lfx_status lfx_bench_explain(lfx_message *message, lfx_status status,
                                           const char *format, ...) LFX_BENCH_PRINTF(3, 4);

/* ---- Ids. Numbers start at 1, so that no id is a null pointer. */

#define LFX_MAX_SOURCES (UINT64_C(1) << 16)
#define LFX_NEXT_ID LFX_MAX_SOURCES /* from an id to the next of the same source */

static inline uint64_t lfx_id(size_t source, uint64_t number)
{
    return number * LFX_NEXT_ID + source;
}

static inline size_t lfx_id_source(uint64_t id)
{
    return id % LFX_NEXT_ID;
}

static inline uint64_t lfx_id_number(uint64_t id)
{
    return id / LFX_NEXT_ID;
}

static inline void lfx_checksum_add(lfx_checksum *checksum, uint64_t key, uint64_t id)
{
    checksum->sum += lfx_scramble(id ^ key);
    /* One writer, so no locked instruction. Release pairs with lfx_trial_count: the task is done.
     */
    uint64_t count = __atomic_load_n(&checksum->count, __ATOMIC_RELAXED);
    __atomic_store_n(&checksum->count, count + 1, __ATOMIC_RELEASE);
}

/* ---- For a task that the workload submits itself */

LFX_BENCH_API void lfx_trial_stray_task(void) __attribute__((cold));

/* Call it first. False, having failed the trial, if the id or the thread is not one of its own. */
static inline bool lfx_trial_task_begin(uint64_t id)
{
    if (__builtin_expect(lfx_id_source(id) < lfx_this_thread.sources, true))
        return true;
    lfx_trial_stray_task();
    return false;
}

/* The synthetic work of the task `id`, which depends on the parameters and the id alone. */
LFX_BENCH_API void lfx_trial_work(const lfx_trial *trial, uint64_t id);

/* The same, except that empty work costs no call, and a backlog that nobody times skips it. */
static inline void lfx_trial_task_work(uint64_t id)
{
    if (lfx_this_thread.has_work && !lfx_trial_stopping(lfx_this_thread.trial))
        lfx_trial_work(lfx_this_thread.trial, id);
}

/* Call it last. Without a pool, or in an elastic one, producers call it for their tasks. */
static inline void lfx_trial_task_end(uint64_t id)
{
    if (lfx_trial_task_begin(id))
        lfx_checksum_add(&lfx_this_thread.ran[lfx_id_source(id)], lfx_this_thread.key, id);
}

/* For a task in an elastic pool, whose workers the harness never meets: records this one's CPUs. */
LFX_BENCH_API void lfx_trial_note_worker(lfx_trial *trial);

/* ---- For a producer */

/* Enters an id as submitted, for a producer whose ids are not consecutive. */
static inline void lfx_trial_accepted(lfx_trial_thread *self, uint64_t id)
{
    if (lfx_id_source(id) < self->trial->sources)
        lfx_checksum_add(&self->accepted[lfx_id_source(id)], self->key, id);
    else
        lfx_trial_fail(self->trial, "the workload's plan has no source %zu", lfx_id_source(id));
}

/*
 * How many more tasks fit in this producer's share of `in_flight`, after `submitted` in all. If too
 * few do, it pauses once and may then return 0.
 */
LFX_BENCH_API uint64_t lfx_trial_credit(lfx_trial_thread *self, uint64_t submitted);

/* Gives the next id once it is due, or 0 at the end. `accepted` tells the last one's fate. */
typedef uint64_t (*lfx_arrivals)(void *context, bool accepted);

/*
 * The standard loops. Their tasks do the synthetic work and count themselves. An executor in
 * another language runs them on its own side, so a workload that submits in no other way can set
 * LFX_WORKLOAD_STANDARD_LOOPS.
 */

/* Submits as fast as `in_flight` and `batch` allow, until the trial stops. */
LFX_BENCH_API void lfx_trial_flood(lfx_trial_thread *self);
/* Submits the ids from `first` up to `end`, and returns the first that it did not. */
LFX_BENCH_API uint64_t lfx_trial_submit_run(lfx_trial_thread *self, uint64_t first, uint64_t end);
/* Sleeps, submits a task and spins until it is done; and again until the trial stops. */
LFX_BENCH_API void lfx_trial_round_trips(lfx_trial_thread *self, int64_t gap_ns,
                                         lfx_histogram *latencies);
/* Submits a task that submits the next id, and so on. The last passes its id to `on_end`. */
LFX_BENCH_API lfx_status lfx_trial_start_chain(lfx_trial_thread *self, uint64_t first,
                                               lfx_fn on_end);
/* Submits `task` for every id that `next` gives. */
LFX_BENCH_API void lfx_trial_pump(lfx_trial_thread *self, lfx_arrivals next, void *context,
                                  lfx_fn task);

/*
 * For a hosted `round_trips`: the phase of the next trips, whose latencies count if it is
 * LFX_PHASE_MEASURING. The process is then not frozen until this producer has asked again.
 */
LFX_BENCH_API lfx_phase lfx_trial_trip_phase(lfx_trial_thread *self);

/* In that phase: false for a trip that started so near a slice's edge that it must be left out. */
LFX_BENCH_API bool lfx_trial_trip_counts(const lfx_trial *trial, int64_t start_ns);

/* How long a round trip spins before it yields, since the worker may be waiting for its CPU. */
static inline int64_t lfx_trial_yield_after_ns(const lfx_trial *trial)
{
    return trial->crowded ? 2000 : 5000;
}

typedef struct lfx_pool_size {
    int workers;
    uint64_t threads_started;
} lfx_pool_size;

/* In an elastic pool only. */
LFX_BENCH_API lfx_pool_size lfx_trial_pool_size(const lfx_trial *trial);

/* ---- For the timing thread */

/*
 * For LFX_SUBJECT_QUEUE, in `setup`: one more queue just like `trial->channel`, destroyed with the
 * trial. NULL if that has failed the trial.
 */
LFX_BENCH_API lfx_channel *lfx_trial_open_channel(lfx_trial *trial);

/* Waits for `done` as long as tasks keep finishing. After false, call lfx_trial_fail. */
LFX_BENCH_API bool lfx_trial_await(lfx_trial *trial, bool (*done)(lfx_trial *trial));

/* Enters the ids numbered 1 to `count` as all that `source` submitted. */
LFX_BENCH_API void lfx_trial_expect(lfx_trial *trial, size_t source, uint64_t count);

/* Whether as many tasks have finished as have been entered as submitted, from every source. */
LFX_BENCH_API bool lfx_trial_drained(const lfx_trial *trial);

/* The tasks of one source that finished in the window, once that has closed. */
LFX_BENCH_API uint64_t lfx_trial_completed_by(const lfx_trial *trial, size_t source);

/*
 * Changes the length of the work, also for tasks that are already queued. The work must be uniform
 * and not empty, and the executor not hosted. `efficiency` then has no value.
 */
LFX_BENCH_API void lfx_trial_set_task_ns(lfx_trial *trial, int64_t task_ns);

/* The thread of a producer, or of a worker in a pool that is not elastic. */
LFX_BENCH_API pthread_t lfx_trial_pthread(lfx_trial *trial, bool is_worker, size_t index);

/* ---- Latencies. One thread fills each histogram, and they are merged afterwards. */

/* An empty one, freed with the trial. */
LFX_BENCH_API lfx_histogram *lfx_trial_histogram(lfx_trial *trial);
LFX_BENCH_API void lfx_histogram_add(lfx_histogram *histogram, int64_t value_ns);
LFX_BENCH_API void lfx_histogram_merge(lfx_histogram *into, const lfx_histogram *from);
LFX_BENCH_API uint64_t lfx_histogram_count(const lfx_histogram *histogram);

/*
 * The nearest-rank percentile, with `missed` further samples ranked above all others. Returns NULL,
 * or the reason why there is no such value.
 */
LFX_BENCH_API const char *lfx_histogram_percentile(const lfx_histogram *histogram, uint64_t missed,
                                                   unsigned per_mille, double *value_ns);

/* ---- Results, from any thread. Giving a metric that the workload lacks fails the trial. */

LFX_BENCH_API void lfx_report_number(lfx_trial *trial, const char *metric, double value);
LFX_BENCH_API void lfx_report_count(lfx_trial *trial, const char *metric, uint64_t value);
LFX_BENCH_API void lfx_report_flag(lfx_trial *trial, const char *metric, bool value);
LFX_BENCH_API void lfx_report_absent(lfx_trial *trial, const char *metric, const char *reason);

/* The quotient, or absent for `reason` if the divisor is not above 0. */
LFX_BENCH_API void lfx_report_ratio(lfx_trial *trial, const char *metric, double dividend,
                                    double divisor, const char *reason);
/* `amount`, counted in the window, for each second. Only where `measured_ns` may be read. */
LFX_BENCH_API void lfx_report_rate(lfx_trial *trial, const char *metric, double amount);

LFX_BENCH_API void lfx_report_percentile(lfx_trial *trial, const char *metric,
                                         const lfx_histogram *histogram, uint64_t missed,
                                         unsigned per_mille);
LFX_BENCH_API void lfx_report_maximum(lfx_trial *trial, const char *metric,
                                      const lfx_histogram *histogram);
/* Stores the histogram, and gives those of p50_ns to max_ns that the workload has. */
LFX_BENCH_API void lfx_report_latencies(lfx_trial *trial, const lfx_histogram *histogram,
                                        uint64_t missed);
/* Adds a point to the record's curve of efficiency against task length. */
LFX_BENCH_API void lfx_report_curve_point(lfx_trial *trial, int64_t task_ns, double tasks_per_s,
                                          double efficiency);

/* ---- Kinds of task, each with its own latency and slowdown */

#define LFX_MAX_KINDS 64
#define LFX_MAX_KIND_NAME 100 /* bytes */

/* A task's service time is its work and its sleep. Its slowdown is its latency over that. */
typedef struct lfx_task_shape {
    size_t kind;
    int64_t cpu_ns, sleep_ns;
} lfx_task_shape;

/* Of the synthetic work: the entries of `tasks`, 1 for `task_ns`, and 0 if tasks are empty. */
LFX_BENCH_API size_t lfx_trial_kinds(const lfx_trial *trial);
LFX_BENCH_API const char *lfx_trial_kind_name(const lfx_trial *trial, size_t kind);
/* What lfx_trial_work does for the task `id`. */
LFX_BENCH_API lfx_task_shape lfx_trial_task_shape(const lfx_trial *trial, uint64_t id);

/* Works and then sleeps for lengths of the workload's own. Its plan must say `needs_work_rate`. */
LFX_BENCH_API void lfx_trial_perform(const lfx_trial *trial, const lfx_task_shape *task);

/* One thread fills each log, with tasks of a kind below `kinds`, and they are merged afterwards. */
typedef struct lfx_kind_log lfx_kind_log;

/* An empty one, freed with the trial. */
LFX_BENCH_API lfx_kind_log *lfx_trial_kind_log(lfx_trial *trial, size_t kinds);
LFX_BENCH_API void lfx_kind_log_offered(lfx_kind_log *log, const lfx_task_shape *task);
LFX_BENCH_API void lfx_kind_log_finished(lfx_kind_log *log, const lfx_task_shape *task,
                                         int64_t latency_ns);
LFX_BENCH_API void lfx_kind_log_merge(lfx_kind_log *into, const lfx_kind_log *from);

/*
 * Stores each kind's figures in the record, and gives those of slowdown_p50, slowdown_p99 and
 * slowdown_p999 that the workload has. A task that was offered and not finished is missed.
 */
LFX_BENCH_API void lfx_report_kinds(lfx_trial *trial, const lfx_kind_log *log,
                                    const char *const *names);

#ifdef __cplusplus
}
#endif
#endif
