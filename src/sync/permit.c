/*
 * A permit goes from shared or held to "changing", under which nobody writes. Once every sequence
 * has been restarted it goes on to held or shared. Whoever finds it changing restarts them again
 * and makes it shared, so a thread that stops half way stops nobody. No token ever comes back: the
 * count of changes has 56 bits, and each takes a system call or follows one.
 *
 * Each change is a seq_cst CAS, and pairs with lfx_permit_read and the comparison in a sequence.
 */
#include "sync/permit.h"

#include "sync/point.h"

enum { ONE_CHANGE = 1 << 8 };

static uint64_t with_state(uint64_t word, unsigned state)
{
    return word - lfx_permit_state(word) + state;
}

/* Returns the new word, or 0 if the permit no longer had the old. */
static uint64_t change(lfx_permit *permit, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(&permit->word, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST)
               ? to
               : 0;
}

static uint64_t begin_change(lfx_permit *permit, uint64_t word)
{
    return change(permit, word, with_state(word + ONE_CHANGE, LFX_CHANGING));
}

static uint64_t restart_and_settle(lfx_permit *permit, uint64_t changing, unsigned state)
{
    LFX_POINT("permit.changing");
    lfx_restart_sequences();
    LFX_POINT("permit.restarted");
    return change(permit, changing, with_state(changing, state));
}

uint64_t lfx_permit_take(lfx_permit *permit)
{
    uint64_t word = lfx_permit_read(permit);
    if (!lfx_can_lease() || lfx_permit_state(word) == LFX_CHANGING)
        return 0;
#ifndef LFX_EXPLORED
    /* A sandbox that forbids the call is usually entered after lfx is loaded, and before this. */
    if (word == 0 && !lfx_try_restart_sequences())
        return 0;
#endif
    word = begin_change(permit, word);
    return word ? restart_and_settle(permit, word, LFX_HELD) : 0;
}

uint64_t lfx_permit_share(lfx_permit *permit)
{
    for (;;) {
        uint64_t word = lfx_permit_read(permit);
        if (lfx_permit_state(word) == LFX_SHARED)
            return word;
        if (lfx_permit_state(word) == LFX_HELD)
            word = begin_change(permit, word);
        if (word)
            restart_and_settle(permit, word, LFX_SHARED);
    }
}

void lfx_permit_give_back(lfx_permit *permit, uint64_t token)
{
    if (lfx_permit_state(token) == LFX_HELD)
        change(permit, token, with_state(token, LFX_SHARED));
}

/* Nobody writes under a closed gate, so opening one restarts nothing. */
uint64_t lfx_gate_begin_opening(lfx_permit *gate)
{
    uint64_t word = lfx_permit_read(gate);
    return lfx_permit_state(word) == LFX_SHARED ? begin_change(gate, word) : 0;
}

void lfx_gate_end_opening(lfx_permit *gate, uint64_t opening, bool may_open)
{
    LFX_POINT("gate.opening");
    change(gate, opening, with_state(opening, may_open ? LFX_HELD : LFX_SHARED));
}

bool lfx_permit_cas(const lfx_permit *permit, uint64_t token, lfx_item **cursor, lfx_item *expected,
                    lfx_item *desired)
{
    return lfx_sequence_cas(permit, token, cursor, expected, desired);
}

bool lfx_permit_fill(const lfx_permit *permit, uint64_t token, lfx_item *slot, lfx_item item)
{
    return lfx_sequence_fill(permit, token, slot, item);
}

bool lfx_lease_offer(lfx_lease *lease, lfx_item item)
{
    if (!lfx_lease_offer_through(lease, lease->permit, item))
        return false;
    lfx_full_fence();
    return true;
}

bool lfx_lease_poll(lfx_lease *lease, lfx_item *item)
{
    if (!lfx_lease_poll_through(lease, lease->permit, item))
        return false;
    lfx_full_fence();
    return true;
}
