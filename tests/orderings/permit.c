/* Permits, leases and gates, used as their headers say. */
#include "protocols.h"

#include "sync/permit.h"

#include <assert.h>
#include <stdalign.h>

static lfx_permit tail, head, gate;
static alignas(16) lfx_item slot;
static lfx_item *cursor;
static lfx_lease offers, polls;
static int payload;
static bool leased, seen, filled;

static void do_nothing(void *unused)
{
    (void)unused;
}

static const lfx_item item = {do_nothing, &payload};

static void set_up(void)
{
    offers = (lfx_lease){&slot, &slot + 1, &tail, lfx_permit_take(&tail), NULL};
    polls = (lfx_lease){&slot, &slot + 1, &head, lfx_permit_take(&head), &cursor};
}

static void offer(void)
{
    payload = 1;
    leased = lfx_lease_offer_through(&offers, &tail, item);
}

static void take(void)
{
    lfx_item taken;
    if (lfx_lease_poll_through(&polls, &head, &taken))
        assert(taken.arg == &payload && payload == 1);
}

const protocol lease_delivers_protocol = {set_up, .threads = {offer, take}};

static void only_revoke(void)
{
    lfx_permit_share(&tail);
}

/* It may find the permit held, changing or shared again. */
static void revoke_and_fill(void)
{
    filled = lfx_permit_fill(&tail, lfx_permit_share(&tail), &slot, item);
}

static void at_most_one_wrote(void)
{
    assert(!(leased && filled));
}

const protocol revoke_lease_protocol = {
    set_up, {offer, only_revoke, revoke_and_fill}, at_most_one_wrote};

static atomic_bool condition_ended;

static void open_and_pass(void)
{
    uint64_t opening = lfx_gate_begin_opening(&gate);
    lfx_gate_end_opening(&gate, opening, !atomic_load(&condition_ended));
    leased = lfx_lease_offer_through(&offers, &gate, item);
}

static void end_condition_and_look(void)
{
    atomic_store(&condition_ended, true);
    lfx_gate_close(&gate);
    seen = __atomic_load_n(&slot.fn, __ATOMIC_RELAXED) != NULL;
}

static void what_passed_was_seen(void)
{
    assert(seen || !leased);
}

const protocol close_gate_protocol = {
    set_up, {open_and_pass, end_condition_and_look}, what_passed_was_seen};

/* With their fences, leased calls keep LFX_QUEUE_SEQ_CST: a call sees the waiter, or it the call.
 */
static atomic_bool waiting;
static bool waiter_seen;

static void offer_and_look(void)
{
    leased = lfx_lease_offer(&offers, item);
    waiter_seen = atomic_load(&waiting);
}

static void await_item(void)
{
    atomic_store(&waiting, true);
    seen = __atomic_load_n(&slot.fn, __ATOMIC_SEQ_CST) != NULL;
}

static void set_up_filled(void)
{
    set_up();
    offer();
}

static void poll_and_look(void)
{
    lfx_item taken;
    leased = lfx_lease_poll(&polls, &taken);
    waiter_seen = atomic_load(&waiting);
}

static void await_room(void)
{
    atomic_store(&waiting, true);
    seen = __atomic_load_n(&cursor, __ATOMIC_SEQ_CST) != NULL;
}

static void one_saw_the_other(void)
{
    assert(leased && (seen || waiter_seen));
}

const protocol leased_offer_protocol = {set_up, {offer_and_look, await_item}, one_saw_the_other};
const protocol leased_poll_protocol = {
    set_up_filled, {poll_and_look, await_room}, one_saw_the_other};
