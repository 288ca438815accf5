/*
 * A queue plug-in that grants leases: an array under a mutex. A handle that has one end to itself
 * for a while gets a lease, and then a pool moves its tasks with no lock and no call.
 *
 *     lfx check ./leased_queue.c --option lease_calls=1
 *     lfx bench --executor ./leased_queue.c
 *
 * Items lie in order from `head` to the first empty slot. Only a lease writes without the lock, so
 * a call that has the lock and has revoked the lease at one end may write there as it likes.
 */
#include <lfx/lease.h>

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

typedef struct queue_end {
    lfx_permit permit;
    const lfx_lease *user; /* that of the handle which called last */
    int64_t calls;         /* how many it has made in a row */
    uint64_t token;        /* 0 unless it holds the permit */
} queue_end;

/* The slots and `head` need atomics even under the lock: a lease reads them, even once revoked. */
typedef struct array_queue {
    pthread_mutex_t lock;
    size_t capacity;
    int64_t lease_calls;
    queue_end offers, polls;
    uint64_t leases_taken;
    lfx_item *tail; /* no slot before it is empty; a lease may have filled more */
    lfx_item *end;
    alignas(128) lfx_item *head;
    alignas(128) lfx_item slots[]; /* twice the capacity, so that moving the items back is rare */
} array_queue;

/* Acquire pairs with the write that filled the slot. */
static lfx_item read_slot(const lfx_item *slot)
{
    lfx_fn fn = __atomic_load_n(&slot->fn, __ATOMIC_ACQUIRE);
    return (lfx_item){fn, __atomic_load_n(&slot->arg, __ATOMIC_RELAXED)};
}

/* `fn` comes last, since a leased poll takes the item as soon as it sees that. */
static void write_slot(lfx_item *slot, lfx_item item)
{
    __atomic_store_n(&slot->arg, item.arg, __ATOMIC_RELAXED);
    __atomic_store_n(&slot->fn, item.fn, __ATOMIC_RELEASE);
}

/* Acquire pairs with a leased poll's store. */
static lfx_item *find_head(const array_queue *queue)
{
    return __atomic_load_n(&queue->head, __ATOMIC_ACQUIRE);
}

static lfx_item *find_tail(array_queue *queue)
{
    while (queue->tail < queue->end && read_slot(queue->tail).fn)
        queue->tail++;
    return queue->tail;
}

/* Once this returns, no lease but `user` can write at this end, and all that one wrote is seen. */
static void reserve_for(queue_end *end, const lfx_lease *user)
{
    if (end->user == user)
        return;
    lfx_permit_share(&end->permit);
    end->user = user;
    end->calls = 0;
    end->token = 0;
}

/* After a call that succeeded. Where the system has no leases, the token stays 0. */
static void renew_lease(array_queue *queue, queue_end *end, lfx_lease *lease, lfx_item *next,
                        lfx_item *limit)
{
    if (!end->token && ++end->calls >= queue->lease_calls) {
        end->token = lfx_permit_take(&end->permit);
        __atomic_fetch_add(&queue->leases_taken, end->token != 0, __ATOMIC_RELAXED);
    }
    if (end->token)
        *lease = (lfx_lease){next, limit, &end->permit, end->token, &queue->head};
}

static void move_items_back(array_queue *queue)
{
    reserve_for(&queue->polls, NULL);
    lfx_item *to = queue->slots;
    for (lfx_item *from = find_head(queue); from < queue->end; from++)
        write_slot(to++, read_slot(from));
    queue->tail = to;
    while (to < queue->end)
        write_slot(to++, (lfx_item){0});
    __atomic_store_n(&queue->head, &queue->slots[0], __ATOMIC_RELAXED);
}

static lfx_status array_offer(void *state, void *thread, lfx_item item, int64_t key)
{
    (void)key;
    array_queue *queue = state;
    lfx_lease *lease = &((lfx_leases *)thread)->offers;
    if (lfx_lease_offer(lease, item))
        return LFX_OK;

    pthread_mutex_lock(&queue->lock);
    reserve_for(&queue->offers, lease);
    lfx_item *tail = find_tail(queue);
    size_t room = queue->capacity - (size_t)(tail - find_head(queue));
    if (room > 0) {
        if (tail == queue->end)
            move_items_back(queue);
        tail = queue->tail++;
        write_slot(tail, item);
        /* The lease ends where the room does, which keeps the capacity exact. */
        size_t left = (size_t)(queue->end - tail);
        renew_lease(queue, &queue->offers, lease, tail + 1, tail + (room < left ? room : left));
    }
    pthread_mutex_unlock(&queue->lock);
    return room > 0 ? LFX_OK : LFX_FULL;
}

static bool array_poll(void *state, void *thread, lfx_item *item)
{
    array_queue *queue = state;
    lfx_lease *lease = &((lfx_leases *)thread)->polls;
    if (lfx_lease_poll(lease, item))
        return true;

    pthread_mutex_lock(&queue->lock);
    reserve_for(&queue->polls, lease);
    lfx_item *head = find_head(queue);
    bool found = head < queue->end && (*item = read_slot(head)).fn;
    if (found) {
        __atomic_store_n(&queue->head, head + 1, __ATOMIC_RELAXED);
        renew_lease(queue, &queue->polls, lease, head + 1, queue->end);
    }
    pthread_mutex_unlock(&queue->lock);
    return found;
}

/* Without a `size`, lfx would count every call, and a pool could then use no lease. */
static size_t array_size(void *state, void *thread)
{
    (void)thread;
    array_queue *queue = state;
    pthread_mutex_lock(&queue->lock);
    lfx_item *head = find_head(queue);
    size_t size = (size_t)(find_tail(queue) - head);
    pthread_mutex_unlock(&queue->lock);
    return size;
}

static lfx_status array_create(const lfx_queue_setup *setup, void **state)
{
    size_t slots = 2 * setup->capacity;
    array_queue *queue;
    if (posix_memalign(state, alignof(array_queue), sizeof *queue + slots * sizeof(lfx_item)) != 0)
        return LFX_NO_MEMORY;
    queue = memset(*state, 0, sizeof *queue + slots * sizeof(lfx_item));
    pthread_mutex_init(&queue->lock, NULL);
    queue->capacity = setup->capacity;
    queue->lease_calls = setup->options[0];
    queue->head = queue->tail = queue->slots;
    queue->end = queue->slots + slots;
    return LFX_OK;
}

static void array_destroy(void *state)
{
    array_queue *queue = state;
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

static lfx_status array_attach(void *state, unsigned id, void **thread)
{
    (void)state, (void)id;
    if (posix_memalign(thread, 128, 128) != 0) /* a cache line of its own */
        return LFX_NO_MEMORY;
    memset(*thread, 0, sizeof(lfx_leases));
    return LFX_OK;
}

/* A permit that it still holds is revoked by the next caller, like any other. */
static void array_detach(void *state, void *thread)
{
    (void)state;
    free(thread);
}

static void array_read_counters(void *state, uint64_t *totals)
{
    totals[0] = __atomic_load_n(&((array_queue *)state)->leases_taken, __ATOMIC_RELAXED);
}

static const lfx_queue_option options[] = {
    {"lease_calls", "calls in a row that earn a lease", 128, 1, 1 << 20, NULL},
    {0},
};
static const lfx_queue_counter counters[] = {{"leases", "leases taken, at either end"}, {0}};
static const lfx_leasing leasing = {.offset = 0, .offer = array_offer, .poll = array_poll};

const lfx_queue lfx_queue_plugin = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "leased-array",
    .summary = "an array under a mutex, with leases",
    .order = LFX_ORDER_FIFO,
    .offer_progress = LFX_BLOCKING,
    .poll_progress = LFX_BLOCKING,
    .flags = LFX_QUEUE_BOUNDED,
    .max_capacity = 1 << 20,
    .create = array_create,
    .destroy = array_destroy,
    .offer = array_offer,
    .poll = array_poll,
    .size = array_size,
    .options = options,
    .attach = array_attach,
    .detach = array_detach,
    .counters = counters,
    .read_counters = array_read_counters,
    .leasing = &leasing,
};
