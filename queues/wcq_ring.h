/* A ring of `wcq`: its layout, and the steps that its fast and slow paths share. See wcq.c. */
#ifndef LFX_QUEUES_WCQ_RING_H
#define LFX_QUEUES_WCQ_RING_H

#include "common.h"
#include "sync/op_counts.h"
#include "sync/point.h"
#include "wcq_pair.h"

typedef enum wcq_ring_name { WCQ_VACANT, WCQ_FILLED, WCQ_RINGS } wcq_ring_name;

/* A put or take that any thread can carry out. All zeros is a finished one. */
typedef struct wcq_request {
    wcq_pair state;          /* a status (see wcq_slow.c), and the ticket that it speaks of */
    _Atomic uint64_t index;  /* what to put */
    _Atomic uint64_t number; /* counts the owner's requests, so that a helper stops after one */
} wcq_request;

/* What a thread has for each ring. Only the request is shared. */
typedef struct wcq_member {
    wcq_request request;
    unsigned calls_since_helping, next_to_help;
    bool failed_last;
} wcq_member;

/*
 * A thread's handle. The next thread with the same id carries on with it as it is: a stale helper
 * may still hold the request, and short-lived threads would otherwise never get round to helping.
 */
typedef struct wcq_record {
    alignas(LFX_LINE) wcq_member members[WCQ_RINGS];
    lfx_op_counter counter;
} wcq_record;

typedef struct wcq_ring {
    /*
     * An entry's first word is, from the high bits down: the ticket's cycle, the Enq bit, the
     * "safe" bit, and an index or `no_index`. Its second is the Note: no slow put may use the entry
     * with that ticket or an earlier one. Cycle and Note only grow.
     */
    alignas(LFX_LINE) wcq_pair *entries;
    lfx_remap remap;
    uint64_t no_index; /* 2n - 1, which is also the mask of an index */
    uint64_t safe_bit; /* 2n */
    uint64_t enq_bit;  /* 4n; clear while the request that put the index may be unfinished */

    wcq_ring_name name;
    wcq_record *records;
    _Atomic unsigned records_used; /* the most threads that have been attached at once */
    _Atomic int64_t threshold;     /* grows with that */

    /* The next ticket, and the request that drew an earlier one and may not know it yet, or 0. */
    alignas(LFX_LINE) wcq_pair head;
    alignas(LFX_LINE) wcq_pair tail;
    alignas(LFX_LINE) _Atomic int64_t failures; /* of takers, since the last put */
    alignas(LFX_LINE) _Atomic unsigned open_requests;
    _Atomic uint64_t slow_puts, slow_takes; /* on a line that the slow path writes anyway */
} wcq_ring;

/* The slow path of each call. Neither touches `failures` for a put, or removes a taken index. */
void lfx_wcq_put_slowly(wcq_ring *ring, wcq_request *own, uint64_t index);
bool lfx_wcq_find_slowly(wcq_ring *ring, wcq_request *own, uint64_t *ticket);

/* Sees the next record's request to its end, if it has one. */
void lfx_wcq_help_next(wcq_ring *ring, wcq_member *self);

/* Finishes the request that put an index with `ticket`, if nobody has. */
void lfx_wcq_finish_put(wcq_ring *ring, uint64_t ticket);

static LFX_INLINE wcq_pair *entry_for(const wcq_ring *ring, uint64_t ticket)
{
    return &ring->entries[lfx_remap_index(&ring->remap, ticket)];
}

static LFX_INLINE uint64_t entry_cycle(const wcq_ring *ring, uint64_t entry)
{
    return entry & ~(ring->enq_bit | ring->safe_bit | ring->no_index);
}

static LFX_INLINE uint64_t ticket_cycle(const wcq_ring *ring, uint64_t ticket)
{
    return entry_cycle(ring, ticket << 2);
}

/* Negative if the entry is of an earlier cycle than the ticket, and positive if of a later one. */
static LFX_INLINE int64_t entry_lead(const wcq_ring *ring, uint64_t entry, uint64_t ticket)
{
    return lfx_lead(entry_cycle(ring, entry), ticket_cycle(ring, ticket));
}

static LFX_INLINE bool is_unoccupied(const wcq_ring *ring, uint64_t entry)
{
    return (entry & ring->no_index) == ring->no_index;
}

/* For an entry of an earlier cycle. If it is unsafe, the taker with this ticket may be gone. */
static LFX_INLINE bool can_fill(wcq_ring *ring, uint64_t entry, uint64_t ticket)
{
    return is_unoccupied(ring, entry) &&
           ((entry & ring->safe_bit) || lfx_lead(load_first(&ring->head), ticket) <= 0);
}

/*
 * Either finds the index put with `ticket`, or makes sure that none ever will be. Any number of
 * threads may do this for one ticket, and they agree until the index is removed.
 */
static LFX_INLINE bool find_index(wcq_ring *ring, uint64_t ticket, unsigned patience,
                                  uint64_t *found)
{
    wcq_pair *place = entry_for(ring, ticket);
    for (unsigned waited = 0;;) {
        uint64_t entry = load_first(place);
        int64_t lead = entry_lead(ring, entry, ticket);
        bool unoccupied = is_unoccupied(ring, entry);
        if (LFX_LIKELY(lead >= 0)) {
            *found = entry;
            return lead == 0 && !unoccupied;
        }
        if (unoccupied && waited < patience &&
            (waited > 0 || lfx_lead(load_first(&ring->tail), ticket) > 0)) {
            waited++;
            lfx_cpu_relax();
            continue;
        }
        uint64_t spoiled =
            unoccupied ? ticket_cycle(ring, ticket) | (entry & ring->safe_bit) | ring->no_index
                       : entry & ~ring->safe_bit;
        LFX_POINT("wcq.spoiling");
        if (spoiled == entry || cas_first(place, entry, spoiled))
            return false;
    }
}

/* After `ticket` found nothing: whether no putter is beyond it. If so, moves the tail past it. */
static LFX_INLINE bool catch_up_if_empty(wcq_ring *ring, uint64_t ticket)
{
    uint64_t tail = load_first(&ring->tail), target = ticket + 1;
    if (lfx_lead(tail, target) > 0)
        return false;
    /* The target is fixed, and each failure means that the tail has come closer to it. */
    while (lfx_lead(tail, target) < 0 && !cas_first(&ring->tail, tail, target))
        tail = load_first(&ring->tail);
    return true;
}

/* Reads the threshold after `failures`, so it allows for every thread that added to them. */
static LFX_INLINE bool exceeds_threshold(wcq_ring *ring, int64_t failures)
{
    return failures > atomic_load(&ring->threshold);
}

#endif
