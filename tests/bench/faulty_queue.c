/* A queue plug-in that mishandles its fifth item in the way that the option `fault` names.
 * It takes as many threads as $MOST_THREADS says. */
#include <lfx/queue.h>

#include <pthread.h>
#include <stdlib.h>

enum fault { NONE, LOSE, REPEAT, REPLACE };
enum { FAULTY_OFFER = 5 };

struct ring {
    pthread_mutex_t lock;
    enum fault fault;
    size_t capacity, head, tail, offers;
    lfx_item previous;
    lfx_item items[]; /* one more than the capacity, for the repeated item */
};

static lfx_status create(const lfx_queue_setup *setup, void **queue)
{
    struct ring *ring = calloc(1, sizeof *ring + (setup->capacity + 1) * sizeof(lfx_item));
    if (!ring)
        return LFX_NO_MEMORY;
    pthread_mutex_init(&ring->lock, NULL);
    ring->fault = (enum fault)setup->options[0];
    ring->capacity = setup->capacity;
    *queue = ring;
    return LFX_OK;
}

static void append(struct ring *ring, lfx_item item)
{
    ring->items[ring->tail++ % (ring->capacity + 1)] = item;
}

static lfx_status offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    (void)thread, (void)key;
    struct ring *ring = queue;
    pthread_mutex_lock(&ring->lock);
    bool fits = ring->tail - ring->head < ring->capacity;
    if (fits) {
        enum fault fault = ++ring->offers == FAULTY_OFFER ? ring->fault : NONE;
        if (fault != LOSE)
            append(ring, fault == REPLACE ? ring->previous : item);
        if (fault == REPEAT)
            append(ring, item);
        ring->previous = item;
    }
    pthread_mutex_unlock(&ring->lock);
    return fits ? LFX_OK : LFX_FULL;
}

static bool poll(void *queue, void *thread, lfx_item *item)
{
    (void)thread;
    struct ring *ring = queue;
    pthread_mutex_lock(&ring->lock);
    bool found = ring->head != ring->tail;
    if (found)
        *item = ring->items[ring->head++ % (ring->capacity + 1)];
    pthread_mutex_unlock(&ring->lock);
    return found;
}

static size_t size(void *queue, void *thread)
{
    (void)thread;
    struct ring *ring = queue;
    pthread_mutex_lock(&ring->lock);
    size_t count = ring->tail - ring->head;
    pthread_mutex_unlock(&ring->lock);
    return count;
}

static lfx_status attach(void *queue, unsigned id, void **thread)
{
    (void)queue, (void)thread;
    const char *most = getenv("MOST_THREADS");
    return most && id >= strtoul(most, NULL, 10) ? LFX_INVALID : LFX_OK;
}

static const char *const faults[] = {"none", "lose", "repeat", "replace", NULL};
static const lfx_queue_option options[] = {
    {"fault", "What happens to the fifth item", NONE, NONE, REPLACE, faults},
    {0},
};

const lfx_queue lfx_queue_plugin = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "faulty",
    .summary = "a ring under a mutex, with one planted fault",
    .flags = LFX_QUEUE_BOUNDED,
    .create = create,
    .destroy = free,
    .offer = offer,
    .poll = poll,
    .size = size,
    .options = options,
    .attach = attach,
};
