/* What a pool is doing. Figures are exact at rest; otherwise they are from different moments. */
#ifndef LFX_STATS_H
#define LFX_STATS_H

#include <lfx/pool.h>
#include <lfx/queue.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lfx_stats {
    size_t struct_size;
    lfx_state state;
    int workers;
    int active;  /* workers that hold a task */
    int idle;    /* workers - active */
    int waiting; /* idle workers that found no task and now wait for one; on a handoff, enlisted */
    int largest; /* the most workers there have been at once */
    size_t queued;
    /* Tasks that workers have finished with, even if cancelled or if they ended their thread. */
    uint64_t completed;
    uint64_t rejected; /* calls of the policy */
    uint64_t parks;    /* futex waits by workers and blocked submitters */
    uint64_t wakeups;  /* futex wakes made for them */
    uint64_t threads_started;
    uint64_t start_failures;
    lfx_status last_start_failure; /* LFX_OK if there has been none */
    bool boxed;                    /* the queue carries a word that points to each task */

    /* The live settings. */
    bool core_timeout;
    int core_workers;
    int max_workers;
    int64_t keep_alive_ns;
    lfx_policy policy;

    /* Workers that run without a trait that they should have, because the system refused it. */
    uint64_t trait_failures;
    const char *last_trait_failure; /* such as "niceness"; NULL if there has been none */

    size_t capacity; /* what really fits: more than was asked, if the queue rounds up */
} lfx_stats;

/* Fills the first `stats->struct_size` bytes. */
LFX_API lfx_status lfx_pool_read_stats(lfx_pool *pool, lfx_stats *stats);

static inline lfx_stats lfx_pool_stats(lfx_pool *pool)
{
    lfx_stats stats;
    memset(&stats, 0, sizeof stats);
    stats.struct_size = sizeof stats;
    (void)lfx_pool_read_stats(pool, &stats);
    return stats;
}

typedef struct lfx_counters {
    uint64_t parks, wakeups;                /* as in lfx_stats */
    uint64_t queue[LFX_MAX_QUEUE_COUNTERS]; /* the queue's own `counters`, in their order */
} lfx_counters;

/* Unlike lfx_pool_read_stats it takes no lock, so a thread that has stalled cannot hold it up. */
LFX_API lfx_status lfx_pool_read_counters(lfx_pool *pool, lfx_counters *counters);

/*
 * Writes "[Running, pool size = 10, active threads = 10, queued tasks = 5, completed tasks = 0]"
 * as snprintf does, and returns the whole line's length.
 */
LFX_API size_t lfx_pool_describe(lfx_pool *pool, char *buffer, size_t size);

#ifdef __cplusplus
}
#endif
#endif
