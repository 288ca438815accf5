/* What a timeline adds up to: the threads' time, and the parts of a task's latency. */
#include "timeline/timeline.h"

/* A quantile needs this many samples on each side of it, or one outlier would decide it. */
enum { LEAST_SAMPLES_BEYOND = 5 };

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

static double mean_ns(const lfx_timed_calls *timed)
{
    double ns = (double)LFX_PEEK(&timed->ns), calls = (double)LFX_PEEK(&timed->calls);
    return ns > 0 && calls > 0 ? ns / calls : 0;
}

static void add_track(lfx_time_split *split, const lfx_track *track, const int64_t *spent_ns)
{
    double busy = (double)spent_ns[LFX_IS_RUNNING];
    if (!LFX_PEEK(&track->timeline->has_pool) && LFX_PEEK(&track->is_worker))
        busy = smaller(busy, mean_ns(&track->tasks) * (double)LFX_PEEK(&track->tasks.calls));
    double poll = mean_ns(&track->polls), turn = poll + mean_ns(&track->tasks);
    double polling = turn > 0 ? busy * (poll / turn) : 0;
    /* A worker's offers are made by its tasks. */
    double offering =
        smaller(mean_ns(&track->offers) * (double)LFX_PEEK(&track->submitted), busy - polling);
    split->threads++;
    split->offering_ns += offering;
    split->polling_ns += polling;
    split->running_ns += busy - polling - offering;
    split->signalling_ns += (double)spent_ns[LFX_IS_SIGNALLING];
    split->spinning_ns += (double)spent_ns[LFX_IS_SPINNING];
    split->pausing_ns += (double)(spent_ns[LFX_IS_PAUSING] + spent_ns[LFX_IS_IN_CROWDED_SLEEP]);
    split->parked_ns += (double)spent_ns[LFX_IS_PARKED];
    split->waking_ns += (double)spent_ns[LFX_IS_WAKING];
}

static bool has_lived(const lfx_track_reading *reading)
{
    for (int activity = 0; activity < LFX_ACTIVITIES; activity++)
        if (activity != LFX_IS_GONE && reading->spent_ns[activity] > 0)
            return true;
    return false;
}

lfx_status lfx_timeline_summarize(const lfx_timeline *timeline, lfx_timeline_summary *summary)
{
    if (!lfx_timeline_has_stopped(timeline) || !summary ||
        summary->struct_size < sizeof summary->struct_size)
        return LFX_INVALID;
    size_t tracks = lfx_taken(&timeline->tracks_taken, timeline->most_tracks);
    size_t samples = lfx_taken(&timeline->samples_taken, timeline->most_samples);
    lfx_timeline_summary whole = {
        .struct_size = summary->struct_size,
        .duration_ns = LFX_PEEK(&timeline->until) - LFX_PEEK(&timeline->from),
    };
    if (samples == timeline->most_samples)
        whole.dropped_tasks = LFX_PEEK(&timeline->samples_taken) - samples;
    if (tracks == timeline->most_tracks)
        whole.dropped_threads = LFX_PEEK(&timeline->tracks_taken) - tracks;
    for (const lfx_track *track = timeline->tracks; track < timeline->tracks + tracks; track++) {
        lfx_track_reading reading;
        if (!lfx_track_read(track, &reading) || !has_lived(&reading))
            continue;
        add_track(LFX_PEEK(&track->is_worker) ? &whole.workers : &whole.submitters, track,
                  reading.spent_ns);
        whole.events += reading.events;
        whole.dropped_events += LFX_PEEK(&track->dropped_events);
    }
    for (size_t i = 0; i < samples; i++)
        whole.sampled_tasks += lfx_sample_read(&timeline->samples[i], &(lfx_journey){0});
    memcpy(summary, &whole, whole.struct_size < sizeof whole ? whole.struct_size : sizeof whole);
    return LFX_OK;
}

typedef struct weighted {
    lfx_journey journey;
    double weight;
} weighted;

static int by_latency(const void *a, const void *b)
{
    const lfx_journey *first = &((const weighted *)a)->journey;
    const lfx_journey *second = &((const weighted *)b)->journey;
    int64_t lead = (first->ended - first->submitted) - (second->ended - second->submitted);
    return (lead > 0) - (lead < 0);
}

static void add_journey(lfx_latency_split *split, const lfx_journey *task, double share)
{
    int64_t waking = task->slept_until - task->slept_from;
    split->tasks++;
    split->submitting_ns += share * (double)(task->queued - task->submitted);
    split->queued_ns += share * (double)(task->started - task->queued - waking);
    split->waking_ns += share * (double)waking;
    split->running_ns += share * (double)(task->ended - task->started);
}

/* The mean of the tasks whose ranks lie between two fractions of the total weight. */
static void average_band(const weighted *tasks, size_t count, double low, double high,
                         lfx_latency_split *split)
{
    double total = 0, below = 0;
    for (size_t i = 0; i < count; i++)
        total += tasks[i].weight;
    for (size_t i = 0; i < count; below += tasks[i++].weight) {
        double from = below / total, to = smaller((below + tasks[i].weight) / total, high);
        double inside = to - (from > low ? from : low);
        if (inside > 0)
            add_journey(split, &tasks[i].journey, inside / (high - low));
    }
}

lfx_status lfx_timeline_latency(const lfx_timeline *timeline, double quantile,
                                lfx_latency_split *split)
{
    if (!lfx_timeline_has_stopped(timeline) || !split || !(quantile > 0 && quantile < 1))
        return LFX_INVALID;
    *split = (lfx_latency_split){0};
    size_t samples = lfx_taken(&timeline->samples_taken, timeline->most_samples), count = 0;
    weighted *tasks = malloc((samples + 1) * sizeof *tasks);
    if (!tasks)
        return LFX_NO_MEMORY;
    for (size_t i = 0; i < samples; i++)
        if (lfx_sample_read(&timeline->samples[i], &tasks[count].journey))
            tasks[count++].weight = (double)timeline->samples[i].weight;
    qsort(tasks, count, sizeof *tasks, by_latency);
    /* A tenth of the way to the nearer end: 45% to 55% for the median, 98.9% to 99.1% for p99. */
    double beyond = smaller(quantile, 1 - quantile), reach = beyond / 10;
    if (beyond * (double)count >= LEAST_SAMPLES_BEYOND)
        average_band(tasks, count, quantile - reach, quantile + reach, split);
    free(tasks);
    return LFX_OK;
}
