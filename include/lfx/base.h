/* What pools and queues have in common: statuses, limits and the item that a queue carries. */
#ifndef LFX_BASE_H
#define LFX_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LFX_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lfx_status {
    LFX_OK = 0,
    LFX_INVALID,          /* a bad argument or configuration */
    LFX_NO_MEMORY,        /* an allocation failed */
    LFX_REJECTED,         /* the pool is saturated or shut down */
    LFX_FULL,             /* the queue has no room */
    LFX_TIMEOUT,          /* the time ran out first */
    LFX_WOULD_DEADLOCK,   /* the call would wait for its own thread */
    LFX_INTERRUPTED,      /* the calling task was interrupted */
    LFX_CANCELLED,        /* the future was cancelled */
    LFX_FAILED,           /* the future's task returned an error code or killed its thread */
    LFX_NO_THREAD,        /* a worker could not be created */
    LFX_PIN_FAILED,       /* a worker could not be bound to its CPU */
    LFX_TOO_MANY_THREADS, /* the queue was made for fewer threads than now use it */
} lfx_status;

#define LFX_FOREVER INT64_MAX  /* a timeout that never ends */
#define LFX_UNBOUNDED SIZE_MAX /* a capacity with no limit; 0 is the capacity of a handoff */
#define LFX_MAX_CAPACITY ((size_t)1 << 30)

typedef void (*lfx_fn)(void *arg);

/* A child in a task group: returns 0, or an error code. */
typedef int (*lfx_child_fn)(void *arg);

/* A function and its argument. `fn` is never NULL; all 64 bits of `arg` are the caller's. */
typedef struct lfx_item {
    lfx_fn fn;
    void *arg;
} lfx_item;

/* Receives the cause of a failure. Every parameter of this type may be NULL. */
typedef struct lfx_message {
    char text[256];
} lfx_message;

/* A kind of queue. <lfx/queue.h> defines it. */
typedef struct lfx_queue lfx_queue;

LFX_API const char *lfx_strerror(lfx_status status);
LFX_API const char *lfx_version(void);

/* CLOCK_MONOTONIC, the clock of every deadline in lfx. */
LFX_API int64_t lfx_now_ns(void);

#ifdef __cplusplus
}
#endif
#endif
