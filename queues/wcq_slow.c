/*
 * The slow path of `wcq`. A request's owner and its helpers all run `carry_out`, and together act
 * as one thread of SCQ: they draw one ticket at a time, and agree on what became of it.
 *
 *   OPEN -> PROPOSED -> DRAWN -> DONE or EMPTY
 *            ^    |       |
 *            +----+-------+   another call got the ticket, or it was of no use
 *
 * PROPOSED is the paper's INC bit, and DONE and EMPTY are its FIN bit. Every change is a CAS that
 * also raises the status's version, so a thread that acts on an old status changes nothing.
 *
 * Drawing a ticket (slow_F&A). Phase 1 proposes the counter's value in the request, and then raises
 * the counter from that value by a CAS that also names the request there. Phase 2 turns PROPOSED
 * into DRAWN, and only then clears the name. Nobody proposes or draws while a name is there. So if
 * the counter is past a proposal and holds no name, the proposal has lost or is already DRAWN, and
 * while the counter is still at it, the request cannot change.
 *
 * Using it. Takers agree because `find_index` has one answer. Putters agree through the entry: one
 * that finds it unusable says so in the Note before it moves on, and the CAS that fills the entry
 * checks the Note. Once the index has been removed, a putter cannot tell that it was ever there, so
 * the request must be DONE by then. The Enq bit says that it is; if not, the taker sees to it.
 */
#include "wcq_ring.h"

/* A status is, from the high bits down: a version, IS_PUT, and a phase. */
typedef enum phase { DONE, EMPTY, OPEN, PROPOSED, DRAWN } phase;
enum { PHASE_MASK = 7, IS_PUT = 8, VERSION_STEP = 16 };

/* A request as it was at one instant. */
typedef struct snapshot {
    uint64_t status, ticket, index;
} snapshot;

static phase phase_of(uint64_t status)
{
    return (phase)(status & PHASE_MASK);
}

static bool is_finished(uint64_t status)
{
    return phase_of(status) == DONE || phase_of(status) == EMPTY;
}

static uint64_t status_after(uint64_t status, phase next)
{
    return ((status & ~(uint64_t)PHASE_MASK) + VERSION_STEP) | next;
}

/* Has no effect if the request has left `status`. */
static void advance(wcq_request *request, uint64_t status, phase next)
{
    cas_first(&request->state, status, status_after(status, next));
}

static wcq_pair *counter_for(wcq_ring *ring, uint64_t status)
{
    return status & IS_PUT ? &ring->tail : &ring->head;
}

static wcq_request *request_of(const wcq_ring *ring, unsigned id)
{
    return &ring->records[id].members[ring->name].request;
}

/* `seen` is the counter's value and then its name, read in that order. */
static void run_phase_2(wcq_ring *ring, wcq_pair *counter, wcq_words seen)
{
    wcq_request *winner = (wcq_request *)(uintptr_t)seen.second;
    LFX_POINT("wcq.confirming");
    uint64_t status = load_first(&winner->state);
    /* The name is read again: by now this may be a later proposal, which has not won. */
    if (phase_of(status) == PROPOSED && counter_for(ring, status) == counter &&
        load_second(counter) == seen.second)
        advance(winner, status, DRAWN);
    LFX_POINT("wcq.clearing_name");
    cas_both(counter, seen, words_of(seen.first, 0));
}

/* One attempt at the request's next ticket. It fails only if the counter or the request changes. */
static void try_to_draw(wcq_ring *ring, wcq_request *request, snapshot was)
{
    wcq_pair *counter = counter_for(ring, was.status);
    uint64_t ticket = load_first(counter);
    uint64_t name = load_second(counter);
    if (name) {
        run_phase_2(ring, counter, words_of(ticket, name));
        return;
    }
    LFX_POINT("wcq.proposing");
    bool is_proposed = phase_of(was.status) == PROPOSED && was.ticket == ticket;
    if (!is_proposed && !cas_both(&request->state, words_of(was.status, was.ticket),
                                  words_of(status_after(was.status, PROPOSED), ticket)))
        return;
    LFX_POINT("wcq.drawing");
    wcq_words drawn = words_of(ticket + 1, (uintptr_t)request);
    if (!cas_both(counter, words_of(ticket, 0), drawn))
        return;
    LFX_POINT("wcq.drawn");
    /* Counted before it is known to fail, since only here does just one thread have the ticket. */
    if (!(was.status & IS_PUT))
        atomic_fetch_add(&ring->failures, 1);
    run_phase_2(ring, counter, drawn);
}

/* True if the index is in the ticket's entry. If not, nobody will put it there from now on. */
static bool fill_entry(wcq_ring *ring, snapshot was, uint64_t *filled)
{
    wcq_pair *place = entry_for(ring, was.ticket);
    for (;;) {
        /* The Note first: if it forbids the ticket, the entry shows any use that came before. */
        uint64_t note = load_second(place);
        uint64_t entry = load_first(place);
        int64_t lead = entry_lead(ring, entry, was.ticket);
        if (lead >= 0 || lfx_lead(note, was.ticket) >= 0) {
            *filled = entry;
            return lead == 0 && !is_unoccupied(ring, entry);
        }
        *filled = ticket_cycle(ring, was.ticket) | ring->safe_bit | was.index;
        bool usable = can_fill(ring, entry, was.ticket);
        LFX_POINT("wcq.filling");
        if (cas_both(place, words_of(entry, note),
                     usable ? words_of(*filled, note) : words_of(entry, was.ticket)))
            return usable;
    }
}

/* These two try a drawn ticket, and return false if the request needs another. */
static bool put_with_ticket(wcq_ring *ring, wcq_request *request, snapshot was)
{
    uint64_t entry;
    if (!fill_entry(ring, was, &entry))
        return false;
    LFX_POINT("wcq.filled");
    advance(request, was.status, DONE);
    /* If this fails, the taker only looks for the request in vain. */
    cas_first(entry_for(ring, was.ticket), entry, entry | ring->enq_bit);
    return true;
}

static bool take_with_ticket(wcq_ring *ring, wcq_request *request, snapshot was)
{
    uint64_t entry;
    bool found = find_index(ring, was.ticket, 0, &entry);
    if (!found && !catch_up_if_empty(ring, was.ticket) &&
        !exceeds_threshold(ring, atomic_load(&ring->failures)))
        return false;
    LFX_POINT("wcq.finishing_take");
    advance(request, was.status, found ? DONE : EMPTY);
    return true;
}

/* Returns once the request that was open at the call, if any, is finished. */
static void carry_out(wcq_ring *ring, wcq_request *request)
{
    uint64_t number = atomic_load(&request->number);
    do {
        snapshot was = {.status = load_first(&request->state)};
        if (is_finished(was.status))
            return;
        was.ticket = load_second(&request->state);
        was.index = atomic_load(&request->index);
        if (load_first(&request->state) != was.status)
            continue;
        if (phase_of(was.status) == DRAWN &&
            (was.status & IS_PUT ? put_with_ticket(ring, request, was)
                                 : take_with_ticket(ring, request, was)))
            continue;
        try_to_draw(ring, request, was);
    } while (atomic_load(&request->number) == number);
}

/* `kind` is IS_PUT or 0. Returns DONE or EMPTY. */
static phase submit(wcq_ring *ring, wcq_request *own, uint64_t kind)
{
    atomic_fetch_add(&ring->open_requests, 1);
    atomic_fetch_add(&own->number, 1);
    uint64_t last = load_first(&own->state);
    LFX_INVARIANT(is_finished(last));
    /* Only its owner changes a finished request, so this succeeds. */
    cas_first(&own->state, last, (status_after(last, OPEN) & ~(uint64_t)IS_PUT) | kind);
    LFX_POINT("wcq.requested");
    carry_out(ring, own);
    atomic_fetch_sub(&ring->open_requests, 1);
    return phase_of(load_first(&own->state));
}

void lfx_wcq_put_slowly(wcq_ring *ring, wcq_request *own, uint64_t index)
{
    lfx_tally(&ring->slow_puts);
    atomic_store(&own->index, index);
    submit(ring, own, IS_PUT);
}

bool lfx_wcq_find_slowly(wcq_ring *ring, wcq_request *own, uint64_t *ticket)
{
    lfx_tally(&ring->slow_takes);
    bool found = submit(ring, own, 0) == DONE;
    *ticket = load_second(&own->state);
    return found;
}

void lfx_wcq_help_next(wcq_ring *ring, wcq_member *self)
{
    unsigned id = self->next_to_help;
    self->next_to_help = id + 1 < atomic_load(&ring->records_used) ? id + 1 : 0;
    carry_out(ring, request_of(ring, id));
}

void lfx_wcq_finish_put(wcq_ring *ring, uint64_t ticket)
{
    unsigned records = atomic_load(&ring->records_used);
    for (unsigned id = 0; id < records; id++) {
        wcq_request *request = request_of(ring, id);
        uint64_t status = load_first(&request->state);
        if (phase_of(status) == DRAWN && (status & IS_PUT) &&
            load_second(&request->state) == ticket)
            advance(request, status, DONE);
    }
}
