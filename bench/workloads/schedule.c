#include "schedule.h"

#include <math.h>

struct arrivals arrivals_start(const struct offered_load *load, size_t producer)
{
    struct arrivals arrivals = {
        .poisson = load->poisson,
        .mean_gap_ns = 1e9 * (double)load->producers / load->rate,
        .random = lfx_scramble(lfx_scramble(load->seed) + producer),
    };
    /* Even producers take turns, so that their arrivals together are even too. */
    if (!arrivals.poisson)
        arrivals.exact_ns = 1e9 * ((double)producer + 0.5) / load->rate - arrivals.mean_gap_ns;
    arrivals_advance(&arrivals);
    return arrivals;
}

void arrivals_advance(struct arrivals *arrivals)
{
    double gaps = arrivals->poisson ? -log(lfx_unit_interval(lfx_scramble(++arrivals->random))) : 1;
    arrivals->exact_ns += gaps * arrivals->mean_gap_ns;
    int64_t due_ns = (int64_t)arrivals->exact_ns;
    arrivals->due_ns = due_ns > arrivals->due_ns ? due_ns : arrivals->due_ns + 1;
}

static bool in_window(const struct schedule *schedule, int64_t time_ns)
{
    return time_ns >= schedule->open_ns && time_ns < schedule->close_ns;
}

static int64_t bin_of(const struct schedule *schedule, int64_t time_ns)
{
    if (!in_window(schedule, time_ns))
        return time_ns < schedule->open_ns ? 0 : TIME_BINS - 1;
    return 1 +
           (time_ns - schedule->open_ns) * WINDOW_BINS / (schedule->close_ns - schedule->open_ns);
}

void log_due(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns)
{
    tasks->due[bin_of(schedule, due_ns)]++;
}

void log_sent(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns, int64_t now)
{
    if (in_window(schedule, due_ns))
        lfx_histogram_add(tasks->lateness, now - due_ns);
}

void log_rejected(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns)
{
    tasks->rejected[bin_of(schedule, due_ns)]++;
}

bool log_finished(struct task_log *tasks, const struct schedule *schedule, int64_t due_ns,
                  int64_t now)
{
    tasks->finished[bin_of(schedule, now)]++;
    bool counts = in_window(schedule, due_ns) && now <= schedule->deadline_ns;
    if (counts)
        lfx_histogram_add(tasks->latencies, now - due_ns);
    return counts;
}

void log_merge(struct task_log *into, const struct task_log *from)
{
    for (int bin = 0; bin < TIME_BINS; bin++) {
        into->due[bin] += from->due[bin];
        into->rejected[bin] += from->rejected[bin];
        into->finished[bin] += from->finished[bin];
    }
    if (from->latencies)
        lfx_histogram_merge(into->latencies, from->latencies);
    if (from->lateness)
        lfx_histogram_merge(into->lateness, from->lateness);
}

/* The least backlog at the end of any of these bins: a pause raises only some of them. */
static uint64_t least_backlog(const struct task_log *tasks, int first_bin, int last_bin)
{
    uint64_t backlog = 0, least = UINT64_MAX;
    for (int bin = 0; bin <= last_bin; bin++) {
        backlog += tasks->due[bin] - tasks->rejected[bin] - tasks->finished[bin];
        if (bin >= first_bin && backlog < least)
            least = backlog;
    }
    return least;
}

struct load_summary log_summary(const struct task_log *tasks, size_t workers)
{
    struct load_summary summary = {0};
    for (int bin = 1; bin <= WINDOW_BINS; bin++) {
        summary.offered += tasks->due[bin];
        summary.rejected += tasks->rejected[bin];
    }
    summary.missed = summary.offered - lfx_histogram_count(tasks->latencies);

    enum { QUARTER = WINDOW_BINS / 4 };
    uint64_t early = least_backlog(tasks, 1, QUARTER);
    uint64_t late = least_backlog(tasks, WINDOW_BINS - QUARTER + 1, WINDOW_BINS);
    uint64_t one_percent = summary.offered / 100;
    summary.saturated = late > early + one_percent + 2 * workers || summary.rejected > one_percent;
    return summary;
}
