/* What the tests of every directory may use, with or without cmocka. */
#ifndef TESTS_COMMON_H
#define TESTS_COMMON_H

#include <lfx/queue.h>
#include <string.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)

#define LENGTH(array) (sizeof(array) / sizeof *(array))

static inline bool is_handoff(const lfx_queue *queue)
{
    return queue->order == LFX_ORDER_HANDOFF;
}

static inline bool is_keyed(const lfx_queue *queue)
{
    return lfx_order_is_keyed(queue->order);
}

static inline bool is_relaxed(const lfx_queue *queue)
{
    return queue->order == LFX_ORDER_RELAXED || queue->order == LFX_ORDER_RELAXED_PRIORITY;
}

/* `capacity` if the queue can have it, else a capacity that it can. */
static inline size_t nearest_capacity(const lfx_queue *queue, size_t capacity)
{
    if (is_handoff(queue))
        return 0;
    if (!(queue->flags & LFX_QUEUE_BOUNDED))
        return LFX_UNBOUNDED;
    return capacity == LFX_UNBOUNDED && !(queue->flags & LFX_QUEUE_UNBOUNDED) ? 1023 : capacity;
}

static inline bool has_option(const lfx_queue *queue, const char *name)
{
    for (const lfx_queue_option *option = queue->options; option && option->name; option++)
        if (strcmp(option->name, name) == 0)
            return true;
    return false;
}

/* The total of one of the queue's counters, or 0 if it has no such counter. */
static inline uint64_t counter_named(const lfx_queue *queue, const uint64_t *totals,
                                     const char *name)
{
    for (size_t i = 0; queue->counters && queue->counters[i].name; i++)
        if (strcmp(queue->counters[i].name, name) == 0)
            return totals[i];
    return 0;
}

#endif
