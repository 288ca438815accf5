/*
 * What a workload declares. Include <lfx/bench.h>.
 *
 * The command line, sweeps, reports and the manual's tables learn of its parameters and metrics
 * from this declaration alone.
 */
#ifndef LFX_BENCH_WORKLOAD_H
#define LFX_BENCH_WORKLOAD_H

#include <lfx/bench/trial.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lfx_parameter_type {
    LFX_PARAMETER_INT,
    LFX_PARAMETER_FLOAT,
    LFX_PARAMETER_TEXT,
    LFX_PARAMETER_CHOICE,
    LFX_PARAMETER_FILE, /* empty, or the path of an input, which a sweep hashes */
} lfx_parameter_type;

/* A row without `help` names one of the harness's standard parameters, and may give it a default.
 */
typedef struct lfx_parameter {
    const char *name;    /* lower case, digits and underscores; NULL ends the table */
    const char *initial; /* the default, as it would be typed */
    const char *help;
    lfx_parameter_type type;
    double min, max;            /* for numbers */
    const char *const *choices; /* ends with NULL */
    const char *title;          /* for an axis; NULL makes one from the name */
    bool fixed;                 /* it always has its default, and users do not see it */
} lfx_parameter;

typedef enum lfx_better { LFX_BETTER_NEITHER, LFX_BETTER_HIGHER, LFX_BETTER_LOWER } lfx_better;

/* Every metric is in the records and the CSV files. These show it in more places. */
enum lfx_metric_flag {
    LFX_SHOW_IN_TABLE = 1 << 0, /* beside the primary metric, in a report's table */
    LFX_SHOW_COUNTER = 1 << 1,  /* as a counter of Google Benchmark, which cannot take a 0 */
    LFX_SHOW_IN_LABEL = 1 << 2, /* in its label instead, for a figure that is often 0 */
};

/* A row without `help` names one of the harness's standard metrics, and may add flags. */
typedef struct lfx_metric {
    const char *name; /* lower case, digits and underscores; NULL ends the table */
    const char *unit; /* "ns", "bytes" and whatever ends in "/s" are scaled for display */
    lfx_better better;
    const char *help;
    const char *title; /* for an axis or a column; NULL makes one from the name */
    uint32_t flags;
} lfx_metric;

/*
 * A parameter or metric that means something only for some values of a choice. With any other, the
 * parameter is refused, a sweep makes no cells along it, and the metric has no value.
 */
typedef struct lfx_condition {
    const char *name;      /* NULL ends the table */
    const char *parameter; /* the choice, which has no condition itself */
    const char *choices;   /* such as "pairs,mix" */
} lfx_condition;

#define LFX_MAX_PARAMETERS 48
#define LFX_MAX_METRICS 96

/* clang-format off */
#define LFX_TIMING_PARAMETERS {.name = "seconds"}, {.name = "warmup"}, {.name = "seed"}
#define LFX_POOL_PARAMETERS \
    LFX_TIMING_PARAMETERS, {.name = "workers"}, {.name = "capacity"}, {.name = "wait"}, \
    {.name = "pin"}, {.name = "producer_cpus"}, {.name = "worker_cpus"}, {.name = "memory"}
#define LFX_WORK_PARAMETERS \
    {.name = "task_ns"}, {.name = "distribution"}, {.name = "tasks"}, {.name = "work_rate"}

/* The harness measures all of these by itself. */
#define LFX_COST_METRICS \
    {.name = "completed"}, {.name = "window_s"}, {.name = "cpu_s"}, {.name = "cpu_cores"}, \
    {.name = "cpu_ns_per_task"}, {.name = "context_switches"}, {.name = "peak_rss_bytes"}, \
    {.name = "fairness"}, {.name = "cycles_per_task"}, {.name = "instructions_per_task"}, \
    {.name = "cache_misses_per_task"}, {.name = "locked_per_task"}, \
    {.name = "failed_cas_per_task"}, {.name = "syscalls_per_task"}, {.name = "system_cpu_s"}
#define LFX_POOL_METRICS \
    LFX_COST_METRICS, {.name = "pool_cpu_cores"}, {.name = "producer_cpu_cores"}
/* What it measures for a plan with `counts_bytes`. */
#define LFX_BYTES_METRICS \
    {"queue_bytes_peak", .flags = LFX_SHOW_IN_TABLE}, {.name = "queue_bytes_mean"}, \
    {.name = "queue_bytes_end"}
/* With p50_ns and p99_ns, what lfx_report_latencies gives. */
#define LFX_TAIL_METRICS {.name = "p90_ns"}, {.name = "p999_ns"}, {.name = "max_ns"}
/* What it measures for a program, of which the first must be the primary metric. */
#define LFX_PROGRAM_METRICS \
    {"run_ns", "ns", LFX_BETTER_LOWER, \
     "Mean time of a run, from the submit of its root to its answer", .title = "run time"}, \
    {"speedup", "ratio", LFX_BETTER_HIGHER, "serial_ns over run_ns", "speed-up", \
     LFX_SHOW_IN_TABLE | LFX_SHOW_COUNTER}, \
    {"run_memory_bytes", "bytes", LFX_BETTER_LOWER, \
     "Most resident memory that the pool and a run on it added to the process", "peak memory", \
     LFX_SHOW_IN_TABLE | LFX_SHOW_COUNTER}, \
    {"serial_ns", "ns", LFX_BETTER_NEITHER, \
     "Mean CPU time of the serial version, between the same runs", .title = "serial time"}, \
    {"runs", "count", LFX_BETTER_NEITHER, "Runs in the window", .flags = LFX_SHOW_IN_LABEL}, \
    {"tasks_per_run", "tasks", LFX_BETTER_NEITHER, .help = "Tasks in a run, with its root"}
/* clang-format on */

/* What a workload measures. Without a pool, the plan's `threads` call `produce`. */
typedef enum lfx_subject {
    LFX_SUBJECT_POOL,
    LFX_SUBJECT_QUEUE,   /* a bare queue, in `trial->channel` */
    LFX_SUBJECT_MACHINE, /* no executor: `trial->submit` runs the task at once */
} lfx_subject;

enum lfx_workload_flag {
    /* It submits only through the standard loops, so a hosted executor can run it. */
    LFX_WORKLOAD_STANDARD_LOOPS = 1 << 0,
    /*
     * A sweep may cut its window into slices, and freeze the process between them. The phase then
     * goes back to LFX_PHASE_WARMING after each. That suits a steady load which neither sleeps nor
     * reads any clock but lfx_trial_window_clock. The primary metric must be a rate (see
     * `progress`), the ns for each step of `progress`, or the p50_ns of lfx_trial_round_trips, and
     * there can be no `observe`.
     */
    LFX_WORKLOAD_SLICES = 1 << 1,
    /*
     * With that: even when unpinned threads outnumber the CPUs. Pauses change how the scheduler
     * mixes them, so set this only once sliced and whole windows were seen to agree there.
     */
    LFX_WORKLOAD_CROWDED_SLICES = 1 << 2,
    /*
     * For LFX_SUBJECT_QUEUE: it offers only distinct values of lfx_word, reads only `arg` of what
     * it polls, and never asks for a size. A one-word queue then runs without boxes.
     */
    LFX_WORKLOAD_WORDS = 1 << 3,
    /* For LFX_SUBJECT_QUEUE: items must really arrive, so a stand-in cannot run it. */
    LFX_WORKLOAD_NEEDS_ITEMS = 1 << 4,
};

/* What a cell needs of the harness. It comes filled in with the defaults. */
typedef struct lfx_plan {
    size_t struct_size;
    size_t sources;        /* of ids; by default, one for each producer */
    bool reject;           /* a full queue refuses a task, instead of making its submitter wait */
    size_t least_capacity; /* for tasks that submit tasks, and so cannot wait for room */
    int max_workers;       /* above 0, the pool is elastic: it grows to this, and shrinks again */
    int64_t keep_alive_ns;
    /* An executor that finishes nothing for five seconds, beyond these two, is taken for stuck. */
    int64_t longest_task_ns, longest_pause_ns;
    /* A slice has room for 20 such tasks. Left at 0, it is `longest_task_ns`. */
    int64_t usual_task_ns;

    /*
     * For a pool: the most threads other than workers that submit, which its queue is then told.
     * With LFX_WORKLOAD_STANDARD_LOOPS it starts as the producers and the timing thread, and
     * otherwise as 0, which means any number.
     */
    size_t submitters;

    /*
     * For a bare queue: the threads that call `produce`, by default `workers`. Any more than that
     * have the lowest indices, and are pinned as producers.
     */
    size_t threads;
    /*
     * How many ports of a channel ever offer, and how many ever poll, a prefill and a final drain
     * included. Setting either also promises that at most `threads` are attached at once. With both
     * left at 0, a queue is told no number of threads, and a single-ended one is unsupported.
     */
    size_t offerers, pollers;
    size_t prefill;   /* items that the workload puts in first, and so must fit */
    bool needs_bound; /* it would fill an unbounded queue without end */
    /* Samples the memory of the trial's queues. Allocate only in `setup`, or that counts too. */
    bool counts_bytes;

    bool no_crowded_slices; /* takes LFX_WORKLOAD_CROWDED_SLICES back for this cell */
    bool needs_work_rate;   /* fill in `trial->work_rate` even if tasks are empty */
    const char
        *whole_because; /* why this cell cannot have slices, in a string that lasts; or NULL */

    /* For a program. */
    bool forks;           /* it calls `trial->fork_join`, so an executor without is unsupported */
    size_t group_offers;  /* for lfx's own pool; 0 means the default */
    int64_t usual_run_ns; /* roughly, on any executor; a slice is at least this long */
    int64_t program_size, program_cutoff; /* for the executor's `run_program` */
    bool own_version; /* it runs that, and not `run_root`. A hosted executor always does. */
} lfx_plan;

typedef struct lfx_workload {
    uint32_t version;     /* LFX_BENCH_VERSION */
    uint32_t struct_size; /* sizeof(lfx_workload) */
    const char *name;
    const char *summary; /* one line */
    lfx_subject subject;
    uint32_t flags;
    const lfx_parameter *parameters; /* a later row for a standard one changes its default */
    const lfx_metric *metrics;       /* the first is the primary one, by which cells are ranked */

    /* Every function is optional. Up to `teardown`, they are called in this order. */

    /* Once for a cell. LFX_INVALID refuses the user's input; LFX_REJECTED means "unsupported". */
    lfx_status (*prepare)(const lfx_params *params, lfx_plan *plan, lfx_message *message);
    /* Before any other thread of the trial exists. */
    void (*setup)(lfx_trial *trial);
    /* The life of one producer, which returns once the trial is stopping. NULL: lfx_trial_flood. */
    void (*produce)(lfx_trial_thread *self);
    /* What the tasks of lfx_trial_flood do, instead of the synthetic work. */
    void (*task)(lfx_trial *trial, size_t worker, uint64_t id);
    /* The timing thread's business while the window is open. NULL sleeps for `window_ns`, and a
     * window far from that is invalid if the workload takes `seconds`. */
    void (*observe)(lfx_trial *trial);
    /* After the window, while the producers still run. */
    void (*linger)(lfx_trial *trial);
    /* After the producers have ended: the last chance to enter ids as submitted. */
    void (*settle)(lfx_trial *trial);
    /* No other thread is left, and every task has run once. Checks the answers; gives the figures.
     */
    void (*report)(lfx_trial *trial);
    /* Follows every `setup`, even a failed one, unless threads are stuck and the process must end.
     */
    void (*teardown)(lfx_trial *trial);

    /*
     * The running total of which the primary metric is a rate, unless that is the tasks finished.
     * The timing thread calls it at each edge of the window, while all others run.
     */
    uint64_t (*progress)(const lfx_trial *trial);

    /*
     * On each producer's thread, even in a trial that fails. Every `arrive` ends before the
     * warm-up, and every `produce` before any `depart`: the places to attach and prefill, and to
     * drain.
     */
    void (*arrive)(lfx_trial_thread *self);
    void (*depart)(lfx_trial_thread *self);

    /* With these, a cell's primary metric is the first whose condition it meets. */
    const lfx_condition *conditions;

    /*
     * With `run_root` the workload is a program, which runs to an answer again and again. Its
     * window is a number of whole runs, and stands still between them. It has LFX_PROGRAM_METRICS,
     * one producer, and no `produce`, `task`, `observe` or `progress`. Only `before_run` is
     * optional. A hosted executor replaces `run_root` and `run_serial` with its own versions.
     */

    /* Untimed, before a run of either kind: restores the input. */
    void (*before_run)(lfx_trial *trial);
    /* A run's first task. It, or a task that follows from it, calls lfx_trial_end_run. */
    void (*run_root)(lfx_trial *trial);
    /* The same work on one thread, with no executor. Returns the answer. */
    uint64_t (*run_serial)(lfx_trial *trial);
    /* Untimed, after a run of either kind. False, having said what is wrong, fails the trial. */
    bool (*check_run)(lfx_trial *trial, uint64_t answer, lfx_message *message);
    /* How often a run on the workers calls lfx_trial_count_task. Any other count fails it. */
    uint64_t (*tasks_in_run)(const lfx_trial *trial);
} lfx_workload;

/*
 * Each task of a program calls it first, which also shows that the run is not stuck. False, having
 * failed the trial, on a thread that is no worker: that has no `trial` or `handle` to fork with.
 */
static inline bool lfx_trial_count_task(void)
{
    lfx_checksum *ran = lfx_this_thread.ran;
    if (__builtin_expect(!ran, false)) {
        lfx_trial_stray_task();
        return false;
    }
    /* Relaxed: one writer, and whatever joins the task orders this before the run's end. */
    uint64_t count = __atomic_load_n(&ran->count, __ATOMIC_RELAXED);
    __atomic_store_n(&ran->count, count + 1, __ATOMIC_RELAXED);
    return true;
}

/* Stops the run's clock. No task of the run may use the workload's state after it. */
LFX_BENCH_API void lfx_trial_end_run(lfx_trial *trial, uint64_t answer);

/* A workload plug-in is a shared object that defines this symbol. */
LFX_BENCH_API extern const lfx_workload lfx_workload_plugin;

#ifdef __cplusplus
}
#endif
#endif
