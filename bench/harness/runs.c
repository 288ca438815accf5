/*
 * The runs of a program. The timing thread prepares each one, orders it of the producer, sleeps
 * until it ends, and checks it. The producer only submits the root and sleeps too, so the workers
 * have the CPUs, and the timing thread can give up on an executor that never returns.
 */
#include "harness/resident.h"
#include "harness/trial.h"
#include "harness/watch.h"

#include <inttypes.h>
#include <semaphore.h>

enum {
    RETRY_NS = 20000,
    /* The serial version runs again once the workers have run for this many times as long. */
    PARALLEL_PER_SERIAL = 2,
    /* A serial run, or an executor's own version, shows no task, so it gets this many usual runs.
     */
    UNSEEN_PATIENCE = 100,
};

enum order { RUN_PARALLEL, RUN_SERIAL, RETURN };

struct total {
    uint64_t runs;
    int64_t ns;
};

struct runs {
    sem_t ordered;
    enum order order;

    /* Of the latest run. seq_cst: `has_ended` publishes the others, and the run's own writes. */
    _Atomic int64_t start_ns, took_ns;
    _Atomic uint64_t answer;
    _Atomic bool has_ended;

    uint64_t tasks; /* in each run on the workers */
    struct total parallel, serial;

    /* Resident bytes: those that are not the pool's, and the most above that and in all. */
    int64_t floor_bytes, most_added_bytes, most_bytes;
    const char *memory_unknown;
};

static int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void runs_create(struct trial *trial)
{
    /* A process repeats one cell. What its first pool did not give back is still the cell's. */
    static int64_t first_floor_bytes;
    if (first_floor_bytes == 0)
        first_floor_bytes = resident_bytes();

    struct runs *runs = lfx_trial_allocate(&trial->shared, 1, sizeof *runs);
    trial->runs = runs;
    sem_init(&runs->ordered, 0, 0);
    runs->tasks = trial->cell->workload->tasks_in_run(&trial->shared);
    runs->floor_bytes = first_floor_bytes;
    runs->most_bytes = resident_peak_bytes();
    if (runs->floor_bytes < 0 || runs->most_bytes < 0)
        runs->memory_unknown = RESIDENT_UNKNOWN;
    else if (!resident_reset_peak())
        runs->memory_unknown = "the kernel does not let the process reset its peak";
}

/* ---- On the producer and the workers */

static void publish(struct runs *runs, uint64_t answer, int64_t took_ns)
{
    runs->took_ns = took_ns;
    runs->answer = answer;
    runs->has_ended = true;
    watch_wake();
}

void lfx_trial_end_run(lfx_trial *trial, uint64_t answer)
{
    struct runs *runs = trial_of(trial)->runs;
    if (runs)
        publish(runs, answer, now_ns() - runs->start_ns);
    else
        lfx_trial_fail(trial, "the workload ended a run, but has no run_root");
}

static uint64_t run_own_version(struct trial *trial, bool serial)
{
    const struct cell *cell = trial->cell;
    uint64_t answer = 0;
    lfx_status status =
        cell->executor->run_program(trial->pool, cell->workload->name, cell->plan.program_size,
                                    cell->plan.program_cutoff, serial, &answer);
    if (status != LFX_OK)
        lfx_trial_fail(&trial->shared, "the executor's own version of %s failed: %s",
                       cell->workload->name, lfx_strerror(status));
    return answer;
}

static void run_root(void *argument)
{
    struct trial *trial = argument;
    if (!lfx_trial_task_begin(0))
        lfx_trial_end_run(&trial->shared, 0);
    else if (trial->cell->plan.own_version)
        lfx_trial_end_run(&trial->shared, run_own_version(trial, false));
    else
        trial->cell->workload->run_root(&trial->shared);
}

static void submit_root(struct trial *trial, void *handle)
{
    lfx_trial *shared = &trial->shared;
    for (;;) {
        trial->runs->start_ns = now_ns();
        lfx_status status = shared->submit(handle, run_root, trial);
        if (status == LFX_OK)
            return;
        if (status != LFX_REJECTED) {
            lfx_trial_fail(shared, "a submit failed: %s", lfx_strerror(status));
            lfx_trial_end_run(shared, 0);
            return;
        }
        lfx_bench_sleep(RETRY_NS); /* a handoff, whose workers are not back yet */
    }
}

/* In CPU time, or idle workers that spin on this thread's CPU would earn their pool a speed-up. */
static void run_serial(struct trial *trial)
{
    int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t answer = trial->hosted ? run_own_version(trial, true)
                                    : trial->cell->workload->run_serial(&trial->shared);
    publish(trial->runs, answer, clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
}

void runs_produce(lfx_trial_thread *self)
{
    struct trial *trial = trial_of(self->trial);
    struct runs *runs = trial->runs;
    for (;;) {
        if (sem_wait(&runs->ordered) != 0)
            continue;
        if (runs->order == RETURN)
            return;
        if (runs->order == RUN_SERIAL) {
            run_serial(trial);
        } else if (trial->hosted) {
            runs->start_ns = now_ns();
            lfx_trial_end_run(self->trial, run_own_version(trial, false));
        } else {
            submit_root(trial, self->handle);
        }
    }
}

/* ---- On the timing thread */

static void give_order(struct runs *runs, enum order order)
{
    runs->order = order;
    sem_post(&runs->ordered);
}

static bool run_has_ended(lfx_trial *trial)
{
    return trial_of(trial)->runs->has_ended;
}

static bool counts_tasks(const struct trial *trial)
{
    return !trial->hosted && !trial->cell->plan.own_version;
}

static void check_tasks(struct trial *trial)
{
    lfx_checksum *owed = &trial->ledger.submitted[0];
    uint64_t ran = ledger_total(&trial->ledger) - owed->count, tasks = trial->runs->tasks;
    owed->count += tasks;
    if (ran != tasks)
        lfx_trial_fail(&trial->shared,
                       "tasks were %s: a run has %" PRIu64 ", and %" PRIu64 " ran before its end",
                       ran < tasks ? "lost or not waited for" : "repeated", tasks, ran);
}

static void check_answer(struct trial *trial, enum order order)
{
    lfx_message cause = {""};
    if (!lfx_trial_failed(&trial->shared) &&
        !trial->cell->workload->check_run(&trial->shared, trial->runs->answer, &cause))
        lfx_trial_fail(&trial->shared, "%s gave a wrong answer: %s",
                       order == RUN_SERIAL ? "the serial version" : "a run", cause.text);
}

/* A run counts, and has the window open, if it is given a `total` to be added to. */
static void run_once(struct trial *trial, enum order order, struct total *total)
{
    struct runs *runs = trial->runs;
    const struct cell *cell = trial->cell;
    bool is_seen = order == RUN_PARALLEL && counts_tasks(trial);
    bool opens_window = order == RUN_PARALLEL && total;
    if (cell->workload->before_run)
        cell->workload->before_run(&trial->shared);
    runs->has_ended = false;
    if (opens_window)
        window_open(trial);
    give_order(runs, order);
    int64_t extra_ns = is_seen ? 0 : UNSEEN_PATIENCE * cell->plan.usual_run_ns;
    if (!trial_await_wake(trial, run_has_ended, extra_ns)) {
        lfx_trial_fail(&trial->shared, "%s",
                       order == RUN_SERIAL
                           ? "the serial version never ended"
                           : "a run never ended: a task was lost, or the executor is stuck");
        return;
    }
    if (opens_window)
        window_pause(trial);
    if (is_seen)
        check_tasks(trial);
    check_answer(trial, order);
    if (total)
        *total = (struct total){total->runs + 1, total->ns + runs->took_ns};
}

static void note_peak(struct runs *runs)
{
    int64_t peak_bytes = resident_peak_bytes();
    runs->most_bytes = larger(runs->most_bytes, peak_bytes);
    runs->most_added_bytes = larger(runs->most_added_bytes, peak_bytes - runs->floor_bytes);
}

/* Neither the peak of a serial run nor what it leaves resident, such as stack, is the pool's. */
static void run_serial_apart(struct trial *trial, struct total *total)
{
    struct runs *runs = trial->runs;
    note_peak(runs);
    int64_t before_bytes = resident_bytes();
    run_once(trial, RUN_SERIAL, total);
    runs->most_bytes = larger(runs->most_bytes, resident_peak_bytes());
    /* A hosted runtime's compiler and collector also allocate meanwhile, and for the pool. */
    if (!trial->hosted)
        runs->floor_bytes += larger(resident_bytes() - before_bytes, 0);
    resident_reset_peak();
}

void runs_warm_up(struct trial *trial, int64_t until_ns)
{
    do {
        run_once(trial, RUN_PARALLEL, NULL);
        if (trial->hosted && !lfx_trial_failed(&trial->shared))
            run_serial_apart(trial, NULL); /* its compiler must see both versions */
    } while (now_ns() < until_ns && !lfx_trial_failed(&trial->shared));
}

uint64_t runs_measure(struct trial *trial, int64_t span_ns, int64_t *took_ns)
{
    struct runs *runs = trial->runs;
    struct total before = runs->parallel;
    int64_t until_ns = trial->sum.time_ns + span_ns, run_ns = 0;
    /* It stops at the run's end that is nearest to the span's. */
    while (trial->sum.time_ns + run_ns / 2 < until_ns && !lfx_trial_failed(&trial->shared)) {
        run_once(trial, RUN_PARALLEL, &runs->parallel);
        run_ns = runs->took_ns;
        if (runs->serial.ns * PARALLEL_PER_SERIAL <= runs->parallel.ns &&
            !lfx_trial_failed(&trial->shared))
            run_serial_apart(trial, &runs->serial);
    }
    *took_ns = runs->parallel.ns - before.ns;
    return runs->parallel.runs - before.runs;
}

void runs_stop(struct trial *trial)
{
    note_peak(trial->runs);
    if (!trial->outcome->stuck)
        give_order(trial->runs, RETURN);
}

void runs_report(struct trial *trial)
{
    const struct runs *runs = trial->runs;
    struct outcome *outcome = trial->outcome;
    double run_ns = (double)runs->parallel.ns / (double)runs->parallel.runs;
    double serial_ns = (double)runs->serial.ns / (double)runs->serial.runs;
    outcome_number(outcome, "run_ns", run_ns);
    outcome_number(outcome, "serial_ns", serial_ns);
    outcome_ratio(outcome, "speedup", serial_ns, run_ns, "a run took no time");
    outcome_count(outcome, "runs", runs->parallel.runs);
    outcome_count(outcome, "tasks_per_run", runs->tasks);
    if (!counts_tasks(trial)) {
        const char *reason = "an executor's own version does not count its tasks";
        outcome_absent(outcome, "completed", reason);
        outcome_absent(outcome, "cpu_ns_per_task", reason);
    }
    if (runs->memory_unknown) {
        outcome_absent(outcome, "run_memory_bytes", runs->memory_unknown);
        return;
    }
    outcome_count(outcome, "run_memory_bytes", (uint64_t)runs->most_added_bytes);
    /* The kernel's own figure has been reset on the way. */
    outcome_count(outcome, "peak_rss_bytes", (uint64_t)runs->most_bytes);
}
