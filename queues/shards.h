/*
 * What `steal` and `deque` share. Each gives its first threads a shard, which outlasts its owner,
 * and lets later threads share one `segmented` queue.
 *
 * The round is one word that says which shards a poll must read. Its low half is a length: no later
 * shard has an owner or an item. Its high half counts attachments, so that one of those defeats an
 * attempt to shorten the round. It is seq_cst, and extending it publishes the shard.
 */
#ifndef LFX_QUEUES_SHARDS_H
#define LFX_QUEUES_SHARDS_H

#include "builtin.h"

#include <inttypes.h>
#include <lfx/backoff.h>
#include <lfx/channel.h>
#include <stdatomic.h>
#include <stdio.h>

static inline unsigned lfx_round_length(uint64_t round)
{
    return (uint32_t)round;
}

/* Call after marking shard `id` as owned. */
static inline void lfx_extend_round(_Atomic uint64_t *round, unsigned id)
{
    const uint64_t one_attachment = UINT64_C(1) << 32;
    uint64_t seen = atomic_load(round), longer;
    do {
        unsigned length = lfx_round_length(seen);
        longer = seen + one_attachment + (id < length ? 0 : id + 1 - length);
    } while (!atomic_compare_exchange_weak(round, &seen, longer));
}

static inline lfx_status lfx_create_shared_queue(uint64_t segment_slots, unsigned private_threads,
                                                 const lfx_backoff_policy *backoff,
                                                 lfx_channel **shared)
{
    lfx_message options;
    (void)snprintf(options.text, sizeof options.text,
                   "spare_kib=0,segment=%" PRIu64 ",private_threads=%u,backoff_ns=%" PRId64
                   ",backoff_first_ns=%" PRId64 ",backoff_call_ns=%" PRId64,
                   segment_slots, private_threads, backoff->limit_ns, backoff->first_ns,
                   backoff->call_ns);
    return lfx_channel_create(&lfx_segmented_queue, LFX_UNBOUNDED, options.text, shared, NULL);
}

#endif
