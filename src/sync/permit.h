/* What lfx itself needs of permits and leases, beyond <lfx/lease.h>. */
#ifndef LFX_SYNC_PERMIT_H
#define LFX_SYNC_PERMIT_H

#include "sync/sequence.h"

/*
 * A gate is a permit that any thread may pass while it is held, or "open". It lets a write go
 * without a fence and a test of some condition after it:
 *
 *   to open:                 lfx_gate_begin_opening; test the condition; lfx_gate_end_opening
 *   to end the condition:    end it, by a seq_cst write; lfx_gate_close; look for such writes
 */

/* 0 if it is open already, or another thread is changing it. */
uint64_t lfx_gate_begin_opening(lfx_permit *gate);
void lfx_gate_end_opening(lfx_permit *gate, uint64_t opening, bool may_open);

static LFX_INLINE bool lfx_gate_is_closed(const lfx_permit *gate)
{
    return lfx_permit_state(lfx_permit_read(gate)) == LFX_SHARED;
}

/* Every write that passed the gate before this call is visible after it. */
static inline void lfx_gate_close(lfx_permit *gate)
{
    lfx_permit_share(gate);
}

static LFX_INLINE bool lfx_lease_has_slots(const lfx_lease *lease)
{
    return LFX_HAS_SEQUENCES && (uintptr_t)lease->next < (uintptr_t)lease->end;
}

/* lfx_lease_offer with no fence. It touches nothing after its commit, so the queue may then go. */
static LFX_INLINE bool lfx_lease_offer_through(lfx_lease *lease, const lfx_permit *gate,
                                               lfx_item item)
{
    if (LFX_UNLIKELY(!lfx_lease_has_slots(lease)))
        return false;
    lfx_item *slot = lease->next;
    if (LFX_LIKELY(
            lfx_sequence_store_item(lease->permit, lease->token, gate, &lease->next, slot, item)))
        return true;
    lease->next = slot;
    return false;
}

/* lfx_lease_poll with no fence. */
static LFX_INLINE bool lfx_lease_poll_through(lfx_lease *lease, const lfx_permit *gate,
                                              lfx_item *item)
{
    if (LFX_UNLIKELY(!lfx_lease_has_slots(lease)))
        return false;
    lfx_item *slot = lease->next;
    /* Acquire pairs with the write that filled the slot, which wrote `arg` too. */
    item->fn = __atomic_load_n(&slot->fn, __ATOMIC_ACQUIRE);
    item->arg = __atomic_load_n(&slot->arg, __ATOMIC_RELAXED);
    if (LFX_UNLIKELY(!item->fn || !lfx_sequence_store_cursor(lease->permit, lease->token, gate,
                                                             lease->cursor, slot + 1)))
        return false;
    lease->next = slot + 1;
    return true;
}

#endif
