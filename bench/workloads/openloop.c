/* Tasks arrive on a schedule that the executor cannot slow. A task's number is its due time. */
#include "schedule.h"

#include <sched.h>

#define GRACE_NS INT64_C(1000000000) /* after the window, for its last tasks to finish */
#define SPIN_NS 100000               /* the end of each wait is spun, because a sleep ends late */
#define LINGER_POLL_NS 1000000

static const char *const spacings[] = {"poisson", "even", NULL};
enum { POISSON, EVEN };

struct generator {
    _Alignas(LFX_ISOLATED) struct arrivals arrivals;
    lfx_trial_thread *thread;
    uint64_t credit, accepted;
    uint64_t sent_id; /* submitted, and its fate not yet in the log */
    struct task_log log;
};

struct worker_log {
    _Alignas(LFX_ISOLATED) struct task_log log;
};

struct openloop {
    struct schedule schedule;
    struct generator *generators;
    struct worker_log *workers;
    uint64_t stalling_id;
    int64_t stall_ns;
    _Alignas(LFX_ISOLATED) _Atomic size_t generators_done; /* seq_cst */
};

static int64_t elapsed_ns(const lfx_trial *trial)
{
    return lfx_now_ns() - trial->start_ns;
}

static void serve(void *arg)
{
    uint64_t id = (uintptr_t)arg;
    if (!lfx_trial_task_begin(id))
        return;
    const lfx_trial *trial = lfx_this_thread.trial;
    struct openloop *state = trial->state;
    if (id == state->stalling_id)
        lfx_bench_sleep(state->stall_ns);
    lfx_trial_task_work(id);
    log_finished(&state->workers[lfx_this_thread.index].log, &state->schedule,
                 (int64_t)lfx_id_number(id), elapsed_ns(trial));
    lfx_trial_task_end(id);
}

/* Returns the time at which the wait ended. */
static int64_t wait_until(const lfx_trial *trial, int64_t due_ns)
{
    for (;;) {
        int64_t now = elapsed_ns(trial);
        if (now >= due_ns)
            return now;
        if (due_ns - now > SPIN_NS)
            lfx_bench_sleep(due_ns - now - SPIN_NS);
        else if (trial->crowded)
            sched_yield();
        else
            lfx_bench_pause();
    }
}

static uint64_t next_arrival(void *context, bool accepted)
{
    struct generator *self = context;
    const lfx_trial *trial = self->thread->trial;
    const struct schedule *schedule = &((struct openloop *)trial->state)->schedule;
    if (self->sent_id) {
        if (accepted) {
            lfx_trial_accepted(self->thread, self->sent_id);
            self->accepted++;
            self->credit--;
        } else {
            log_rejected(&self->log, schedule, self->arrivals.due_ns);
        }
        log_due(&self->log, schedule, self->arrivals.due_ns);
        arrivals_advance(&self->arrivals);
    }

    int64_t due_ns = self->arrivals.due_ns;
    while (self->credit == 0 && !lfx_trial_stopping(trial))
        self->credit = lfx_trial_credit(self->thread, self->accepted);
    if (due_ns >= schedule->close_ns || lfx_trial_stopping(trial))
        return 0;
    log_sent(&self->log, schedule, due_ns, wait_until(trial, due_ns));
    self->sent_id = lfx_id(self->thread->index, (uint64_t)due_ns);
    return self->sent_id;
}

static void generate(lfx_trial_thread *thread)
{
    struct openloop *state = thread->trial->state;
    struct generator *self = &state->generators[thread->index];
    self->thread = thread;
    lfx_trial_pump(thread, next_arrival, self, serve);
    state->generators_done++;
}

static lfx_status prepare(const lfx_params *params, lfx_plan *plan, lfx_message *message)
{
    (void)message;
    plan->reject = true;
    plan->longest_pause_ns = lfx_param_int(params, "stall_ns");
    return LFX_OK;
}

/* The first producer's first task that is due after a quarter of the window. */
static uint64_t choose_stalling_task(const lfx_trial *trial, const struct offered_load *load)
{
    struct arrivals arrivals = arrivals_start(load, 0);
    while (arrivals.due_ns < trial->warmup_ns + trial->window_ns / 4)
        arrivals_advance(&arrivals);
    return lfx_id(0, (uint64_t)arrivals.due_ns);
}

/* A second of an overloaded pool would take minutes to simulate. */
static int64_t grace_ns(const lfx_trial *trial)
{
#ifdef LFX_SIMULATED
    int64_t ns = trial->window_ns + lfx_param_int(trial->params, "stall_ns") + LINGER_POLL_NS;
    return ns < GRACE_NS ? ns : GRACE_NS;
#else
    (void)trial;
    return GRACE_NS;
#endif
}

static void setup(lfx_trial *trial)
{
    const struct offered_load load = {
        .rate = lfx_param_float(trial->params, "rate"),
        .producers = trial->producers,
        .poisson = lfx_param_int(trial->params, "arrivals") == POISSON,
        .seed = trial->seed,
    };
    struct openloop *state = lfx_trial_allocate(trial, 1, sizeof *state);
    struct schedule *schedule = &state->schedule;
    schedule->open_ns = trial->warmup_ns;
    schedule->close_ns = schedule->open_ns + trial->window_ns;
    schedule->deadline_ns = schedule->close_ns + grace_ns(trial) + trial->longest_task_ns;
    state->stall_ns = lfx_param_int(trial->params, "stall_ns");
    if (state->stall_ns)
        state->stalling_id = choose_stalling_task(trial, &load);
    state->workers = lfx_trial_allocate(trial, trial->workers, sizeof *state->workers);
    for (size_t i = 0; i < trial->workers; i++)
        state->workers[i].log.latencies = lfx_trial_histogram(trial);
    state->generators = lfx_trial_allocate(trial, trial->producers, sizeof *state->generators);
    for (size_t i = 0; i < trial->producers; i++) {
        state->generators[i].arrivals = arrivals_start(&load, i);
        state->generators[i].log.lateness = lfx_trial_histogram(trial);
    }
    trial->state = state;
}

static void await_late_tasks(lfx_trial *trial)
{
    const struct openloop *state = trial->state;
    while (elapsed_ns(trial) <= state->schedule.deadline_ns &&
           !(state->generators_done == trial->producers && lfx_trial_drained(trial)))
        lfx_bench_sleep(LINGER_POLL_NS);
}

static void report(lfx_trial *trial)
{
    struct openloop *state = trial->state;
    struct task_log all = {.latencies = lfx_trial_histogram(trial),
                           .lateness = lfx_trial_histogram(trial)};
    for (size_t i = 0; i < trial->producers; i++) {
        /* Arrivals that the generator never reached were offered all the same. */
        struct arrivals *rest = &state->generators[i].arrivals;
        for (; rest->due_ns < state->schedule.close_ns; arrivals_advance(rest))
            log_due(&all, &state->schedule, rest->due_ns);
        log_merge(&all, &state->generators[i].log);
    }
    for (size_t i = 0; i < trial->workers; i++)
        log_merge(&all, &state->workers[i].log);

    struct load_summary summary = log_summary(&all, trial->workers);
    lfx_report_count(trial, "offered", summary.offered);
    lfx_report_count(trial, "rejected", summary.rejected);
    lfx_report_count(trial, "missed", summary.missed);
    lfx_report_flag(trial, "saturated", summary.saturated);
    lfx_report_latencies(trial, all.latencies, summary.missed);
    uint64_t unsent = summary.offered - lfx_histogram_count(all.lateness);
    lfx_report_percentile(trial, "lateness_p50_ns", all.lateness, unsent, 500);
    lfx_report_percentile(trial, "lateness_p99_ns", all.lateness, unsent, 990);
    lfx_report_maximum(trial, "lateness_max_ns", all.lateness);
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS,
    LFX_WORK_PARAMETERS,
    {.name = "producers"},
    {.name = "in_flight"},
    {"rate", "10000", "Tasks offered each second by all producers together", LFX_PARAMETER_FLOAT,
     0.01, 1e8, .title = "offered load"},
    {"arrivals", "poisson", "How arrivals are spaced", LFX_PARAMETER_CHOICE, .choices = spacings},
    {"stall_ns", "0", "How long one task, a quarter of the way through the window, sleeps",
     .max = 60e9},
    {0},
};

static const lfx_metric metrics[] = {
    {.name = "p99_ns"},
    {"p50_ns", .flags = LFX_SHOW_IN_TABLE},
    LFX_TAIL_METRICS,
    {.name = "tasks_per_s"},
    {.name = "offered"},
    {.name = "rejected"},
    {"missed", "tasks", LFX_BETTER_LOWER,
     "Offered tasks that were rejected or did not finish in time",
     .flags = LFX_SHOW_IN_TABLE | LFX_SHOW_IN_LABEL},
    {"saturated", "bool", LFX_BETTER_LOWER,
     "The backlog grew through the window, or over 1% was rejected", .flags = LFX_SHOW_IN_LABEL},
    {"lateness_p50_ns", "ns", LFX_BETTER_LOWER,
     .help =
         "Median time from when a task was due to its submit call, waits for in_flight included"},
    {"lateness_p99_ns", "ns", LFX_BETTER_LOWER,
     .help = "99th percentile of the generator's lateness"},
    {"lateness_max_ns", "ns", LFX_BETTER_LOWER, .help = "The generator's worst lateness"},
    LFX_POOL_METRICS,
    {.name = "work_rate"},
    {.name = "jit_ms"},
    {0},
};

const lfx_workload openloop_workload = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "openloop",
    .summary = "Latency from when a task was due to its end, as tasks arrive on a seeded schedule "
               "at `rate`",
    .flags = LFX_WORKLOAD_STANDARD_LOOPS,
    .parameters = parameters,
    .metrics = metrics,
    .prepare = prepare,
    .setup = setup,
    .produce = generate,
    .linger = await_late_tasks,
    .report = report,
};
