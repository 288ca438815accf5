/*
 * One shard of `steal`: a list of segments with one producer, its owner, and any number of
 * consumers. A slot starts zeroed, is written once, and is published by its `fn`. A consumer claims
 * the slot at its segment's `cursor`, under the shard's permit and in one of three ways:
 *
 *   lease    a plain store, if it holds the permit and has seen the slot filled
 *   CAS      if it has seen the slot filled
 *   ticket   a fetch-and-add, if the segment is full. So no ticket is for a slot that is still
 *            empty, and the owner never has to look before it stores.
 *
 * A consumer guards the segment, which therefore cannot be freed and come back: no ABA. `tail` and
 * `emptied_at` let a thread pass over an empty shard with no guard, and so with no write.
 *
 * Atomics are seq_cst unless a comment says otherwise. An offer ends by storing `tail`, or under a
 * lease with a fence. So an empty slot means an empty shard only if `tail` was read before it.
 */
#ifndef LFX_QUEUES_STEAL_SHARD_H
#define LFX_QUEUES_STEAL_SHARD_H

#include "common.h"
#include "sync/hazard.h"
#include "sync/permit.h"
#include "sync/point.h"

typedef struct lfx_shard_segment {
    lfx_guarded guarded;
    uint64_t base; /* the position of the first slot */
    struct lfx_shard_segment *_Atomic next;
    /* Padded, not aligned: calloc is quicker than aligned_alloc, and reuses memory better. */
    char before_cursor[LFX_LINE];
    lfx_item *cursor; /* the first slot not claimed; tickets may carry it past the end */
    char after_cursor[LFX_LINE];
    alignas(sizeof(lfx_item)) lfx_item slots[]; /* so that none straddles two cache lines */
} lfx_shard_segment;

typedef struct lfx_shard {
    lfx_permit permit; /* for claims */
    atomic_bool has_owner;
    /* Relaxed: a wrong value only moves one steal to another visit. */
    alignas(LFX_LINE) _Atomic uint64_t head_at_last_visit;
    _Atomic int64_t seen_moving_at;
    alignas(LFX_LINE) void *_Atomic first; /* every earlier segment is all claimed */
    _Atomic uint64_t emptied_at;           /* every earlier position is claimed; it may lag */
    /* No offer that has ended is at or after this. It is exact, unless the owner has a lease. */
    alignas(LFX_LINE) _Atomic uint64_t tail;
    void *_Atomic last;
} lfx_shard;

/* What the shards of one queue have in common. */
typedef struct lfx_shard_store {
    size_t slots; /* in each segment */
    lfx_hazards hazards;
} lfx_shard_store;

/* One consumer's place in one shard. */
typedef struct lfx_shard_reader {
    lfx_shard *shard;
    lfx_shard_segment *segment; /* NULL, or held by `guard` */
    lfx_guard *guard;
    lfx_shard_store *store;
} lfx_shard_reader;

static inline lfx_shard_segment *lfx_shard_create_segment(size_t slots, uint64_t base)
{
    lfx_shard_segment *segment = calloc(1, sizeof *segment + slots * sizeof(lfx_item));
    if (segment) {
        segment->base = base;
        segment->cursor = segment->slots;
    }
    return segment;
}

static inline lfx_shard *lfx_shard_create(size_t slots, uint64_t start)
{
    lfx_shard *shard = lfx_alloc_lines(sizeof *shard);
    lfx_shard_segment *segment = lfx_shard_create_segment(slots, start);
    if (!shard || !segment) {
        free(shard);
        free(segment);
        return NULL;
    }
    atomic_init(&shard->emptied_at, start);
    atomic_init(&shard->tail, start);
    atomic_init(&shard->first, segment);
    atomic_init(&shard->last, segment);
    return shard;
}

/* Relaxed: every other thread has left. */
static inline void lfx_shard_destroy(lfx_shard *shard)
{
    for (lfx_shard_segment *segment = LFX_RELAXED(&shard->first), *next; segment; segment = next) {
        next = LFX_RELAXED(&segment->next);
        free(segment);
    }
    free(shard);
}

/* The owner's last segment, which needs no guard: only one with a successor is retired. */
static inline lfx_shard_segment *lfx_shard_last(lfx_shard *shard)
{
    return LFX_RELAXED(&shard->last); /* only owners write it, and `attach` orders them */
}

/* For the owner, once its last segment is full. NULL if memory is out. */
static inline lfx_shard_segment *lfx_shard_extend(lfx_shard *shard, size_t slots)
{
    lfx_shard_segment *full = lfx_shard_last(shard);
    lfx_shard_segment *fresh = lfx_shard_create_segment(slots, full->base + slots);
    if (fresh) {
        atomic_store(&shard->last, fresh); /* first, since the link lets `full` be retired */
        atomic_store(&full->next, fresh);
    }
    return fresh;
}

static LFX_INLINE void lfx_shard_fill(lfx_item *slot, lfx_item item)
{
    /* Release pairs with lfx_shard_read and a leased poll, and publishes `arg`. */
    __atomic_store_n(&slot->arg, item.arg, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->fn, item.fn, __ATOMIC_RELEASE);
}

/* `arg` means something only if `fn` is set, whose load has then acquired it. */
static LFX_INLINE lfx_item lfx_shard_read(lfx_item *slot)
{
    lfx_fn fn = __atomic_load_n(&slot->fn, __ATOMIC_SEQ_CST);
    return (lfx_item){fn, __atomic_load_n(&slot->arg, __ATOMIC_RELAXED)};
}

static LFX_INLINE size_t lfx_shard_index(const lfx_shard_segment *segment, const lfx_item *slot)
{
    return ((uintptr_t)slot - (uintptr_t)segment->slots) / sizeof *slot;
}

static inline uint64_t lfx_shard_position(const lfx_shard_segment *segment, const lfx_item *slot)
{
    return segment->base + lfx_shard_index(segment, slot);
}

static LFX_INLINE size_t lfx_shard_cursor(lfx_shard_segment *segment)
{
    return lfx_shard_index(segment, __atomic_load_n(&segment->cursor, __ATOMIC_SEQ_CST));
}

/* A segment gets its successor only once every slot is filled. */
static LFX_INLINE bool lfx_shard_is_full(lfx_shard_segment *segment)
{
    return atomic_load(&segment->next) != NULL;
}

/* Moves on from a segment that is all claimed, or from none. False if no other follows it yet. */
static LFX_NOINLINE bool lfx_shard_move_on(lfx_shard_reader *reader)
{
    void *_Atomic *first = &reader->shard->first;
    lfx_shard_segment *passed = reader->segment, *next = NULL;
    if (passed && !(next = atomic_load(&passed->next)))
        return false;
    bool unlinked = false;
    if (passed && atomic_load(first) == passed) {
        LFX_POINT("steal.retiring");
        void *expected = passed;
        unlinked = atomic_compare_exchange_strong(first, &expected, next);
    }
    reader->segment = lfx_hazards_guard(&reader->store->hazards, reader->guard, first);
    if (unlinked) /* only now, or our own guard would hold it back */
        lfx_hazards_retire(&reader->store->hazards, passed);
    return true;
}

/* The index of the first slot not claimed, in the reader's segment; its end if none follows. */
static LFX_INLINE size_t lfx_shard_find_head(lfx_shard_reader *reader)
{
    size_t slots = reader->store->slots;
    do {
        size_t index = LFX_LIKELY(reader->segment) ? lfx_shard_cursor(reader->segment) : slots;
        if (LFX_LIKELY(index < slots))
            return index;
    } while (lfx_shard_move_on(reader));
    return slots;
}

/* Its argument is a reader. This is the count that lfx_backoff watches. */
static inline uint64_t lfx_shard_head_position(void *context)
{
    lfx_shard_reader *reader = context;
    size_t index = lfx_shard_find_head(reader);
    return reader->segment->base + index;
}

/* Sets `*index` as lfx_shard_find_head does. True if that slot has an item, which is in `*item`. */
static LFX_INLINE bool lfx_shard_peek(lfx_shard_reader *reader, size_t *index, lfx_item *item)
{
    *index = lfx_shard_find_head(reader);
    return *index < reader->store->slots &&
           (*item = lfx_shard_read(&reader->segment->slots[*index])).fn;
}

/* False only if every offer that ended before this call has been claimed. */
static inline bool lfx_shard_has_items(lfx_shard_reader *reader)
{
    lfx_shard *shard = reader->shard;
    uint64_t emptied_at = atomic_load(&shard->emptied_at);
    if (lfx_lead(atomic_load(&shard->tail), emptied_at) <= 0)
        return false;
    size_t index;
    lfx_item item;
    if (lfx_shard_peek(reader, &index, &item))
        return true;
    uint64_t head = reader->segment->base + index;
    if (atomic_load(&shard->emptied_at) != head) /* Release: whoever trusts it sees the claims. */
        atomic_store_explicit(&shard->emptied_at, head, memory_order_release);
    return false;
}

static inline size_t lfx_shard_count_filled(lfx_shard_segment *segment, size_t slots)
{
    size_t filled = 0;
    for (size_t empty_from = slots; filled < empty_from;) {
        size_t middle = (filled + empty_from) / 2;
        if (lfx_shard_read(&segment->slots[middle]).fn)
            filled = middle + 1;
        else
            empty_from = middle;
    }
    return filled;
}

/* Reading the head first means that an item which stays throughout is always counted. */
static inline size_t lfx_shard_size(lfx_shard_reader *reader)
{
    lfx_shard *shard = reader->shard;
    lfx_shard_store *store = reader->store;
    if (!lfx_shard_has_items(reader))
        return 0;
    uint64_t head = lfx_shard_head_position(reader);
    reader->segment = NULL;
    lfx_shard_segment *last = lfx_hazards_guard(&store->hazards, reader->guard, &shard->last);
    uint64_t filled = atomic_load(&shard->tail) - last->base;
    if (filled >= store->slots) /* as it is under a lease */
        filled = lfx_shard_count_filled(last, store->slots);
    int64_t size = lfx_lead(last->base + filled, head);
    return size > 0 ? (size_t)size : 0;
}

#endif
