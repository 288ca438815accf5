/* The storage of `segmented` and `leased`: segments of write-once slots, and their recycling. */
#ifndef LFX_QUEUES_SEGMENTS_H
#define LFX_QUEUES_SEGMENTS_H

#include "sync/hazard.h"

#include <lfx/queue.h>

/* Empty while `fn` is NULL. It is filled once, whole, and then never changes until recycled. */
typedef union lfx_slot {
    lfx_item item;
    lfx_double_word whole;
} lfx_slot;

typedef struct lfx_segment {
    lfx_guarded guarded;
    uint64_t base; /* the position of slots[0] */
    struct lfx_segment *_Atomic next;
    struct lfx_segment *_Atomic next_spare;
    alignas(LFX_LINE) _Atomic size_t filled_hint; /* `segmented`: every slot below this is filled */
    _Atomic size_t tickets; /* `leased`: the next slot for an offer to draw; 0 if none do */
    alignas(LFX_LINE) lfx_item *cursor; /* `leased`: the first slot that no poll has claimed */
    alignas(LFX_LINE) lfx_slot slots[];
} lfx_segment;

typedef struct lfx_segments {
    lfx_hazards hazards; /* first, so that its callback can find the rest */
    size_t slots;        /* in each segment */
    size_t spare_limit;  /* retired segments beyond this many are freed */
    alignas(LFX_LINE) void *_Atomic spares;
    _Atomic size_t spare_count;
} lfx_segments;

/* clang-format off */
#define LFX_SEGMENT_OPTIONS \
    {"segment", "slots in a segment", 1024, 1, 1 << 20, NULL}, \
    {"spare_kib", "KiB of empty segments that an unbounded queue keeps", 1024, 0, 1 << 30, NULL}
#define LFX_SEGMENT_COUNTERS \
    {"segments", "segments that offers took, new or recycled"}, \
    {"lost_segments", "those that went back because another offer had linked one first"}
#define LFX_SEGMENTS_MEMORY \
    "16 bytes a task, in segments; bounded it recycles them all, unbounded it keeps 1 MiB; " \
    "a stalled thread holds back at most 7"
/* clang-format on */

/*
 * `segments` is zeroed, and `options` points at the values of LFX_SEGMENT_OPTIONS. False if a
 * bounded queue's first spares could not all be had; destroy it even so.
 */
bool lfx_segments_init(lfx_segments *segments, const int64_t *options, size_t capacity,
                       unsigned private_threads);
/* Also frees `first`, which may be NULL, and the segments that follow it. */
void lfx_segments_destroy(lfx_segments *segments, lfx_segment *first);

/* An empty segment, or NULL if memory is out. Give it back with lfx_hazards_retire. */
lfx_segment *lfx_segments_take(lfx_segments *segments, lfx_guard *scratch, uint64_t base);

/* seq_cst, and false if the slot was already filled. */
static LFX_INLINE bool lfx_slot_fill(lfx_slot *slot, lfx_item item)
{
    lfx_slot filled = {.item = item};
    /* C11's 16-byte CAS goes through libatomic, which may lock; this builtin is the instruction. */
    return __sync_bool_compare_and_swap(&slot->whole, 0, filled.whole);
}

/* seq_cst; pairs with lfx_slot_fill. `arg` means something only if `fn` is set. */
static LFX_INLINE lfx_item lfx_slot_read(lfx_slot *slot)
{
#ifdef LFX_TSAN
    /* TSan emulates the 16-byte CAS under a lock, so only a 16-byte access sees it whole. */
    return (lfx_slot){.whole = __sync_val_compare_and_swap(&slot->whole, 0, 0)}.item;
#else
    lfx_fn fn = __atomic_load_n(&slot->item.fn, __ATOMIC_SEQ_CST);
    /* Relaxed: one instruction wrote both halves, and the load above keeps this one after it. */
    return (lfx_item){fn, __atomic_load_n(&slot->item.arg, __ATOMIC_RELAXED)};
#endif
}

#endif
