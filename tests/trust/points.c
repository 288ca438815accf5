#include "points.h"

#include "support.h"
#include "sync/cpu.h"
#include "sync/point.h"

#include <sched.h>
#include <stdio.h>

/* Less than PATIENCE, so that no other wait gives up first and hides the cause. */
#define POINT_PATIENCE (30 * SECOND)

enum { UNUSED, ARMED, HELD, RELEASED };

struct hold {
    const char *_Atomic point;
    _Atomic int state;
};

static hold holds[8];
static _Thread_local bool sets_holds;

/* Relaxed, so that a point orders nothing and hides no race from ThreadSanitizer. */
static _Atomic unsigned holds_in_use, delay_rarity;
static _Atomic uint64_t delay_seed, delays, hits;
static const char *_Atomic counted_point;

hold *hold_at(const char *point)
{
    sets_holds = true;
    hold *breakpoint = holds;
    while (atomic_load(&breakpoint->state) != UNUSED)
        REQUIRE(++breakpoint < holds + LENGTH(holds));
    atomic_store(&breakpoint->point, point);
    atomic_store(&breakpoint->state, ARMED);
    atomic_fetch_add(&holds_in_use, 1);
    return breakpoint;
}

bool is_held(const hold *breakpoint)
{
    return atomic_load(&breakpoint->state) == HELD;
}

void give_up_if_overdue(const hold *breakpoint, int64_t since_ns)
{
    if (lfx_now_ns() - since_ns < POINT_PATIENCE)
        return;
    char message[128];
    (void)snprintf(message, sizeof message, "no thread reached the pause point %s",
                   atomic_load(&breakpoint->point));
    give_up(__FILE__, __LINE__, message);
}

void await_held(const hold *breakpoint)
{
    for (int64_t since = lfx_now_ns(); !is_held(breakpoint); nap(50 * MICROSECOND))
        give_up_if_overdue(breakpoint, since);
}

void release(hold *breakpoint)
{
    int armed = ARMED;
    if (!atomic_compare_exchange_strong(&breakpoint->state, &armed, UNUSED)) {
        atomic_store(&breakpoint->state, RELEASED);
        AWAIT(atomic_load(&breakpoint->state) == UNUSED);
    }
    atomic_fetch_sub(&holds_in_use, 1);
}

static void stop_if_held(const char *name)
{
    for (hold *breakpoint = holds; breakpoint < holds + LENGTH(holds); breakpoint++) {
        int armed = ARMED;
        if (atomic_load(&breakpoint->state) == ARMED &&
            strcmp(atomic_load(&breakpoint->point), name) == 0 &&
            atomic_compare_exchange_strong(&breakpoint->state, &armed, HELD)) {
            while (atomic_load(&breakpoint->state) == HELD)
                nap(50 * MICROSECOND);
            atomic_store(&breakpoint->state, UNUSED);
            return;
        }
    }
}

void count_hits_at(const char *point)
{
    atomic_store(&hits, 0);
    atomic_store(&counted_point, point);
}

uint64_t hits_counted(void)
{
    return atomic_load(&hits);
}

void delay_at_random(uint64_t seed, unsigned rarity)
{
    atomic_store(&delay_seed, seed);
    atomic_store(&delay_rarity, rarity);
}

uint64_t delays_made(void)
{
    return atomic_load(&delays);
}

static void maybe_delay(const char *name, unsigned rarity)
{
    static _Thread_local uint64_t random;
    if (!random)
        random = atomic_fetch_add_explicit(&delay_seed, 1 << 20, memory_order_relaxed);
    /* Each setting favours some points, so that rare ones get their turn too. */
    uint64_t mix = rarity;
    for (const char *letter = name; *letter; letter++)
        mix = mix * 31 + (unsigned char)*letter;
    if (!ONE_IN(&random, ONE_IN(&mix, 8) ? rarity / 16 + 1 : rarity))
        return;
    atomic_fetch_add_explicit(&delays, 1, memory_order_relaxed);
    uint64_t kind = random_below(&random, 8);
    if (kind < 4)
        lfx_cpu_relax_for((unsigned)random_below(&random, 256));
    else if (kind < 6)
        sched_yield();
    else
        nap((int64_t)random_below(&random, 200 * MICROSECOND));
}

void lfx_point_reached(const char *name)
{
    const char *counted = atomic_load_explicit(&counted_point, memory_order_relaxed);
    if (counted && strcmp(counted, name) == 0)
        atomic_fetch_add_explicit(&hits, 1, memory_order_relaxed);
    if (atomic_load_explicit(&holds_in_use, memory_order_relaxed) && !sets_holds)
        stop_if_held(name);
    unsigned rarity = atomic_load_explicit(&delay_rarity, memory_order_relaxed);
    if (rarity)
        maybe_delay(name, rarity);
}
