/* Following the tasks of an executor that lfx cannot see into. */
#include "timeline/timeline.h"

typedef struct visitor {
    uint64_t serial; /* of the timeline that the rest is for */
    lfx_track *track;
    lfx_sampler sampler;
} visitor;

static _Thread_local visitor self;

static lfx_track *own_track(lfx_timeline *timeline, bool is_worker)
{
    if (self.serial != timeline->serial)
        self = (visitor){.serial = timeline->serial, .track = lfx_track_open(timeline, is_worker)};
    return self.track;
}

static void run_sample(void *argument)
{
    lfx_sample *sample = argument;
    lfx_track *track = own_track(sample->submitter->timeline, true);
    if (track) {
        LFX_POKE(&track->is_worker, true);
        track->slept_until = 0; /* the track is new, which does not mean that the thread is */
    }
    lfx_sample_start(sample, track);
    sample->item.fn(sample->item.arg);
    lfx_sample_end(sample);
    if (track)
        lfx_stopwatch_add((lfx_stopwatch){sample->started, 0}, LFX_PEEK(&sample->ended), track,
                          &track->tasks, sample->weight, 1);
}

lfx_status lfx_timeline_submit(lfx_timeline *timeline,
                               lfx_status (*submit)(void *executor, lfx_fn fn, void *arg),
                               void *executor, lfx_fn fn, void *arg)
{
    if (!timeline || !submit || !fn)
        return LFX_INVALID;
    lfx_track *track = own_track(timeline, false);
    if (LFX_LIKELY(!track || --self.sampler.countdown > 0))
        return submit(executor, fn, arg);
    lfx_sample *sample = lfx_sample_begin(track, &self.sampler, (lfx_item){fn, arg});
    if (!sample)
        return submit(executor, fn, arg);
    lfx_stopwatch watch = {sample->submitted, track->waited_ns};
    lfx_status status = submit(executor, run_sample, sample);
    if (status == LFX_OK)
        lfx_sample_queued(sample, watch, lfx_clock_ns(), 1);
    return status;
}
