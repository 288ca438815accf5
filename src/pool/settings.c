/* Changing a pool while it runs. */
#include "pool/group/forker.h"

#include "sync/point.h"

typedef struct sizes {
    int core, max;
    int64_t keep_alive_ns;
    bool core_timeout;
} sizes;

/* Takes the lock, which commit_sizes releases, so that each change is checked against the rest. */
static sizes edit_sizes(lfx_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    return (sizes){atomic_load(&pool->core_workers), atomic_load(&pool->max_workers),
                   atomic_load(&pool->keep_alive_ns), atomic_load(&pool->core_timeout)};
}

static lfx_status commit_sizes(lfx_pool *pool, sizes edited)
{
    lfx_status status =
        lfx_check_sizes(edited.core, edited.max, edited.keep_alive_ns, edited.core_timeout, NULL);
    if (edited.max > pool->worker_ports_limit)
        status = LFX_INVALID;
    if (status == LFX_OK) {
        atomic_store(&pool->core_workers, edited.core);
        atomic_store(&pool->max_workers, edited.max);
        atomic_store(&pool->keep_alive_ns, edited.keep_alive_ns);
        atomic_store(&pool->core_timeout, edited.core_timeout);
        lfx_gate_close(&pool->idle.gate); /* the next task may need a new worker */
    }
    pthread_mutex_unlock(&pool->lock);
    if (status == LFX_OK)
        lfx_wake_everyone(pool);
    return status;
}

static size_t queued(lfx_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    size_t size = lfx_port_size(&pool->port);
    pthread_mutex_unlock(&pool->lock);
    return size;
}

/* After shutdown, only queued tasks justify a new worker. */
static lfx_status add_core_worker(lfx_pool *pool)
{
    if (!lfx_is_running(atomic_load(&pool->word)) && queued(pool) == 0)
        return LFX_FULL;
    return lfx_add_worker(pool, atomic_load(&pool->core_workers), (lfx_item){0});
}

lfx_status lfx_prestart(lfx_pool *pool, int count, int *started)
{
    int done = 0;
    lfx_status status = LFX_INVALID;
    if (pool && count >= 0) {
        LFX_CALLING(pool);
        status = LFX_OK;
        while (done < count && (status = add_core_worker(pool)) == LFX_OK)
            done++;
    }
    if (started)
        *started = done;
    return status == LFX_FULL ? LFX_OK : status;
}

lfx_status lfx_set_core_workers(lfx_pool *pool, int core_workers)
{
    if (!pool)
        return LFX_INVALID;
    LFX_CALLING(pool);
    sizes edited = edit_sizes(pool);
    int before = edited.core;
    edited.core = core_workers;
    LFX_POINT("settings.committing");
    lfx_status status = commit_sizes(pool, edited);
    if (status != LFX_OK)
        return status;
    /* Pairs with the fence after an offer: we see its task, or it sees the new size. */
    lfx_full_fence();
    size_t backlog = queued(pool);
    /* As in Java: a new worker for each queued task, while there is any left for it. */
    for (int added = 0; added < core_workers - before && (size_t)added < backlog; added++)
        if (add_core_worker(pool) != LFX_OK || queued(pool) == 0)
            break;
    return LFX_OK;
}

lfx_status lfx_set_max_workers(lfx_pool *pool, int max_workers)
{
    if (!pool)
        return LFX_INVALID;
    LFX_CALLING(pool);
    sizes edited = edit_sizes(pool);
    edited.max = max_workers;
    lfx_status status = commit_sizes(pool, edited);
    lfx_groups_recheck(pool); /* a pool's only worker has offered no children */
    return status;
}

lfx_status lfx_set_keep_alive(lfx_pool *pool, int64_t keep_alive_ns)
{
    if (!pool)
        return LFX_INVALID;
    LFX_CALLING(pool);
    sizes edited = edit_sizes(pool);
    edited.keep_alive_ns = keep_alive_ns;
    return commit_sizes(pool, edited);
}

lfx_status lfx_set_core_timeout(lfx_pool *pool, bool core_timeout)
{
    if (!pool)
        return LFX_INVALID;
    LFX_CALLING(pool);
    sizes edited = edit_sizes(pool);
    edited.core_timeout = core_timeout;
    return commit_sizes(pool, edited);
}

lfx_status lfx_set_policy(lfx_pool *pool, lfx_policy policy)
{
    if (!pool || !policy)
        return LFX_INVALID;
    atomic_store(&pool->policy, policy);
    return LFX_OK;
}
