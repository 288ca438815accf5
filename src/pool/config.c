/* Checking a configuration. Every message starts with the name of the field at fault. */
#include "base/message.h"
#include "pool/tracing.h"

#include <lfx/catalog.h>
#include <limits.h>
#include <unistd.h>

#define LARGEST_STACK ((size_t)1 << 36)
#define LARGEST_CONFIG 4096
#define NICE_RANGE 39

lfx_status lfx_check_sizes(int core, int max, int64_t keep_alive_ns, bool core_timeout,
                           lfx_message *message)
{
    if (core < 0 || core > LFX_MAX_WORKERS)
        return LFX_FAIL(message, LFX_INVALID, "core_workers: is %d but must be from 0 to %d", core,
                        LFX_MAX_WORKERS);
    if (max < 1 || max > LFX_MAX_WORKERS)
        return LFX_FAIL(message, LFX_INVALID, "max_workers: is %d but must be from 1 to %d", max,
                        LFX_MAX_WORKERS);
    if (max < core)
        return LFX_FAIL(message, LFX_INVALID, "max_workers: is %d, below core_workers (%d)", max,
                        core);
    if (keep_alive_ns < 0)
        return LFX_FAIL(message, LFX_INVALID, "keep_alive_ns: is negative");
    if (core_timeout && keep_alive_ns == 0)
        return LFX_FAIL(message, LFX_INVALID,
                        "keep_alive_ns: must be above 0 when core_timeout is set");
    return LFX_OK;
}

/* Fields that an older program's struct lacks are zero. Fields that this lfx lacks must be zero. */
static lfx_status copy_config(const lfx_pool_config *given, lfx_pool_config *config,
                              lfx_message *message)
{
    if (!given)
        return LFX_FAIL(message, LFX_INVALID, "config: is NULL");
    size_t size = given->struct_size;
    if (size < offsetof(lfx_pool_config, wait) || size > LARGEST_CONFIG)
        return LFX_FAIL(message, LFX_INVALID,
                        "struct_size: is %zu; start from a preset such as lfx_fixed()", size);
    for (size_t i = sizeof *config; i < size; i++)
        if (((const char *)given)[i])
            return LFX_FAIL(message, LFX_INVALID,
                            "struct_size: the configuration sets a field that lfx %s lacks",
                            LFX_VERSION);
    memset(config, 0, sizeof *config);
    memcpy(config, given, size < sizeof *config ? size : sizeof *config);
    return LFX_OK;
}

static lfx_status check_fields(const lfx_pool_config *config, lfx_message *message)
{
    if (!config->policy)
        return LFX_FAIL(message, LFX_INVALID, "policy: is NULL");
    if (config->timeline && LFX_PEEK(&config->timeline->has_pool))
        return LFX_FAIL(message, LFX_INVALID, "timeline: another pool has had it");
    size_t smallest_stack = (size_t)sysconf(_SC_THREAD_STACK_MIN);
    if (config->stack_size &&
        (config->stack_size < smallest_stack || config->stack_size > LARGEST_STACK))
        return LFX_FAIL(message, LFX_INVALID,
                        "stack_size: is %zu but must be 0, or from %zu to %zu", config->stack_size,
                        smallest_stack, LARGEST_STACK);
    if (config->nice < -NICE_RANGE || config->nice > NICE_RANGE)
        return LFX_FAIL(message, LFX_INVALID, "nice: is %d but must be from %d to %d", config->nice,
                        -NICE_RANGE, NICE_RANGE);
    if (config->max_submitters > LFX_MAX_WORKERS)
        return LFX_FAIL(message, LFX_INVALID, "max_submitters: is %zu but must be from 0 to %d",
                        config->max_submitters, LFX_MAX_WORKERS);
    return lfx_check_sizes(config->core_workers, config->max_workers, config->keep_alive_ns,
                           config->core_timeout, message);
}

/* Each worker and submitter has a handle, and the pool one more. Fills in `max_submitters`. */
static lfx_status fit_threads(const lfx_queue *queue, lfx_pool_config *config, lfx_message *message)
{
    const char *name = queue->name ? queue->name : "";
    if (queue->flags & LFX_QUEUE_SINGLE_PRODUCER)
        return LFX_FAIL(message, LFX_INVALID,
                        "queue: '%s' takes a single producer, but any thread may submit to a pool",
                        name);
    if (queue->flags & LFX_QUEUE_SINGLE_CONSUMER)
        return LFX_FAIL(message, LFX_INVALID,
                        "queue: '%s' takes a single consumer, but a pool polls from each worker "
                        "and from lfx_shutdown_now",
                        name);
    if (!queue->max_threads)
        return LFX_OK;
    size_t others = (size_t)config->max_workers + 1;
    size_t submitters = config->max_submitters ? config->max_submitters : 1;
    if (others + submitters > queue->max_threads)
        return LFX_FAIL(message, LFX_INVALID,
                        "max_workers: %d, with %zu for submitters and 1 for the pool itself, is "
                        "more than the %zu threads that queue '%s' takes",
                        config->max_workers, submitters, queue->max_threads, name);
    if (!config->max_submitters && queue->max_threads <= LFX_MAX_WORKERS)
        config->max_submitters = queue->max_threads - others;
    return LFX_OK;
}

static lfx_status open_channel(lfx_pool_config *config, lfx_channel **channel, lfx_message *message)
{
    /* The channel refuses a declaration that cannot be read. */
    lfx_queue queue = {0};
    if (config->queue && config->queue->version == LFX_QUEUE_VERSION)
        lfx_queue_read(config->queue, &queue, sizeof queue);
    lfx_status status = fit_threads(&queue, config, message);
    if (status != LFX_OK)
        return status;
    bool known = config->max_submitters && config->max_workers < LFX_MAX_WORKERS;
    lfx_channel_config request = {
        .struct_size = sizeof request,
        .queue = config->queue,
        .capacity = config->capacity,
        .options = config->queue_options,
        .threads = known ? (unsigned)config->max_workers + (unsigned)config->max_submitters + 1 : 0,
    };
    return lfx_channel_open(&request, channel, message);
}

lfx_status lfx_config_apply(const lfx_pool_config *given, lfx_pool_config *config,
                            lfx_channel **channel, lfx_placement **placement, lfx_pacing **pacing,
                            lfx_message *message)
{
    lfx_status status = copy_config(given, config, message);
    if (status == LFX_OK)
        status = check_fields(config, message);
    if (status == LFX_OK)
        status = open_channel(config, channel, message);
    if (status != LFX_OK)
        return status;
    const lfx_queue *queue = lfx_channel_queue(*channel);
    if (!config->key && lfx_order_is_keyed(queue->order))
        return LFX_FAIL(message, LFX_INVALID, "key: is NULL, but queue '%s' orders tasks by it",
                        queue->name);
    status = lfx_placement_create(config->pin, placement, message);
    if (status != LFX_OK)
        return status;
    return lfx_pacing_create(config->wait, config->wait_options, lfx_placement_cpus(*placement),
                             pacing, message);
}

static lfx_status try_attach(lfx_channel *channel, lfx_message *message)
{
    lfx_port port;
    lfx_status status = lfx_channel_attach(channel, &port);
    if (status != LFX_OK)
        return LFX_FAIL(message, status, "queue: the `attach` of queue '%s' refused thread 0: %s",
                        lfx_channel_queue(channel)->name, lfx_strerror(status));
    lfx_channel_detach(channel, &port);
    return LFX_OK;
}

const char *lfx_config_error(const lfx_pool_config *config)
{
    static _Thread_local lfx_message message;
    lfx_pool_config copy;
    lfx_channel *channel = NULL;
    lfx_placement *placement = NULL;
    lfx_pacing *pacing = NULL;
    lfx_status status = lfx_config_apply(config, &copy, &channel, &placement, &pacing, &message);
    if (status == LFX_OK)
        status = try_attach(channel, &message);
    lfx_pacing_destroy(pacing);
    lfx_placement_destroy(placement);
    lfx_channel_destroy(channel);
    return status == LFX_OK ? NULL : message.text;
}
