/* Arithmetic and options that several queues share. */
#ifndef LFX_QUEUES_COMMON_H
#define LFX_QUEUES_COMMON_H

#include "sync/cpu.h"
#include "sync/invariant.h"
#include "sync/op_counts.h"

#include <lfx/backoff.h>

static const char *const lfx_off_on[] = {"off", "on", NULL};

/* clang-format off */
#define LFX_CURSOR_OPTION \
    {"cursor", "for tests: the starting position; a negative one is below the maximum", \
     0, INT64_MIN, INT64_MAX, NULL}
#define LFX_STEP_BACKOFF_OPTION \
    {"backoff", "longest pause after an offer wastes a ticket, in spin steps and at any load", \
     0, 0, 65536, NULL}
#define LFX_PATIENCE_OPTION \
    {"patience", "spin steps that a poll waits for the offer that claimed its slot", \
     256, 0, 65536, NULL}
#define LFX_REREADS_OPTION \
    {"rereads", "reads with no pause that come before `patience`, as in the authors' code", \
     0, 0, 1 << 20, NULL}
#define LFX_PEEK_OPTION \
    {"peek", "after finding nothing, compare head and tail before taking another ticket", \
     1, 0, 1, lfx_off_on}
#define LFX_PADDING_OPTION \
    {"padding", "give each slot its own cache lines", 0, 0, 1, lfx_off_on}
#define LFX_REMAP_OPTION \
    {"remap", "put consecutive slots on different cache lines", 1, 0, 1, lfx_off_on}
/* clang-format on */

/* The default of `backoff_ns` where calls race by CAS. docs/pacing.md has the reason. */
#define LFX_CAS_BACKOFF_NS 32000

/* The option `backoff`: each pause is twice the last, from a quarter of `limit` up to it. */
static inline void lfx_step_backoff(unsigned limit, unsigned *last_steps)
{
    unsigned steps = *last_steps ? 2 * *last_steps : (limit + 3) / 4;
    *last_steps = steps < limit ? steps : limit;
    lfx_cpu_relax_for(*last_steps);
}

/* Starts zeroed `counts`, unless nobody will ask for the size. False if memory is out. */
static inline bool lfx_count_for_size(lfx_op_counts *counts, const lfx_queue_setup *setup,
                                      unsigned private_threads)
{
    return (LFX_SETUP_HAS(setup, size_unused) && setup->size_unused) ||
           lfx_op_counts_init(counts, private_threads);
}

/* How far position `a` is ahead of `b`, also across the counters' wrap. */
static inline int64_t lfx_lead(uint64_t a, uint64_t b)
{
    return (int64_t)(a - b);
}

/*
 * Adds to one of a queue's `counters`, from a slow path. Relaxed, here and in lfx_read_tally: it is
 * a statistic. The virtual machine would only have one more step to explore.
 */
static inline void lfx_tally(_Atomic uint64_t *counter)
{
#ifdef LFX_EXPLORED
    (void)counter;
#else
    atomic_fetch_add_explicit(counter, 1, memory_order_relaxed);
#endif
}

static inline uint64_t lfx_read_tally(_Atomic uint64_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

/* lfx_tally, with no locked instruction if this thread is the counter's only writer. */
static inline void lfx_tally_own(_Atomic uint64_t *counter, bool is_only_writer)
{
#ifndef LFX_EXPLORED
    if (is_only_writer) {
        atomic_store_explicit(counter, lfx_read_tally(counter) + 1, memory_order_relaxed);
        return;
    }
#endif
    (void)is_only_writer;
    lfx_tally(counter);
}

/* The smallest n for which 2^n is at least `size`. */
static inline unsigned lfx_ceil_log2(size_t size)
{
    unsigned bits = 0;
    while ((size_t)1 << bits < size)
        bits++;
    return bits;
}

/* Maps positions to a ring's slots by rotating their bits, so that neighbours share no line. */
typedef struct lfx_remap {
    uint64_t mask;
    unsigned left, right;
} lfx_remap;

/* `slots` is a power of two, and 2^per_line_log2 of them share a line; 0 keeps their order. */
static inline lfx_remap lfx_remap_for(size_t slots, unsigned per_line_log2)
{
    unsigned bits = lfx_ceil_log2(slots);
    unsigned left = per_line_log2 < bits ? per_line_log2 : 0;
    return (lfx_remap){.mask = slots - 1, .left = left, .right = bits - left};
}

static inline size_t lfx_remap_index(const lfx_remap *remap, uint64_t position)
{
    uint64_t slot = position & remap->mask;
    return (slot << remap->left | slot >> remap->right) & remap->mask;
}

#endif
