/* Every sleep and wake in lfx is a futex call, so a timeline learns of them all in one place. */
#include "pool/worker.h"

/* The track for the pool that this thread is submitting to, or else is a worker of. */
static lfx_track *track_inside_pool(void)
{
    const lfx_caller *caller = lfx_self.recent;
    /* Relaxed: only this thread writes it. While it is above 0, the pool and its timeline stay. */
    if (caller && LFX_PEEK(&caller->depth) > 0 && caller->tracer.track)
        return caller->tracer.track;
    return lfx_self.worker ? lfx_self.worker->caller.tracer.track : NULL;
}

/*
 * Outside a submit, as in a future's get, the pool may be destroyed at any moment. So a submitter
 * owns a share of the timeline, which goes with whichever ends last: its place in the pool, or its
 * futex call. Each change is acq_rel, so that whoever gives the share up follows the other's use.
 */
static bool move_share(lfx_tracer *tracer, lfx_share_state from, lfx_share_state to)
{
    return atomic_compare_exchange_strong_explicit(&tracer->share, &from, to, memory_order_acq_rel,
                                                   memory_order_acquire);
}

void lfx_trace_close(lfx_tracer *tracer)
{
    lfx_timeline *timeline = tracer->track->timeline;
    if (atomic_exchange_explicit(&tracer->share, LFX_SHARE_NONE, memory_order_acq_rel) ==
        LFX_SHARE_HELD)
        lfx_timeline_destroy(timeline);
}

/* Whose share this thread's futex call is using, if any. */
static _Thread_local lfx_tracer *lender;

static lfx_track *borrow_track(void)
{
    lfx_tracer *tracer = lfx_self.recent ? &lfx_self.recent->tracer : NULL;
    if (!tracer || !tracer->track || !move_share(tracer, LFX_SHARE_HELD, LFX_SHARE_IN_USE))
        return NULL;
    lender = tracer;
    return tracer->track;
}

static void return_track(void)
{
    if (!move_share(lender, LFX_SHARE_IN_USE, LFX_SHARE_HELD))
        lfx_timeline_destroy(lender->track->timeline);
    lender = NULL;
}

static int before_call(const void *word, bool wakes)
{
    lfx_track *track = track_inside_pool();
    track = track ? track : borrow_track();
    if (track)
        return (int)(wakes ? lfx_track_before_wake(track, word) : lfx_track_before_sleep(track));
    if (wakes)
        lfx_note_unseen_wake(word);
    return 0;
}

static void after_call(const void *word, bool wakes, bool succeeded, int outer)
{
    lfx_track *track = lender ? lender->track : track_inside_pool();
    if (track && wakes)
        lfx_track_enter(track, (lfx_activity)outer);
    else if (track)
        lfx_track_after_sleep(track, word, succeeded, (lfx_activity)outer);
    if (lender)
        return_track();
}

void lfx_trace_futexes(void)
{
    static const lfx_futex_observer observer = {before_call, after_call};
    lfx_futex_observe(&observer);
}
