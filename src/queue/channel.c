#include "queue/channel.h"

#include "base/message.h"
#include "base/options.h"
#include "queue/validate.h"
#include "sync/private_threads.h"

#include <strings.h>

/* The queue's options, and after them the channel's own. */
typedef struct settings {
    lfx_queue_option table[LFX_MOST_OPTIONS + 1];
    int64_t values[LFX_MOST_OPTIONS];
    bool boxed;
} settings;

static lfx_status parse_settings(const lfx_queue *queue, const char *text, settings *parsed,
                                 lfx_message *message)
{
    static const char *const auto_on[] = {"auto", "on", NULL};
    size_t own = lfx_options_count(queue->options);
    bool can_box = queue->order != LFX_ORDER_HANDOFF;
    for (size_t i = 0; i < own; i++) {
        parsed->table[i] = queue->options[i];
        can_box &= strcasecmp(queue->options[i].name, "boxed") != 0;
    }
    if (can_box)
        parsed->table[own] = (lfx_queue_option){.name = "boxed", .max = 1, .words = auto_on};
    lfx_message cause, owner;
    lfx_explain(&owner, "queue '%s'", queue->name);
    lfx_status status = lfx_options_read(parsed->table, owner.text, text, parsed->values, &cause);
    if (status != LFX_OK)
        return LFX_FAIL(message, status, "queue_options: %.240s", cause.text);
    parsed->boxed = parsed->values[own];
    if (!parsed->boxed) /* so that it is listed among the options in effect only when on */
        parsed->table[own].name = NULL;
    return LFX_OK;
}

static lfx_status accept_capacity(lfx_channel *channel, size_t asked, lfx_message *message)
{
    const lfx_queue *queue = &channel->declared;
    if (asked == LFX_UNBOUNDED)
        channel->capacity = asked;
    if (channel->capacity < asked)
        return LFX_FAIL(message, LFX_INVALID, "queue: '%s' holds %zu items when asked for %zu",
                        queue->name, channel->capacity, asked);
    if (channel->capacity > asked && !(queue->flags & LFX_QUEUE_ROUNDS_UP))
        return LFX_FAIL(message, LFX_INVALID,
                        "queue: '%s' made its capacity %zu, so it must set LFX_QUEUE_ROUNDS_UP",
                        queue->name, channel->capacity);
    return LFX_OK;
}

static lfx_status create_queue(lfx_channel *channel, const lfx_channel_config *config,
                               settings *parsed, lfx_message *message)
{
    const lfx_queue *queue = &channel->declared;
    lfx_message cause = {""};
    channel->capacity = config->capacity;
    lfx_queue_setup setup = {
        .struct_size = sizeof setup,
        .capacity = config->capacity,
        .options = parsed->values,
        .message = &cause,
        .threads = config->threads,
        .real_capacity = &channel->capacity,
        .size_unused = config->flags & LFX_CHANNEL_NO_SIZE,
    };
    lfx_enter(&channel->entry);
    lfx_status status = queue->create(&setup, &channel->entry.next.queue);
    if (status == LFX_OK)
        return LFX_OK;
    bool has_options = config->options && *config->options;
    const char *field = status == LFX_NO_MEMORY                ? "capacity"
                        : status == LFX_INVALID && has_options ? "queue_options"
                                                               : "queue";
    return LFX_FAIL(message, status, "%s: queue '%s': %.200s", field, queue->name,
                    *cause.text ? cause.text : lfx_strerror(status));
}

static size_t no_size(void *queue, void *thread)
{
    (void)queue, (void)thread;
    return 0;
}

/* False if memory is out. */
static bool add_layers(lfx_channel *channel, uint32_t flags, bool always_boxed)
{
    const lfx_queue *queue = &channel->declared;
    channel->entry.next.calls = queue;
    channel->entered = *queue;
    if (channel->entry.library)
        lfx_entry_calls(&channel->entered);

    channel->sized = channel->entered;
    if ((flags & LFX_CHANNEL_NO_SIZE) || (!queue->size && queue->order == LFX_ORDER_HANDOFF)) {
        channel->sized.size = no_size;
    } else if (!queue->size) {
        lfx_size_calls(&channel->sized);
        if (!lfx_op_counts_init(&channel->counts, lfx_private_threads(&(int64_t){0})))
            return false;
    }

    channel->boxed = channel->sized;
    if (!always_boxed && (!(queue->flags & LFX_QUEUE_ONE_WORD) || (flags & LFX_CHANNEL_WORDS)))
        return true;
    lfx_box_calls(&channel->boxed);
    channel->blocks =
        lfx_blocks_create(lfx_box_block_bytes(queue), queue->flags & LFX_QUEUE_SINGLE_CONSUMER);
    return channel->blocks != NULL;
}

/* All that can be refused before the queue exists. */
static lfx_status prepare(lfx_channel *channel, const lfx_channel_config *config, settings *parsed,
                          lfx_message *message)
{
    const lfx_queue *queue = &channel->declared;
    lfx_status status = lfx_read_declaration(config->queue, &channel->declared, message);
    if (status == LFX_OK)
        status = lfx_check_capacity(queue, config->capacity, message);
    if (status == LFX_OK)
        status = parse_settings(queue, config->options, parsed, message);
    if (status != LFX_OK)
        return status;
    size_t limit = queue->max_threads ? queue->max_threads : SIZE_MAX;
    if (config->threads > limit)
        return LFX_FAIL(message, LFX_INVALID, "threads: is %u, but queue '%s' takes at most %zu",
                        config->threads, queue->name, limit);
    channel->most_ports = config->threads ? config->threads : limit;
    status = lfx_entry_init(&channel->entry, queue);
    if (status == LFX_INVALID)
        return LFX_FAIL(message, status, "queue: over %d kinds in this process have enter_thread",
                        LFX_MAX_ENTERED_LIBRARIES);
    return status == LFX_OK ? LFX_OK : LFX_FAIL(message, status, "queue: out of memory");
}

static void free_channel(lfx_channel *channel)
{
    lfx_enter(&channel->entry);
    channel->declared.destroy(channel->entry.next.queue);
    lfx_blocks_destroy(channel->blocks);
    lfx_op_counts_destroy(&channel->counts);
    pthread_mutex_destroy(&channel->lock);
    lfx_id_allocator_destroy(&channel->ids);
    free(channel->options);
    free(channel);
}

lfx_status lfx_channel_open(const lfx_channel_config *config, lfx_channel **channel,
                            lfx_message *message)
{
    if (!channel)
        return LFX_FAIL(message, LFX_INVALID, "channel: is NULL");
    *channel = NULL;
    if (!config || config->struct_size < sizeof *config)
        return LFX_FAIL(message, LFX_INVALID, "config: is NULL, or its struct_size is not set");
    if (config->flags & ~(uint32_t)(LFX_CHANNEL_WORDS | LFX_CHANNEL_NO_SIZE))
        return LFX_FAIL(message, LFX_INVALID, "flags: has one that lfx %s lacks", LFX_VERSION);
    lfx_channel *made = calloc(1, sizeof *made);
    if (!made)
        return LFX_FAIL(message, LFX_NO_MEMORY, "queue: out of memory");
    settings parsed = {0};
    lfx_status status = prepare(made, config, &parsed, message);
    if (status == LFX_OK)
        status = create_queue(made, config, &parsed, message);
    if (status != LFX_OK) {
        free(made);
        return status;
    }
    pthread_mutex_init(&made->lock, NULL);
    made->options = lfx_options_format(parsed.table, parsed.values);
    status = accept_capacity(made, config->capacity, message);
    if (status == LFX_OK && (!made->options || !add_layers(made, config->flags, parsed.boxed)))
        status = LFX_FAIL(message, LFX_NO_MEMORY, "queue: out of memory");
    if (status == LFX_OK)
        *channel = made;
    else
        free_channel(made);
    return status;
}

lfx_status lfx_channel_create(const lfx_queue *queue, size_t capacity, const char *options,
                              lfx_channel **channel, lfx_message *message)
{
    lfx_channel_config config = {
        .struct_size = sizeof config, .queue = queue, .capacity = capacity, .options = options};
    return lfx_channel_open(&config, channel, message);
}

/*
 * Taking the boxes out frees their blocks. And a queue of pointers may itself free those that it
 * holds when destroyed, which neither a box nor a bare word could bear.
 */
static void take_words_out(lfx_channel *channel)
{
    uint32_t flags = channel->declared.flags;
    lfx_port port;
    if (!(channel->blocks || (flags & LFX_QUEUE_ONE_WORD)) || (flags & LFX_QUEUE_SINGLE_CONSUMER) ||
        lfx_channel_attach(channel, &port) != LFX_OK)
        return;
    lfx_item item;
    while (lfx_port_drain(&port, &item))
        continue;
    lfx_channel_detach(channel, &port);
}

void lfx_channel_destroy(lfx_channel *channel)
{
    if (!channel)
        return;
    take_words_out(channel);
    free_channel(channel);
}

const lfx_queue *lfx_channel_queue(const lfx_channel *channel)
{
    return &channel->declared;
}

const char *lfx_channel_options(const lfx_channel *channel)
{
    return channel->options;
}

size_t lfx_channel_capacity(const lfx_channel *channel)
{
    return channel->capacity;
}

void lfx_channel_read_counters(const lfx_channel *channel, uint64_t totals[LFX_MAX_QUEUE_COUNTERS])
{
    memset(totals, 0, LFX_MAX_QUEUE_COUNTERS * sizeof *totals);
    if (channel->declared.read_counters)
        channel->declared.read_counters(channel->entry.next.queue, totals);
}

bool lfx_channel_is_boxed(const lfx_channel *channel)
{
    return channel->blocks != NULL;
}
