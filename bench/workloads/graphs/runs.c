/*
 * The window only chooses the runs: those count that begin before it closes, and the trial lingers
 * until the last has ended. The harness's own runs of a program do not fit, as they need a known
 * number of tasks, of which one knows that it is the last.
 */
#include "runs.h"

#include "parallel.h"
#include "serial.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

/* Between looks at a run. No time depends on them, but each look takes a CPU from a worker. */
enum { FIRST_NAP_NS = 100000, LONGEST_NAP_NS = 4000000, LINGER_NAP_NS = 10000000 };

struct runs {
    struct search search;
    uint64_t *expected;     /* the distances, by vertex */
    struct effort needed;   /* by the serial search */
    double max_work;        /* times that */
    int64_t resident_bytes; /* before the pool exists; -1 if unknown */

    /* Of the runs that count. */
    uint64_t count;
    int64_t parallel_ns, serial_ns;
    struct effort effort;
    bool gave_up;

    _Atomic bool producer_is_done; /* seq_cst; it carries no data */
    uint64_t tasks_seen;           /* by the timing thread */
};

/* -1 if the kernel does not say. */
static int64_t memory_status(const char *label)
{
    int64_t bytes = -1;
    FILE *file = fopen("/proc/self/status", "re");
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, label, strlen(label)) == 0)
            bytes = strtoll(line + strlen(label), NULL, 10) * 1024;
    if (file)
        fclose(file);
    return bytes;
}

static bool find_expected(lfx_trial *trial, struct runs *runs)
{
    struct search *search = &runs->search;
    size_t entries = (size_t)search->graph.vertices + 1;
    search->distances = lfx_trial_allocate(trial, entries, sizeof *search->distances);
    runs->expected = lfx_trial_allocate(trial, entries, sizeof *runs->expected);
    for (size_t vertex = 0; vertex < entries; vertex++)
        runs->expected[vertex] = search->distances[vertex] = UNREACHED;
    if (!serial_search(&search->graph, search->source, runs->expected, &search->serial_frontier))
        return false;
    for (uint32_t vertex = 1; vertex < entries; vertex++) {
        if (runs->expected[vertex] == UNREACHED)
            continue;
        runs->needed.expansions++;
        runs->needed.arcs += graph_degree(&search->graph, vertex);
        if (runs->expected[vertex] >= search->farthest_distance) {
            search->farthest = vertex;
            search->farthest_distance = runs->expected[vertex];
        }
    }
    return true;
}

void search_runs_setup(lfx_trial *trial, const struct graph_recipe *recipe, uint32_t source,
                       double max_work)
{
    struct runs *runs = lfx_trial_allocate(trial, 1, sizeof *runs);
    struct search *search = &runs->search;
    trial->state = runs;
    runs->max_work = max_work;
    if (!graph_build(trial, recipe, &search->graph))
        return;
    search->source = source ? source : graph_busiest_vertex(&search->graph);
    if (search->source > search->graph.vertices)
        lfx_trial_fail(trial, "file: it has changed, and no longer has the source");
    else if (!find_expected(trial, runs))
        lfx_trial_fail(trial, "the serial search ran out of memory");
    search_init(trial, search);

    /* A process repeats one cell, and what an earlier pool did not give back is the cell's too. */
    static int64_t first_resident_bytes;
    if (!first_resident_bytes)
        first_resident_bytes = memory_status("VmRSS:");
    runs->resident_bytes = first_resident_bytes;
}

/* Arcs have a limit too, or a few hubs could take any time and queue any number of tasks. */
static bool is_too_much(const struct runs *runs, struct effort effort)
{
    return (double)effort.expansions > runs->max_work * (double)runs->needed.expansions ||
           (double)effort.arcs > runs->max_work * (double)runs->needed.arcs;
}

static void check_distances(lfx_trial *trial, const struct runs *runs)
{
    for (uint32_t vertex = 1; vertex <= runs->search.graph.vertices; vertex++) {
        uint64_t found = runs->search.distances[vertex], expected = runs->expected[vertex];
        if (found == expected)
            continue;
        if (found == UNREACHED)
            lfx_trial_fail(trial, "a run gave a wrong answer: vertex %" PRIu32 " was not reached",
                           vertex);
        else
            lfx_trial_fail(trial,
                           "a run gave a wrong answer: vertex %" PRIu32 " is at %" PRIu64
                           ", not %" PRIu64,
                           vertex, found, expected);
        return;
    }
}

/* Sleeps until the run has ended. True if it was whole and right. */
static bool see_through(lfx_trial *trial, struct runs *runs)
{
    bool has_ended = false;
    for (int64_t nap_ns = FIRST_NAP_NS; !has_ended;) {
        lfx_bench_sleep(nap_ns);
        nap_ns = 2 * nap_ns < LONGEST_NAP_NS ? 2 * nap_ns : LONGEST_NAP_NS;
        if (lfx_trial_failed(trial))
            return false;
        has_ended = search_has_ended(trial);
        if (!runs->gave_up && is_too_much(runs, search_effort(trial))) {
            runs->gave_up = true;
            search_abandon(&runs->search);
        }
    }
    if (!runs->gave_up)
        check_distances(trial, runs);
    search_check_tasks(trial);
    return !runs->gave_up && !lfx_trial_failed(trial);
}

static bool run_both(lfx_trial_thread *self, struct runs *runs, bool counts)
{
    lfx_trial *trial = self->trial;
    search_start_serial(self);
    if (!see_through(trial, runs))
        return false;
    search_start_parallel(self);
    if (!see_through(trial, runs))
        return false;
    if (counts) {
        runs->count++;
        runs->serial_ns += runs->search.serial_ns;
        runs->parallel_ns += search_duration_ns(trial);
        effort_add(&runs->effort, search_effort(trial));
    }
    return true;
}

/* If a run of the warm-up outlasts the window, the next one counts. */
void search_runs_produce(lfx_trial_thread *self)
{
    lfx_trial *trial = self->trial;
    struct runs *runs = trial->state;
    for (bool goes_on = true; goes_on;) {
        lfx_phase phase = lfx_trial_phase(trial);
        bool is_warm = phase > LFX_PHASE_WARMING || trial->warmup_ns == 0;
        goes_on =
            (phase <= LFX_PHASE_MEASURING || runs->count == 0) && run_both(self, runs, is_warm);
    }
    search_abandon(&runs->search); /* after a failure, tasks may be left */
    runs->producer_is_done = true;
}

static bool has_moved_on(lfx_trial *trial)
{
    struct runs *runs = trial->state;
    return runs->producer_is_done || lfx_trial_count(trial, &(int64_t){0}) != runs->tasks_seen;
}

/* lfx_trial_await wakes too often to run beside a timed search, so it only waits out a lull. */
void search_runs_linger(lfx_trial *trial)
{
    struct runs *runs = trial->state;
    while (!runs->producer_is_done) {
        runs->tasks_seen = lfx_trial_count(trial, &(int64_t){0});
        lfx_bench_sleep(LINGER_NAP_NS);
        if (!lfx_trial_await(trial, has_moved_on)) {
            lfx_trial_fail(trial, "a run never ended: a task was lost, or the executor is stuck");
            return;
        }
    }
}

static void report_graph(lfx_trial *trial, const struct runs *runs)
{
    lfx_report_count(trial, "graph_vertices", runs->search.graph.vertices);
    lfx_report_count(trial, "graph_arcs", runs->search.graph.arcs);
    lfx_report_count(trial, "source_vertex", runs->search.source);
    lfx_report_count(trial, "reached", runs->needed.expansions);
    lfx_report_count(trial, "farthest", runs->search.farthest_distance);
    uint64_t sum = 0;
    for (uint32_t vertex = 1; vertex <= runs->search.graph.vertices; vertex++)
        sum += runs->expected[vertex] == UNREACHED ? 0 : runs->expected[vertex];
    lfx_report_count(trial, "distance_sum", sum % (UINT64_C(1) << 53));
}

void search_runs_report(lfx_trial *trial)
{
    const struct runs *runs = trial->state;
    search_check_tasks(trial); /* one may have been repeated after its run */
    report_graph(trial, runs);
    lfx_report_flag(trial, "keyed", trial->submit_keyed != NULL);
    lfx_report_count(trial, "gave_up", runs->gave_up);
    lfx_report_count(trial, "runs", runs->count);

    const struct effort *effort = &runs->effort;
    double count = (double)runs->count, tasks = (double)(effort->expansions + effort->stale);
    int64_t peak_bytes = memory_status("VmHWM:");
    int64_t added_bytes = peak_bytes > runs->resident_bytes ? peak_bytes - runs->resident_bytes : 0;
    const struct {
        const char *metric;
        double dividend, divisor;
        const char *without_divisor;
    } ratios[] = {
        {"run_ns", (double)runs->parallel_ns, count, NULL},
        {"serial_ns", (double)runs->serial_ns, count, NULL},
        {"speedup", (double)runs->serial_ns, (double)runs->parallel_ns, "a run took no time"},
        {"tasks_per_run", tasks, count, NULL},
        {"work_ratio", (double)effort->expansions, count * (double)runs->needed.expansions, NULL},
        {"arc_work_ratio", (double)effort->arcs, count * (double)runs->needed.arcs,
         "the source has no arcs"},
        {"stale_tasks", (double)effort->stale, tasks, NULL},
        {"ran_in_place", (double)effort->overflowed, tasks, NULL},
        {"run_memory_bytes", (double)added_bytes, peak_bytes >= 0 && runs->resident_bytes >= 0,
         "/proc/self/status does not give it"},
    };
    /* The runs before one that was given up are the lucky ones, so they give no figure either. */
    lfx_message too_much;
    lfx_bench_explain(&too_much, LFX_OK,
                      "a run was given up after %g times the serial version's work (max_work)",
                      runs->max_work);
    for (size_t i = 0; i < sizeof ratios / sizeof *ratios; i++)
        if (runs->gave_up)
            lfx_report_absent(trial, ratios[i].metric, too_much.text);
        else
            lfx_report_ratio(trial, ratios[i].metric, ratios[i].dividend, ratios[i].divisor,
                             ratios[i].without_divisor);
}

void search_runs_teardown(lfx_trial *trial)
{
    search_free(trial, trial->state);
}
