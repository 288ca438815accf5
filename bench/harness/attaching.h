/* A pool gives only the status of a queue's failed `attach`. This keeps the rest of the story. */
#ifndef BENCH_ATTACHING_H
#define BENCH_ATTACHING_H

#include <lfx/queue.h>

/* The same queue, with its `attach` observed until the next call of this. NULL gives NULL. */
const lfx_queue *attaching_observe(const lfx_queue *queue);

/* The first failure since then, or NULL. */
const char *attaching_failure(void);

#endif
