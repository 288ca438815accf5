/* What the benchmarks of this directory share. */
#ifndef SCALING_SUPPORT_H
#define SCALING_SUPPORT_H

#include "../common.h"

#include <err.h>
#include <lfx/lfx.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALL_STACK = 1 << 17 };

static inline int64_t due_at_once(lfx_task task, void *context)
{
    (void)task, (void)context;
    return 0;
}

static inline lfx_pool_config blocking_config(const lfx_queue *queue, int workers, size_t capacity)
{
    lfx_pool_config config = lfx_fixed(workers);
    config.queue = queue;
    config.capacity = nearest_capacity(queue, capacity);
    config.policy = LFX_BLOCK;
    config.key = due_at_once;
    config.stack_size = SMALL_STACK;
    return config;
}

static inline lfx_pool *start_pool(const lfx_pool_config *config)
{
    lfx_pool *pool;
    if (lfx_pool_create(config, &pool) != LFX_OK)
        errx(1, "%s", lfx_config_error(config));
    if (lfx_prestart(pool, LFX_MAX_WORKERS, NULL) != LFX_OK)
        errx(1, "cannot start %d workers", config->core_workers);
    return pool;
}

static inline pthread_t start_thread(void *(*body)(void *), void *arg)
{
    pthread_attr_t attr;
    pthread_t thread;
    if (pthread_attr_init(&attr) || pthread_attr_setstacksize(&attr, SMALL_STACK) ||
        pthread_create(&thread, &attr, body, arg))
        errx(1, "cannot start another thread");
    pthread_attr_destroy(&attr);
    return thread;
}

static inline void execute(lfx_pool *pool, lfx_fn fn, void *arg)
{
    lfx_status status = lfx_execute(pool, fn, arg);
    if (status != LFX_OK)
        errx(1, "%s", lfx_strerror(status));
}

static inline int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static inline double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

/* True if the command line names no queue, or names this one. */
static inline bool is_chosen(const lfx_queue *queue, int argc, char **argv)
{
    bool chosen = argc == 1;
    for (int i = 1; i < argc; i++) {
        if (!lfx_queue_find(argv[i]))
            errx(2, "no queue '%s'", argv[i]);
        chosen |= strcmp(argv[i], queue->name) == 0;
    }
    return chosen;
}

#endif
