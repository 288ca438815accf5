/* Choosing tasks and calls to time, and following a task from its submit to its end. */
#include "timeline/timeline.h"

/*
 * The longest mean gap. The fastest stream then gives a sample every 40 us or so, and a trickle
 * that follows it is not overlooked for long. Set it with -D.
 */
#ifndef LFX_LONGEST_SAMPLE_GAP
#define LFX_LONGEST_SAMPLE_GAP 8192
#endif

/*
 * An offer or a poll that takes longer than this many turns of its thread has probably lost its
 * CPU, and must not be multiplied in full by the calls that it stands for. Tasks do vary so much.
 */
enum { LONGEST_CALL_IN_MEANS = 32 };

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

/* At random, or the samples could keep step with a batch, a segment or a workload's own period. */
static int64_t next_gap(lfx_sampler *sampler, int64_t elapsed_ns, int64_t sample_ns)
{
    double fitting = (double)sampler->gap * (double)sample_ns / (double)(elapsed_ns + 1);
    /* It grows by steps, so that a short burst does not hide what follows it. */
    int64_t most = clamp(4 * sampler->gap, 1, LFX_LONGEST_SAMPLE_GAP);
    int64_t mean = fitting < (double)most ? clamp((int64_t)(fitting + 0.5), 1, most) : most;
    /* Knuth's linear congruential generator from MMIX. */
    sampler->random = sampler->random * 6364136223846793005U + 1442695040888963407U;
    return mean - mean / 2 + (int64_t)((sampler->random >> 33) % (uint64_t)(mean | 1));
}

int64_t lfx_sampler_choose(lfx_sampler *sampler, const lfx_track *track)
{
    const lfx_timeline *timeline = track->timeline;
    bool has_stopped = lfx_timeline_has_stopped(timeline);
    if (has_stopped || LFX_PEEK(&timeline->from) == LFX_NEVER) {
        sampler->countdown = has_stopped ? INT64_MAX : 1;
        return 0;
    }
    int64_t now = lfx_clock_ns();
    if (sampler->gap == 0)
        *sampler = (lfx_sampler){.gap = 1, .random = (uint64_t)now};
    int64_t weight = sampler->gap;
    sampler->gap = next_gap(sampler, now - sampler->chosen_at, timeline->sample_ns);
    sampler->countdown = sampler->gap;
    sampler->chosen_at = now;
    return weight;
}

void lfx_stopwatch_add(lfx_stopwatch watch, int64_t now, const lfx_track *track,
                       lfx_timed_calls *sum, int64_t weight, size_t calls)
{
    if (lfx_timeline_has_stopped(track->timeline))
        return; /* its waits are no longer known */
    int64_t took = now - watch.began - (track->waited_ns - watch.waited_ns);
    /* It may come out below 0, and cutting that off would bias the mean of short calls. */
    int64_t total = (took - track->timeline->clock_ns) * weight / (int64_t)calls;
    int64_t most = took + LONGEST_CALL_IN_MEANS * track->timeline->sample_ns;
    lfx_raise(&sum->ns, total > most && sum != &track->tasks ? most : total);
    lfx_raise(&sum->calls, weight);
}

static lfx_sample *take_sample(lfx_track *track)
{
    lfx_sample *unused = track->unused;
    track->unused = NULL;
    if (unused)
        return unused;
    lfx_timeline *timeline = track->timeline;
    uint64_t index = atomic_fetch_add_explicit(&timeline->samples_taken, 1, memory_order_relaxed);
    return index < timeline->most_samples ? &timeline->samples[index] : NULL;
}

lfx_sample *lfx_sample_begin(lfx_track *track, lfx_sampler *sampler, lfx_item item)
{
    int64_t weight = lfx_sampler_choose(sampler, track);
    if (weight == 0)
        return NULL;
    lfx_raise(&track->submitted, weight);
    lfx_sample *sample = take_sample(track);
    if (!sample)
        return NULL;
    sample->item = item;
    sample->weight = weight;
    sample->submitter = track;
    lfx_full_fence(); /* only so that those stores' cache misses fall before the timing */
    sample->submitted = lfx_clock_ns();
    return sample;
}

void lfx_sample_queued(lfx_sample *sample, lfx_stopwatch offer, int64_t now, size_t calls)
{
    lfx_track *track = sample->submitter;
    if (calls)
        lfx_stopwatch_add(offer, now, track, &track->offers, sample->weight, calls);
    /* A handoff wakes its worker inside the offer, and has given it the task by then. */
    int64_t queued = calls && track->signalled_at > offer.began ? track->signalled_at : now;
    atomic_store_explicit(&sample->queued, queued, memory_order_release);
}

void lfx_sample_start(lfx_sample *sample, lfx_track *runner)
{
    sample->runner = runner;
    if (runner) {
        sample->slept_from = runner->slept_from;
        sample->slept_until = runner->slept_until;
    }
    sample->started = lfx_clock_ns();
}

void lfx_sample_end(lfx_sample *sample)
{
    atomic_store_explicit(&sample->ended, lfx_clock_ns(), memory_order_release);
}

bool lfx_sample_read(const lfx_sample *sample, lfx_journey *journey)
{
    int64_t queued = atomic_load_explicit(&sample->queued, memory_order_acquire);
    int64_t ended = atomic_load_explicit(&sample->ended, memory_order_acquire);
    if (!queued || !ended)
        return false;
    int64_t started = sample->started;
    queued = clamp(queued, sample->submitted, started); /* it may start before its offer returns */
    int64_t slept_from = clamp(sample->slept_from, clamp(sample->due, queued, started), started);
    *journey = (lfx_journey){sample->submitted, queued,
                             slept_from,        clamp(sample->slept_until, slept_from, started),
                             started,           ended};
    return true;
}
