/*
 * An executor plug-in to start from: threads that pop their tasks from a stack under a mutex.
 *     lfx bench --executor ./my_executor.c --producers 2 --workers 2
 */
#include <lfx/bench.h>
#include <stdlib.h>

/* A process has one pool at a time, so it can be static. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_task = PTHREAD_COND_INITIALIZER;
static struct node {
    lfx_item task;
    struct node *below;
} * top;
static pthread_t threads[1024];
static int workers;

static lfx_status submit(void *pool, lfx_fn fn, void *arg)
{
    (void)pool;
    struct node *node = malloc(sizeof *node);
    if (!node)
        return LFX_NO_MEMORY;
    pthread_mutex_lock(&lock);
    *node = (struct node){{fn, arg}, top};
    top = node;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&has_task);
    return LFX_OK;
}

static void *work(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!top)
            pthread_cond_wait(&has_task, &lock);
        struct node *node = top;
        top = node->below;
        pthread_mutex_unlock(&lock);
        lfx_item task = node->task;
        free(node);
        if (!task.fn) /* from destroy */
            return unused;
        task.fn(task.arg);
    }
}

static void destroy(void *pool)
{
    for (int i = 0; i < workers; i++)
        submit(pool, NULL, NULL);
    while (workers > 0)
        pthread_join(threads[--workers], NULL);
    for (struct node *node; (node = top); free(node)) /* left by a failed trial */
        top = node->below;
}

static lfx_status create(const lfx_executor_setup *setup, void **pool)
{
    while (workers < setup->workers && pthread_create(&threads[workers], NULL, work, NULL) == 0)
        workers++;
    if (workers == setup->workers)
        return LFX_OK;
    destroy(*pool);
    return LFX_NO_THREAD;
}

const lfx_executor lfx_executor_plugin = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_executor),
    .name = "stack",
    .summary = "Threads on a linked stack under one mutex",
    .order = LFX_ORDER_RELAXED,
    .flags = LFX_EXECUTOR_UNBOUNDED,
    .create = create,
    .destroy = destroy,
    .submit = submit,
};
