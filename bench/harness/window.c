/* The edges of a trial's window or slices, and the figures that every trial derives from them. */
#include "harness/trial.h"

enum { ATTEMPTS = 5 };

/* Well above what reading the CPU clocks takes, and below another thread's turn on a CPU. */
enum { COSTS_NS = 500000, COSTS_NS_PER_THREAD = 5000 };

/* How long counting may take a thread that keeps its CPU. */
static int64_t allowance_ns(const struct ledger *ledger)
{
    return 20000 + 100 * (int64_t)(ledger->workers * ledger->sources);
}

/* Counts again if this thread lost its CPU between the count and the clock. */
static uint64_t count_by_source(const struct ledger *ledger, int64_t *time_ns, uint64_t *finished)
{
    for (int attempt = 1;; attempt++) {
        uint64_t total = 0;
        int64_t before = now_ns();
        for (size_t source = 0; source < ledger->sources; source++) {
            uint64_t count = ledger_finished(ledger, source);
            total += count;
            if (finished)
                finished[source] = count;
        }
        int64_t took = now_ns() - before;
        *time_ns = before + took / 2;
        if (took <= allowance_ns(ledger) || attempt == ATTEMPTS)
            return total;
    }
}

uint64_t lfx_trial_count(const lfx_trial *trial, int64_t *time_ns)
{
    return count_by_source(&trial_of(trial)->ledger, time_ns, NULL);
}

static bool has_compiler(const struct trial *trial)
{
    return trial->hosted && trial->hosted->compile_ms;
}

static void read_costs_once(const struct trial *trial, struct edge *edge)
{
    /* Reading a running thread's clock also brings the process's clock up to date with it. */
    for (size_t i = 0; i < trial->workers_enrolled; i++)
        clock_ns(trial->workers[i].cpu_clock);
    int64_t producer_cpu_ns = 0;
    for (size_t i = 0; i < trial->producers_started; i++)
        producer_cpu_ns += clock_ns(trial->producers[i].cpu_clock);
    edge->reading = meter_read(producer_cpu_ns);
}

/* Reads again if this thread lost its CPU between the CPU clocks and the time. */
static void read_costs(const struct trial *trial, struct edge *edge)
{
    int64_t threads = (int64_t)(trial->workers_enrolled + trial->producers_started);
    for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
        int64_t before = now_ns();
        read_costs_once(trial, edge);
        if (edge->reading.time_ns - before <= COSTS_NS + threads * COSTS_NS_PER_THREAD)
            return;
    }
}

/* Counts again if this thread lost its CPU between the harness's count and the workload's. */
static void read_counts(const struct trial *trial, struct edge *edge)
{
    uint64_t (*progress)(const lfx_trial *) = trial->cell->workload->progress;
    for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
        edge->total = count_by_source(&trial->ledger, &edge->time_ns, edge->finished);
        edge->progress = progress ? progress(&trial->shared) : edge->total;
        if (!progress || now_ns() - edge->time_ns <= allowance_ns(&trial->ledger))
            return;
    }
}

/*
 * While the window is open, `window_clock` is positive: the time at which this clock would have
 * read 0. Otherwise it is the reading, negated. Each opening has another value, so a thread that
 * sees one twice was not frozen in between. seq_cst keeps the two loads around the clock's.
 */
int64_t lfx_trial_window_clock(const lfx_trial *shared)
{
    const struct trial *trial = trial_of(shared);
    for (;;) {
        int64_t origin_ns = trial->window_clock;
        if (origin_ns <= 0)
            return -origin_ns;
        int64_t time_ns = now_ns();
        if (trial->window_clock == origin_ns)
            return time_ns - origin_ns;
    }
}

/* Costs are read outside the counts, since this thread takes a CPU from the trial meanwhile. */
void window_open(struct trial *trial)
{
    /* Not for each slice: the call waits out a garbage collection, which would go unmeasured. */
    if (trial->sum.time_ns == 0 && has_compiler(trial))
        trial->compile_ms = trial->hosted->compile_ms();
    trial->openings++;
    read_costs(trial, &trial->opening);
    events_open(trial);
    if (trial->openings == 1)
        split_start(trial);
    read_counts(trial, &trial->opening);
    if (trial->sum.time_ns == 0)
        trial->shared.completed_before = trial->opening.total;
    const struct slicing *slicing = &trial->cell->slicing;
    trial->trips_from_ns = trial->opening.time_ns + slicing->edge_ns;
    trial->trips_until_ns =
        slicing->count ? trial->opening.time_ns + slicing->slice_ns - slicing->edge_ns : INT64_MAX;
    trial->window_clock = now_ns() + trial->window_clock;
    trial_set_phase(trial, LFX_PHASE_MEASURING);
}

void window_pause(struct trial *trial)
{
    struct edge *sum = &trial->sum, *first = &trial->opening, *last = &trial->closing;
    bool reopens = trial->cell->slicing.count || trial->runs;
    trial_set_phase(trial, reopens ? LFX_PHASE_WARMING : LFX_PHASE_CLOSED);
    trial->window_clock = trial->window_clock - now_ns();
    read_counts(trial, last);
    events_pause(trial);
    read_costs(trial, last);

    sum->time_ns += last->time_ns - first->time_ns;
    sum->total += last->total - first->total;
    sum->progress += last->progress - first->progress;
    for (size_t source = 0; source < trial->ledger.sources; source++)
        sum->finished[source] += last->finished[source] - first->finished[source];
    meter_add(&sum->reading, &first->reading, &last->reading);
    sense_check_span(trial);
}

void window_end(struct trial *trial)
{
    trial_set_phase(trial, LFX_PHASE_CLOSED);
    split_stop(trial);
    if (has_compiler(trial))
        trial->compile_ms = trial->hosted->compile_ms() - trial->compile_ms;
    trial->shared.completed = trial->sum.total;
    trial->shared.progressed = trial->sum.progress;
    trial->shared.measured_ns = trial->sum.time_ns;
    trial->window_closed = true;
}

bool window_is_readable(struct trial *trial)
{
    if (pthread_equal(pthread_self(), trial->timing_thread) && trial->window_closed)
        return true;
    lfx_trial_fail(&trial->shared,
                   "the workload used the window's result outside linger, settle and report");
    return false;
}

uint64_t lfx_trial_completed_by(const lfx_trial *shared, size_t source)
{
    struct trial *trial = trial_of(shared);
    return window_is_readable(trial) && source < shared->sources ? trial->sum.finished[source] : 0;
}

/* Jain's index. */
static void report_fairness(const struct trial *trial)
{
    double sum = 0, squares = 0;
    for (size_t source = 0; source < trial->ledger.sources; source++) {
        double share = (double)lfx_trial_completed_by(&trial->shared, source);
        sum += share;
        squares += share * share;
    }
    if (trial->ledger.sources > 1)
        outcome_ratio(trial->outcome, "fairness", sum * sum,
                      squares * (double)trial->ledger.sources, "no task finished in the window");
    else
        outcome_absent(trial->outcome, "fairness", "there is only one source of tasks");
}

void window_report(struct trial *trial)
{
    struct outcome *outcome = trial->outcome;
    double completed = (double)trial->shared.completed;
    double window_ns = (double)trial->shared.measured_ns;
    outcome->progressed = trial->shared.progressed;
    outcome_count(outcome, "completed", trial->shared.completed);
    outcome_number(outcome, "window_s", window_ns / 1e9);
    outcome_number(outcome, "tasks_per_s", completed * 1e9 / window_ns);
    report_fairness(trial);
    meter_report(&trial->sum.reading, completed, outcome);
    counters_withhold_partial(trial->cell->queue, outcome);

    if (trial->work.steps_per_ns > 0)
        outcome_number(outcome, "work_rate", trial->work.steps_per_ns);
    else
        outcome_absent(outcome, "work_rate", "the tasks do no calibrated work");
    if (trial->task_length_changed)
        outcome_absent(outcome, "efficiency", "the tasks' length changed during the trial");
    else if (trial->work.mean_cpu_ns > 0 && !trial->task) /* which would replace that work */
        outcome_number(outcome, "efficiency",
                       completed * trial->work.mean_cpu_ns /
                           (window_ns * (double)trial->shared.worker_cpus));
    else
        outcome_absent(outcome, "efficiency", "the tasks do no calibrated work");
    if (has_compiler(trial))
        outcome_count(outcome, "jit_ms", (uint64_t)trial->compile_ms);
    else
        outcome_absent(outcome, "jit_ms", "the executor is not in a JVM");
}
