/*
 * An array under a mutex, correct until the option `fault` says otherwise. The build makes several
 * plug-ins of it, which differ in what they declare.
 */
#include <lfx/queue.h>

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef ORDER
#define ORDER LFX_ORDER_FIFO
#endif
#ifndef PROGRESS
#define PROGRESS LFX_BLOCKING
#endif
#ifdef EXCUSED
#define FLAGS (LFX_QUEUE_EARLY_FULL | LFX_QUEUE_EARLY_EMPTY)
#elif defined(UNBOUNDED)
#define FLAGS LFX_QUEUE_UNBOUNDED
#else
#define FLAGS 0
#endif

/* clang-format off */
#define FAULTS(X)                                                                                  \
    X(none)                                                                                        \
    /* These strike only when another call is in progress, so one thread cannot find them. */      \
    X(lose) X(duplicate) X(tear) X(invent) X(reorder) X(overfill) X(leak_slot)                     \
    X(busy_empty) X(busy_full) X(busy_early) X(skip_lowest) X(bulk_swap)                           \
    /* These strike only when none is, but once several threads have used the queue. */            \
    X(idle_empty) X(idle_full)                                                                     \
    X(one_more) X(one_less) X(wrong_size) X(drop_null) X(lifo) X(ignore_keys) X(early) X(late)     \
    X(newest_of_equals) X(shun_lowest)                                                             \
    /* These need many items, and the last needs another call in progress as well. */              \
    X(index_16_bits) X(size_17_bits) X(count_wraps) X(lose_when_deep)                              \
    /* Not wrong answers, but ways to upset the checker. */                                        \
    X(spin) X(sleep) X(crash) X(exit) X(crash_in_create) X(slow) X(chatter) X(no_signals)
/* clang-format on */

#define AS_CONSTANT(name) fault_##name,
#define AS_WORD(name) #name,
enum fault { FAULTS(AS_CONSTANT) FAULT_COUNT };
static const char *const fault_words[] = {FAULTS(AS_WORD) NULL};

typedef struct entry {
    lfx_item item;
    int64_t key;
} entry;

/* More than the checker ever puts in an unbounded queue. */
#define SLOTS ((size_t)1 << 18)

typedef struct queue {
    pthread_mutex_t lock;
    atomic_uint callers;
    enum fault fault;
    bool was_shared;
    size_t capacity, head, size, calls;
    entry slots[SLOTS];
} queue;

static entry *slot(queue *self, size_t position)
{
    size_t index = self->head + position;
    if (self->fault == fault_count_wraps && self->capacity != LFX_UNBOUNDED)
        return &self->slots[(uint16_t)index % self->capacity];
    return &self->slots[self->fault == fault_index_16_bits ? (uint16_t)index : index % SLOTS];
}

static lfx_status create(const lfx_queue_setup *setup, void **created)
{
    enum fault fault = (enum fault)setup->options[0];
    if (fault == fault_crash_in_create)
        (void)raise(SIGKILL);
    if (fault == fault_chatter && (puts("a line that is not JSON") < 0 || fflush(stdout) != 0))
        return LFX_INVALID;
    sigset_t all;
    if (fault == fault_no_signals && sigfillset(&all) == 0)
        pthread_sigmask(SIG_BLOCK, &all, NULL); /* the checker's threads inherit it */
    queue *self = calloc(1, sizeof *self);
    if (!self)
        return LFX_NO_MEMORY;
    pthread_mutex_init(&self->lock, NULL);
    self->fault = fault;
    self->capacity = setup->capacity;
    if (self->capacity == 1000)
        self->capacity += (fault == fault_one_more) - (fault == fault_one_less);
    *created = self;
    return LFX_OK;
}

static void enter(queue *self)
{
    atomic_fetch_add(&self->callers, 1);
    pthread_mutex_lock(&self->lock);
    self->was_shared |= atomic_load(&self->callers) > 1;
    if (self->fault == fault_slow)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    if (++self->calls != 100)
        return;
    switch (self->fault) {
    case fault_spin:
        while (atomic_load(&self->callers) > 0)
            continue;
        break;
    case fault_sleep: pthread_mutex_lock(&self->lock); break;
    case fault_crash: abort();
    case fault_exit: _exit(0);
    default: break;
    }
}

static void leave(queue *self)
{
    pthread_mutex_unlock(&self->lock);
    atomic_fetch_sub(&self->callers, 1);
}

static bool when_busy(queue *self, enum fault fault)
{
    return self->fault == fault && atomic_load(&self->callers) > 1;
}

static bool when_idle(queue *self, enum fault fault)
{
    return self->fault == fault && self->was_shared && atomic_load(&self->callers) == 1 &&
           self->calls % 64 == 0;
}

static bool goes_before(const queue *self, int64_t key, int64_t other)
{
    return key < other || (key == other && self->fault == fault_newest_of_equals);
}

static void insert(queue *self, entry added)
{
    bool keyed = lfx_order_is_keyed(lfx_queue_plugin.order);
    size_t position = self->size++;
    while (keyed && self->fault != fault_ignore_keys && position > 0 &&
           goes_before(self, added.key, slot(self, position - 1)->key)) {
        *slot(self, position) = *slot(self, position - 1);
        position--;
    }
    *slot(self, position) = added;
}

static lfx_status offer(void *state, void *thread, lfx_item item, int64_t key)
{
    (void)thread;
    queue *self = state;
    enter(self);
    bool full = self->size >= self->capacity && !when_busy(self, fault_overfill);
    full |= when_busy(self, fault_busy_full) || when_idle(self, fault_idle_full);
    bool dropped = when_busy(self, fault_lose) || (self->fault == fault_drop_null && !item.arg);
    dropped |= when_busy(self, fault_lose_when_deep) && self->size > 70000;
    if (!full && !dropped)
        insert(self, (entry){item, key});
    if (when_busy(self, fault_leak_slot) && self->capacity == 2)
        self->capacity--;
    leave(self);
    return full ? LFX_FULL : LFX_OK;
}

static bool is_due(queue *self)
{
    int64_t now = lfx_now_ns();
    int64_t skew = self->fault == fault_early ? 100000 : self->fault == fault_late ? -100000 : 0;
    return lfx_queue_plugin.order != LFX_ORDER_DELAY || when_busy(self, fault_busy_early) ||
           slot(self, 0)->key <= now + skew;
}

static lfx_item remove_next(queue *self)
{
    if (self->fault == fault_lifo)
        return slot(self, --self->size)->item;
    bool shuns = when_busy(self, fault_skip_lowest) || self->fault == fault_shun_lowest;
    bool swap =
        when_busy(self, fault_reorder) || (shuns && slot(self, 0)->key != slot(self, 1)->key);
    if (swap && self->size > 1) {
        entry first = *slot(self, 0);
        *slot(self, 0) = *slot(self, 1);
        *slot(self, 1) = first;
    }
    lfx_item item = slot(self, 0)->item;
    if (when_busy(self, fault_tear))
        item.fn = slot(self, self->size - 1)->item.fn;
    if (when_busy(self, fault_invent))
        return (lfx_item){item.fn, self};
    if (!when_busy(self, fault_duplicate)) {
        self->head++;
        self->size--;
    }
    return item;
}

static bool poll_item(void *state, void *thread, lfx_item *item)
{
    (void)thread;
    queue *self = state;
    enter(self);
    bool found = self->size > 0 && is_due(self) && !when_busy(self, fault_busy_empty) &&
                 !when_idle(self, fault_idle_empty);
    if (found)
        *item = remove_next(self);
    leave(self);
    return found;
}

#ifdef BULK
static size_t poll_bulk(void *state, void *thread, lfx_item *items, size_t count)
{
    (void)thread;
    queue *self = state;
    enter(self);
    size_t found = 0;
    while (found < count && self->size > 0 && !when_busy(self, fault_busy_empty))
        items[found++] = remove_next(self);
    if (found > 1 && when_busy(self, fault_bulk_swap)) {
        lfx_item first = items[0];
        items[0] = items[1];
        items[1] = first;
    }
    leave(self);
    return found;
}
#endif

static bool drain(void *state, void *thread, lfx_item *item)
{
    (void)thread;
    queue *self = state;
    enter(self);
    bool found = self->size > 0;
    if (found)
        *item = remove_next(self);
    leave(self);
    return found;
}

static size_t size(void *state, void *thread)
{
    (void)thread;
    queue *self = state;
    pthread_mutex_lock(&self->lock);
    size_t count = self->size + (self->fault == fault_wrong_size);
    pthread_mutex_unlock(&self->lock);
    return self->fault == fault_size_17_bits ? count % (1 << 17) : count;
}

static int64_t next_due(void *state, void *thread)
{
    (void)thread;
    queue *self = state;
    pthread_mutex_lock(&self->lock);
    int64_t due = self->size > 0 ? slot(self, 0)->key : LFX_FOREVER;
    pthread_mutex_unlock(&self->lock);
    return due;
}

static const lfx_queue_option options[] = {
    {"fault", "what to get wrong", fault_none, 0, FAULT_COUNT - 1, fault_words},
    {0},
};

const lfx_queue lfx_queue_plugin = {
    .version = LFX_QUEUE_VERSION,
    .struct_size = sizeof(lfx_queue),
    .name = "faulty-locked",
    .summary = "an array under a mutex, with planted faults",
    .order = ORDER,
    .offer_progress = PROGRESS,
    .poll_progress = PROGRESS,
    .flags = LFX_QUEUE_BOUNDED | FLAGS,
    .create = create,
    .destroy = free,
    .offer = offer,
    .poll = poll_item,
    .size = size,
    .max_capacity = SLOTS / 2,
    .options = options,
    .drain = drain,
    .next_due = next_due,
#ifdef BULK
    .poll_bulk = poll_bulk,
#endif
};
