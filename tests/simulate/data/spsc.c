/*
 * A ring for one producer and one consumer. Each side rereads the other's index only when its copy
 * runs out, so the two have little reason to share a line, and do so unless PADDED is defined.
 * With STATIC it lives in variables. The other macros each add a fault.
 */
#include <lfx/queue.h>

#include <stdatomic.h>
#include <stdlib.h>

#ifdef PADDED
#define APART _Alignas(128)
#else
#define APART
#endif

struct ring {
    _Alignas(128) size_t length;
    lfx_item *slots;
    _Alignas(128) atomic_size_t head;
    size_t tail_copy;
    APART atomic_size_t tail;
    size_t head_copy;
};

#ifdef STATIC
#define LENGTH 1024

static _Alignas(64) lfx_item the_slots[LENGTH];
static struct ring the_ring;

static lfx_status create(const lfx_queue_setup *setup, void **created)
{
    if (setup->capacity != LENGTH)
        return LFX_NO_MEMORY;
    the_ring = (struct ring){.length = LENGTH, .slots = the_slots};
    *created = &the_ring;
    return LFX_OK;
}

static void destroy(void *queue)
{
    (void)queue;
}
#else
static lfx_status create(const lfx_queue_setup *setup, void **created)
{
    struct ring *self = aligned_alloc(_Alignof(struct ring), sizeof *self);
    lfx_item *slots = calloc(setup->capacity, sizeof *slots);
    if (!self || !slots) {
        free(self);
        free(slots);
        return LFX_NO_MEMORY;
    }
    *self = (struct ring){.length = setup->capacity, .slots = slots};
    *created = self;
    return LFX_OK;
}

static void destroy(void *queue)
{
    free(((struct ring *)queue)->slots);
    free(queue);
}
#endif

static void fault(struct ring *self)
{
    (void)self;
#if defined(LIVELOCK)
    while (atomic_load(&self->head) != SIZE_MAX)
        continue;
#elif defined(ASSEMBLY)
    __asm__ volatile("lock incq %0" : "+m"(self->head_copy));
#elif defined(INSTRUCTION)
    __asm__ volatile(INSTRUCTION);
#elif defined(CRASH)
    *(volatile size_t *)self->head_copy = 1;
#endif
}

/* Each side's release of its own index pairs with the other side's acquire of it. */
static lfx_status offer(void *queue, void *thread, lfx_item item, int64_t key)
{
    (void)thread, (void)key;
    struct ring *self = queue;
    fault(self);
    size_t tail = atomic_load_explicit(&self->tail, memory_order_relaxed);
    if (tail - self->head_copy == self->length)
        self->head_copy = atomic_load_explicit(&self->head, memory_order_acquire);
    if (tail - self->head_copy == self->length)
        return LFX_FULL;
    self->slots[tail % self->length] = item;
    atomic_store_explicit(&self->tail, tail + 1, memory_order_release);
    return LFX_OK;
}

static bool poll_item(void *queue, void *thread, lfx_item *item)
{
    (void)thread;
    struct ring *self = queue;
    size_t head = atomic_load_explicit(&self->head, memory_order_relaxed);
    if (head == self->tail_copy)
        self->tail_copy = atomic_load_explicit(&self->tail, memory_order_acquire);
    if (head == self->tail_copy)
        return false;
    *item = self->slots[head % self->length];
    atomic_store_explicit(&self->head, head + 1, memory_order_release);
    return true;
}

const lfx_queue lfx_queue_plugin = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "spsc",
    .summary = "A ring for one producer and one consumer",
    .order = LFX_ORDER_FIFO,
    .offer_progress = LFX_WAIT_FREE,
    .poll_progress = LFX_WAIT_FREE,
    .flags = LFX_QUEUE_BOUNDED | LFX_QUEUE_SINGLE_PRODUCER | LFX_QUEUE_SINGLE_CONSUMER,
    .create = create,
    .destroy = destroy,
    .offer = offer,
    .poll = poll_item,
};
