/* Giving a thread its forker, and keeping that for the next thread. */
#include "pool/group/offers.h"

/*
 * A worker helps within this part of its stack, unless `group_help_bytes` says otherwise. The rest
 * is for the task that it then takes.
 */
#define HELP_STACK_DIVISOR 4

bool lfx_forker_resize(lfx_forker *forker, uint64_t capacity)
{
    lfx_child *held = malloc(capacity * sizeof *held);
    if (!held)
        return false;
    for (uint64_t position = forker->bottom; position < forker->top; position++)
        held[position & (capacity - 1)] = *lfx_held_at(forker, position);
    free(forker->held);
    forker->held = held;
    forker->mask = capacity - 1;
    return true;
}

/* The system is asked, since a thread factory may have chosen the size. 0 if it does not say. */
static size_t own_stack_size(void)
{
    size_t size = 0;
    pthread_attr_t attr;
    if (pthread_getattr_np(pthread_self(), &attr) == 0) {
        pthread_attr_getstacksize(&attr, &size);
        pthread_attr_destroy(&attr);
    }
    return size;
}

static uintptr_t help_limit(const lfx_worker *worker)
{
    size_t bytes = worker->pool->config.group_help_bytes;
    if (!bytes)
        bytes = own_stack_size() / HELP_STACK_DIVISOR;
    return bytes < worker->stack_start ? worker->stack_start - bytes : 0;
}

static lfx_forker *reuse_or_create(lfx_pool *pool, bool for_worker)
{
    pthread_mutex_lock(&pool->lock);
    lfx_forker *forker = pool->unused_forkers[for_worker];
    if (forker) {
        pool->unused_forkers[for_worker] = forker->next_unused;
    } else if ((forker = lfx_alloc_lines(sizeof *forker))) {
        forker->pool = pool;
        forker->hooked = pool->config.before_task || pool->config.after_task;
        forker->permit = LFX_NO_PERMIT;
        lfx_offers_init(forker);
        forker->next_of_pool = atomic_load(&pool->forkers);
        atomic_store(&pool->forkers, forker);
        atomic_store(&pool->has_groups, true); /* pairs with lfx_count_as_idle */
    }
    pthread_mutex_unlock(&pool->lock);
    return forker;
}

static lfx_forker *adopt(lfx_pool *pool, lfx_worker *worker)
{
    lfx_forker *forker = reuse_or_create(pool, worker != NULL);
    if (!forker || !worker)
        return forker;
    forker->worker = worker;
    if (!lfx_forker_resize(forker, LFX_HELD_CHILDREN)) {
        lfx_forker_release(forker);
        return NULL;
    }
    forker->help_limit = help_limit(worker);
    forker->short_of_offers = true;
    lfx_self.forker = forker;
    lfx_inline_permit = &forker->permit;
    return forker;
}

lfx_status lfx_forker_find(lfx_pool *pool, lfx_caller **caller, lfx_forker **forker)
{
    lfx_status status = lfx_caller_find(pool, caller);
    if (status != LFX_OK)
        return status;
    if (!(*caller)->forker) {
        LFX_SUBMITTING(*caller);
        (*caller)->forker = adopt(pool, lfx_is_worker_of(pool) ? lfx_self.worker : NULL);
    }
    *forker = (*caller)->forker;
    return *forker ? LFX_OK : LFX_NO_MEMORY;
}

void lfx_forget_own_forker(void)
{
    lfx_self.forker = NULL;
    lfx_inline_permit = &lfx_no_permit;
}

void lfx_forker_release(lfx_forker *forker)
{
    if (!forker)
        return;
    lfx_revoke_permit(forker);
    lfx_offers_forget(forker);
    free(forker->held);
    forker->held = NULL;
    forker->mask = forker->bottom = forker->top = 0;
    forker->current = NULL;
    lfx_forker **unused = &forker->pool->unused_forkers[forker->worker != NULL];
    forker->worker = NULL;
    forker->refused = forker->offering = false;

    lfx_pool *pool = forker->pool;
    pthread_mutex_lock(&pool->lock);
    forker->next_unused = *unused;
    *unused = forker;
    pthread_mutex_unlock(&pool->lock);
}

void lfx_groups_recheck(lfx_pool *pool)
{
    atomic_fetch_add(&pool->cancel_epoch, 1);
    for (lfx_forker *forker = pool->forkers; forker; forker = forker->next_of_pool)
        lfx_rouse_forker(forker);
}

uint64_t lfx_forkers_completed(lfx_pool *pool)
{
    uint64_t completed = 0;
    for (lfx_forker *forker = pool->forkers; forker; forker = forker->next_of_pool)
        completed += atomic_load(&forker->completed);
    return completed;
}

void lfx_forkers_destroy(lfx_pool *pool)
{
    while (pool->forkers) {
        lfx_forker *forker = pool->forkers;
        pool->forkers = forker->next_of_pool;
        lfx_offers_destroy(forker);
        free(forker);
    }
}
