/* lfx itself, through its public interface and with its default settings. */
#include "lfx_programs.h"

#include <lfx/lfx.h>

/* 0 outside submit_keyed: equal keys run first-in first, and a due time of 0 has always passed. */
static __thread int64_t key_being_submitted;

static int64_t key_of(lfx_task task, void *context)
{
    (void)task;
    (void)context;
    return key_being_submitted;
}

static lfx_status create(const lfx_executor_setup *setup, void **made)
{
    lfx_pool_config config = lfx_fixed(setup->workers);
    config.max_workers = setup->max_workers;
    config.keep_alive_ns = setup->keep_alive_ns;
    config.queue = setup->queue;
    config.queue_options = setup->queue_options;
    config.capacity = setup->capacity;
    config.policy = setup->reject ? LFX_ABORT : LFX_BLOCK;
    config.wait = setup->wait;
    config.wait_options = setup->wait_options;
    config.max_submitters = setup->submitters;
    config.group_offers = setup->group_offers;
    config.timeline = setup->timeline;
    config.pin = setup->worker_cpus;
    if (lfx_order_is_keyed(setup->queue->order))
        config.key = key_of;

    lfx_pool *pool;
    lfx_status status = lfx_pool_create(&config, &pool);
    if (status == LFX_OK)
        status = lfx_prestart(pool, LFX_MAX_WORKERS, NULL);
    *made = pool;
    if (status == LFX_OK)
        return LFX_OK;
    config.timeline = NULL; /* which our own pool may have taken */
    const char *cause = lfx_config_error(&config);
    lfx_pool_destroy(pool);
    return lfx_bench_explain(setup->message, status, "%s", cause ? cause : lfx_strerror(status));
}

static void destroy(void *pool)
{
    lfx_pool_destroy(pool);
}

static lfx_status submit(void *pool, lfx_fn fn, void *arg)
{
    return lfx_execute(pool, fn, arg);
}

static lfx_status submit_bulk(void *pool, const lfx_item *items, size_t count)
{
    return lfx_execute_bulk(pool, items, count, NULL);
}

static lfx_status submit_keyed(void *pool, lfx_fn fn, void *arg, int64_t key)
{
    key_being_submitted = key;
    lfx_status status = lfx_execute(pool, fn, arg);
    key_being_submitted = 0;
    return status;
}

static lfx_status fork_join(void *pool, lfx_child_fn fn, void *arguments, size_t size, size_t count)
{
    return lfx_fork_join(pool, fn, arguments, size, count, NULL);
}

static lfx_pool_size pool_size(void *pool)
{
    lfx_stats stats = lfx_pool_stats(pool);
    return (lfx_pool_size){stats.workers, stats.threads_started};
}

/* It goes by the name of its queue, whose declaration also gives the order and the capacities. */
const lfx_executor lfx_pool_executor = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_executor),
    .name = "lfx",
    .summary = "lfx's pool, on any queue",
    .flags = LFX_EXECUTOR_BOUNDED | LFX_EXECUTOR_UNBOUNDED,
    .create = create,
    .destroy = destroy,
    .submit = submit,
    .submit_bulk = submit_bulk,
    .pool_size = pool_size,
    .fork_join = fork_join,
    .submit_keyed = submit_keyed,
    .programs = lfx_pool_programs,
    .run_program = lfx_pool_run_program,
};
