#include "timeline/quick_clock.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

/*
 * How long one reading of the system's clock serves. A thread then spends about a thousandth of its
 * time on them. Set it with -D; 0 always reads the system's clock.
 */
#ifndef LFX_QUICK_CLOCK_REACH_NS
#define LFX_QUICK_CLOCK_REACH_NS 25000
#endif

enum {
    REACHES_MEASURED = 8, /* the rate's error over one reach is an eighth of a reading's */
    SLACK_IN_READINGS = 4,
    TRIES = 16,
};

/* The "invariant TSC" flag, in both Intel's and AMD's manuals. */
static bool ticks_have_fixed_rate(void)
{
#if defined(__x86_64__)
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(0x80000007, &eax, &ebx, &ecx, &edx) && (edx & 1U << 8);
#else
    return false;
#endif
}

/* Returns the ticks that it took. */
static uint64_t read_both(lfx_quick_clock *clock)
{
    uint64_t before = lfx_ticks();
    clock->ns = lfx_clock_ns();
    uint64_t took = lfx_ticks() - before;
    clock->ticks = before + took / 2;
    return took;
}

static lfx_quick_clock closest_reading(void)
{
    lfx_quick_clock best, next;
    uint64_t least = read_both(&best);
    for (int i = 1; i < TRIES; i++) {
        uint64_t took = read_both(&next);
        if (took < least) {
            least = took;
            best = next;
        }
    }
    return best;
}

lfx_tick_rate lfx_measure_tick_rate(int64_t clock_ns)
{
    if (!ticks_have_fixed_rate())
        return (lfx_tick_rate){0};
    lfx_quick_clock first = closest_reading();
    lfx_busy_wait((int64_t)REACHES_MEASURED * LFX_QUICK_CLOCK_REACH_NS);
    lfx_quick_clock last = closest_reading();
    if (last.ticks <= first.ticks || last.ns <= first.ns)
        return (lfx_tick_rate){0};
    double ns_per_tick = (double)(last.ns - first.ns) / (double)(last.ticks - first.ticks);
    return (lfx_tick_rate){
        .ns_per_tick = (uint64_t)(ns_per_tick * (double)(UINT64_C(1) << LFX_TICK_FRACTION_BITS)),
        .reach = (uint64_t)(LFX_QUICK_CLOCK_REACH_NS / ns_per_tick),
        .slack = (uint64_t)((double)(SLACK_IN_READINGS * clock_ns) / ns_per_tick),
    };
}

int64_t lfx_quick_clock_set(lfx_quick_clock *clock, const lfx_tick_rate *rate)
{
    if (read_both(clock) > rate->slack)
        clock->ticks = 0; /* out of reach, so the next call tries again */
    return clock->ns;
}
