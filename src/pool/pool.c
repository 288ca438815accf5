/* Creating and destroying a pool. */
#include "pool/group/forker.h"
#include "sync/clock.h"
#include "sync/futex.h"
#include "sync/rcu.h"

#include <stdio.h>
#include <unistd.h>

static void adopt_config(lfx_pool *pool)
{
    lfx_pool_config *config = &pool->config;
    atomic_init(&pool->core_workers, config->core_workers);
    atomic_init(&pool->max_workers, config->max_workers);
    atomic_init(&pool->keep_alive_ns, config->keep_alive_ns);
    atomic_init(&pool->core_timeout, config->core_timeout);
    atomic_init(&pool->policy, config->policy);
    (void)snprintf(pool->name, sizeof pool->name, "%s", config->name ? config->name : "lfx");
    config->name = config->pin = config->queue_options = config->wait_options = NULL;
    pool->creator = gettid();
    lfx_traits_handed_down(&pool->traits);
    lfx_traits_add_niceness(&pool->traits, config->nice);

    const lfx_queue *queue = lfx_channel_queue(pool->channel);
    pool->order = queue->order;
    pool->keyed = lfx_order_is_keyed(queue->order);
    pool->detours = pool->keyed || config->timeline;
    config->capacity = lfx_channel_capacity(pool->channel);
    pool->worker_ports_limit = config->max_submitters ? config->max_workers : LFX_MAX_WORKERS;
    /* The counts that stand in for a missing `size` are not seq_cst, whatever the queue is. */
    pool->fence_after_offer = !(queue->flags & LFX_QUEUE_SEQ_CST) || !queue->size;
    /* A poll matters to a sleeper only if it makes room, or may have hidden a task from it. */
    pool->fence_after_poll = pool->fence_after_offer && (config->capacity != LFX_UNBOUNDED ||
                                                         (queue->flags & LFX_QUEUE_EARLY_EMPTY));
}

/* The last step that can fail, so that a pool which is not made leaves its timeline unused. */
static lfx_status adopt_timeline(lfx_pool *pool)
{
    if (!LFX_TRACED(pool->config.timeline))
        return LFX_OK;
    lfx_trace_futexes();
    if (lfx_timeline_claim(pool->config.timeline))
        return LFX_OK;
    lfx_channel_detach(pool->channel, &pool->port);
    return LFX_INVALID;
}

static void free_pool(lfx_pool *pool)
{
    lfx_channel_destroy(pool->channel);
    lfx_forkers_destroy(pool);
    lfx_placement_destroy(pool->placement);
    lfx_pacing_destroy(pool->pacing);
    lfx_id_allocator_destroy(&pool->worker_ids);
    pthread_mutex_destroy(&pool->lock);
    lfx_turnstile_destroy(&pool->blocked);
    free(pool);
}

lfx_status lfx_pool_create(const lfx_pool_config *config, lfx_pool **made)
{
    if (!made)
        return LFX_INVALID;
    *made = NULL;
    lfx_pool *pool = lfx_alloc_lines(sizeof *pool);
    if (!pool)
        return LFX_NO_MEMORY;
    pthread_mutex_init(&pool->lock, NULL);
    lfx_turnstile_init(&pool->blocked);
    lfx_status status = lfx_config_apply(config, &pool->config, &pool->channel, &pool->placement,
                                         &pool->pacing, NULL);
    if (status == LFX_OK)
        status = lfx_channel_attach(pool->channel, &pool->port);
    if (status == LFX_OK)
        status = adopt_timeline(pool);
    if (status != LFX_OK) {
        free_pool(pool);
        return status;
    }
    adopt_config(pool);
    atomic_init(&pool->cancel_epoch, 1);
    lfx_eventcount_init(&pool->idle);
    lfx_eventcount_init(&pool->room);
    *made = pool;
    return LFX_OK;
}

/* With no worker left, starts one for what can still run; if that fails, drops what is queued. */
static void finish_queue(lfx_pool *pool)
{
    LFX_CALLING(pool);
    pthread_mutex_lock(&pool->lock);
    bool runnable = lfx_work_remains(pool, &pool->port);
    pthread_mutex_unlock(&pool->lock);
    lfx_status start = runnable ? lfx_add_worker(pool, 1, (lfx_item){0}) : LFX_NO_THREAD;
    bool has_worker = start == LFX_OK ||
                      (start == LFX_FULL && lfx_state_of(atomic_load(&pool->word)) == LFX_SHUTDOWN);
    if (!has_worker)
        lfx_shutdown_now(pool, NULL, NULL);
}

static void await_last_thread(lfx_pool *pool)
{
    for (;;) {
        uint32_t seen = atomic_load(&pool->termination_epoch);
        pthread_mutex_lock(&pool->lock);
        uint32_t word = atomic_load(&pool->word);
        bool quiescent = pool->threads == 0 && lfx_workers_in(word) == 0 && pool->shutdowns == 0 &&
                         atomic_load(&pool->evictions) == 0;
        pthread_mutex_unlock(&pool->lock);
        if (quiescent && lfx_state_of(word) == LFX_TERMINATED)
            return;
        if (quiescent && !lfx_has_reached(word, LFX_TIDYING))
            finish_queue(pool);
        else
            lfx_futex_wait(&pool->termination_epoch, seen, LFX_NEVER, LFX_FUTEX_ANY);
    }
}

lfx_status lfx_pool_destroy(lfx_pool *pool)
{
    if (!pool)
        return LFX_OK;
    if (lfx_inside(pool) || lfx_rcu_reading())
        return LFX_WOULD_DEADLOCK;
    atomic_store(&pool->destroying, true);
    lfx_shutdown(pool);
    await_last_thread(pool);
    lfx_join_worker(pool->ended);
    lfx_callers_detach_all(pool);
    LFX_INVARIANT(!pool->workers && pool->leaving == 0);
    LFX_INVARIANT(lfx_ids_all_free(&pool->worker_ids));
    lfx_channel_detach(pool->channel, &pool->port);
    lfx_timeline_destroy(pool->config.timeline);
    free_pool(pool);
    return LFX_OK;
}

void *lfx_pool_context(const lfx_pool *pool)
{
    return pool ? pool->config.context : NULL;
}

const char *lfx_pool_queue_options(const lfx_pool *pool)
{
    return pool ? lfx_channel_options(pool->channel) : NULL;
}

const char *lfx_pool_wait_options(const lfx_pool *pool)
{
    return pool ? pool->pacing->options_text : NULL;
}
