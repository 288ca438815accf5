/*
 * How a thread of `leased` chooses between a lease, a CAS and a ticket, from what it observes.
 * This is policy only: the queue is correct whatever is chosen here. docs/leases.md has the
 * reasons.
 *
 * - A thread that has made a run of quick calls, with nobody else's between them, takes a lease.
 * - After a lost race, a thread whose own calls follow each other closely backs off, since one such
 *   thread alone outruns any number that share a cache line. Any other thread takes tickets.
 * - So does a quick one, if several are backing off and the end is slow all the same.
 */
#ifndef LFX_QUEUES_HABITS_H
#define LFX_QUEUES_HABITS_H

#include "sync/permit.h"

#include <lfx/backoff.h>
#include <stdalign.h>

/* clang-format off */
#define LFX_LEASE_OPTIONS \
    {"lease", "a thread that is alone at one end takes a lease, where the system allows", \
     1, 0, 1, lfx_off_on}, \
    {"lease_calls", "calls in a row, with no other thread's between them, that earn a lease", \
     128, 1, 1 << 20, NULL}, \
    {"lease_call_ns", "and the most time that those may take, for each call", \
     128, 1, 1000000000, NULL}
/* clang-format on */
#define LFX_LEASE_OPTION_COUNT 3

/* One end of a queue, and the rules for it. */
typedef struct lfx_end {
    alignas(LFX_LINE) lfx_permit permit;
    bool leases, tickets;
    unsigned lease_calls;
    int64_t lease_call_ns;
    int64_t tenure_ns; /* how long a call gives way to a quick holder, if longer than a backoff */
    lfx_backoff_policy backoff;
    uint64_t (*read_position)(void *thread);
    alignas(LFX_LINE) _Atomic uint64_t leases_taken, revocations;
    _Atomic int64_t leased_at;
    _Atomic uint64_t looks; /* by threads that are backing off */
} lfx_end;

/* How long a thread stays away between its calls, at either end. Start it zeroed. */
typedef struct lfx_tempo {
    unsigned gaps_left; /* to be timed */
    int slowness;       /* timings that were long, less those that were short, within limits */
    int64_t left_at, longest_gap_ns;
    int64_t crowd_lag_ns; /* by how much calls with tickets were slower than `backoff_call_ns` */
} lfx_tempo;

/* One thread at one end. */
typedef struct lfx_habit {
    uint64_t token;      /* to write under; it may be out of date */
    unsigned calls_left; /* until the next review */
    bool takes_tickets;
    bool last_lease_paid;
    unsigned crowded_periods;             /* for which it takes tickets, however quick it is */
    unsigned abstention, reviews_to_skip; /* before it takes another */
    uint64_t position;                    /* at the last review, or where its lease began */
    uint64_t reached; /* by its own calls under that lease; the queue keeps this up */
    int64_t reviewed_at;
    lfx_end *end;
    lfx_tempo *tempo;
    void *thread;
} lfx_habit;

/* What a call has tried so far. Start it zeroed. */
typedef struct lfx_attempts {
    bool gave_way, took_over;
} lfx_attempts;

/* `end` is zeroed. The options are the first of their rows; `lease` is left as it is in effect. */
void lfx_end_init(lfx_end *end, int64_t *lease_options, const int64_t *backoff_options,
                  uint64_t (*read_position)(void *thread));

void lfx_habit_init(lfx_habit *habit, lfx_end *end, lfx_tempo *tempo, void *thread);

static LFX_INLINE bool lfx_habit_holds(const lfx_habit *habit)
{
    return lfx_permit_state(habit->token) == LFX_HELD;
}

/* Whether the next call may go unobserved. If it succeeds, it lowers `calls_left` itself. */
static LFX_INLINE bool lfx_habit_is_routine(const lfx_habit *habit, const lfx_tempo *tempo)
{
    return habit->calls_left > 1 && !tempo->gaps_left;
}

/* Any other call begins with this, and ends with one of the next two. */
void lfx_habit_begin_call(lfx_habit *habit);
void lfx_habit_succeeded(lfx_habit *habit, uint64_t position);
static inline void lfx_habit_found_nothing(lfx_habit *habit)
{
    habit->takes_tickets = false;
    habit->tempo->gaps_left = 0;
}

/* After a write at `position` that did not commit. It renews the token, or pauses, or neither. */
void lfx_habit_failed(lfx_habit *habit, lfx_attempts *attempts, uint64_t position);

/* Renews the token at once, for a write that others may be waiting for. */
void lfx_habit_insist(lfx_habit *habit);

#endif
