/*
 * A queue on its own, with no pool above it. A channel checks the queue's declaration, parses its
 * options, numbers its threads and boxes items for a one-word queue. Pools, `lfx check` and the
 * queue benchmark all reach queues this way.
 *
 *     lfx_channel_create(lfx_queue_find("default"), LFX_UNBOUNDED, NULL, &channel, &message);
 *     in each thread:  lfx_channel_attach(channel, &port);
 *                      lfx_port_offer(&port, item, 0);  or  lfx_port_poll(&port, &item);
 *                      lfx_channel_detach(channel, &port);
 *     lfx_channel_destroy(channel);
 *
 * No call waits for an item or for room, and none runs an item's function. The port calls go
 * straight to the queue: they check no argument, and have the queue's own progress guarantee,
 * except that boxing now and then calls malloc and free.
 */
#ifndef LFX_CHANNEL_H
#define LFX_CHANNEL_H

#include <lfx/queue.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lfx_channel lfx_channel;

/*
 * One thread's handle on a channel, filled by lfx_channel_attach and read-only after that. Calls on
 * different ports may overlap, and calls on one port may not. For a call that has no wrapper below,
 * check that it is set and use `port->calls->NAME(port->queue, port->thread, ...)`.
 */
typedef struct lfx_port {
    const lfx_queue *calls; /* the queue's calls, with any boxing; `drain` is always set */
    void *queue;            /* the first argument of each of those */
    void *thread;           /* the second: what the queue's `attach` made, or NULL if it has none */
    unsigned id; /* the lowest number that no other port had when this one was attached */
} lfx_port;

/*
 * Makes an empty queue. `capacity` is LFX_UNBOUNDED, 1 to the queue's `max_capacity`, or 0 for a
 * handoff. `options` is NULL or "name=value,name=value". `*queue` is copied, but its strings and
 * its table of options must outlive the channel.
 *
 * Returns LFX_INVALID for a bad declaration, capacity or option, LFX_NO_MEMORY, LFX_NO_THREAD if a
 * "measured" option could not be measured, or the status of the queue's `create`. On failure
 * `*channel` is NULL and `message` gives the cause.
 */
LFX_API lfx_status lfx_channel_create(const lfx_queue *queue, size_t capacity, const char *options,
                                      lfx_channel **channel, lfx_message *message);

enum lfx_channel_flag {
    /*
     * The caller needs only `item.arg` back, and offers only values of lfx_word, each unlike any
     * other in the queue. A one-word queue then gets them as they are, with no box.
     */
    LFX_CHANNEL_WORDS = 1 << 0,
    /* The caller never asks for a size, so nothing is counted for a queue that has no `size`. */
    LFX_CHANNEL_NO_SIZE = 1 << 1,
};

#define LFX_MAX_WORD_NUMBER ((UINT64_C(1) << 43) - 1)

/* A number from 1 to LFX_MAX_WORD_NUMBER in the shape of a pointer, and back. */
static inline void *lfx_word(uint64_t number)
{
    return (void *)(uintptr_t)(number << 4);
}

static inline uint64_t lfx_word_number(const void *word)
{
    return (uintptr_t)word >> 4;
}

typedef struct lfx_channel_config {
    size_t struct_size;
    const lfx_queue *queue;
    size_t capacity;
    /* Besides its own, every queue has the option `boxed`: `on` boxes it whatever it carries. */
    const char *options;
    unsigned threads; /* the most ports that will be attached at once; 0 if that is unknown */
    uint32_t flags;
} lfx_channel_config;

/*
 * lfx_channel_create for a caller that can say more. LFX_INVALID also if `threads` is above the
 * queue's `max_threads`. Keeping to a single producer or consumer is the caller's business.
 */
LFX_API lfx_status lfx_channel_open(const lfx_channel_config *config, lfx_channel **channel,
                                    lfx_message *message);

/* How many items really fit: what was asked, or more with LFX_QUEUE_ROUNDS_UP. */
LFX_API size_t lfx_channel_capacity(const lfx_channel *channel);

/* Fills all of `totals`: the queue's `counters` in order, and then zeros. It takes no lock. */
LFX_API void lfx_channel_read_counters(const lfx_channel *channel,
                                       uint64_t totals[LFX_MAX_QUEUE_COUNTERS]);

/* Whether each item travels in a box. */
LFX_API bool lfx_channel_is_boxed(const lfx_channel *channel);

/* Frees the channel; detach every port first. Items inside are lost, not run. Accepts NULL. */
LFX_API void lfx_channel_destroy(lfx_channel *channel);

/*
 * The queue's declaration as lfx_queue_read gives it, with `drain` set. It lasts as long as the
 * channel. Its calls do no boxing, so make calls through a port.
 */
LFX_API const lfx_queue *lfx_channel_queue(const lfx_channel *channel);

/* Every option's value in effect, in lfx_channel_create's syntax. The channel owns the text. */
LFX_API const char *lfx_channel_options(const lfx_channel *channel);

/*
 * Fills `port`. Any thread may call it, for itself or for another, while other ports are in use; it
 * takes the channel's lock. Returns LFX_INVALID for a NULL argument, LFX_NO_MEMORY,
 * LFX_TOO_MANY_THREADS beyond the channel's `threads` or the queue's `max_threads`, or the status
 * of the queue's `attach`. After a failure, do not use or detach the port.
 */
LFX_API lfx_status lfx_channel_attach(lfx_channel *channel, lfx_port *port);

/*
 * Ends an attached port, once, when no call is using it. Its items stay in the queue, and its id
 * becomes free. Any thread may call it while other ports are in use; it takes the channel's lock.
 */
LFX_API void lfx_channel_detach(lfx_channel *channel, lfx_port *port);

/*
 * Adds `item`, whose `fn` must not be NULL. `key` is its rank in a priority queue or its due time
 * in a delay queue, and is otherwise ignored. Returns LFX_OK, LFX_NO_MEMORY or LFX_FULL, which on a
 * handoff means that no receiver is enlisted; see also LFX_QUEUE_EARLY_FULL. The thread that takes
 * the item sees all that was written before the offer.
 */
static inline lfx_status lfx_port_offer(const lfx_port *port, lfx_item item, int64_t key)
{
    return port->calls->offer(port->queue, port->thread, item, key);
}

/*
 * Takes the next item in the queue's order. False if there is none, or on a delay queue none that
 * is due, and always on a handoff; see also LFX_QUEUE_EARLY_EMPTY. `*item` may then hold anything.
 */
static inline bool lfx_port_poll(const lfx_port *port, lfx_item *item)
{
    return port->calls->poll(port->queue, port->thread, item);
}

/* Offers a prefix of `items` with key 0, in one call if the queue can, and returns its length. */
static inline size_t lfx_port_offer_bulk(const lfx_port *port, const lfx_item *items, size_t count)
{
    if (port->calls->offer_bulk)
        return port->calls->offer_bulk(port->queue, port->thread, items, count);
    size_t taken = 0;
    while (taken < count && lfx_port_offer(port, items[taken], 0) == LFX_OK)
        taken++;
    return taken;
}

/* Takes up to `count` items, in one call if the queue can. 0 means what a failed poll does. */
static inline size_t lfx_port_poll_bulk(const lfx_port *port, lfx_item *items, size_t count)
{
    if (port->calls->poll_bulk)
        return port->calls->poll_bulk(port->queue, port->thread, items, count);
    size_t found = 0;
    while (found < count && lfx_port_poll(port, &items[found]))
        found++;
    return found;
}

/* As lfx_port_poll, except that it also takes a delay queue's items that are not yet due. */
static inline bool lfx_port_drain(const lfx_port *port, lfx_item *item)
{
    return port->calls->drain(port->queue, port->thread, item);
}

/*
 * The items inside, due or not. Exact when no offer or poll overlaps it, and a hint otherwise.
 * Always 0 on a channel with LFX_CHANNEL_NO_SIZE.
 */
static inline size_t lfx_port_size(const lfx_port *port)
{
    return port->calls->size(port->queue, port->thread);
}

#ifdef __cplusplus
}
#endif
#endif
