/*
 * A queue plug-in to start from: a ring of single words under a mutex.
 *
 *     lfx check ./my_queue.c
 *     lfx bench --executor ./my_queue.c --producers 2 --workers 2
 */
#include <lfx/queue.h>

#include <pthread.h>
#include <stdlib.h>

typedef struct my_queue {
    pthread_mutex_t lock;
    size_t capacity, head, count;
    void *words[];
} my_queue;

static lfx_status my_create(const lfx_queue_setup *setup, void **state)
{
    my_queue *queue = calloc(1, sizeof *queue + setup->capacity * sizeof(void *));
    if (!queue)
        return LFX_NO_MEMORY;
    pthread_mutex_init(&queue->lock, NULL);
    queue->capacity = setup->capacity;
    *state = queue;
    return LFX_OK;
}

static void my_destroy(void *state)
{
    my_queue *queue = state;
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

/* Never wait for room, or for an item: the pool does the waiting. */
static lfx_status my_offer(void *state, void *thread, lfx_item item, int64_t key)
{
    (void)thread, (void)key;
    my_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    bool fits = queue->count < queue->capacity;
    if (fits)
        queue->words[(queue->head + queue->count++) % queue->capacity] = item.arg;
    pthread_mutex_unlock(&queue->lock);
    return fits ? LFX_OK : LFX_FULL;
}

static bool my_poll(void *state, void *thread, lfx_item *item)
{
    (void)thread;
    my_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    bool found = queue->count > 0;
    if (found) {
        item->arg = queue->words[queue->head];
        queue->head = (queue->head + 1) % queue->capacity;
        queue->count--;
    }
    pthread_mutex_unlock(&queue->lock);
    return found;
}

static size_t my_size(void *state, void *thread)
{
    (void)thread;
    my_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    size_t count = queue->count;
    pthread_mutex_unlock(&queue->lock);
    return count;
}

const lfx_queue lfx_queue_plugin = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "mine",
    .summary = "a ring of single words under a mutex",
    .order = LFX_ORDER_FIFO,
    .offer_progress = LFX_BLOCKING,
    .poll_progress = LFX_BLOCKING,
    /* A queue that stores the whole lfx_item leaves out ONE_WORD, and needs no box in a pool. */
    .flags = LFX_QUEUE_BOUNDED | LFX_QUEUE_ONE_WORD,
    .create = my_create,
    .destroy = my_destroy,
    .offer = my_offer,
    .poll = my_poll,
    .size = my_size,
};
