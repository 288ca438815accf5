/* Between the 16-byte items that queues carry and the tasks that callbacks see. */
#ifndef LFX_TASK_H
#define LFX_TASK_H

#include "pool/tracing.h"

#include <lfx/future.h>

/* A future travels as an item whose function is lfx's own and whose argument is the future. */
lfx_task lfx_task_of(lfx_item item);
lfx_item lfx_item_of(lfx_task task);
lfx_task lfx_task_of_future(lfx_future *future);

/*
 * A group's child travels as an item with this function, which only a worker's loop calls. It is
 * no task for callbacks to see: whoever else takes it from the queue drops it. See group/child.c.
 */
void lfx_run_offer(void *slot);
void lfx_drop_offer(void *slot);

/* Cancels the task's future and gives the task to the drop hook. */
void lfx_task_discard(lfx_pool *pool, lfx_task task);

/* Runs the task here, or discards it if its future has been cancelled. */
void lfx_task_run_or_discard(lfx_pool *pool, lfx_task task);

/* lfx_task_discard for whatever has been taken from the queue. */
static inline void lfx_item_discard(lfx_pool *pool, lfx_item item)
{
    lfx_restore_item(pool, &item);
    if (item.fn == lfx_run_offer)
        lfx_drop_offer(item.arg);
    else
        lfx_task_discard(pool, lfx_task_of(item));
}

/* With two owners, or NULL. From `deadline` on, asking for an interrupt in its task cancels it. */
lfx_future *lfx_future_create(lfx_callable fn, void *arg, int64_t deadline);

/* Accepts NULL. */
void lfx_future_retain(lfx_future *future);

#endif
