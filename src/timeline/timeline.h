/*
 * A timeline's own data. Each thread writes only its own track, and takes room for events and
 * samples from arrays that are filled once. So recording takes no lock and allocates nothing.
 *
 * Atomics are relaxed unless a comment says otherwise: they are counts and times that guard
 * nothing.
 */
#ifndef LFX_TIMELINE_TIMELINE_H
#define LFX_TIMELINE_TIMELINE_H

#include "timeline/quick_clock.h"

#include <lfx/timeline.h>
#include <stdalign.h>

#define LFX_PEEK(place) atomic_load_explicit(place, memory_order_relaxed)
#define LFX_POKE(place, value) atomic_store_explicit(place, value, memory_order_relaxed)

typedef enum lfx_activity {
    LFX_IS_RUNNING,
    LFX_IS_SIGNALLING,
    LFX_IS_SPINNING,
    LFX_IS_PAUSING,
    LFX_IS_IN_CROWDED_SLEEP,
    LFX_IS_PARKED,
    LFX_IS_WAKING,
    LFX_IS_GONE,
    LFX_ACTIVITIES,
    LFX_DEPTH_READING = LFX_ACTIVITIES, /* an event that is no activity */
} lfx_activity;

typedef struct lfx_event {
    int64_t begin;
    int64_t end;    /* or the depth */
    uint32_t kind;  /* an lfx_activity */
    uint32_t waker; /* of LFX_IS_WAKING: the index of a track */
} lfx_event;

enum { LFX_EVENTS_PER_PAGE = 63, LFX_WAKE_SLOTS = 256 };

typedef struct lfx_event_page {
    alignas(LFX_LINE) lfx_event events[LFX_EVENTS_PER_PAGE];
    struct lfx_event_page *next;
} lfx_event_page;

/* Chooses one in so many of a thread's calls, at random and about `sample_ns` apart. */
typedef struct lfx_sampler {
    int64_t countdown; /* the call that takes it to 0 is chosen */
    int64_t gap;       /* what it started from: the calls that the chosen one stands for */
    int64_t chosen_at;
    uint64_t random;
} lfx_sampler;

/* Timed calls, each multiplied by the number that it stands for. */
typedef struct lfx_timed_calls {
    _Atomic int64_t ns, calls;
} lfx_timed_calls;

typedef struct lfx_track {
    alignas(LFX_LINE) lfx_timeline *timeline;
    int id; /* the kernel's */
    char name[16];
    _Atomic bool is_ready;  /* release and acquire: it publishes the fields above */
    _Atomic bool is_worker; /* from outside, that shows only when it runs a sample */

    /* Odd while the next three change. See lfx_track_read. */
    _Atomic uint64_t version;
    _Atomic lfx_activity activity;
    _Atomic int64_t since, spent_ns[LFX_ACTIVITIES];
    _Atomic uint64_t events; /* release and acquire: it publishes them and their pages */
    _Atomic uint64_t dropped_events;
    _Atomic int64_t dropped_from;
    _Atomic int64_t submitted; /* tasks, as of its latest sample */
    lfx_timed_calls offers, polls, tasks;
    lfx_event_page *first_page;

    /* The rest is its own thread's alone. */
    lfx_event_page *last_page;
    int64_t waited_ns;               /* in all but running */
    int64_t slept_from, slept_until; /* its latest time of not looking for tasks */
    int64_t signalled_at;            /* when its latest call to wake another began */
    bool saw_backlog;
    lfx_quick_clock clock;
    lfx_sampler turns;         /* of a worker's loop */
    struct lfx_sample *unused; /* taken for a task that was then not queued */
} lfx_track;

/* A task that is followed. In a pool it travels with the sample's address in place of its `fn`. */
typedef struct lfx_sample {
    alignas(16) lfx_item item;
    int64_t weight, submitted;
    int64_t due; /* until then no worker is late for it */
    lfx_track *submitter, *runner;
    int64_t started, slept_from, slept_until;
    /* 0 until then. Release and acquire: each publishes what its own thread wrote above. */
    _Atomic int64_t queued, ended;
} lfx_sample;

/* The latest wake of a futex word. */
typedef struct lfx_wake {
    _Atomic uintptr_t word;
    _Atomic uint64_t stamp; /* the time since the start, and the waker's index below that */
} lfx_wake;

struct lfx_timeline {
    _Atomic int64_t from, until; /* LFX_NEVER until then */
    int64_t sample_ns;
    int64_t clock_ns; /* what a reading of the clock adds to a timed call */
    lfx_tick_rate ticks;
    uint64_t serial; /* unlike its address, no other timeline has had it */
    lfx_track *tracks;
    lfx_sample *samples;
    lfx_event_page *pages;
    size_t most_tracks, most_samples, most_pages;
    _Atomic bool has_pool; /* once set, it stays */

    /* Each goes on counting past its limit. */
    alignas(LFX_LINE) _Atomic uint64_t tracks_taken, samples_taken, pages_taken;
    _Atomic int owners; /* the program, the pool and its submitters */
    alignas(LFX_LINE) lfx_wake wakes[LFX_WAKE_SLOTS];
};

/* timeline.c. False if it has, or has had, a pool. Otherwise release it by lfx_timeline_destroy. */
bool lfx_timeline_claim(lfx_timeline *timeline);
/* One more owner, for which the caller must already be one. */
void lfx_timeline_retain(lfx_timeline *timeline);

static inline bool lfx_timeline_has_stopped(const lfx_timeline *timeline)
{
    return timeline && LFX_PEEK(&timeline->until) != LFX_NEVER;
}

static inline size_t lfx_taken(const _Atomic uint64_t *taken, size_t most)
{
    uint64_t count = LFX_PEEK(taken);
    return count < most ? (size_t)count : most;
}

/* For a number that one thread writes. */
static inline void lfx_raise(_Atomic int64_t *number, int64_t amount)
{
    LFX_POKE(number, LFX_PEEK(number) + amount);
}

/* track.c. Makes the calling thread's track, which is running. NULL if full or stopped. */
lfx_track *lfx_track_open(lfx_timeline *timeline, bool is_worker);
/* Returns the time, or 0 outside the recording. */
int64_t lfx_track_enter(lfx_track *track, lfx_activity next);
/* It turns out to have been doing this since it last entered an activity. */
void lfx_track_relabel(lfx_track *track, lfx_activity activity);
void lfx_track_note_depth(lfx_track *track, size_t depth);

/* Around a futex call. The first two return the activity to go back to. */
lfx_activity lfx_track_before_sleep(lfx_track *track);
lfx_activity lfx_track_before_wake(lfx_track *track, const void *word);
void lfx_track_after_sleep(lfx_track *track, const void *word, bool woken, lfx_activity outer);
/* In place of lfx_track_before_wake, for a thread that has no track. */
void lfx_note_unseen_wake(const void *word);

/* A track of a timeline that has stopped, as any thread may read it. */
typedef struct lfx_track_reading {
    int64_t spent_ns[LFX_ACTIVITIES];
    uint64_t events;
    lfx_event last; /* the activity that the stop cut short; it may have no length */
} lfx_track_reading;

/* False if its thread has yet to open it. */
bool lfx_track_read(const lfx_track *track, lfx_track_reading *reading);

/* sample.c. Call it when `countdown` has run out. Returns the call's weight, or 0 to pass it by. */
int64_t lfx_sampler_choose(lfx_sampler *sampler, const lfx_track *track);

/* Times a stretch of the track's thread, less its waits and the clock's own cost. */
typedef struct lfx_stopwatch {
    int64_t began, waited_ns;
} lfx_stopwatch;

static inline lfx_stopwatch lfx_stopwatch_start(const lfx_track *track)
{
    return (lfx_stopwatch){.waited_ns = track->waited_ns, .began = lfx_clock_ns()};
}

/* The stretch ended at `now`, and made `calls` calls, which stand for `weight`. */
void lfx_stopwatch_add(lfx_stopwatch watch, int64_t now, const lfx_track *track,
                       lfx_timed_calls *sum, int64_t weight, size_t calls);

/* For a submit that has run `sampler` out. NULL if the task is not to be followed. */
lfx_sample *lfx_sample_begin(lfx_track *track, lfx_sampler *sampler, lfx_item item);
/* The queue has taken it, in an offer of `calls` tasks that ended at `now`; 0 if in no offer. */
void lfx_sample_queued(lfx_sample *sample, lfx_stopwatch offer, int64_t now, size_t calls);
/* `runner` may be NULL. */
void lfx_sample_start(lfx_sample *sample, lfx_track *runner);
void lfx_sample_end(lfx_sample *sample);

/* The moments of a task, in order. It waited for a wake-up between the third and the fourth. */
typedef struct lfx_journey {
    int64_t submitted, queued, slept_from, slept_until, started, ended;
} lfx_journey;

/* False unless it has been queued and has ended. */
bool lfx_sample_read(const lfx_sample *sample, lfx_journey *journey);

#endif
