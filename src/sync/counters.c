/* Compiled without counting.h, so that counting is not itself counted. */
#include "sync/counters.h"

#include "sync/cpu.h"

#include <stdalign.h>

/* Every access is relaxed: the counts publish nothing, and a reader may be a moment behind. */
typedef struct counters {
    alignas(LFX_LINE) _Atomic uint64_t events[LFX_EVENT_KINDS];
} counters;

/* Never reused, so a thread's counts outlive it. */
static counters private_counters[LFX_PRIVATE_COUNTERS];
static counters shared_counters;
static _Atomic uint64_t threads_seen;
static _Thread_local counters *own;

void lfx_count_event(lfx_counted_event event)
{
    if (!own) {
        uint64_t index = atomic_fetch_add_explicit(&threads_seen, 1, memory_order_relaxed);
        own = index < LFX_PRIVATE_COUNTERS ? &private_counters[index] : &shared_counters;
    }
    _Atomic uint64_t *count = &own->events[event];
    if (own == &shared_counters)
        atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
    else
        atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + 1,
                              memory_order_relaxed);
}

void lfx_read_counts(uint64_t counts[LFX_EVENT_KINDS])
{
    uint64_t threads = atomic_load_explicit(&threads_seen, memory_order_relaxed);
    for (int event = 0; event < LFX_EVENT_KINDS; event++) {
        counts[event] = atomic_load_explicit(&shared_counters.events[event], memory_order_relaxed);
        for (uint64_t index = 0; index < threads && index < LFX_PRIVATE_COUNTERS; index++)
            counts[event] +=
                atomic_load_explicit(&private_counters[index].events[event], memory_order_relaxed);
    }
}
