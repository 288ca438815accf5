/*
 * Where a pool meets its timeline. Without one, a task's path tests nothing more: a submit turns
 * off where a keyed one does, and a worker has a copy of its loop. The rest is in waits.
 *
 * A sampled task keeps its argument, and travels with its sample's address as its function, which
 * no queue calls. Whoever takes an item from the queue must restore it before any other use.
 */
#ifndef LFX_TRACING_H
#define LFX_TRACING_H

#include "pool/core.h"
#include "timeline/timeline.h"

/* The virtual machine runs the pool as it is without a timeline, step for step. */
#ifdef LFX_EXPLORED
#define LFX_TRACED(pointer) ((void)sizeof(pointer), false)
#else
#define LFX_TRACED(pointer) LFX_UNLIKELY((pointer) != NULL)
#endif

/* A submitter's share of the timeline, for its sleeps outside the pool. See tracing.c. */
typedef enum lfx_share_state { LFX_SHARE_NONE, LFX_SHARE_HELD, LFX_SHARE_IN_USE } lfx_share_state;

/* A thread's part in the timeline of one pool. */
typedef struct lfx_tracer {
    lfx_sampler submits;
    lfx_track *track;    /* NULL if the pool has no timeline, or that has no room */
    lfx_sample *pending; /* of the submit in progress, until the pool has taken its task */
    _Atomic lfx_share_state share;
} lfx_tracer;

/* From now on, tracks also follow their threads' futex calls. */
void lfx_trace_futexes(void);

static inline void lfx_trace_open(lfx_tracer *tracer, const lfx_pool *pool, bool is_worker)
{
    if (LFX_TRACED(pool->config.timeline)) {
        tracer->track = lfx_track_open(pool->config.timeline, is_worker);
        tracer->submits.countdown = tracer->track ? 1 : INT64_MAX;
        if (tracer->track && !is_worker) {
            lfx_timeline_retain(pool->config.timeline);
            LFX_POKE(&tracer->share, LFX_SHARE_HELD); /* the registry's lock publishes it */
        }
    }
}

/* For a submitter's tracer that has a track, as its thread or its pool ends. */
void lfx_trace_close(lfx_tracer *tracer);

static inline void lfx_trace(const lfx_tracer *tracer, lfx_activity next)
{
    if (LFX_TRACED(tracer->track))
        lfx_track_enter(tracer->track, next);
}

static inline lfx_item lfx_item_of_sample(lfx_sample *sample)
{
    return (lfx_item){(lfx_fn)(uintptr_t)sample, sample->item.arg};
}

static LFX_INLINE bool lfx_is_sampled(const lfx_timeline *timeline, lfx_item item)
{
    return (uintptr_t)item.fn - (uintptr_t)timeline->samples <
           timeline->most_samples * sizeof(lfx_sample);
}

/* Makes `item` what was submitted. Returns its sample, or NULL if it has none. */
static inline lfx_sample *lfx_restore_item(const lfx_pool *pool, lfx_item *item)
{
    if (!LFX_TRACED(pool->config.timeline) || !lfx_is_sampled(pool->config.timeline, *item))
        return NULL;
    lfx_sample *sample = (lfx_sample *)(uintptr_t)item->fn;
    item->fn = sample->item.fn;
    return sample;
}

#endif
