/*
 * When a consumer of `steal` takes a shard's permit. This is policy only: the queue is correct
 * whatever is chosen here.
 *
 * Taking a permit and revoking it each interrupt every running thread, and each shard has a permit.
 * So the calls that a lease must last to pay for itself, its price, grow with the threads. A thread
 * earns its first lease by a short run of quick claims with nobody else's between them. A later one
 * takes a run as long as the price, and twice the last run if the last lease did not pay.
 */
#ifndef LFX_QUEUES_STEAL_TENURE_H
#define LFX_QUEUES_STEAL_TENURE_H

#include "common.h"
#include "sync/clock.h"
#include "sync/permit.h"

/* Set these with -D. */
#ifndef LFX_STEAL_PRICE_PER_THREAD
/* In `lease_calls`. By default 512 calls, which save what two interrupts cost one thread. */
#define LFX_STEAL_PRICE_PER_THREAD 4
#endif
#ifndef LFX_STEAL_LONGEST_RUN
/* In prices. Where no lease pays, the attempts then cost 1/64 of what leases could have saved. */
#define LFX_STEAL_LONGEST_RUN 64
#endif

/* One consumer at one shard. */
typedef struct lfx_tenure {
    uint64_t token;      /* to claim under; it may be out of date */
    uint64_t calls_left; /* until the next review; 1 for a holder, whose calls renew its lease */
    uint64_t run;        /* the claims that earn a lease */
    uint64_t position;   /* at the last review, or where its lease began */
    int64_t reviewed_at;
} lfx_tenure;

static LFX_INLINE bool lfx_tenure_holds(const lfx_tenure *tenure)
{
    return lfx_permit_state(tenure->token) == LFX_HELD;
}

/* Starts the next run. True if the last was unbroken, and took at most `claim_ns` a claim. */
static inline bool lfx_tenure_review(lfx_tenure *tenure, uint64_t position, int64_t claim_ns)
{
    int64_t now = lfx_clock_ns();
    bool earned = position - tenure->position == tenure->run &&
                  (now - tenure->reviewed_at) / (int64_t)tenure->run <= claim_ns;
    tenure->calls_left = tenure->run;
    tenure->position = position;
    tenure->reviewed_at = now;
    return earned;
}

/* After a lease that ended at `position`, or an attempt to take one that failed there. */
static inline void lfx_tenure_end(lfx_tenure *tenure, uint64_t position, uint64_t lease_calls,
                                  unsigned threads)
{
    uint64_t price = lease_calls * LFX_STEAL_PRICE_PER_THREAD * threads;
    if (position - tenure->position >= price || tenure->run < price)
        tenure->run = price;
    else if (tenure->run < price * LFX_STEAL_LONGEST_RUN)
        tenure->run *= 2;
    tenure->token = 0; /* out of date, as the permit has changed */
    tenure->calls_left = tenure->run;
    tenure->position = position;
    tenure->reviewed_at = lfx_clock_ns();
}

#endif
