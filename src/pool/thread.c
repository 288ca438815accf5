/*
 * A worker's thread. It does nothing until its starter, which may be any thread that submits, has
 * pinned and listed it. Then it takes its name, and the traits of the pool's creator.
 */
#include "pool/worker.h"

#include <errno.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static void take_name(const lfx_worker *worker)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, worker->starter_name) != 0)
        return; /* the thread factory has named it */
    /* The kernel keeps 15 bytes, so shorten the pool's name and not the number. */
    char text[32];
    int kept = 15 - snprintf(NULL, 0, "-%u", worker->id);
    (void)snprintf(text, sizeof text, "%.*s-%u", kept, worker->pool->name, worker->id);
    prctl(PR_SET_NAME, text);
}

/*
 * What differs from the starter's is the factory's doing. The pool remembers that, because when one
 * of its own workers is the starter, the factory's value is the starter's too.
 */
static unsigned traits_set_by_factory(lfx_worker *worker)
{
    lfx_pool *pool = worker->pool;
    unsigned changed = lfx_traits_differing(&worker->starter_traits);
    changed |= atomic_fetch_or(&pool->factory_traits, changed);
    return pool->config.nice ? changed & ~(1U << LFX_TRAIT_NICENESS) : changed;
}

static void take_traits(lfx_worker *worker)
{
    lfx_pool *pool = worker->pool;
    bool has_factory = pool->config.thread_factory;
    const char *refused =
        lfx_traits_adopt(&pool->traits, has_factory ? traits_set_by_factory(worker) : 0);
    /* A signal that a factory has blocked cannot be told from one that the starter had. */
    if (!has_factory)
        pthread_sigmask(SIG_SETMASK, &worker->signal_mask, NULL);
    if (refused || worker->cpu_mask_refused) {
        pthread_mutex_lock(&pool->lock);
        pool->trait_failures++;
        pool->last_trait_failure = refused ? refused : "CPU mask";
        pthread_mutex_unlock(&pool->lock);
    }
}

static void *worker_main(void *arg)
{
    lfx_worker *worker = arg;
    lfx_parker_await_delivery(&worker->parker);
    if (!worker->start_cancelled) {
        take_name(worker);
        take_traits(worker);
        lfx_worker_run(worker);
    }
    return NULL;
}

static int try_create(lfx_pool *pool, lfx_worker *worker)
{
    const lfx_pool_config *config = &pool->config;
    pthread_attr_t attr;
    int error = pthread_attr_init(&attr);
    if (error)
        return error;
    if (!worker->cpu_mask_refused)
        error = lfx_placement_prepare(pool->placement, (int)worker->id, &attr);
    if (!error && config->stack_size)
        error = pthread_attr_setstacksize(&attr, config->stack_size);
    if (!error)
        error = config->thread_factory
                    ? config->thread_factory(&worker->thread, &attr, worker_main, worker,
                                             config->context)
                    : pthread_create(&worker->thread, &attr, worker_main, worker);
    pthread_attr_destroy(&attr);
    return error;
}

/*
 * A creator that has since blocked a signal which has no handler means to take it by sigwait or a
 * signalfd. Left open in a worker, it would end the process.
 */
static sigset_t signals_to_block(lfx_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    if (gettid() == pool->creator)
        lfx_traits_add_awaited_signals(&pool->traits);
    sigset_t mask = pool->traits.signal_mask;
    pthread_mutex_unlock(&pool->lock);
    return mask;
}

static lfx_status create(lfx_pool *pool, lfx_worker *worker)
{
    worker->signal_mask = signals_to_block(pool);
    prctl(PR_GET_NAME, worker->starter_name);
    if (pool->config.thread_factory)
        lfx_traits_handed_down(&worker->starter_traits);
    /* So that not even the thread's first instructions can take a signal that the creator blocks.
     */
    sigset_t saved;
    pthread_sigmask(SIG_BLOCK, &worker->signal_mask, &saved);
    int error = try_create(pool, worker);
    /* A cpuset may since have lost every CPU of the mask, or a sandbox forbid setting one. */
    if ((error == EINVAL || error == EPERM) && !lfx_placement_pins(pool->placement)) {
        worker->cpu_mask_refused = true;
        error = try_create(pool, worker);
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return error ? LFX_NO_THREAD : LFX_OK;
}

lfx_status lfx_create_worker_thread(lfx_worker *worker)
{
    lfx_pool *pool = worker->pool;
    lfx_status status = create(pool, worker);
    if (status != LFX_OK)
        return status;
    status = lfx_placement_bind(pool->placement, (int)worker->id, worker->thread);
    if (status != LFX_OK) {
        worker->start_cancelled = true;
        lfx_parker_deliver(&worker->parker);
        pthread_join(worker->thread, NULL);
    }
    return status;
}
