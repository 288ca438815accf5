/*
 * The pool's short path: an offer or a poll through the handle's lease, with no call, no fence and
 * no test of the pool's state. Two gates (sync/permit.h) stand for what it leaves out:
 *
 *   `idle.gate`, for offers   the pool is running, has its core workers, and needs no wake-up
 *   `room.gate`, for polls    no blocked submitter needs a wake-up
 *
 * Whoever makes one of those untrue closes the gate, and only then looks at the queue.
 */
#ifndef LFX_POOL_LEASING_H
#define LFX_POOL_LEASING_H

#include "pool/caller.h"

/*
 * Calls that a closed gate sends the long way before one tries to open it. Closing it again takes
 * a system call, which costs about what these do. Set it with -D.
 */
#ifndef LFX_CALLS_TO_OPEN_GATE
#define LFX_CALLS_TO_OPEN_GATE 128
#endif

/*
 * And the time within which they must come; 0 for any. A slower thread gains nothing to speak of,
 * and its worker would make that system call each time that it went idle.
 */
#ifndef LFX_NS_TO_OPEN_GATE
#define LFX_NS_TO_OPEN_GATE 32000
#endif

/* Never written, since neither has a slot. */
extern lfx_leases lfx_no_leases __attribute__((visibility("hidden")));

/* Sets `leases` in a caller that has its port. */
void lfx_find_leases(const lfx_pool *pool, lfx_caller *caller);

static LFX_INLINE bool lfx_offer_leased(lfx_pool *pool, lfx_leases *leases, lfx_item item)
{
    return lfx_lease_offer_through(&leases->offers, &pool->idle.gate, item);
}

static LFX_INLINE bool lfx_poll_leased(lfx_pool *pool, lfx_leases *leases, lfx_item *item)
{
    return lfx_lease_poll_through(&leases->polls, &pool->room.gate, item);
}

/* Call after going the long way. True if it is time to try one of the two below. */
static LFX_INLINE bool lfx_gate_is_in_the_way(const lfx_lease *lease, const lfx_eventcount *events,
                                              lfx_gated_calls *gated)
{
    if (!lfx_lease_has_slots(lease) || !lfx_gate_is_closed(&events->gate) ||
        ++gated->calls < LFX_CALLS_TO_OPEN_GATE)
        return false;
    gated->calls = 0;
    if (LFX_NS_TO_OPEN_GATE == 0)
        return true;
    int64_t since = gated->since;
    gated->since = lfx_clock_ns();
    return gated->since - since <= LFX_NS_TO_OPEN_GATE;
}

void lfx_open_gate_for_offers(lfx_pool *pool);
void lfx_open_gate_for_polls(lfx_pool *pool);

#endif
