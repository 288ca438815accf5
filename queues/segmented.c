/*
 * `segmented`: a strict-FIFO queue, lock-free apart from malloc and free.
 *
 * Picture an endless array of 16-byte slots, each written once. An offer is one CAS that fills the
 * first empty slot. A poll reads the slot at position `head` and is one CAS that advances `head`.
 * The array is a linked list of segments, with a head and a tail pointer kept as in Michael and
 * Scott's queue (PODC 1996), so that the tail pointer never falls behind the head pointer.
 *
 * The offer, a scan of linked arrays and a CAS on the first empty slot, comes from two queues:
 * - Gidenstam, Sundell and Tsigas, "Cache-Aware Lock-Free Queues for Multiple Producers/Consumers
 *   and Weak Memory Consistency", OPODIS 2010. As there, a thread keeps its segment and its index
 *   between calls. The departures below are from Gidenstam's code (NBAda), not the paper's text.
 * - Ramalhete and Correia's LazyIndexArrayQueue (ConcurrencyFreaks). As there, a segment has a
 *   shared hint of where to start the scan, and hazard pointers protect it.
 *
 * Departures from both:
 * - Their polls scan too, and take an item by a CAS that marks its slot as used. Here a poll writes
 *   no slot, and all polls compete for the one counter `head`.
 * - They are unbounded. Here `head` also tells an offer whether there is room.
 * - Their slots are one word. Here a slot holds `fn` and `arg`, and takes a 16-byte CAS.
 * - They retry at once. Here a call may back off after a lost race (`backoff_ns`).
 * From Gidenstam, Sundell and Tsigas:
 * - Their producers share no index into a partly filled array. Here they share the hint.
 * - Their poll confirms "empty" by a CAS on the slot. Here a seq_cst load is enough.
 * - Their reclamation counts references. Here only threads beyond `private_threads` do.
 * From LazyIndexArrayQueue:
 * - It has no index for each thread: every offer reads the hint and stores it. Here an offer reads
 *   it only on the slow path, and stores it once in HINT_EVERY slots.
 * - It sets and clears a hazard pointer in every call. Here guards stay set between calls.
 * - It allocates every segment, and links it with the item already inside. Here a segment is a
 *   recycled one if possible, and is linked empty.
 *
 * Order. A thread tries a slot only when it knows that all earlier ones are filled, so the filled
 * slots are always a prefix; call its length `tail`. Nobody stores `tail`: each thread's own index
 * and each segment's hint are lower bounds on it, and a stale one only costs a scan. The queue's
 * content is the slots from `head` to `tail`, and each call takes effect at one instant:
 *   offer    at its CAS, where its position is `tail`. It saw a `head` less than a capacity behind
 *            that position, and `head` only grows, so there is room.
 *   "full"   at its load of `head`, which is a whole capacity behind a lower bound on `tail`.
 *   poll     at its CAS. The slot that it read cannot have changed since.
 *   "empty"  at the load that finds the slot (or segment) at `head` missing: then tail <= head.
 * So capacity is exact, and neither "full" nor "empty" is ever early.
 *
 * Progress. No call reserves anything: before its CAS it has had no effect, and after it nothing is
 * left to do. A CAS fails only because another call succeeded. A segment that is linked but not yet
 * pointed at is finished by whoever finds it. So a frozen thread stops nobody and holds no slot.
 *
 * ABA. `head` is a 64-bit count that only grows. A slot returns to empty only when its segment is
 * recycled, which hazard pointers prevent while any thread can still touch it; the same holds for
 * the segment pointers. No bit of `fn` or `arg` is borrowed.
 *
 * Memory. A thread keeps its guards between calls, so the usual call pays nothing for them, and an
 * idle or frozen thread holds back at most seven segments: two for each of three guards, and one in
 * hand. A bounded queue keeps every retired segment for reuse, so it allocates no more once it has
 * been as full, with as many threads, as it gets. An unbounded one frees all but `spare_kib`.
 *
 * Atomics are seq_cst unless a comment says otherwise: the argument above needs one order over
 * slots, `head` and the segment pointers, and the pool relies on it to omit its own fences.
 * "Passes as" marks one that the explorer cannot show to be needed; see docs/orderings.md.
 */
#include "builtin.h"
#include "common.h"
#include "segments.h"
#include "sync/point.h"
#include "sync/private_threads.h"

enum { OPTION_SEGMENT, OPTION_SPARE_KIB, OPTION_CURSOR, OPTION_PRIVATE_THREADS, OPTION_BACKOFF };

static const lfx_queue_option options[] = {
    [OPTION_SEGMENT] = LFX_SEGMENT_OPTIONS,
    [OPTION_CURSOR] = LFX_CURSOR_OPTION,
    [OPTION_PRIVATE_THREADS] = LFX_PRIVATE_THREADS_OPTION,
    [OPTION_BACKOFF] = LFX_BACKOFF_OPTIONS(LFX_CAS_BACKOFF_NS),
    {0},
};

#define HINT_EVERY 8 /* offers between updates of a segment's hint */

enum { GUARD_HEAD, GUARD_TAIL, GUARD_SCRATCH };

typedef struct segmented {
    lfx_segments segments;
    int64_t capacity;
    lfx_backoff_policy backoff;
    alignas(LFX_LINE) _Atomic uint64_t head;
    alignas(LFX_LINE) void *_Atomic head_segment;
    alignas(LFX_LINE) void *_Atomic tail_segment;
    _Atomic uint64_t segments_taken, segments_lost; /* beside what each such thread moves next */
} segmented;

/* A thread's own view. Both segments are guarded, and either may be out of date. */
typedef struct segmented_thread {
    size_t slots;

    lfx_segment *tail;
    size_t index;     /* every slot of `tail` below this is filled */
    size_t room_ends; /* slots of `tail` below this are known to be within capacity */
    uint64_t head_seen;

    lfx_slot *head_slots;
    uint64_t head_base;
    size_t head_length; /* 0 until there is a head segment */

    lfx_guard *guards;
    lfx_guard_set *guard_set;
    segmented *queue;
} segmented_thread;

/* Positions wrap, so they are compared by their difference. */
static int64_t distance(uint64_t from, uint64_t to)
{
    return (int64_t)(to - from);
}

static void follow_tail(segmented *queue, segmented_thread *self)
{
    lfx_segment *tail = lfx_hazards_guard(&queue->segments.hazards, &self->guards[GUARD_TAIL],
                                          &queue->tail_segment);
    /* Even at the same address this may be a recycled segment, so forget the old index. */
    self->tail = tail;
    self->index = 0;
    self->room_ends = 0;
}

static void advance_tail(segmented *queue, lfx_segment *from, lfx_segment *to)
{
    void *expected = from;
    atomic_compare_exchange_strong(&queue->tail_segment, &expected, to);
}

/* Moves the thread's index to the first empty slot, or to the end of the last segment. */
static void find_tail(segmented *queue, segmented_thread *self)
{
    if (!self->tail)
        follow_tail(queue, self);
    for (;;) {
        lfx_segment *next = atomic_load(&self->tail->next);
        if (!next)
            break;
        advance_tail(queue, self->tail, next);
        follow_tail(queue, self);
    }
    /* Acquire pairs with the release in fill: the slots below the hint are filled for us too. */
    /* Passes as relaxed: the search keeps seq_cst fills in the order they ran; C11 need not. */
    size_t hint = atomic_load_explicit(&self->tail->filled_hint, memory_order_acquire);
    LFX_INVARIANT(hint <= self->slots);
    size_t index = hint > self->index ? hint : self->index;
    while (index < self->slots && lfx_slot_read(&self->tail->slots[index]).fn)
        index++;
    self->index = index;
}

static uint64_t tail_position(const segmented_thread *self)
{
    return self->tail->base + self->index;
}

static uint64_t read_tail(void *thread)
{
    segmented_thread *self = thread;
    find_tail(self->queue, self);
    return tail_position(self);
}

static bool append_segment(segmented *queue, segmented_thread *self)
{
    lfx_segment *fresh = lfx_segments_take(&queue->segments, &self->guards[GUARD_SCRATCH],
                                           self->tail->base + self->slots);
    if (!fresh)
        return false;
    LFX_POINT("segmented.linking");
    lfx_segment *none = NULL;
    if (!atomic_compare_exchange_strong(&self->tail->next, &none, fresh)) {
        lfx_hazards_retire(&queue->segments.hazards, fresh);
        lfx_tally(&queue->segments_lost);
    }
    lfx_tally(&queue->segments_taken);
    LFX_POINT("segmented.linked");
    return true;
}

/* How many items fit from the thread's index on. Rereads `head` only if the old value says none. */
static int64_t room_at_tail(segmented *queue, segmented_thread *self)
{
    uint64_t position = tail_position(self);
    if (distance(self->head_seen, position) >= queue->capacity)
        self->head_seen = atomic_load(&queue->head);
    return queue->capacity - distance(self->head_seen, position);
}

static LFX_INLINE bool fill(segmented_thread *self, lfx_item item)
{
    lfx_segment *tail = self->tail;
    size_t index = self->index;
    LFX_POINT("segmented.filling");
    LFX_INVARIANT(index < self->slots);
    if (LFX_UNLIKELY(!lfx_slot_fill(&tail->slots[index], item)))
        return false;
    LFX_POINT("segmented.filled");
    self->index = ++index;
    if (index % HINT_EVERY == 0) /* Release pairs with the acquire in find_tail. */
        /* Passes as relaxed: see there. */
        atomic_store_explicit(&tail->filled_hint, index, memory_order_release);
    return true;
}

static LFX_NOINLINE lfx_status offer_slowly(segmented *queue, segmented_thread *self, lfx_item item)
{
    for (;;) {
        find_tail(queue, self);
        int64_t room = room_at_tail(queue, self);
        if (room <= 0)
            return LFX_FULL;
        size_t left = self->slots - self->index;
        if (left == 0) {
            if (!append_segment(queue, self))
                return LFX_NO_MEMORY;
            continue;
        }
        self->room_ends = self->index + ((size_t)room < left ? (size_t)room : left);
        if (fill(self, item))
            return LFX_OK;
        lfx_backoff(&queue->backoff, tail_position(self), read_tail, self);
    }
}

static lfx_status segmented_offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    (void)key;
    segmented_thread *self = thread;
    if (LFX_LIKELY(self->index < self->room_ends && fill(self, item)))
        return LFX_OK;
    return offer_slowly(queue, self, item);
}

static size_t segmented_offer_bulk(void *queue, void *thread, const lfx_item *items, size_t count)
{
    size_t taken = 0;
    while (taken < count && segmented_offer(queue, thread, items[taken], 0) == LFX_OK)
        taken++;
    return taken;
}

/* Points the thread at the segment that holds `head`. False if there is none yet. */
static LFX_NOINLINE bool find_head(segmented *queue, segmented_thread *self)
{
    lfx_hazards *hazards = &queue->segments.hazards;
    for (;;) {
        lfx_segment *first =
            lfx_hazards_guard(hazards, &self->guards[GUARD_HEAD], &queue->head_segment);
        self->head_slots = first->slots;
        self->head_base = first->base;
        self->head_length = self->slots;
        /* `head` enters a segment only after `head_segment` does, so it is never below `base`. */
        LFX_INVARIANT(distance(first->base, LFX_RELAXED(&queue->head)) >= 0);
        /* Passes as relaxed: a stale `head` only sends try_poll back here. */
        if (atomic_load(&queue->head) - first->base < self->slots)
            return true;
        lfx_segment *next = atomic_load(&first->next);
        if (!next)
            return false;
        /* No pointer may still lead to a retired segment. */
        /* Passes as relaxed: a stale reading only costs a CAS. The proof needs acquire. */
        if (atomic_load(&queue->tail_segment) == first)
            advance_tail(queue, first, next);
        LFX_POINT("segmented.unlinking");
        LFX_INVARIANT(LFX_RELAXED(&queue->tail_segment) != first);
        void *expected = first;
        if (atomic_compare_exchange_strong(&queue->head_segment, &expected, next))
            lfx_hazards_retire(hazards, first);
    }
}

typedef enum attempt { TAKEN, EMPTY, LOST_RACE, PAST_SEGMENT } attempt;

static LFX_INLINE attempt try_poll(segmented *queue, segmented_thread *self, lfx_item *item)
{
    /* Passes as relaxed: a stale `head` only loses the CAS. The proof of "empty" needs acquire. */
    uint64_t head = atomic_load(&queue->head);
    uint64_t index = head - self->head_base;
    if (LFX_UNLIKELY(index >= self->head_length))
        return PAST_SEGMENT;
    *item = lfx_slot_read(&self->head_slots[index]);
    if (!item->fn)
        return EMPTY;
    LFX_POINT("segmented.claiming");
    return atomic_compare_exchange_strong(&queue->head, &head, head + 1) ? TAKEN : LOST_RACE;
}

static LFX_NOINLINE bool poll_slowly(segmented *queue, segmented_thread *self, lfx_item *item,
                                     attempt last)
{
    for (; last > EMPTY; last = try_poll(queue, self, item)) {
        if (last == LOST_RACE) /* Passes as relaxed: it only paces the backoff. */
            lfx_backoff_on(&queue->backoff, &queue->head, atomic_load(&queue->head));
        else if (!find_head(queue, self))
            return false;
    }
    return last == TAKEN;
}

static bool segmented_poll(void *queue, void *thread, lfx_item *item)
{
    attempt first = try_poll(queue, thread, item);
    return LFX_LIKELY(first == TAKEN) || poll_slowly(queue, thread, item, first);
}

/* Reading `head` first means that an item which stays throughout is always counted. */
static size_t segmented_size(void *opaque, void *thread)
{
    segmented *queue = opaque;
    segmented_thread *self = thread;
    /* Passes as relaxed: the search delays no load, and a stale `head` only overstates. */
    uint64_t head = atomic_load(&queue->head);
    int64_t size = distance(head, read_tail(self));
    return size < 0 ? 0 : (size_t)(size < queue->capacity ? size : queue->capacity);
}

static lfx_status segmented_attach(void *opaque, unsigned id, void **thread)
{
    (void)id;
    segmented *queue = opaque;
    segmented_thread *self = lfx_alloc_lines(sizeof *self);
    if (self)
        self->guard_set = lfx_hazards_join(&queue->segments.hazards);
    if (!self || !self->guard_set) {
        free(self);
        return LFX_NO_MEMORY;
    }
    self->queue = queue;
    self->guards = self->guard_set->guards;
    self->slots = queue->segments.slots;
    self->head_seen = atomic_load(&queue->head); /* Passes as relaxed: any lower bound will do. */
    *thread = self;
    return LFX_OK;
}

static void segmented_detach(void *opaque, void *thread)
{
    segmented *queue = opaque;
    segmented_thread *self = thread;
    lfx_hazards_leave(&queue->segments.hazards, self->guard_set);
    free(self);
}

/* Passes as relaxed: every other thread has left. */
static void segmented_destroy(void *opaque)
{
    segmented *queue = opaque;
    lfx_segments_destroy(&queue->segments, atomic_load(&queue->head_segment));
    free(queue);
}

static lfx_status segmented_create(const lfx_queue_setup *setup, void **made)
{
    segmented *queue = lfx_alloc_lines(sizeof *queue);
    if (!queue)
        return LFX_NO_MEMORY;
    /* Half the range: a stale index can be behind `head`, and room_at_tail must not overflow. */
    queue->capacity = setup->capacity == LFX_UNBOUNDED ? INT64_MAX / 2 : (int64_t)setup->capacity;
    queue->backoff = lfx_backoff_from(&setup->options[OPTION_BACKOFF]);

    uint64_t start = (uint64_t)setup->options[OPTION_CURSOR];
    lfx_segment *first = NULL;
    unsigned private_threads = lfx_private_threads(&setup->options[OPTION_PRIVATE_THREADS]);
    if (lfx_segments_init(&queue->segments, &setup->options[OPTION_SEGMENT], setup->capacity,
                          private_threads))
        first = lfx_segments_take(&queue->segments, NULL, start);
    atomic_init(&queue->head, start);
    atomic_init(&queue->head_segment, first);
    atomic_init(&queue->tail_segment, first);
    if (!first) {
        segmented_destroy(queue);
        return LFX_NO_MEMORY;
    }
    *made = queue;
    return LFX_OK;
}

static const lfx_queue_counter counters[] = {LFX_SEGMENT_COUNTERS, {0}};

static void segmented_read_counters(void *state, uint64_t *totals)
{
    segmented *queue = state;
    totals[0] = lfx_read_tally(&queue->segments_taken);
    totals[1] = lfx_read_tally(&queue->segments_lost);
}

const lfx_queue lfx_segmented_queue = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "segmented",
    .summary = "write-once slots in recycled segments, one CAS for each call (offer after "
               "Gidenstam, Sundell and Tsigas, OPODIS 2010, and Ramalhete and Correia)",
    .order = LFX_ORDER_FIFO,
    .offer_progress = LFX_LOCK_FREE,
    .poll_progress = LFX_LOCK_FREE,
    .flags = LFX_QUEUE_BOUNDED | LFX_QUEUE_UNBOUNDED | LFX_QUEUE_SEQ_CST,
    .create = segmented_create,
    .destroy = segmented_destroy,
    .offer = segmented_offer,
    .poll = segmented_poll,
    .size = segmented_size,
    .options = options,
    .memory = LFX_SEGMENTS_MEMORY,
    .advice = "to repeat a result of lfx 0.1.0, whose `default` it was, or for a plain CAS queue",
    .attach = segmented_attach,
    .detach = segmented_detach,
    .offer_bulk = segmented_offer_bulk,
    .counters = counters,
    .read_counters = segmented_read_counters,
};
