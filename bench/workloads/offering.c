#include "offering.h"

#include <sched.h>

#define GRACE_NS INT64_C(1000000000) /* after the window, for its last tasks to finish */
#define SPIN_NS 100000               /* the end of each wait is spun, because a sleep ends late */
#define LINGER_POLL_NS 1000000

struct generator {
    _Alignas(LFX_ISOLATED) struct cursor cursor;
    lfx_trial_thread *thread;
    uint64_t credit, accepted;
    bool has_sent; /* the cursor's task, whose fate is not yet in the log */
    struct task_log log;
};

struct worker_log {
    _Alignas(LFX_ISOLATED) struct task_log log;
    lfx_kind_log *kinds;
    int64_t last_end_ns; /* of the tasks in `log.latencies` */
};

struct offering {
    struct supply supply;
    struct schedule schedule;
    struct generator *generators;
    struct worker_log *workers;
    _Alignas(LFX_ISOLATED) _Atomic size_t generators_done; /* seq_cst */
};

static int64_t elapsed_ns(const lfx_trial *trial)
{
    return lfx_now_ns() - trial->start_ns;
}

const void *offering_context(const lfx_trial *trial)
{
    return ((const struct offering *)trial->state)->supply.context;
}

void offering_finish(uint64_t id, int64_t due_ns)
{
    const lfx_trial *trial = lfx_this_thread.trial;
    int64_t now = elapsed_ns(trial);
    struct offering *state = trial->state;
    struct worker_log *self = &state->workers[lfx_this_thread.index];
    if (log_finished(&self->log, &state->schedule, due_ns, now)) {
        self->last_end_ns = now;
        if (state->supply.kinds) {
            lfx_task_shape task = state->supply.shape(trial, id);
            lfx_kind_log_finished(self->kinds, &task, now - due_ns);
        }
    }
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
    const struct offering *state = trial->state;
    const struct schedule *schedule = &state->schedule;
    if (self->has_sent) {
        if (accepted) {
            lfx_trial_accepted(self->thread, self->cursor.id);
            self->accepted++;
            self->credit--;
        } else {
            log_rejected(&self->log, schedule, self->cursor.due_ns);
        }
        log_due(&self->log, schedule, self->cursor.due_ns);
        state->supply.advance(trial, &self->cursor);
    }

    int64_t due_ns = self->cursor.due_ns;
    while (self->credit == 0 && !lfx_trial_stopping(trial))
        self->credit = lfx_trial_credit(self->thread, self->accepted);
    if (due_ns >= schedule->close_ns || lfx_trial_stopping(trial))
        return 0;
    log_sent(&self->log, schedule, due_ns, wait_until(trial, due_ns));
    self->has_sent = true;
    return self->cursor.id;
}

void offering_produce(lfx_trial_thread *thread)
{
    struct offering *state = thread->trial->state;
    struct generator *self = &state->generators[thread->index];
    self->thread = thread;
    lfx_trial_pump(thread, next_arrival, self, state->supply.serve);
    state->generators_done++;
}

/* A second of an overloaded pool would take minutes to simulate. */
static int64_t grace_ns(const lfx_trial *trial, const struct supply *supply)
{
#ifdef LFX_SIMULATED
    int64_t ns = trial->window_ns + supply->stall_ns + LINGER_POLL_NS;
    return ns < GRACE_NS ? ns : GRACE_NS;
#else
    (void)trial, (void)supply;
    return GRACE_NS;
#endif
}

void offering_setup(lfx_trial *trial, const struct supply *supply)
{
    struct offering *state = lfx_trial_allocate(trial, 1, sizeof *state);
    trial->state = state;
    state->supply = *supply;
    struct schedule *schedule = &state->schedule;
    schedule->open_ns = trial->warmup_ns;
    schedule->close_ns = schedule->open_ns + trial->window_ns;
    schedule->deadline_ns = schedule->close_ns + grace_ns(trial, supply) + trial->longest_task_ns;
    state->workers = lfx_trial_allocate(trial, trial->workers, sizeof *state->workers);
    for (size_t i = 0; i < trial->workers; i++) {
        state->workers[i].log.latencies = lfx_trial_histogram(trial);
        state->workers[i].kinds = lfx_trial_kind_log(trial, supply->kinds);
    }
    state->generators = lfx_trial_allocate(trial, trial->producers, sizeof *state->generators);
    for (size_t i = 0; i < trial->producers; i++) {
        state->generators[i].cursor = supply->first(trial, i);
        state->generators[i].log.lateness = lfx_trial_histogram(trial);
    }
}

void offering_linger(lfx_trial *trial)
{
    const struct offering *state = trial->state;
    while (elapsed_ns(trial) <= state->schedule.deadline_ns &&
           !(state->generators_done == trial->producers && lfx_trial_drained(trial)))
        lfx_bench_sleep(LINGER_POLL_NS);
}

/* The supply is gone through again, so that the producers had nothing to count. */
static void report_kinds(lfx_trial *trial)
{
    const struct offering *state = trial->state;
    const struct supply *supply = &state->supply;
    lfx_kind_log *all = lfx_trial_kind_log(trial, supply->kinds);
    for (size_t i = 0; supply->kinds && i < trial->producers; i++) {
        struct cursor cursor = supply->first(trial, i);
        for (; cursor.due_ns < state->schedule.close_ns; supply->advance(trial, &cursor)) {
            lfx_task_shape task = supply->shape(trial, cursor.id);
            if (cursor.due_ns >= state->schedule.open_ns)
                lfx_kind_log_offered(all, &task);
        }
    }
    for (size_t i = 0; i < trial->workers; i++)
        lfx_kind_log_merge(all, state->workers[i].kinds);
    const char *names[LFX_MAX_KINDS] = {0};
    for (size_t kind = 0; kind < supply->kinds; kind++)
        names[kind] = supply->kind_name(trial, kind);
    lfx_report_kinds(trial, all, names);
}

struct offering_result offering_report(lfx_trial *trial)
{
    struct offering *state = trial->state;
    struct task_log all = {.latencies = lfx_trial_histogram(trial),
                           .lateness = lfx_trial_histogram(trial)};
    for (size_t i = 0; i < trial->producers; i++) {
        /* Arrivals that the generator never reached were offered all the same. */
        struct cursor *rest = &state->generators[i].cursor;
        for (; rest->due_ns < state->schedule.close_ns; state->supply.advance(trial, rest))
            log_due(&all, &state->schedule, rest->due_ns);
        log_merge(&all, &state->generators[i].log);
    }
    int64_t last_end_ns = state->schedule.open_ns;
    for (size_t i = 0; i < trial->workers; i++) {
        log_merge(&all, &state->workers[i].log);
        if (state->workers[i].last_end_ns > last_end_ns)
            last_end_ns = state->workers[i].last_end_ns;
    }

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
    report_kinds(trial);
    return (struct offering_result){summary, last_end_ns - state->schedule.open_ns};
}
