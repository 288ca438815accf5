/*
 * An interrupt is a property of what is running, not a flag on the thread: the worker's pool has
 * stopped, or a future being run here was cancelled with an interrupt. So there is nothing to clear
 * between tasks, and nothing that could leak into the next.
 */
#ifndef LFX_INTERRUPT_H
#define LFX_INTERRUPT_H

#include "sync/parker.h"

/* A future that is running, on its thread's stack. They nest if a task runs another in place. */
typedef struct lfx_running_future {
    struct lfx_future *future;
    _Atomic bool interrupted; /* seq_cst; set before `parker` is unparked */
    int64_t deadline;         /* the thread that would cancel it then may be the one running it */
    lfx_parker *parker;
    struct lfx_running_future *outer;
} lfx_running_future;

/* The parker that is unparked when this thread is interrupted. */
lfx_parker *lfx_own_parker(void);

/* Parks on that, and no longer than a future that is running here may take. */
void lfx_park_interruptibly(uint32_t seen, int64_t deadline);

#endif
