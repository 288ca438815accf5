/*
 * The monotonic clock, for a thread that reads it between a poll and its task. The system's reading
 * waits for every earlier instruction, and holds up the later ones. This adds the processor's own
 * count of ticks, which does neither, to a recent one of those. Where that count has no fixed rate,
 * or is not known here, it is the system's clock.
 */
#ifndef LFX_TIMELINE_QUICK_CLOCK_H
#define LFX_TIMELINE_QUICK_CLOCK_H

#include "sync/clock.h"

#include <stdbool.h>

enum { LFX_TICK_FRACTION_BITS = 32 };

typedef struct lfx_tick_rate {
    uint64_t ns_per_tick; /* in fixed point */
    uint64_t reach;       /* the ticks for which one reading of the system's serves; 0 for none */
    uint64_t slack;       /* a reading that took more ticks than this was interrupted */
} lfx_tick_rate;

/* One thread's latest reading of both. It starts zeroed. */
typedef struct lfx_quick_clock {
    uint64_t ticks;
    int64_t ns;
} lfx_quick_clock;

static inline uint64_t lfx_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* `clock_ns` is the cost of the system's clock. It takes a fifth of a millisecond. */
lfx_tick_rate lfx_measure_tick_rate(int64_t clock_ns);

/* Reads the system's clock, and counts on from there. */
int64_t lfx_quick_clock_set(lfx_quick_clock *clock, const lfx_tick_rate *rate);

static inline int64_t lfx_quick_clock_ns(lfx_quick_clock *clock, const lfx_tick_rate *rate)
{
    if (!rate->reach)
        return lfx_clock_ns();
    /* A count that has gone back, on another CPU, is out of reach too. */
    uint64_t ticks = lfx_ticks() - clock->ticks;
    if (LFX_UNLIKELY(ticks >= rate->reach))
        return lfx_quick_clock_set(clock, rate);
    return clock->ns + (int64_t)(ticks * rate->ns_per_tick >> LFX_TICK_FRACTION_BITS);
}

#endif
