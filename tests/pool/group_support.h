/* What the tests of task groups share. */
#ifndef GROUP_SUPPORT_H
#define GROUP_SUPPORT_H

#include "support.h"

/* config_of for any queue, with the nearest capacity that it can have; dropped children count. */
lfx_pool_config group_config(const lfx_queue *queue, int workers, size_t capacity);
lfx_pool *default_pool(int workers);

/* run_job as a child. */
int child_job(void *job);

/* Fibonacci with no cut-off. It starts with a job, so that a keyed pool finds a key. */
struct fib {
    struct job job;
    lfx_pool *pool;
    long n, result;
};
int fib(void *arg);
long plain_fib(long n);

/* Runs `fn` as the only child of a group, from a thread that is no worker. */
lfx_status run_root(lfx_pool *pool, lfx_child_fn fn, void *arg);

/* For a task, which may not assert: the main thread does, in assert_expectations. */
#define expect(condition) note_expectation(condition, #condition)
void note_expectation(bool held, const char *text);
void assert_expectations(void);

/* For a task: waits until `count` has reached `least`, and gives up after PATIENCE. */
void await_count(atomic_int *count, int least);

#endif
