#include "group_support.h"

#include <sched.h>

int child_job(void *job)
{
    run_job(job);
    return 0;
}

static void count_dropped_child(lfx_task task, void *context)
{
    if (!task.future && task.fn == (lfx_fn)(void (*)(void))child_job)
        ((struct job *)task.arg)->drops++;
    else
        count_drop(task, context);
}

lfx_pool_config group_config(const lfx_queue *queue, int workers, size_t capacity)
{
    lfx_pool_config config =
        config_of(queue->name, workers, workers, nearest_capacity(queue, capacity));
    config.on_drop = count_dropped_child;
    return config;
}

lfx_pool *default_pool(int workers)
{
    lfx_pool_config config = group_config(lfx_queue_find("default"), workers, LFX_UNBOUNDED);
    return create(&config);
}

int fib(void *arg)
{
    struct fib *self = arg;
    self->result = self->n;
    if (self->n < 2)
        return 0;
    struct fib left = {.pool = self->pool, .n = self->n - 1};
    struct fib right = {.pool = self->pool, .n = self->n - 2};
    lfx_group group = LFX_GROUP_INIT(self->pool);
    lfx_group_run(&group, fib, &left);
    lfx_group_run(&group, fib, &right);
    lfx_status status = lfx_group_wait(&group);
    self->result = left.result + right.result;
    return status != LFX_OK;
}

long plain_fib(long n)
{
    return n < 2 ? n : plain_fib(n - 1) + plain_fib(n - 2);
}

lfx_status run_root(lfx_pool *pool, lfx_child_fn fn, void *arg)
{
    lfx_group group = LFX_GROUP_INIT(pool);
    lfx_group_run(&group, fn, arg);
    return lfx_group_wait(&group);
}

static const char *_Atomic unmet;

void note_expectation(bool held, const char *text)
{
    const char *none = NULL;
    if (!held)
        atomic_compare_exchange_strong(&unmet, &none, text);
}

void assert_expectations(void)
{
    const char *text = unmet;
    if (text)
        fail_msg("false in a task: %s", text);
}

void await_count(atomic_int *count, int least)
{
    int64_t give_up = lfx_now_ns() + PATIENCE;
    while (*count < least && lfx_now_ns() < give_up)
        sched_yield();
    expect(*count >= least);
}
