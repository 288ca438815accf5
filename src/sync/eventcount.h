/*
 * An event count: threads wait here for something that others publish, and no side takes a lock.
 * How long a waiter spins is not decided here.
 *
 *   publisher                        waiter
 *     publish (seq_cst, or fence)      lfx_eventcount_begin_search, if it will delay or spin
 *     lfx_eventcount_notify            poll, for as long as it likes
 *                                      lfx_eventcount_prepare_wait; poll once more
 *                                      lfx_eventcount_commit_wait, which sleeps; poll again
 *                                      lfx_eventcount_leave
 *                                      if more may be left: lfx_eventcount_notify
 *
 * A waiter counts as a searcher while it polls, and as a sleeper from prepare_wait on. Either the
 * poll after prepare_wait sees the publication, or the publisher sees the sleeper.
 *
 * A wake costs the waker a system call, so a publisher makes none while there is a searcher or a
 * wake is under way. The searcher, or the thread being woken, will poll again and must then wake
 * the next: hence the waiter's last line. So a frozen searcher or waker delays the sleepers.
 *
 * A publisher that writes through `gate` (permit.h) needs neither the fence nor the notify. The
 * gate may be opened while no wake is needed. The last searcher closes it: in prepare_wait, or else
 * after leaving, if it then wakes nobody.
 */
#ifndef LFX_SYNC_EVENTCOUNT_H
#define LFX_SYNC_EVENTCOUNT_H

#include "sync/cpu.h"
#include "sync/futex.h"
#include "sync/permit.h"

#include <stdalign.h>
#include <stdbool.h>
#include <stdint.h>

/* The fields of `waiters`, from the low bits up: two counts and a flag. */
#define LFX_EVENTCOUNT_SLEEPER UINT64_C(1)
#define LFX_EVENTCOUNT_SEARCHER (UINT64_C(1) << 31)
#define LFX_EVENTCOUNT_WAKING (UINT64_C(1) << 63)

typedef struct lfx_eventcount {
    alignas(LFX_LINE) lfx_permit gate;
    alignas(LFX_LINE) _Atomic uint64_t waiters;
    alignas(LFX_LINE) _Atomic uint32_t epoch; /* the futex word; every wake changes it */
    _Atomic int64_t alarm;                    /* the earliest `due`; one sleeper wakes by it */
    _Atomic int waker_cpu;                    /* relaxed: it is only a hint for wait strategies */
    _Atomic uint64_t parks, wakeups;
} lfx_eventcount;

/* One thread's part in one wait. Set `events` and zero the rest. */
typedef struct lfx_eventcount_entry {
    lfx_eventcount *events;
    uint64_t role; /* what it has added to `waiters`: nothing, a searcher or a sleeper */
    uint32_t epoch;
    uint32_t tag; /* 0, or one from lfx_eventcount_tag */
} lfx_eventcount_entry;

void lfx_eventcount_init(lfx_eventcount *events);

/* True if there are sleepers, no searcher and no wake under way. It is one comparison. */
static LFX_INLINE bool lfx_only_sleepers(uint64_t waiters)
{
    return waiters >= LFX_EVENTCOUNT_SLEEPER && waiters < LFX_EVENTCOUNT_SEARCHER;
}

/* seq_cst: pairs with lfx_eventcount_prepare_wait. */
static LFX_INLINE bool lfx_eventcount_needs_wake(lfx_eventcount *events)
{
    return lfx_only_sleepers(atomic_load(&events->waiters));
}

void lfx_eventcount_wake_one(lfx_eventcount *events);

static LFX_INLINE void lfx_eventcount_notify(lfx_eventcount *events)
{
    if (LFX_UNLIKELY(lfx_eventcount_needs_wake(events)))
        lfx_eventcount_wake_one(events);
}

/* One of the futex's tags that the event count does not use itself. */
static inline uint32_t lfx_eventcount_tag(uintptr_t number)
{
    enum { OWN_TAGS = 2, SPARE_TAGS = 29 }; /* a prime, so that even numbers use them all */
    return UINT32_C(1) << (OWN_TAGS + number % SPARE_TAGS);
}

/* Makes the waiters with one of `tags` poll again. What they should see was a seq_cst write. */
void lfx_eventcount_wake_tagged(lfx_eventcount *events, uint32_t tags);

static inline void lfx_eventcount_wake_all(lfx_eventcount *events)
{
    lfx_eventcount_wake_tagged(events, LFX_FUTEX_ANY);
}

/* True if some sleeper will wake by `due` anyway. */
bool lfx_eventcount_alarm_covers(lfx_eventcount *events, int64_t due);

void lfx_eventcount_begin_search(lfx_eventcount_entry *entry);
void lfx_eventcount_prepare_wait(lfx_eventcount_entry *entry);

/*
 * Sleeps, and comes back as a searcher. This waiter wakes by `deadline`, and one of the waiters by
 * `due`; either may be LFX_NEVER. Returns the CPU of the latest waker.
 */
int lfx_eventcount_commit_wait(lfx_eventcount_entry *entry, int64_t deadline, int64_t due);

void lfx_eventcount_leave(lfx_eventcount_entry *entry);

/* Adds to `parks` or `wakeups`. Relaxed: these are statistics. */
static inline void lfx_eventcount_count(_Atomic uint64_t *statistic)
{
    atomic_fetch_add_explicit(statistic, 1, memory_order_relaxed);
}

#endif
