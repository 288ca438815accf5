#include "pool/leasing.h"

lfx_leases lfx_no_leases;

void lfx_find_leases(const lfx_pool *pool, lfx_caller *caller)
{
    const lfx_queue *calls = caller->port.calls;
    const lfx_leasing *leasing = calls->leasing;
    /* A layer or a wrapper has calls of its own, which a lease would pass by. */
    bool usable = leasing && leasing->offer == calls->offer && leasing->poll == calls->poll &&
                  caller->port.thread && !pool->keyed && pool->order != LFX_ORDER_HANDOFF;
    caller->leases =
        usable ? (lfx_leases *)((char *)caller->port.thread + leasing->offset) : &lfx_no_leases;
}

void lfx_open_gate_for_offers(lfx_pool *pool)
{
    uint64_t opening = lfx_gate_begin_opening(&pool->idle.gate);
    if (!opening)
        return;
    int core = atomic_load(&pool->core_workers);
    bool may_open = !atomic_load(&pool->closing) &&
                    lfx_workers_in(atomic_load(&pool->word)) >= (core ? core : 1) &&
                    !lfx_eventcount_needs_wake(&pool->idle);
    lfx_gate_end_opening(&pool->idle.gate, opening, may_open);
}

void lfx_open_gate_for_polls(lfx_pool *pool)
{
    uint64_t opening = lfx_gate_begin_opening(&pool->room.gate);
    if (opening)
        lfx_gate_end_opening(&pool->room.gate, opening, !lfx_eventcount_needs_wake(&pool->room));
}
