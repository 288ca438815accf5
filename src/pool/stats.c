/* Reading a pool. Counts are kept per worker, so that the task path shares no counter. */
#include "pool/group/forker.h"

#include <inttypes.h>
#include <lfx/stats.h>
#include <stdio.h>

/* The lock is held. These loads pair with each worker's release stores. */
static void count_workers(lfx_pool *pool, lfx_stats *stats)
{
    stats->workers = pool->listed - pool->leaving;
    stats->completed = pool->completed + lfx_forkers_completed(pool);
    for (lfx_worker *worker = pool->workers; worker; worker = worker->next) {
        bool waiting = atomic_load(&worker->waiting);
        uint64_t sequence = atomic_load(&worker->task_sequence);
        bool active = sequence & LFX_HOLDS_TASK;
        stats->completed += sequence / LFX_ONE_TASK;
        stats->active += worker->counted && active;
        stats->waiting += worker->counted && waiting && !active;
    }
    stats->idle = stats->workers - stats->active;
}

static void count_sleeps(lfx_pool *pool, uint64_t *parks, uint64_t *wakeups)
{
    *parks = atomic_load(&pool->idle.parks) + atomic_load(&pool->room.parks);
    *wakeups = atomic_load(&pool->idle.wakeups) + atomic_load(&pool->room.wakeups);
}

static void gather(lfx_pool *pool, lfx_stats *stats)
{
    LFX_CALLING(pool);
    pthread_mutex_lock(&pool->lock);
    stats->state = lfx_state_of(atomic_load(&pool->word));
    count_workers(pool, stats);
    stats->largest = pool->largest;
    stats->queued = lfx_port_size(&pool->port);
    stats->rejected = atomic_load(&pool->rejected);
    count_sleeps(pool, &stats->parks, &stats->wakeups);
    stats->threads_started = pool->threads_started;
    stats->start_failures = pool->start_failures;
    stats->last_start_failure = pool->last_start_failure;
    stats->trait_failures = pool->trait_failures;
    stats->last_trait_failure = pool->last_trait_failure;
    stats->boxed = lfx_channel_is_boxed(pool->channel);
    stats->capacity = pool->config.capacity;
    stats->core_timeout = atomic_load(&pool->core_timeout);
    stats->core_workers = atomic_load(&pool->core_workers);
    stats->max_workers = atomic_load(&pool->max_workers);
    stats->keep_alive_ns = atomic_load(&pool->keep_alive_ns);
    stats->policy = atomic_load(&pool->policy);
    pthread_mutex_unlock(&pool->lock);
}

lfx_status lfx_pool_read_stats(lfx_pool *pool, lfx_stats *stats)
{
    if (!pool || !stats || stats->struct_size < sizeof stats->struct_size)
        return LFX_INVALID;
    lfx_stats whole = {.struct_size = stats->struct_size};
    gather(pool, &whole);
    memcpy(stats, &whole, whole.struct_size < sizeof whole ? whole.struct_size : sizeof whole);
    return LFX_OK;
}

lfx_status lfx_pool_read_counters(lfx_pool *pool, lfx_counters *counters)
{
    if (!pool || !counters)
        return LFX_INVALID;
    LFX_CALLING(pool);
    count_sleeps(pool, &counters->parks, &counters->wakeups);
    lfx_channel_read_counters(pool->channel, counters->queue);
    return LFX_OK;
}

size_t lfx_pool_describe(lfx_pool *pool, char *buffer, size_t size)
{
    if (!buffer)
        size = 0;
    if (!pool)
        return (size_t)snprintf(buffer, size, "[No pool]");
    lfx_stats stats = lfx_pool_stats(pool);
    const char *state = stats.state == LFX_RUNNING      ? "Running"
                        : stats.state == LFX_TERMINATED ? "Terminated"
                                                        : "Shutting down";
    return (size_t)snprintf(buffer, size,
                            "[%s, pool size = %d, active threads = %d, queued tasks = %zu, "
                            "completed tasks = %" PRIu64 "]",
                            state, stats.workers, stats.active, stats.queued, stats.completed);
}
