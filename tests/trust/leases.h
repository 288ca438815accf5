/* For the tests of leases. */
#ifndef TRUST_LEASES_H
#define TRUST_LEASES_H

#include "directed.h"

#include <lfx/lease.h>

/* A thread earns a lease by two calls in a row, however slow. */
#define EAGER "lease_calls=1,lease_call_ns=1000000000"

#define skip_without_leases()                                                                      \
    do {                                                                                           \
        if (!lfx_can_lease())                                                                      \
            skip();                                                                                \
    } while (0)

static inline uint64_t channel_counter(const lfx_channel *channel, const char *name)
{
    uint64_t totals[LFX_MAX_QUEUE_COUNTERS];
    lfx_channel_read_counters(channel, totals);
    return counter_named(lfx_channel_queue(channel), totals, name);
}

#endif
