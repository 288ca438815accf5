/* Every sleep and wake in lfx is a futex call, so a timeline learns of them all in one place. */
#include "pool/worker.h"

/* The track for the pool that this thread is submitting to, or else is a worker of. */
static lfx_track *current_track(void)
{
    const lfx_caller *caller = lfx_self.recent;
    /* Relaxed: only this thread writes it. While it is above 0, the pool and its timeline stay. */
    if (caller && LFX_PEEK(&caller->depth) > 0 && caller->tracer.track)
        return caller->tracer.track;
    return lfx_self.worker ? lfx_self.worker->caller.tracer.track : NULL;
}

static int before_call(const void *word, bool wakes)
{
    lfx_track *track = current_track();
    if (!track)
        return 0;
    return (int)(wakes ? lfx_track_before_wake(track, word) : lfx_track_before_sleep(track));
}

static void after_call(const void *word, bool wakes, bool succeeded, int outer)
{
    lfx_track *track = current_track();
    if (track && wakes)
        lfx_track_enter(track, (lfx_activity)outer);
    else if (track)
        lfx_track_after_sleep(track, word, succeeded, (lfx_activity)outer);
}

void lfx_trace_futexes(void)
{
    static const lfx_futex_observer observer = {before_call, after_call};
    lfx_futex_observe(&observer);
}
