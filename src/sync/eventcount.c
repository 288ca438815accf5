/*
 * Atomics are seq_cst. A sleeper reads `epoch`, joins `waiters`, then polls; a waker publishes,
 * reads `waiters`, then changes `epoch`. So a sleeper that missed the publication holds an older
 * epoch: the kernel either refuses to let it sleep or has it queued when the wake arrives. (It
 * would take exactly 2^32 wakes between its read and its system call to defeat this.)
 * "Passes as" marks what the explorer cannot show to be needed; see docs/orderings.md.
 */
#include "sync/eventcount.h"

#include "sync/clock.h"
#include "sync/invariant.h"
#include "sync/point.h"

#include <sched.h>

enum { TAG_PLAIN = 1, TAG_KEEPS_TIME = 2 };

static bool has_sleepers(uint64_t waiters)
{
    return waiters % LFX_EVENTCOUNT_SEARCHER != 0;
}

static inline bool has_searchers(uint64_t waiters)
{
    return (waiters & ~LFX_EVENTCOUNT_WAKING) >= LFX_EVENTCOUNT_SEARCHER;
}

static inline bool wake_is_under_way(uint64_t waiters)
{
    return waiters & LFX_EVENTCOUNT_WAKING;
}

void lfx_eventcount_init(lfx_eventcount *events)
{
    events->gate = (lfx_permit){0};
    atomic_init(&events->waiters, 0);
    atomic_init(&events->epoch, 0);
    atomic_init(&events->alarm, LFX_NEVER);
    atomic_init(&events->waker_cpu, -1);
    atomic_init(&events->parks, 0);
    atomic_init(&events->wakeups, 0);
}

void lfx_eventcount_wake_one(lfx_eventcount *events)
{
    uint64_t waiters = atomic_load(&events->waiters);
    do {
        if (!lfx_only_sleepers(waiters))
            return;
        /* Passes as relaxed: it acquires against load buffering, which the search leaves out. */
    } while (
        !atomic_compare_exchange_weak(&events->waiters, &waiters, waiters | LFX_EVENTCOUNT_WAKING));
    LFX_POINT("eventcount.waking");
    atomic_store_explicit(&events->waker_cpu, sched_getcpu(), memory_order_relaxed);
    atomic_fetch_add(&events->epoch, 1); /* Passes as relaxed: the kernel sees the latest value. */
    lfx_eventcount_count(&events->wakeups);
    /* Prefer the sleeper that holds the alarm: it moves it, where another would set a second. */
    /* Passes as relaxed: either way, a sleeper is woken. */
    if (atomic_load(&events->alarm) == LFX_NEVER ||
        !lfx_futex_wake(&events->epoch, 1, TAG_KEEPS_TIME))
        lfx_futex_wake(&events->epoch, 1, LFX_FUTEX_ANY);
}

void lfx_eventcount_wake_tagged(lfx_eventcount *events, uint32_t tags)
{
    if (!has_sleepers(atomic_load(&events->waiters)))
        return;
    atomic_fetch_add(&events->epoch, 1); /* Passes as relaxed: the kernel sees the latest value. */
    lfx_eventcount_count(&events->wakeups);
    lfx_futex_wake(&events->epoch, LFX_FUTEX_ALL, tags);
}

/* Passes as relaxed: the alarm's holder clears it before change_role, which publishes that. */
bool lfx_eventcount_alarm_covers(lfx_eventcount *events, int64_t due)
{
    return atomic_load(&events->alarm) <= due;
}

static void change_role(lfx_eventcount_entry *entry, uint64_t role)
{
    _Atomic uint64_t *waiters = &entry->events->waiters;
    uint64_t before;
    if (entry->role == LFX_EVENTCOUNT_SLEEPER) {
        /* The first sleeper to stop sleeping clears WAKING, even if the kernel woke another. */
        before = atomic_load(waiters); /* Passes as relaxed: the CAS checks it. */
        while (!atomic_compare_exchange_weak(
            waiters, &before, (before & ~LFX_EVENTCOUNT_WAKING) - LFX_EVENTCOUNT_SLEEPER + role))
            continue;
    } else {
        before = atomic_fetch_add(waiters, role - entry->role);
    }
    LFX_INVARIANT(entry->role != LFX_EVENTCOUNT_SLEEPER || has_sleepers(before));
    LFX_INVARIANT(entry->role != LFX_EVENTCOUNT_SEARCHER || has_searchers(before));
    /* Otherwise nobody would be left to clear WAKING, and no later sleeper would be woken. */
    LFX_INVARIANT(!wake_is_under_way(before) || has_sleepers(before));
    entry->role = role;
}

void lfx_eventcount_begin_search(lfx_eventcount_entry *entry)
{
    LFX_INVARIANT(entry->role == 0);
    /* A searcher is counted only to spare sleepers a wake; with none, the write is wasted. */
    /* Passes as relaxed: a wrong answer costs a write or a wake, and loses none. */
    if (has_sleepers(atomic_load(&entry->events->waiters)))
        change_role(entry, LFX_EVENTCOUNT_SEARCHER);
}

void lfx_eventcount_prepare_wait(lfx_eventcount_entry *entry)
{
    LFX_INVARIANT(entry->role != LFX_EVENTCOUNT_SLEEPER);
    /* Passes as relaxed: change_role keeps it before the join, and a stale epoch cannot sleep. */
    entry->epoch = atomic_load(&entry->events->epoch);
    LFX_POINT("eventcount.joining");
    change_role(entry, LFX_EVENTCOUNT_SLEEPER);
    /* The poll that follows may use weaker loads; this pairs with the publisher's fence. */
    lfx_full_fence();
    if (!lfx_gate_is_closed(&entry->events->gate) && lfx_eventcount_needs_wake(entry->events))
        lfx_gate_close(&entry->events->gate);
}

/* Passes as relaxed: as in lfx_eventcount_alarm_covers. */
static bool take_alarm(lfx_eventcount *events, int64_t due)
{
    int64_t alarm = atomic_load(&events->alarm);
    while (due < alarm)
        if (atomic_compare_exchange_weak(&events->alarm, &alarm, due))
            return true;
    return false;
}

int lfx_eventcount_commit_wait(lfx_eventcount_entry *entry, int64_t deadline, int64_t due)
{
    LFX_INVARIANT(entry->role == LFX_EVENTCOUNT_SLEEPER);
    lfx_eventcount *events = entry->events;
    bool keeps_time = take_alarm(events, due);
    LFX_POINT("eventcount.sleeping");
    lfx_eventcount_count(&events->parks);
    lfx_futex_wait(&events->epoch, entry->epoch, keeps_time && due < deadline ? due : deadline,
                   entry->tag | (keeps_time ? TAG_KEEPS_TIME : TAG_PLAIN));
    if (keeps_time) /* Passes as relaxed: change_role publishes it. */
        atomic_compare_exchange_strong(&events->alarm, &due, LFX_NEVER);
    change_role(entry, LFX_EVENTCOUNT_SEARCHER);
    return atomic_load_explicit(&events->waker_cpu, memory_order_relaxed);
}

void lfx_eventcount_leave(lfx_eventcount_entry *entry)
{
    if (!entry->role)
        return;
    LFX_POINT("eventcount.leaving");
    change_role(entry, 0);
}
