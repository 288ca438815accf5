#include "pool/caller.h"

#include "pool/caller_table.h"
#include "pool/group/forker.h"
#include "pool/leasing.h"
#include "sync/point.h"

#include <time.h>

_Thread_local lfx_thread lfx_self;

/* A thread may end while its pool is destroyed, so this guards each record's `pool` and links. */
static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t thread_end;
static bool thread_end_exists;

/* After a fork, the registry's holder may be gone, and the parent's pools have no workers here. */
static void start_afresh_in_child(void)
{
    pthread_mutex_init(&registry, NULL);
    lfx_self.recent = NULL;
    lfx_self.callers = NULL;
    lfx_forget_own_forker();
}

/*
 * Locking the registry before a fork could deadlock: a program may call liburcu's own fork hooks,
 * and a thread that holds the registry may be waiting for the locks that they take.
 */
__attribute__((constructor)) static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, start_afresh_in_child);
}

/* The registry is locked. */
static void detach_from_pool(lfx_caller *caller)
{
    lfx_pool *pool = atomic_load(&caller->pool);
    if (!pool)
        return;
    lfx_channel_detach(pool->channel, &caller->port);
    lfx_forker_release(caller->forker);
    if (LFX_TRACED(caller->tracer.track))
        lfx_trace_close(&caller->tracer);
    pool->submitters--;
    LFX_INVARIANT(*caller->link_of_pool == caller);
    *caller->link_of_pool = caller->next_of_pool;
    if (caller->next_of_pool)
        caller->next_of_pool->link_of_pool = caller->link_of_pool;
    caller->next_of_pool = caller->table->detached;
    caller->table->detached = caller;
    atomic_store(&caller->pool, NULL);
}

/* The registry is locked. Only a record's own thread may free it: that thread reads it unlocked. */
static void free_detached_records(void)
{
    lfx_self.recent = NULL;
    lfx_caller_table *table = lfx_self.callers;
    while (table && table->detached) {
        lfx_caller *caller = table->detached;
        table->detached = caller->next_of_pool;
        lfx_caller_table_remove(table, caller);
        free(caller);
    }
    if (table && table->records == 0) {
        free(table);
        lfx_self.callers = NULL;
    }
}

static void at_thread_end(void *unused)
{
    (void)unused;
    pthread_mutex_lock(&registry);
    const lfx_caller_table *table = lfx_self.callers;
    for (size_t i = 0; table && i < table->bucket_count; i++)
        for (lfx_caller *caller = table->buckets[i]; caller; caller = caller->next_in_bucket) {
            if (LFX_TRACED(caller->tracer.track) && atomic_load(&caller->pool))
                lfx_trace(&caller->tracer, LFX_IS_GONE);
            detach_from_pool(caller);
        }
    free_detached_records();
    pthread_mutex_unlock(&registry);
}

lfx_status lfx_caller_init(lfx_caller *caller, lfx_pool *pool)
{
    atomic_init(&caller->pool, pool);
    lfx_pacer_init(&caller->pacer, pool->pacing);
    lfx_status status = lfx_channel_attach(pool->channel, &caller->port);
    if (status == LFX_OK)
        lfx_find_leases(pool, caller);
    return status;
}

/* The registry is locked. */
static lfx_status add_record(lfx_pool *pool, lfx_caller **made)
{
    LFX_POINT("caller.registering");
    if (pool->config.max_submitters && pool->submitters == pool->config.max_submitters)
        return LFX_TOO_MANY_THREADS;
    if (!thread_end_exists)
        thread_end_exists = pthread_key_create(&thread_end, at_thread_end) == 0;
    if (!thread_end_exists || pthread_setspecific(thread_end, &lfx_self) != 0)
        return LFX_NO_MEMORY;
    if (!lfx_self.callers)
        lfx_self.callers = lfx_caller_table_create();
    lfx_caller *caller = lfx_self.callers ? lfx_alloc_lines(sizeof *caller) : NULL;
    lfx_status status = caller ? lfx_caller_init(caller, pool) : LFX_NO_MEMORY;
    if (status != LFX_OK) {
        free(caller);
        return status;
    }
    lfx_trace_open(&caller->tracer, pool, false);
    caller->table = lfx_self.callers;
    lfx_caller_table_add(caller->table, caller, pool);
    caller->link_of_pool = &pool->callers;
    caller->next_of_pool = pool->callers;
    if (pool->callers)
        pool->callers->link_of_pool = &caller->next_of_pool;
    pool->callers = *made = caller;
    pool->submitters++;
    return LFX_OK;
}

lfx_caller *lfx_caller_existing(const lfx_pool *pool)
{
    if (lfx_is_worker_of(pool))
        return &lfx_self.worker->caller;
    return lfx_self.callers ? lfx_caller_table_find(lfx_self.callers, pool) : NULL;
}

void lfx_caller_make_recent(const lfx_pool *pool, lfx_caller *caller)
{
    lfx_self.recent = caller;
    lfx_self.recent_leases = pool->detours ? &lfx_no_leases : caller->leases;
}

lfx_status lfx_caller_find(lfx_pool *pool, lfx_caller **caller)
{
    if (!pool)
        return LFX_INVALID;
    *caller = lfx_caller_existing(pool);
    if (!*caller) {
        LFX_CALLING(pool);
        pthread_mutex_lock(&registry);
        lfx_status status = add_record(pool, caller);
        free_detached_records();
        pthread_mutex_unlock(&registry);
        if (status != LFX_OK)
            return status;
    }
    lfx_caller_make_recent(pool, *caller);
    return LFX_OK;
}

void lfx_pool_call_begin(lfx_pool_call *call, lfx_pool *pool)
{
    *call = (lfx_pool_call){pool, lfx_self.pool_calls};
    lfx_self.pool_calls = call;
    atomic_fetch_add(&pool->calls_in_progress, 1);
}

void lfx_pool_call_end(lfx_pool_call *call)
{
    lfx_self.pool_calls = call->outer;
    unsigned before = atomic_fetch_sub(&call->pool->calls_in_progress, 1);
    LFX_INVARIANT(before > 0);
}

bool lfx_inside(const lfx_pool *pool)
{
    for (const lfx_pool_call *call = lfx_self.pool_calls; call; call = call->outer)
        if (call->pool == pool)
            return true;
    lfx_caller *caller = lfx_caller_existing(pool);
    return lfx_is_worker_of(pool) || (caller && atomic_load(&caller->depth) > 0);
}

/* The registry is locked. */
static bool anyone_inside(lfx_pool *pool)
{
    for (lfx_caller *caller = pool->callers; caller; caller = caller->next_of_pool)
        if (atomic_load(&caller->depth) > 0)
            return true;
    return atomic_load(&pool->calls_in_progress) > 0;
}

void lfx_callers_detach_all(lfx_pool *pool)
{
    pthread_mutex_lock(&registry);
    /* Sleep and recheck: a wake from each returning call would put a fence on the task path. */
    for (struct timespec nap = {0, 1000}; anyone_inside(pool);) {
        pthread_mutex_unlock(&registry);
        nanosleep(&nap, NULL);
        if (nap.tv_nsec < 4000000)
            nap.tv_nsec *= 2;
        pthread_mutex_lock(&registry);
    }
    while (pool->callers)
        detach_from_pool(pool->callers);
    free_detached_records();
    pthread_mutex_unlock(&registry);
}
