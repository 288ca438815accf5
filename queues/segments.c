/*
 * Spare segments form a Treiber stack. A segment enters it only from the hazard domain, and a
 * thread that pops guards the top first, so the top can neither be freed nor come back (ABA)
 * between that thread's load and its CAS. Stack operations are seq_cst, as the guards require.
 */
#include "segments.h"

#include "sync/invariant.h"
#include "sync/point.h"

#define MOST_RESERVED (1 << 16) /* slots that a bounded queue allocates up front */

static lfx_segment *allocate(const lfx_segments *segments)
{
    size_t size = sizeof(lfx_segment) + segments->slots * sizeof(lfx_slot);
    lfx_segment *segment = aligned_alloc(LFX_LINE, (size + LFX_LINE - 1) / LFX_LINE * LFX_LINE);
    if (segment)
        atomic_init(&segment->guarded.counted_guards, 0);
    return segment;
}

static void keep_or_free(lfx_hazards *hazards, void *node)
{
    lfx_segments *segments = (lfx_segments *)hazards;
    lfx_segment *segment = node;
    /* Relaxed: the count only decides how much memory to keep. */
    if (atomic_load_explicit(&segments->spare_count, memory_order_relaxed) >=
        segments->spare_limit) {
        free(segment);
        return;
    }
    atomic_fetch_add_explicit(&segments->spare_count, 1, memory_order_relaxed);
    void *top = atomic_load(&segments->spares); /* Passes as relaxed: the CAS checks it. */
    do {
        /* Relaxed: the CAS publishes it. */
        atomic_store_explicit(&segment->next_spare, top, memory_order_relaxed);
        /* Passes as release: only a pop takes a node from under the guards. */
    } while (!atomic_compare_exchange_weak(&segments->spares, &top, segment));
}

static lfx_segment *pop_spare(lfx_segments *segments, lfx_guard *scratch)
{
    lfx_segment *top;
    for (;;) {
        top = lfx_hazards_guard(&segments->hazards, scratch, &segments->spares);
        if (!top)
            break;
        void *expected = top;
        /* Passes as relaxed: the guard's load of `spares` has acquired it. */
        lfx_segment *below = atomic_load(&top->next_spare);
        LFX_POINT("segmented.popping_spare");
        if (atomic_compare_exchange_strong(&segments->spares, &expected, below)) {
            /* Relaxed, as in keep_or_free. */
            size_t before =
                atomic_fetch_sub_explicit(&segments->spare_count, 1, memory_order_relaxed);
            LFX_INVARIANT(before > 0); /* a segment is counted before it is pushed */
            break;
        }
    }
    lfx_hazards_release(&segments->hazards, scratch);
    return top;
}

bool lfx_segments_init(lfx_segments *segments, const int64_t *options, size_t capacity,
                       unsigned private_threads)
{
    segments->hazards.private_threads = private_threads;
    segments->hazards.reclaim = keep_or_free;
    size_t slots = segments->slots = (size_t)options[0];
    if (capacity == LFX_UNBOUNDED) {
        segments->spare_limit =
            (size_t)options[1] * 1024 / (sizeof(lfx_segment) + slots * sizeof(lfx_slot));
        return true;
    }
    segments->spare_limit = SIZE_MAX;
    /* Four more cover both partial ends and what a producer and a consumer hold back. */
    size_t reserve = (capacity < MOST_RESERVED ? capacity : MOST_RESERVED) / slots + 4;
    for (size_t i = 0; i < reserve; i++) {
        lfx_segment *segment = allocate(segments);
        if (!segment)
            return false;
        keep_or_free(&segments->hazards, segment);
    }
    return true;
}

/* Passes as relaxed: every other thread has left. */
void lfx_segments_destroy(lfx_segments *segments, lfx_segment *first)
{
    while (first) {
        lfx_segment *next = atomic_load(&first->next);
        free(first);
        first = next;
    }
    lfx_hazards_destroy(&segments->hazards);
    lfx_segment *segment = atomic_load(&segments->spares);
    while (segment) {
        lfx_segment *below = atomic_load(&segment->next_spare);
        free(segment);
        segment = below;
    }
}

lfx_segment *lfx_segments_take(lfx_segments *segments, lfx_guard *scratch, uint64_t base)
{
    lfx_segment *segment = scratch ? pop_spare(segments, scratch) : NULL;
    if (!segment)
        segment = allocate(segments);
    if (!segment)
        return NULL;
    segment->base = base;
    /* Relaxed: the CAS that links the segment publishes all of this. */
    atomic_store_explicit(&segment->next, NULL, memory_order_relaxed);
    atomic_store_explicit(&segment->filled_hint, 0, memory_order_relaxed);
    /* Clearing here, not on retirement, brings the lines to the producer that fills them next. */
    memset(segment->slots, 0, segments->slots * sizeof(lfx_slot));
    return segment;
}
