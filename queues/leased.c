/*
 * `leased`, which is also `default`: a strict-FIFO queue with exact capacity, lock-free apart from
 * malloc and free. It stores items as `segmented` does, in a list of segments of write-once slots,
 * and each call takes one of three ways, which habits.c chooses:
 *
 *             offer                                    poll
 *   lease     stores into the next slot                stores the segment's `cursor`
 *   CAS       fills the first empty slot               moves `cursor` past a filled slot
 *   ticket    draws a slot from `tickets`, fills it    draws a slot from `cursor`, reads it
 *
 * A poll whose slot is still empty marks it as spoiled, and both calls try again. Tickets are those
 * of Ramalhete and Correia's FAAArrayQueue (ConcurrencyFreaks), after Morrison and Afek's LCRQ
 * (PPoPP 2013). Revoking a lone owner with a fence in every thread is from SALSA (Gidron, Keidar,
 * Perelman and Perez, SPAA 2012); here a restartable sequence also stops the owner's last store.
 *
 * Order. Items are ordered by slot, and polls claim slots in that order. An offer that begins after
 * another has ended gets a later slot:
 * - without a ticket it fills the first empty slot, having seen `tickets` at 0 during the call. So
 *   no offer with a ticket had ended in this segment, and every other left no gap behind it;
 * - a ticket is later than all earlier tickets, and any gapless slot before it is already filled.
 * A poll takes effect when it has claimed its slot and that is filled, whichever is later. "Empty"
 * is the load that finds the slot at `cursor` empty, if no ticket beyond it has been drawn since.
 *
 * Capacity. Only slots below `cursor` are ever spoiled, and a bounded queue's offers draw no
 * tickets. So its content is the slots from `cursor` to the first empty one, and "full" is exact.
 *
 * Leases. Every write to a slot is conditional on the tail's permit, spoiling included, and every
 * write to `cursor` on the head's. A holder therefore need not look before it stores, once it has
 * seen that nothing lies beyond the first empty slot: no ticket and no spoiled slot.
 *
 * Progress. A stopped holder is revoked, and a stopped offer's ticket is spoiled. Offers and polls
 * can defeat each other only until the segment ends, since the next is linked with an item inside.
 * A call takes at most one lease before it succeeds, so leases cannot change hands for ever.
 *
 * Memory and ABA are as in `segmented`. Atomics are seq_cst unless a comment says otherwise: the
 * argument needs one order over slots, counters and links, and the pool omits its own fences.
 */
#include "builtin.h"
#include "common.h"
#include "habits.h"
#include "segments.h"
#include "sync/point.h"
#include "sync/private_threads.h"

enum {
    OPTION_SEGMENT,
    OPTION_SPARE_KIB,
    OPTION_CURSOR,
    OPTION_PRIVATE_THREADS,
    OPTION_BACKOFF,
    OPTION_LEASE = OPTION_BACKOFF + LFX_BACKOFF_OPTION_COUNT,
    OPTION_TENURE = OPTION_LEASE + LFX_LEASE_OPTION_COUNT,
    OPTION_TICKETS,
    OPTION_PATIENCE,
};

static const lfx_queue_option options[] = {
    [OPTION_SEGMENT] = LFX_SEGMENT_OPTIONS,
    [OPTION_CURSOR] = LFX_CURSOR_OPTION,
    [OPTION_PRIVATE_THREADS] = LFX_PRIVATE_THREADS_OPTION,
    [OPTION_BACKOFF] = LFX_BACKOFF_OPTIONS(LFX_CAS_BACKOFF_NS),
    [OPTION_LEASE] = LFX_LEASE_OPTIONS,
    [OPTION_TENURE] = {"tenure_ns", "how long a poll goes on backing off from a quick holder",
                       250000, 0, 100000000, NULL},
    [OPTION_TICKETS] = {"tickets", "in a crowd, draw slots by fetch-and-add", 1, 0, 1, lfx_off_on},
    [OPTION_PATIENCE] = LFX_PATIENCE_OPTION,
    {0},
};

enum { GUARD_HEAD, GUARD_TAIL, GUARD_SCRATCH };

typedef struct leased {
    lfx_segments segments;
    int64_t capacity;
    uint64_t start;
    unsigned patience;
    lfx_end head, tail;
    alignas(LFX_LINE) void *_Atomic head_segment;
    alignas(LFX_LINE) void *_Atomic tail_segment;
    _Atomic uint64_t segments_taken, segments_lost; /* beside what each such thread moves next */
    alignas(LFX_LINE) _Atomic uint64_t slots_spoiled;
} leased;

/* A thread's own view. Both segments are guarded, and either may be out of date or NULL. */
typedef struct leased_thread {
    /* With or without a lease, no slot of `tail` below `offers.next` is empty. */
    lfx_leases leases;
    lfx_tempo tempo;

    lfx_segment *tail;
    lfx_item *room_ends; /* slots of `tail` below this are known to be within capacity */
    uint64_t head_seen;
    bool saw_tickets; /* in `tail` */
    lfx_habit offering;

    lfx_segment *head;
    lfx_habit polling;

    size_t slots;
    lfx_guard_set *guard_set;
    leased *queue;
} leased_thread;

/* The `fn` of a spoiled slot. */
static void spoiled(void *unused)
{
    (void)unused;
    LFX_INVARIANT(!"a spoiled slot was taken");
}

static LFX_INLINE lfx_item *slot_at(lfx_segment *segment, size_t index)
{
    return &segment->slots[index].item;
}

/* A cursor may have run past the segment's end. */
static LFX_INLINE size_t index_of(const lfx_segment *segment, const lfx_item *slot)
{
    return ((uintptr_t)slot - (uintptr_t)segment->slots) / sizeof *slot;
}

static LFX_INLINE lfx_item read_slot(lfx_item *slot)
{
    return lfx_slot_read((lfx_slot *)slot);
}

static LFX_INLINE lfx_item *read_cursor(lfx_segment *segment)
{
    return __atomic_load_n(&segment->cursor, __ATOMIC_SEQ_CST);
}

static size_t slots_claimed(lfx_segment *segment)
{
    return index_of(segment, read_cursor(segment));
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* A call that takes the slow path renews its lease afresh, if it still has one. */
static void end_run(lfx_lease *lease, const lfx_segment *segment, lfx_habit *habit)
{
    if (lease->end)
        habit->reached = segment->base + index_of(segment, lease->next);
    lease->end = NULL;
}

/* ---- Finding the ends */

static void follow_tail(leased *queue, leased_thread *self)
{
    self->tail = lfx_hazards_guard(&queue->segments.hazards, &self->guard_set->guards[GUARD_TAIL],
                                   &queue->tail_segment);
    /* Even at the same address this may be a recycled segment, so forget the old one. */
    self->leases.offers.next = slot_at(self->tail, 0);
    self->leases.offers.end = self->room_ends = NULL;
    self->saw_tickets = false;
}

static void advance_tail(leased *queue, lfx_segment *from, lfx_segment *to)
{
    void *expected = from;
    atomic_compare_exchange_strong(&queue->tail_segment, &expected, to);
}

static void find_last_segment(leased *queue, leased_thread *self)
{
    if (!self->tail)
        follow_tail(queue, self);
    for (lfx_segment *next; (next = atomic_load(&self->tail->next));) {
        advance_tail(queue, self->tail, next);
        follow_tail(queue, self);
    }
}

/*
 * The first empty slot from `index` on, in doubling strides. An item that came without a ticket has
 * no empty slot before it; a spoiled slot may have.
 */
static size_t first_empty(lfx_segment *segment, size_t index, size_t slots)
{
    for (size_t stride = 1; index < slots;) {
        size_t probe = smaller(index + stride, slots) - 1;
        lfx_fn fn = read_slot(slot_at(segment, probe)).fn;
        if (fn && (fn != spoiled || probe == index)) {
            index = probe + 1;
            stride *= 2;
        } else if (probe == index) {
            break;
        } else {
            stride = 1;
        }
    }
    return index;
}

/* The position after the last slot that is filled or drawn. It sets `saw_tickets`. */
static uint64_t find_tail(void *thread)
{
    leased_thread *self = thread;
    find_last_segment(self->queue, self);
    lfx_segment *tail = self->tail;
    size_t index = index_of(tail, self->leases.offers.next);
    if (!self->saw_tickets)
        index = first_empty(tail, index, self->slots);
    /* After the search, which holds only if there are none. */
    size_t tickets = atomic_load(&tail->tickets);
    self->saw_tickets = tickets > 0;
    if (tickets)
        index = first_empty(tail, smaller(tickets, self->slots), self->slots);
    else
        self->leases.offers.next = slot_at(tail, index);
    return tail->base + index;
}

static void follow_head(leased *queue, leased_thread *self)
{
    self->head = lfx_hazards_guard(&queue->segments.hazards, &self->guard_set->guards[GUARD_HEAD],
                                   &queue->head_segment);
    self->leases.polls.end = NULL;
}

/* Leaves a segment whose slots are all claimed. False if no other follows it yet. */
static LFX_NOINLINE bool leave_head(leased *queue, leased_thread *self)
{
    lfx_segment *first = self->head, *next = atomic_load(&first->next);
    if (!next)
        return false;
    if (atomic_load(&queue->head_segment) == first) {
        /* No pointer may still lead to a retired segment. */
        if (atomic_load(&queue->tail_segment) == first)
            advance_tail(queue, first, next);
        LFX_POINT("leased.unlinking");
        void *expected = first;
        if (atomic_compare_exchange_strong(&queue->head_segment, &expected, next))
            lfx_hazards_retire(&queue->segments.hazards, first);
    }
    follow_head(queue, self);
    return true;
}

/* The position of the first slot that is not claimed, as it was at some moment in this call. */
static uint64_t find_head(void *thread)
{
    leased_thread *self = thread;
    if (!self->head)
        follow_head(self->queue, self);
    size_t index;
    while ((index = slots_claimed(self->head)) >= self->slots && leave_head(self->queue, self))
        continue;
    return self->head->base + smaller(index, self->slots);
}

/* Reading the head first means that an item which stays throughout is always counted. */
static size_t leased_size(void *state, void *thread)
{
    const leased *queue = state;
    uint64_t head = find_head(thread);
    int64_t size = lfx_lead(find_tail(thread), head);
    return size < 0 ? 0 : (size_t)(size < queue->capacity ? size : queue->capacity);
}

/* ---- Offers */

/* For a slot that a ticket names, which must not stay empty. False if another call filled it. */
static bool fill_drawn(leased *queue, leased_thread *self, lfx_segment *segment, size_t index,
                       lfx_item item)
{
    lfx_item *slot = slot_at(segment, index);
    while (!lfx_sequence_fill(&queue->tail.permit, self->offering.token, slot, item)) {
        if (read_slot(slot).fn)
            return false;
        lfx_habit_insist(&self->offering);
    }
    return true;
}

/* In a crowd, one thread makes the next segment and the others wait a little for it. */
static bool await_link(const leased *queue, lfx_segment *last)
{
    for (unsigned step = 0; step < queue->patience; step++) {
        if (atomic_load(&last->next))
            return true;
        lfx_cpu_relax();
    }
    return false;
}

/* Links a new segment with `item` in its first slot. LFX_FULL if another offer was quicker. */
static lfx_status append_segment(leased *queue, leased_thread *self, lfx_item item)
{
    if (atomic_load(&self->tail->next))
        return LFX_FULL;
    lfx_segment *fresh = lfx_segments_take(
        &queue->segments, &self->guard_set->guards[GUARD_SCRATCH], self->tail->base + self->slots);
    if (!fresh)
        return LFX_NO_MEMORY;
    /* Plain and relaxed: the CAS below publishes them. */
    *slot_at(fresh, 0) = item;
    fresh->cursor = slot_at(fresh, 0);
    atomic_store_explicit(&fresh->tickets, self->offering.takes_tickets, memory_order_relaxed);
    LFX_POINT("leased.linking");
    lfx_segment *none = NULL;
    bool linked = atomic_compare_exchange_strong(&self->tail->next, &none, fresh);
    LFX_POINT("leased.linked");
    lfx_tally(&queue->segments_taken);
    if (linked)
        return LFX_OK;
    lfx_hazards_retire(&queue->segments.hazards, fresh);
    lfx_tally(&queue->segments_lost);
    return LFX_FULL;
}

/* One try with a ticket. LFX_FULL means "try again". */
static lfx_status offer_by_ticket(leased *queue, leased_thread *self, lfx_item item,
                                  uint64_t *position)
{
    size_t index = atomic_fetch_add(&self->tail->tickets, 1);
    LFX_POINT("leased.drew_to_offer");
    *position = self->tail->base + smaller(index, self->slots);
    if (index < self->slots)
        return fill_drawn(queue, self, self->tail, index, item) ? LFX_OK : LFX_FULL;
    /* A holder that has not seen the tickets could still fill a slot that is before ours. */
    lfx_habit_insist(&self->offering);
    lfx_status status = index > self->slots && await_link(queue, self->tail)
                            ? LFX_FULL
                            : append_segment(queue, self, item);
    find_last_segment(queue, self);
    self->saw_tickets = atomic_load(&self->tail->tickets) > 0;
    return status;
}

/* Sets `room_ends`. It rereads the head only if the old reading says that there is no room. */
static bool has_room(const leased *queue, leased_thread *self, uint64_t position)
{
    if (lfx_lead(position, self->head_seen) >= queue->capacity)
        self->head_seen = find_head(self);
    int64_t room = queue->capacity - lfx_lead(position, self->head_seen);
    if (room <= 0)
        return false;
    size_t index = position - self->tail->base;
    self->room_ends = slot_at(self->tail, index + smaller((size_t)room, self->slots - index));
    return true;
}

static LFX_INLINE bool fill_first_empty(leased *queue, leased_thread *self, lfx_item item)
{
    LFX_POINT("leased.filling");
    if (!lfx_sequence_fill(&queue->tail.permit, self->offering.token, self->leases.offers.next,
                           item))
        return false;
    LFX_POINT("leased.filled");
    self->leases.offers.next++;
    return true;
}

/* All that this reads is read after the permit was taken, so no other write can follow it. */
static void renew_offer_lease(leased *queue, leased_thread *self)
{
    uint64_t position = find_tail(self);
    if (self->saw_tickets || slots_claimed(self->tail) > position - self->tail->base ||
        !has_room(queue, self, position))
        return;
    self->leases.offers.token = self->offering.token;
    self->leases.offers.end = self->room_ends;
}

static LFX_NOINLINE lfx_status offer_slowly(leased *queue, leased_thread *self, lfx_item item)
{
    lfx_habit *habit = &self->offering;
    lfx_attempts attempts = {0};
    uint64_t position = 0;
    lfx_status status = LFX_FULL;
    lfx_habit_begin_call(habit);
    end_run(&self->leases.offers, self->tail, habit);
    while (status == LFX_FULL) {
        if (self->saw_tickets) {
            status = offer_by_ticket(queue, self, item, &position);
            continue;
        }
        position = find_tail(self);
        size_t index = position - self->tail->base, none = 0;
        if (self->saw_tickets)
            continue;
        if (!has_room(queue, self, position)) {
            lfx_habit_found_nothing(habit);
            return LFX_FULL;
        }
        if (index == self->slots)
            status = append_segment(queue, self, item);
        else if (habit->takes_tickets && index > 0) /* 0 would mean that there are none */
            atomic_compare_exchange_strong(&self->tail->tickets, &none, index);
        else if (fill_first_empty(queue, self, item))
            status = LFX_OK;
        else
            lfx_habit_failed(habit, &attempts, position);
    }
    if (status != LFX_OK)
        return status;
    lfx_habit_succeeded(habit, position);
    if (lfx_habit_holds(habit))
        renew_offer_lease(queue, self);
    return LFX_OK;
}

static LFX_INLINE bool offer_by_lease(leased *queue, leased_thread *self, lfx_item item)
{
    return lfx_lease_offer_through(&self->leases.offers, &queue->tail.permit, item);
}

/* The usual offer of a thread with no lease and no rival. */
static LFX_INLINE bool offer_routinely(leased *queue, leased_thread *self, lfx_item item)
{
    if (LFX_UNLIKELY(!lfx_habit_is_routine(&self->offering, &self->tempo) ||
                     (uintptr_t)self->leases.offers.next >= (uintptr_t)self->room_ends ||
                     atomic_load(&self->tail->tickets) || !fill_first_empty(queue, self, item)))
        return false;
    self->offering.calls_left--;
    return true;
}

static lfx_status leased_offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    (void)key;
    if (offer_routinely(queue, thread, item))
        return LFX_OK;
    if (!offer_by_lease(queue, thread, item))
        return offer_slowly(queue, thread, item);
    lfx_full_fence();
    return LFX_OK;
}

static size_t leased_offer_bulk(void *queue, void *thread, const lfx_item *items, size_t count)
{
    size_t taken = 0;
    bool owes_fence = false;
    for (; taken < count; taken++) {
        if (offer_by_lease(queue, thread, items[taken]))
            owes_fence = true;
        else if (!offer_routinely(queue, thread, items[taken]) &&
                 offer_slowly(queue, thread, items[taken]) != LFX_OK)
            break;
    }
    if (owes_fence)
        lfx_full_fence();
    return taken;
}

/* ---- Polls */

/* Takes the item from a slot that this call has claimed, or else makes sure that none will come. */
static bool take_drawn(leased *queue, leased_thread *self, size_t index, lfx_item *item)
{
    lfx_item *slot = slot_at(self->head, index);
    LFX_POINT("leased.drew_to_poll");
    if ((*item = read_slot(slot)).fn)
        return true;
    if (atomic_load(&self->head->tickets) > index) {
        for (unsigned step = 0; step < queue->patience; step++) {
            lfx_cpu_relax();
            if ((*item = read_slot(slot)).fn)
                return true;
        }
    }
    self->leases.offers.end = NULL; /* or our own offer could overwrite the mark */
    if (!fill_drawn(queue, self, self->head, index, (lfx_item){spoiled, NULL})) {
        *item = read_slot(slot);
        return true;
    }
    lfx_tally(&queue->slots_spoiled);
    self->polling.takes_tickets = false;
    return false;
}

static LFX_INLINE bool claim(leased *queue, leased_thread *self, lfx_item *slot)
{
    LFX_POINT("leased.claiming");
    return lfx_sequence_cas(&queue->head.permit, self->polling.token, &self->head->cursor, slot,
                            slot + 1);
}

static void renew_poll_lease(leased_thread *self)
{
    /* Read after the permit was taken, so no other poll can move it now. */
    size_t index = smaller(slots_claimed(self->head), self->slots);
    lfx_lease *lease = &self->leases.polls;
    lease->next = slot_at(self->head, index);
    lease->end = slot_at(self->head, self->slots);
    lease->cursor = &self->head->cursor;
    lease->token = self->polling.token;
}

static LFX_NOINLINE bool poll_slowly(leased *queue, leased_thread *self, lfx_item *item,
                                     bool failed)
{
    lfx_habit *habit = &self->polling;
    lfx_attempts attempts = {0};
    size_t index = 0;
    lfx_habit_begin_call(habit);
    end_run(&self->leases.polls, self->head, habit);
    /* While its tickets find items, a thread draws without looking, which saves a cache miss. */
    for (bool looks = failed || !habit->takes_tickets;;) {
        bool is_filled = false;
        if (looks) {
            uint64_t position = find_head(self);
            index = position - self->head->base;
            is_filled = index < self->slots && (*item = read_slot(slot_at(self->head, index))).fn;
            if (index == self->slots ||
                (!is_filled && atomic_load(&self->head->tickets) <= index)) {
                lfx_habit_found_nothing(habit);
                return false;
            }
            /* Only now: a race for the last item is no sign of a crowd, and needs no pause. */
            if (failed) {
                lfx_habit_failed(habit, &attempts, position);
                failed = false;
                looks = !habit->takes_tickets;
                continue;
            }
        }
        if (is_filled && !habit->takes_tickets) {
            if (claim(queue, self, slot_at(self->head, index)))
                break;
            failed = true;
            continue;
        }
        lfx_item *slot =
            lfx_sequence_advance(&queue->head.permit, habit->token, &self->head->cursor);
        index = slot ? index_of(self->head, slot) : 0;
        if (slot && index < self->slots && take_drawn(queue, self, index, item))
            break;
        failed = !slot;
        looks = index < self->slots || !leave_head(queue, self);
    }
    lfx_habit_succeeded(habit, self->head->base + index);
    if (lfx_habit_holds(habit))
        renew_poll_lease(self);
    return true;
}

static LFX_NOINLINE bool poll_by_lease_or_slowly(leased *queue, leased_thread *self, lfx_item *item)
{
    if (!lfx_lease_poll_through(&self->leases.polls, &queue->head.permit, item))
        return poll_slowly(queue, self, item, false);
    lfx_full_fence();
    return true;
}

static bool leased_poll(void *queue, void *thread, lfx_item *item)
{
    leased_thread *self = thread;
    lfx_habit *habit = &self->polling;
    lfx_segment *head = self->head;
    if (LFX_UNLIKELY(!head || habit->takes_tickets || self->tempo.gaps_left))
        return poll_slowly(queue, self, item, false);
    lfx_item *slot = read_cursor(head);
    if (LFX_UNLIKELY((uintptr_t)slot >= (uintptr_t)slot_at(head, self->slots)))
        return poll_slowly(queue, self, item, false);
    *item = read_slot(slot);
    if (!item->fn)
        return atomic_load(&head->tickets) > index_of(head, slot) &&
               poll_slowly(queue, self, item, false);
    if (LFX_UNLIKELY(!lfx_habit_is_routine(habit, &self->tempo)))
        return poll_by_lease_or_slowly(queue, self, item);
    if (LFX_UNLIKELY(!claim(queue, self, slot)))
        return poll_slowly(queue, self, item, true);
    habit->calls_left--;
    return true;
}

/* ---- The queue's life */

static lfx_status leased_attach(void *state, unsigned id, void **thread)
{
    (void)id;
    leased *queue = state;
    leased_thread *self = lfx_alloc_lines(sizeof *self);
    if (self)
        self->guard_set = lfx_hazards_join(&queue->segments.hazards);
    if (!self || !self->guard_set) {
        free(self);
        return LFX_NO_MEMORY;
    }
    self->queue = queue;
    self->slots = queue->segments.slots;
    self->head_seen = queue->start;
    self->leases.offers.permit = &queue->tail.permit;
    self->leases.polls.permit = &queue->head.permit;
    lfx_habit_init(&self->offering, &queue->tail, &self->tempo, self);
    lfx_habit_init(&self->polling, &queue->head, &self->tempo, self);
    *thread = self;
    return LFX_OK;
}

static void leased_detach(void *state, void *thread)
{
    leased *queue = state;
    leased_thread *self = thread;
    lfx_permit_give_back(&queue->tail.permit, self->offering.token);
    lfx_permit_give_back(&queue->head.permit, self->polling.token);
    lfx_hazards_leave(&queue->segments.hazards, self->guard_set);
    free(self);
}

static void leased_destroy(void *state)
{
    leased *queue = state;
    /* Relaxed: every other thread has left. */
    lfx_segments_destroy(&queue->segments, LFX_RELAXED(&queue->head_segment));
    free(queue);
}

static lfx_status leased_create(const lfx_queue_setup *setup, void **made)
{
    leased *queue = lfx_alloc_lines(sizeof *queue);
    if (!queue)
        return LFX_NO_MEMORY;
    int64_t *option = setup->options;
    bool bounded = setup->capacity != LFX_UNBOUNDED;
    /* Half the range: an old reading of the head can be far behind, and has_room subtracts. */
    queue->capacity = bounded ? (int64_t)setup->capacity : INT64_MAX / 2;
    queue->patience = (unsigned)option[OPTION_PATIENCE];
    queue->start = (uint64_t)option[OPTION_CURSOR];
    lfx_end_init(&queue->head, &option[OPTION_LEASE], &option[OPTION_BACKOFF], find_head);
    lfx_end_init(&queue->tail, &option[OPTION_LEASE], &option[OPTION_BACKOFF], find_tail);
    queue->head.tenure_ns = option[OPTION_TENURE];
    queue->head.tickets = option[OPTION_TICKETS];
    queue->tail.tickets = option[OPTION_TICKETS] && !bounded;

    lfx_segment *first = NULL;
    if (lfx_segments_init(&queue->segments, &option[OPTION_SEGMENT], setup->capacity,
                          lfx_private_threads(&option[OPTION_PRIVATE_THREADS])))
        first = lfx_segments_take(&queue->segments, NULL, queue->start);
    atomic_init(&queue->head_segment, first);
    atomic_init(&queue->tail_segment, first);
    if (!first) {
        leased_destroy(queue);
        return LFX_NO_MEMORY;
    }
    first->cursor = slot_at(first, 0);
    atomic_init(&first->tickets, 0);
    *made = queue;
    return LFX_OK;
}

static const lfx_queue_counter counters[] = {
    LFX_SEGMENT_COUNTERS,
    {"leases", "leases taken, at either end"},
    {"revocations", "calls that found another thread's lease in their way, and ended it"},
    {"spoiled_slots", "slots that a poll drew before any offer had filled them"},
    {0},
};

static void leased_read_counters(void *state, uint64_t *totals)
{
    leased *queue = state;
    totals[0] = lfx_read_tally(&queue->segments_taken);
    totals[1] = lfx_read_tally(&queue->segments_lost);
    totals[2] =
        lfx_read_tally(&queue->head.leases_taken) + lfx_read_tally(&queue->tail.leases_taken);
    totals[3] = lfx_read_tally(&queue->head.revocations) + lfx_read_tally(&queue->tail.revocations);
    totals[4] = lfx_read_tally(&queue->slots_spoiled);
}

static const lfx_leasing leasing = {offsetof(leased_thread, leases), leased_offer, leased_poll};

#define LEASED_QUEUE(queue_name, queue_advice)                                                     \
    {                                                                                              \
        .version = LFX_QUEUE_VERSION, .struct_size = sizeof(lfx_queue), .name = (queue_name),      \
        .summary = "write-once slots in recycled segments: a plain store for a thread that is "    \
                   "alone, a CAS for a few, and fetch-and-add in a crowd",                         \
        .order = LFX_ORDER_FIFO, .offer_progress = LFX_LOCK_FREE, .poll_progress = LFX_LOCK_FREE,  \
        .flags = LFX_QUEUE_BOUNDED | LFX_QUEUE_UNBOUNDED | LFX_QUEUE_SEQ_CST,                      \
        .create = leased_create, .destroy = leased_destroy, .offer = leased_offer,                 \
        .poll = leased_poll, .size = leased_size, .options = options,                              \
        .memory = LFX_SEGMENTS_MEMORY, .advice = (queue_advice), .attach = leased_attach,          \
        .detach = leased_detach, .offer_bulk = leased_offer_bulk, .counters = counters,            \
        .read_counters = leased_read_counters, .leasing = &leasing,                                \
    }

const lfx_queue lfx_default_queue =
    LEASED_QUEUE("default", "unless you have measured a reason not to");
const lfx_queue lfx_leased_queue =
    LEASED_QUEUE("leased", "to name today's `default` algorithm in a paper or a sweep");
