/* The phases of a trial, from its workload's setup to its teardown. */
#include "harness/trial.h"

#include "harness/attaching.h"
#include "harness/fit.h"
#include "harness/mappings.h"
#include "harness/watch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A thread that will be woken looks seldom, since each look takes a CPU from a worker. */
enum { POLL_NS = 200000, DOZE_NS = 250000000 };

/* An executor that finishes nothing for this long, beyond its longest task, is taken for stuck. */
#define PATIENCE_NS (5 * NS_PER_S)

/* One look at it counts for at most this, so that a suspension does not use the patience up. */
#define LONGEST_LOOK_NS (NS_PER_S / 2)

/* A task on a thread that the harness has never met cannot find its trial, so it says so here. */
static _Atomic bool task_ran_on_unknown_thread;

static const char not_a_worker[] = "a task ran on a thread that is not one of the workers";

void lfx_trial_stray_task(void)
{
    if (!lfx_this_thread.trial)
        task_ran_on_unknown_thread = true;
    else if (lfx_this_thread.sources == 0)
        lfx_trial_fail(lfx_this_thread.trial, not_a_worker);
    else
        lfx_trial_fail(lfx_this_thread.trial, "a task ran with an argument that nobody submitted");
}

void lfx_trial_fail(lfx_trial *trial, const char *format, ...)
{
    lfx_message reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    first_message_offer(&trial_of(trial)->failure, &reason);
}

void trial_invalidate(struct trial *trial, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!*trial->invalid.text)
        vsnprintf(trial->invalid.text, sizeof trial->invalid.text, format, arguments);
    va_end(arguments);
}

/* A suspension is the cause of whatever else seemed wrong, so it replaces that. */
void trial_end_watch(struct trial *trial)
{
    const char *suspension = watch_end();
    if (suspension)
        complain(&trial->invalid, "%s", suspension);
}

/* The likelier cause comes first: the other two make a workload fail in ways of its own. */
static const char *failure_of(const struct trial *trial)
{
    const char *misuse = params_misuse(&trial->cell->params);
    return misuse                       ? misuse
           : task_ran_on_unknown_thread ? not_a_worker
                                        : first_message_read(&trial->failure);
}

bool lfx_trial_failed(const lfx_trial *trial)
{
    return failure_of(trial_of(trial)) != NULL;
}

struct allocation {
    struct allocation *next;
    void *memory;
};

void *lfx_trial_allocate(lfx_trial *shared, size_t count, size_t size)
{
    struct trial *trial = trial_of(shared);
    struct allocation *allocation = allocate(1, sizeof *allocation);
    allocation->memory = allocate(count, size);
    pthread_mutex_lock(&trial->lock);
    allocation->next = trial->allocations;
    trial->allocations = allocation;
    pthread_mutex_unlock(&trial->lock);
    return allocation->memory;
}

void lfx_trial_work(const lfx_trial *trial, uint64_t id)
{
    work_perform(&trial_of(trial)->work, id);
}

void lfx_trial_set_task_ns(lfx_trial *shared, int64_t task_ns)
{
    struct trial *trial = trial_of(shared);
    const char *obstacle = task_ns < 0                ? "it is negative"
                           : !shared->work_is_uniform ? "the tasks differ, or sleep"
                           : !shared->has_work        ? "task_ns is 0, so no work was calibrated"
                           : trial->hosted ? "the executor does the work in its own language"
                                           : NULL;
    if (obstacle) {
        lfx_trial_fail(shared, "the workload cannot change the tasks' length: %s", obstacle);
        return;
    }
    trial->task_length_changed = true;
    work_set_length(&trial->work, task_ns);
}

void lfx_trial_expect(lfx_trial *trial, size_t source, uint64_t count)
{
    if (source < trial->sources)
        ledger_expect(&trial_of(trial)->ledger, source, count);
    else
        lfx_trial_fail(trial, "the workload's plan has no source %zu", source);
}

bool lfx_trial_drained(const lfx_trial *trial)
{
    return ledger_drained(&trial_of(trial)->ledger);
}

lfx_pool_size lfx_trial_pool_size(const lfx_trial *shared)
{
    struct trial *trial = trial_of(shared);
    if (cell_is_elastic(trial->cell) && trial->has_pool)
        return trial->cell->executor->pool_size(trial->pool);
    lfx_trial_fail(&trial->shared, "the workload asked for the size of a pool that is not elastic");
    return (lfx_pool_size){0};
}

static uint64_t signs_of_life(const struct trial *trial)
{
    return ledger_total(&trial->ledger) + trial->workers_enrolled + trial->workers_released +
           trial->producers_ready + trial->producers_joined;
}

static bool await(struct trial *trial, bool (*done)(lfx_trial *trial), int64_t extra_ns,
                  void (*pause)(int64_t duration_ns), int64_t pause_ns)
{
    lfx_trial *shared = &trial->shared;
    int64_t longest_ns = shared->longest_task_ns * (trial->work.exponential ? 40 : 4);
    int64_t patience_ns = PATIENCE_NS + longest_ns + trial->cell->plan.longest_pause_ns + extra_ns;
    int64_t left_ns = 0, looked_ns = 0;
    uint64_t seen = UINT64_MAX;
    while (!done(shared)) {
        uint64_t signs = signs_of_life(trial);
        int64_t time_ns = now_ns(), passed_ns = time_ns - looked_ns;
        left_ns -= passed_ns < LONGEST_LOOK_NS ? passed_ns : LONGEST_LOOK_NS;
        /* Tasks that run after a failure, or when none is owed, are no reason to wait longer. */
        if (looked_ns == 0 || (signs != seen && !failure_of(trial) && !trial->pool_ending)) {
            seen = signs;
            left_ns = patience_ns;
        } else if (left_ns < 0) {
            trial->outcome->stuck = true;
            return false;
        }
        looked_ns = time_ns;
        pause(pause_ns);
    }
    return true;
}

bool lfx_trial_await(lfx_trial *trial, bool (*done)(lfx_trial *trial))
{
    return await(trial_of(trial), done, 0, lfx_bench_sleep, POLL_NS);
}

bool trial_await_wake(struct trial *trial, bool (*done)(lfx_trial *trial), int64_t extra_ns)
{
    return await(trial, done, extra_ns, watch_doze, DOZE_NS);
}

static void create_pool(struct trial *trial)
{
    const struct cell *cell = trial->cell;
    char *worker_cpus = cpu_list_text(&cell->layout.workers);
    lfx_message cause = {""};
    lfx_executor_setup setup = {
        .struct_size = sizeof setup,
        .workers = (int)trial->shared.workers,
        .capacity = params_capacity(&cell->params),
        .reject = cell->plan.reject,
        .options = cell->executor_options,
        .message = &cause,
        .max_workers = (int)cell_most_workers(cell),
        .keep_alive_ns = cell->plan.keep_alive_ns,
        .worker_cpus = worker_cpus,
        .queue = trial->queue,
        .queue_options = cell->request->options,
        .wait = (lfx_wait)lfx_param_int(&cell->params, "wait"),
        .wait_options = cell->request->wait_options,
        .submitters = cell->plan.submitters,
        .group_offers = cell->plan.group_offers,
        .timeline = trial->split.timeline,
    };
    lfx_status status = cell->executor->create(&setup, &trial->pool);
    free(worker_cpus);
    trial->has_pool = status == LFX_OK;
    if (status != LFX_OK)
        lfx_trial_fail(&trial->shared, "cannot create the pool: %s",
                       *cause.text ? cause.text : lfx_strerror(status));
}

struct opened {
    struct opened *next;
    lfx_channel *channel;
};

lfx_channel *lfx_trial_open_channel(lfx_trial *shared)
{
    struct trial *trial = trial_of(shared);
    const struct cell *cell = trial->cell;
    if (cell->workload->subject != LFX_SUBJECT_QUEUE) {
        lfx_trial_fail(shared, "the workload asked for a queue, which is not its subject");
        return NULL;
    }
    struct opened *opened = lfx_trial_allocate(shared, 1, sizeof *opened);
    opened->next = trial->channels;
    trial->channels = opened;
    lfx_channel_config config =
        fit_channel(cell, cell->queue ? trial->queue : cell->request->executor.stand_in);
    lfx_message cause;
    footprint_resume(&trial->footprint);
    lfx_status status = lfx_channel_open(&config, &opened->channel, &cause);
    footprint_pause(&trial->footprint);
    if (status != LFX_OK)
        lfx_trial_fail(shared, "cannot create the queue: %s", cause.text);
    return opened->channel;
}

static lfx_status run_at_once(void *handle, lfx_fn fn, void *arg)
{
    (void)handle;
    fn(arg);
    return LFX_OK;
}

static void plan_work(struct trial *trial)
{
    const lfx_params *params = &trial->cell->params;
    struct work_request request = {
        .seed = trial->shared.seed,
        .task_ns = lfx_param_int(params, "task_ns"),
        .mix = params->tasks,
        .exponential = strcmp(lfx_param_text(params, "distribution"), "exponential") == 0,
        .steps_per_ns = lfx_param_float(params, "work_rate"),
        .needs_rate = trial->cell->plan.needs_work_rate,
    };
    work_init(&trial->work, &request);
    int64_t planned_ns = trial->cell->plan.longest_task_ns;
    trial->shared.has_work = !work_is_empty(&trial->work);
    trial->shared.work_is_uniform = trial->work.uniform;
    trial->shared.work_rate = trial->work.steps_per_ns;
    trial->shared.work_steps = trial->work.steps;
    trial->shared.longest_task_ns =
        planned_ns > trial->work.longest_ns ? planned_ns : trial->work.longest_ns;
}

static struct trial *create_trial(const struct cell *cell, struct outcome *outcome)
{
    const lfx_params *params = &cell->params;
    struct trial *trial = allocate(1, sizeof *trial);
    trial->shared = (lfx_trial){
        .struct_size = sizeof trial->shared,
        .params = params,
        .submit = cell->executor ? cell->executor->submit : run_at_once,
        .producers = cell->producers,
        .workers = (size_t)lfx_param_int(params, "workers"),
        .sources = cell->plan.sources,
        .worker_cpus = cell->layout.worker_cpus,
        .crowded = cell->layout.crowded,
        .seed = (uint64_t)lfx_param_int(params, "seed"),
        .warmup_ns = (int64_t)(lfx_param_float(params, "warmup") * 1e9),
        .window_ns = (int64_t)(lfx_param_float(params, "seconds") * 1e9),
    };
    if (cell->request->technique.window_ns) {
        trial->shared.warmup_ns = cell->request->technique.warmup_ns;
        trial->shared.window_ns = cell->request->technique.window_ns;
    }
    if (cell->executor) {
        trial->shared.fork_join = cell->executor->fork_join;
        trial->shared.submit_keyed = cell->executor->submit_keyed;
    }
    trial->cell = cell;
    trial->queue = attaching_observe(cell->queue);
    trial->created_ns = now_ns();
    trial->timing_thread = pthread_self();
    trial->outcome = outcome;
    trial->task = cell->workload->task;
    if (cell->executor && (cell->executor->flags & LFX_EXECUTOR_HOSTED))
        trial->hosted = cell->executor;
    pthread_mutex_init(&trial->lock, NULL);
    pthread_cond_init(&trial->changed, NULL);
    plan_work(trial);
    /* Without a pool, and in an elastic one, the producers count the finished tasks. */
    size_t counters =
        !cell->executor || cell_is_elastic(cell) ? cell->producers : trial->shared.workers;
    trial->shared.key = lfx_scramble(~trial->shared.seed);
    ledger_init(&trial->ledger, counters, cell->plan.sources, trial->shared.key);
    struct edge *edges[] = {&trial->opening, &trial->closing, &trial->sum};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        edges[i]->finished =
            lfx_trial_allocate(&trial->shared, cell->plan.sources, sizeof(uint64_t));
    return trial;
}

/* Calls one of the workload's optional functions. */
static void call(void (*function)(lfx_trial *trial), struct trial *trial)
{
    if (function && !failure_of(trial))
        function(&trial->shared);
}

static void set_up(struct trial *trial)
{
    const struct cell *cell = trial->cell;
    /* Inherited by the threads that an executor starts and the harness never meets. */
    threads_set_timer_slack(trial);
    split_set_up(trial);
    if (cell->plan.counts_bytes)
        footprint_init(&trial->footprint);
    else
        mappings_ignore();
    if (cell->workload->subject == LFX_SUBJECT_QUEUE) {
        trial->shared.channel_stores_items = cell->queue != NULL;
        trial->shared.channel = lfx_trial_open_channel(&trial->shared);
    }
    trial->needs_teardown = !failure_of(trial);
    call(cell->workload->setup, trial);
    if (cell_is_program(cell) && !failure_of(trial))
        runs_create(trial);
    if (cell->executor && !failure_of(trial))
        create_pool(trial);
}

static void begin(struct trial *trial)
{
    const lfx_executor *executor = trial->cell->executor;
    lfx_status status =
        executor && executor->begin ? executor->begin(trial->pool, &trial->shared) : LFX_OK;
    if (status != LFX_OK)
        lfx_trial_fail(&trial->shared, "the executor could not begin: %s", lfx_strerror(status));
}

static void measure_whole_window(struct trial *trial)
{
    const lfx_workload *workload = trial->cell->workload;
    if (trial->runs) {
        runs_measure(trial, trial->shared.window_ns, &(int64_t){0});
        window_end(trial);
        return;
    }
    window_open(trial);
    if (workload->observe)
        workload->observe(&trial->shared);
    else if (trial->footprint.samples)
        footprint_follow(&trial->footprint, trial->opening.time_ns, trial->shared.window_ns);
    else
        lfx_bench_sleep_until(trial->opening.time_ns + trial->shared.window_ns);
    window_pause(trial);
    window_end(trial);
}

static void measure(struct trial *trial)
{
    lfx_trial *shared = &trial->shared;
    watch_begin(); /* a backlog from a suspended warm-up would reach into the window */
    shared->start_ns = now_ns() + (trial->hosted ? trial->hosted->warmup_ns : 0);
    threads_release(trial, LFX_PHASE_WARMING);
    if (!trial->runs)
        lfx_bench_sleep_until(shared->start_ns + shared->warmup_ns);
    else if (trial->hosted || shared->warmup_ns)
        runs_warm_up(trial, shared->start_ns + shared->warmup_ns);
    (trial->cell->slicing.count ? turns_take : measure_whole_window)(trial);
    call(trial->cell->workload->linger, trial);
    if (trial->runs)
        runs_stop(trial);
    if (!trial->outcome->stuck)
        threads_stop(trial); /* they may still be timing a task of the window */
    trial_end_watch(trial);
}

static bool backlog_is_gone(lfx_trial *trial)
{
    return lfx_trial_drained(trial);
}

static void *destroy_pool(void *argument)
{
    struct trial *trial = argument;
    trial->cell->executor->destroy(trial->pool);
    trial->pool_ended = true;
    return NULL;
}

static bool pool_is_destroyed(lfx_trial *trial)
{
    return trial_of(trial)->pool_ended;
}

/* On a thread of its own, because a pool on a broken queue may never end. */
static void end_pool(struct trial *trial)
{
    if (!trial->has_pool || trial->outcome->stuck)
        return;
    pthread_t thread;
    trial->pool_ending = true;
    if (pthread_create(&thread, NULL, destroy_pool, trial) != 0)
        destroy_pool(trial);
    else if (lfx_trial_await(&trial->shared, pool_is_destroyed))
        pthread_join(thread, NULL);
    else
        lfx_trial_fail(&trial->shared, "the executor did not shut down");
    trial->has_pool = false;
}

static void settle(struct trial *trial)
{
    for (size_t i = 0; i < trial->producers_started; i++)
        if (trial->producers[i].submitted)
            ledger_expect(&trial->ledger, i, trial->producers[i].submitted);
    call(trial->cell->workload->settle, trial);
    if (!trial->cell->executor || failure_of(trial))
        return;
    /* The pool ends before the check, so that a task repeated at the last moment is seen. */
    if (lfx_trial_await(&trial->shared, backlog_is_gone))
        end_pool(trial);
    lfx_message cause;
    if (!failure_of(trial) && !ledger_balances(&trial->ledger, &cause))
        lfx_trial_fail(&trial->shared, "%s", cause.text);
}

static void report(struct trial *trial)
{
    if (trial->outcome->stuck) {
        lfx_trial_fail(&trial->shared, "the executor stopped running tasks");
        return;
    }
    window_report(trial);
    events_report(trial);
    split_report(trial);
    if (trial->runs)
        runs_report(trial);
    footprint_report(&trial->footprint, trial->outcome);
    threads_report_bindings(trial);
    call(trial->cell->workload->report, trial);
    sense_check_figures(trial);
}

static void clean_up(struct trial *trial)
{
    if (!trial->outcome->stuck)
        threads_stop(trial);
    end_pool(trial);
    if (!trial->outcome->stuck && trial->needs_teardown && trial->cell->workload->teardown)
        trial->cell->workload->teardown(&trial->shared);
}

static void free_trial(struct trial *trial)
{
    for (const struct opened *each = trial->channels; each; each = each->next)
        lfx_channel_destroy(each->channel);
    threads_free(trial);
    split_free(&trial->split);
    footprint_free(&trial->footprint);
    ledger_free(&trial->ledger);
    for (struct allocation *next; trial->allocations; trial->allocations = next) {
        next = trial->allocations->next;
        free(trial->allocations->memory);
        free(trial->allocations);
    }
    pthread_cond_destroy(&trial->changed);
    pthread_mutex_destroy(&trial->lock);
    free(trial);
}

/* A lost task is a failure even in a trial that was suspended. */
static void conclude(const struct trial *trial)
{
    struct outcome *outcome = trial->outcome;
    if (failure_of(trial)) {
        outcome->status = TRIAL_FAILED;
        if (attaching_failure())
            complain(&outcome->reason, "%s (%s)", attaching_failure(), failure_of(trial));
        else
            complain(&outcome->reason, "%s", failure_of(trial));
    } else if (*trial->invalid.text) {
        outcome->status = TRIAL_INVALID;
        outcome->reason = trial->invalid;
    }
}

void trial_run(const struct cell *cell, struct outcome *outcome)
{
    static void (*const steps[])(struct trial *) = {
        set_up, threads_start, begin, measure, settle, report,
    };
    bool interleaved = strcmp(lfx_param_text(&cell->params, "memory"), "interleaved") == 0;
    int numa_nodes;
    outcome->reason = cell->unsupported;
    if (*outcome->reason.text || !set_memory_policy(interleaved, &numa_nodes, &outcome->reason)) {
        outcome->status = TRIAL_UNSUPPORTED;
        return;
    }
    task_ran_on_unknown_thread = false;
    struct trial *trial = create_trial(cell, outcome);
    trial->numa_nodes = numa_nodes;
    counters_open(cell->request->technique.counters);
    for (size_t step = 0; step < COUNT_OF(steps) && !failure_of(trial); step++)
        steps[step](trial);
    clean_up(trial);
    conclude(trial);
    if (!outcome->stuck) /* Stuck threads may still use all of it. */
        free_trial(trial);
} /* NOLINT(clang-analyzer-unix.Malloc): the process ends after a stuck trial */
