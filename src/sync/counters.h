/* Per-thread event counters. Only a build with -Dcounts=true has them; counting.h feeds them. */
#ifndef LFX_SYNC_COUNTERS_H
#define LFX_SYNC_COUNTERS_H

#include <lfx/base.h>

#include <stdint.h>

typedef enum lfx_counted_event {
    LFX_EVENT_LOCKED,
    LFX_EVENT_FAILED_CAS,
    LFX_EVENT_SYSCALL,
    LFX_EVENT_KINDS
} lfx_counted_event;

/* The first threads to count get a cache line each. Any later ones share a line. */
#define LFX_PRIVATE_COUNTERS 4096

void lfx_count_event(lfx_counted_event event);

/* The totals of all threads, living or not. lfx-bench looks this up by name. */
LFX_API void lfx_read_counts(uint64_t counts[LFX_EVENT_KINDS]);

#endif
