#include "sync/turnstile.h"

#include "sync/clock.h"
#include "sync/point.h"

/*
 * How many of the line are compared for each turn. Each is a cache miss, and this many together
 * cost about as much as the wake-up that follows. Set it with -D.
 */
#ifndef LFX_TURN_CANDIDATES
#define LFX_TURN_CANDIDATES 64
#endif

/*
 * How much a thread may catch up on after being out of line, as a barging one is when it loses its
 * CPU. About one large turn: without a limit, it could starve the others. Set it with -D.
 */
#ifndef LFX_MOST_CREDIT
#define LFX_MOST_CREDIT 1024
#endif

void lfx_turnstile_init(lfx_turnstile *turnstile)
{
    *turnstile = (lfx_turnstile){.lock = PTHREAD_MUTEX_INITIALIZER, .end = &turnstile->first};
}

void lfx_turnstile_destroy(lfx_turnstile *turnstile)
{
    pthread_mutex_destroy(&turnstile->lock);
}

void lfx_turnstile_join(lfx_turnstile *turnstile, lfx_place *place)
{
    pthread_mutex_lock(&turnstile->lock);
    bool is_first = lfx_turnstile_is_empty(turnstile);
    turnstile->least.period += is_first;
    if (place->share.period != turnstile->least.period)
        place->share = turnstile->least;
    else if (place->share.served + LFX_MOST_CREDIT < turnstile->least.served)
        place->share.served = turnstile->least.served - LFX_MOST_CREDIT;
    if (is_first) {
        atomic_store_explicit(&turnstile->is_taken, true, memory_order_relaxed);
    } else {
        place->link = turnstile->end;
        *turnstile->end = place;
        turnstile->end = &place->next;
    }
    pthread_mutex_unlock(&turnstile->lock);
    if (is_first)
        lfx_parker_deliver(&place->parker);
    LFX_POINT("turnstile.joined");
}

static void unlink_place(lfx_turnstile *turnstile, lfx_place *place)
{
    *place->link = place->next;
    if (place->next)
        place->next->link = place->link;
    else
        turnstile->end = place->link;
    place->link = NULL;
}

static lfx_place *pass_turn(lfx_turnstile *turnstile)
{
    lfx_place *first = turnstile->first, *least = first, *place = first;
    if (!first) {
        atomic_store_explicit(&turnstile->is_taken, false, memory_order_relaxed);
        return NULL;
    }
    for (int seen = 1; seen < LFX_TURN_CANDIDATES && (place = place->next); seen++)
        if (place->share.served < least->share.served)
            least = place;
    lfx_place *chosen = least != first && lfx_clock_ns() >= first->overdue ? first : least;
    unlink_place(turnstile, chosen);
    /* One that was overdue has its lead forgiven, or it would wait that long for every task. */
    turnstile->least = chosen->share = least->share;
    return chosen;
}

bool lfx_turnstile_leave(lfx_turnstile *turnstile, lfx_place *place)
{
    pthread_mutex_lock(&turnstile->lock);
    bool has_turn = !place->link;
    lfx_place *next = NULL;
    if (has_turn)
        next = pass_turn(turnstile);
    else
        unlink_place(turnstile, place);
    pthread_mutex_unlock(&turnstile->lock);
    LFX_POINT("turnstile.passing");
    bool woke = next && lfx_parker_deliver(&next->parker);
    /* If we gave up just as our turn came, its delivery may yet write to our place. */
    if (has_turn)
        lfx_parker_await_delivery(&place->parker);
    return woke;
}
