/* One thread's activities: their totals, and as many of them as there is room for. */
#include "timeline/timeline.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { WAKER_BITS = 16 };

/*
 * The serial of the timeline that stamped the latest wake in each slot, or 0 if none did. Sleepers
 * share a word, so without it one would take the wake of another, long before, for its own.
 */
static _Atomic uint64_t stamped_by[LFX_WAKE_SLOTS];

lfx_track *lfx_track_open(lfx_timeline *timeline, bool is_worker)
{
    if (lfx_timeline_has_stopped(timeline))
        return NULL;
    uint64_t index = atomic_fetch_add_explicit(&timeline->tracks_taken, 1, memory_order_relaxed);
    if (index >= timeline->most_tracks)
        return NULL;
    lfx_track *track = &timeline->tracks[index];
    track->timeline = timeline;
    track->id = gettid();
    prctl(PR_GET_NAME, track->name);
    LFX_POKE(&track->is_worker, is_worker);
    track->slept_until = lfx_clock_ns(); /* a task may have waited for this thread to start */
    LFX_POKE(&track->since, track->slept_until);
    LFX_POKE(&track->dropped_from, LFX_NEVER);
    atomic_store_explicit(&track->is_ready, true, memory_order_release);
    return track;
}

static bool add_page(lfx_track *track)
{
    lfx_timeline *timeline = track->timeline;
    uint64_t index = atomic_fetch_add_explicit(&timeline->pages_taken, 1, memory_order_relaxed);
    if (index >= timeline->most_pages)
        return false;
    *(track->last_page ? &track->last_page->next : &track->first_page) = &timeline->pages[index];
    track->last_page = &timeline->pages[index];
    return true;
}

static void append(lfx_track *track, lfx_event event)
{
    uint64_t count = LFX_PEEK(&track->events), dropped = LFX_PEEK(&track->dropped_events);
    if (dropped || (count % LFX_EVENTS_PER_PAGE == 0 && !add_page(track))) {
        if (!dropped) /* a reading of the depth falls inside an activity, which is lost too */
            LFX_POKE(&track->dropped_from, LFX_PEEK(&track->since));
        LFX_POKE(&track->dropped_events, dropped + 1);
        return;
    }
    track->last_page->events[count % LFX_EVENTS_PER_PAGE] = event;
    atomic_store_explicit(&track->events, count + 1, memory_order_release);
}

/* The part of an activity that lies in the recording. Its end may come before its beginning. */
static lfx_event clipped(const lfx_timeline *timeline, lfx_activity activity, int64_t begin,
                         int64_t end)
{
    int64_t from = LFX_PEEK(&timeline->from), until = LFX_PEEK(&timeline->until);
    return (lfx_event){begin > from ? begin : from, end < until ? end : until, activity, 0};
}

/* Each release pairs with lfx_track_read: if it sees one of these, it sees the odd version too. */
static void change_at(lfx_track *track, lfx_activity next, int64_t now, uint32_t waker)
{
    lfx_activity past = LFX_PEEK(&track->activity);
    lfx_event event = clipped(track->timeline, past, LFX_PEEK(&track->since), now);
    event.waker = waker;
    uint64_t version = LFX_PEEK(&track->version);
    LFX_POKE(&track->version, version + 1);
    if (event.end > event.begin) {
        int64_t length = event.end - event.begin;
        track->waited_ns += past == LFX_IS_RUNNING ? 0 : length;
        atomic_store_explicit(&track->spent_ns[past], LFX_PEEK(&track->spent_ns[past]) + length,
                              memory_order_release);
        append(track, event);
    }
    atomic_store_explicit(&track->activity, next, memory_order_release);
    atomic_store_explicit(&track->since, now, memory_order_release);
    atomic_store_explicit(&track->version, version + 2, memory_order_release);
}

void lfx_track_relabel(lfx_track *track, lfx_activity activity)
{
    LFX_POKE(&track->activity, activity);
}

static void note_sleep(lfx_track *track, int64_t from, int64_t until)
{
    track->slept_from = from;
    track->slept_until = until;
}

int64_t lfx_track_enter(lfx_track *track, lfx_activity next)
{
    const lfx_timeline *timeline = track->timeline;
    int64_t since = LFX_PEEK(&track->since);
    if (LFX_PEEK(&timeline->from) == LFX_NEVER || since >= LFX_PEEK(&timeline->until)) {
        lfx_track_relabel(track, next);
        return 0;
    }
    /* These are the frequent changes. A sleep's times must agree with its waker's. */
    bool at_spin = next == LFX_IS_SPINNING || next == LFX_IS_RUNNING;
    int64_t now = at_spin ? lfx_quick_clock_ns(&track->clock, &timeline->ticks) : lfx_clock_ns();
    now = now > since ? now : since; /* the two clocks may differ a little */
    if (LFX_PEEK(&track->activity) == LFX_IS_PAUSING && since > track->slept_until)
        note_sleep(track, since, now);
    change_at(track, next, now, 0);
    return now;
}

void lfx_track_note_depth(lfx_track *track, size_t depth)
{
    int64_t now = lfx_clock_ns();
    track->saw_backlog = depth > 0;
    if (now >= LFX_PEEK(&track->timeline->from) && now < LFX_PEEK(&track->timeline->until))
        append(track, (lfx_event){now, (int64_t)depth, LFX_DEPTH_READING, 0});
}

static size_t slot_of(const void *word)
{
    uint64_t hash = (uintptr_t)word * UINT64_C(0x9e3779b97f4a7c15); /* Fibonacci hashing */
    return (hash >> 32) * LFX_WAKE_SLOTS >> 32;
}

/* It writes only to change, so that pools without a timeline do not pass the line around. */
static void set_stamped_by(const void *word, uint64_t serial)
{
    if (LFX_PEEK(&stamped_by[slot_of(word)]) != serial)
        LFX_POKE(&stamped_by[slot_of(word)], serial);
}

void lfx_note_unseen_wake(const void *word)
{
    set_stamped_by(word, 0);
}

/* The system call that follows orders these stores before the sleeper's loads. */
lfx_activity lfx_track_before_wake(lfx_track *track, const void *word)
{
    lfx_timeline *timeline = track->timeline;
    lfx_activity outer = LFX_PEEK(&track->activity);
    int64_t now = lfx_track_enter(track, LFX_IS_SIGNALLING);
    if (now) {
        track->signalled_at = now;
        lfx_wake *wake = &timeline->wakes[slot_of(word)];
        LFX_POKE(&wake->word, (uintptr_t)word);
        LFX_POKE(&wake->stamp, (uint64_t)(now - LFX_PEEK(&timeline->from)) << WAKER_BITS |
                                   (uint64_t)(track - timeline->tracks));
    }
    set_stamped_by(word, now ? timeline->serial : 0);
    return outer;
}

lfx_activity lfx_track_before_sleep(lfx_track *track)
{
    lfx_activity outer = LFX_PEEK(&track->activity);
    if (outer == LFX_IS_PAUSING)
        lfx_track_relabel(track, LFX_IS_IN_CROWDED_SLEEP);
    else
        lfx_track_enter(track, LFX_IS_PARKED);
    return outer;
}

void lfx_track_after_sleep(lfx_track *track, const void *word, bool woken, lfx_activity outer)
{
    lfx_timeline *timeline = track->timeline;
    int64_t from = LFX_PEEK(&timeline->from), since = LFX_PEEK(&track->since);
    if (from == LFX_NEVER) {
        lfx_track_relabel(track, outer);
        return;
    }
    const lfx_wake *wake = &timeline->wakes[slot_of(word)];
    uint64_t stamp = LFX_PEEK(&wake->stamp);
    int64_t woken_at = from + (int64_t)(stamp >> WAKER_BITS), now = lfx_clock_ns();
    now = now > since ? now : since;
    if (woken && LFX_PEEK(&stamped_by[slot_of(word)]) == timeline->serial &&
        LFX_PEEK(&wake->word) == (uintptr_t)word && woken_at > since)
        change_at(track, LFX_IS_WAKING, woken_at, 0);
    /* A crowded sleep is the whole of its pause. */
    change_at(track, outer == LFX_IS_PAUSING ? LFX_IS_SPINNING : outer, now,
              (uint32_t)(stamp & ((1 << WAKER_BITS) - 1)));
    if (outer != LFX_IS_RUNNING) /* where it was a task that slept */
        note_sleep(track, since, now);
}

bool lfx_track_read(const lfx_track *track, lfx_track_reading *reading)
{
    if (!atomic_load_explicit(&track->is_ready, memory_order_acquire))
        return false;
    /* Each acquire pairs with change_at, and keeps the second look at the version last. */
    for (;; sched_yield()) {
        uint64_t version = atomic_load_explicit(&track->version, memory_order_acquire);
        for (int i = 0; i < LFX_ACTIVITIES; i++)
            reading->spent_ns[i] = atomic_load_explicit(&track->spent_ns[i], memory_order_acquire);
        reading->events = atomic_load_explicit(&track->events, memory_order_acquire);
        reading->last =
            clipped(track->timeline, atomic_load_explicit(&track->activity, memory_order_acquire),
                    atomic_load_explicit(&track->since, memory_order_acquire), LFX_NEVER);
        if (version % 2 == 0 && LFX_PEEK(&track->version) == version)
            break;
    }
    if (reading->last.end > reading->last.begin)
        reading->spent_ns[reading->last.kind] += reading->last.end - reading->last.begin;
    return true;
}
