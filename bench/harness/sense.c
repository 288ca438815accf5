/*
 * Whether what a trial measured can be true. Nothing here judges speed: an executor that collapses,
 * or starves the timing thread, has still been measured well.
 */
#include "harness/standard.h"
#include "harness/trial.h"
#include "harness/watch.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/*
 * How late a window or a slice may close, beyond the timing thread's waits for a CPU. A busy host
 * takes tens of milliseconds, and a paused virtual machine seconds. $LFX_MAX_LATE_S replaces it.
 */
#define MAX_LATE_S 0.5

/* The kernel brings a running thread's CPU time up to date at its ticks, which are this or less. */
#define LONGEST_TICK_NS 10000000

static double max_late_s(void)
{
    const char *chosen = getenv("LFX_MAX_LATE_S");
    double seconds = chosen ? strtod(chosen, NULL) : 0;
    return seconds > 0 ? seconds : MAX_LATE_S;
}

/* A container may show fewer CPUs than its threads may use, and an executor may widen its mask. */
static double cpu_count(void)
{
    cpu_mask mask = {0};
    sched_getaffinity(0, sizeof mask, mask.sets);
    long allowed = CPU_COUNT_S(sizeof mask, mask.sets), known = sysconf(_SC_NPROCESSORS_CONF);
    return (double)(allowed > known ? allowed : known);
}

/* A program, or a workload that lacks `seconds` or measures the machine, decides its own length. */
static bool has_set_length(const struct cell *cell)
{
    if (cell_is_program(cell))
        return false;
    return !cell->workload->observe || (cell->workload->subject != LFX_SUBJECT_MACHINE &&
                                        json_object_get(cell->params.resolved, "seconds"));
}

static bool closed_late(const struct trial *trial, int64_t late_ns)
{
    if ((double)late_ns <= max_late_s() * 1e9)
        return false;
    int64_t starved_ns = watch_starved_ns();
    /* `observe` may have waited for another thread that had no CPU. */
    if (trial->shared.crowded && (starved_ns < 0 || trial->cell->workload->observe))
        return false;
    return (double)(late_ns - starved_ns) > max_late_s() * 1e9;
}

void sense_check_span(struct trial *trial)
{
    const struct cell *cell = trial->cell;
    const struct edge *first = &trial->opening, *last = &trial->closing;
    int64_t asked_ns = cell->slicing.count ? cell->slicing.slice_ns : trial->shared.window_ns;
    int64_t took_ns = last->time_ns - first->time_ns;
    if (last->progress < first->progress)
        lfx_trial_fail(&trial->shared, "the workload's `progress` went backwards");
    else if (took_ns <= 0 || last->reading.process_cpu_ns < first->reading.process_cpu_ns)
        trial_invalidate(trial, "the clock stood still or went backwards");
    else if (has_set_length(cell) &&
             (took_ns < asked_ns / 2 || closed_late(trial, took_ns - asked_ns)))
        trial_invalidate(trial, "%s lasted %.3g s, and not the %.3g s that were asked for",
                         cell->slicing.count ? "a slice" : "the window", (double)took_ns / 1e9,
                         (double)asked_ns / 1e9);
}

static void check_cpu_time(struct trial *trial)
{
    const struct reading *sum = &trial->sum.reading;
    double spans = (double)trial->openings;
    if ((double)sum->process_cpu_ns >
        cpu_count() * ((double)sum->time_ns + spans * LONGEST_TICK_NS))
        trial_invalidate(trial, "the clocks disagree: %.3g s of CPU time in %.3g s on %.0f CPUs",
                         (double)sum->process_cpu_ns / 1e9, (double)sum->time_ns / 1e9,
                         cpu_count());
}

static bool read_figure(const struct trial *trial, const char *metric, double *value)
{
    const json_t *figure = json_object_get(trial->outcome->figures, metric);
    *value = json_number_value(figure);
    return json_is_number(figure);
}

/* A workload's further metrics may be differences, but the primary one goes into ratios. */
static void check_signs(struct trial *trial)
{
    const lfx_metric *primary = trial->cell->primary;
    double value;
    for (const lfx_metric *metric = trial->cell->request->workload.metrics; metric->name; metric++)
        if ((metric == primary || find_metric(standard_metrics(), metric->name)) &&
            read_figure(trial, metric->name, &value) && value < 0)
            lfx_trial_fail(&trial->shared, "an impossible figure: %s is %g", metric->name, value);
}

/* Of those that have a value, none may exceed a later one, or `most`. */
static void check_rising(struct trial *trial, const char *const *metrics, double most,
                         const char *limit)
{
    const char *earlier = NULL;
    double highest = 0, value;
    for (; *metrics; metrics++) {
        if (!read_figure(trial, *metrics, &value))
            continue;
        if (earlier && value < highest)
            lfx_trial_fail(&trial->shared, "an impossible figure: %s is %g, above %s at %g",
                           earlier, highest, *metrics, value);
        if (limit && value > most)
            lfx_trial_fail(&trial->shared, "an impossible figure: %s is %g, above %s", *metrics,
                           value, limit);
        earlier = *metrics;
        highest = value;
    }
}

void sense_check_figures(struct trial *trial)
{
    static const char *const latencies[] = {"p50_ns",  "p90_ns", "p99_ns",
                                            "p999_ns", "max_ns", NULL};
    static const char *const tasks[] = {"rejected", "offered", NULL};
    check_cpu_time(trial);
    if (*trial->invalid.text)
        return; /* a clock that is wrong explains any figure, so the workload is not to blame */
    check_signs(trial);
    check_rising(trial, latencies, (double)(now_ns() - trial->created_ns),
                 "the length of the whole trial");
    check_rising(trial, tasks, 0, NULL);
}
