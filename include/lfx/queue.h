/*
 * The contract between a pool and its queue, and all that a queue's author includes.
 *
 * A queue stores items. It never waits for room, for an item or for an RCU grace period, and never
 * calls an item's function: the pool does all waiting and waking. `offer` and `poll` may wait for
 * another call on the same queue, which makes the queue LFX_BLOCKING.
 *
 * Calls that take `thread` may overlap freely, each with its own handle. Between calls, a handle
 * may pass to another thread. `attach` and `detach` may overlap those calls, but never each other.
 * `create` and `destroy` overlap nothing.
 */
#ifndef LFX_QUEUE_H
#define LFX_QUEUE_H

#include <lfx/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when an existing field changes its meaning. New fields go at a struct's end. */
#define LFX_QUEUE_VERSION 1

typedef enum lfx_order {
    LFX_ORDER_FIFO,
    LFX_ORDER_PRIORITY,         /* lowest key first; equal keys first-in first */
    LFX_ORDER_DELAY,            /* the same, once CLOCK_MONOTONIC (in ns) has reached the key */
    LFX_ORDER_RELAXED,          /* any order that starves no item */
    LFX_ORDER_HANDOFF,          /* no storage: an offer succeeds only if a receiver is enlisted */
    LFX_ORDER_RELAXED_PRIORITY, /* low keys tend to come first; the lowest is not starved */
} lfx_order;

/* Whether a queue of this order reads the `key` of an offer. */
static inline bool lfx_order_is_keyed(lfx_order order)
{
    return order == LFX_ORDER_PRIORITY || order == LFX_ORDER_DELAY ||
           order == LFX_ORDER_RELAXED_PRIORITY;
}

typedef enum lfx_progress {
    LFX_BLOCKING,  /* a stopped thread can stop the others, or hide their items */
    LFX_LOCK_FREE, /* a stopped thread stops nobody else, unless it stopped inside the allocator */
    LFX_WAIT_FREE, /* as above, and every call ends in a bounded number of its own steps */
} lfx_progress;

enum lfx_queue_flag {
    /* Takes every capacity from 1 to `max_capacity`, and holds exactly that many items. */
    LFX_QUEUE_BOUNDED = 1 << 0,
    /* Takes the capacity LFX_UNBOUNDED. A handoff sets neither flag and takes only 0. */
    LFX_QUEUE_UNBOUNDED = 1 << 1,
    /* `offer` may say LFX_FULL below capacity, but only while another call is in progress. */
    LFX_QUEUE_EARLY_FULL = 1 << 2,
    /* `poll` may say "empty" with items inside, but only during an offer or a successful poll. */
    LFX_QUEUE_EARLY_EMPTY = 1 << 3,
    /*
     * Carries only `item.arg`, and `poll` need not set `item->fn`. That word then looks like a
     * pointer from malloc: not NULL, a multiple of 16, and unlike any other in the queue. Never
     * follow it. In a pool it points to a box that holds the task; elsewhere it may be a number.
     */
    LFX_QUEUE_ONE_WORD = 1 << 4,
    /*
     * Offers and polls publish their effect, and read each other's, only by seq_cst atomics or
     * under a common lock, and `size` sees an offer in the same way. The pool then omits its own
     * fence after each. If in doubt, leave it out.
     */
    LFX_QUEUE_SEQ_CST = 1 << 5,
    /*
     * Only one handle in the queue's life offers; only one polls. A pool refuses either. lfx
     * empties a one-word queue before `destroy`, unless it has a single consumer.
     */
    LFX_QUEUE_SINGLE_PRODUCER = 1 << 6,
    LFX_QUEUE_SINGLE_CONSUMER = 1 << 7,
    /* With LFX_QUEUE_BOUNDED: it may hold more than was asked, and `create` says how many. */
    LFX_QUEUE_ROUNDS_UP = 1 << 8,
    /* With a relaxed order: an item may stay inside for as long as newer ones keep coming. */
    LFX_QUEUE_MAY_STARVE = 1 << 9,
};

/* A setting that users give as `name=value`. lfx parses it and refuses undeclared names. */
typedef struct lfx_queue_option {
    const char *name; /* NULL ends the table */
    const char *help;
    int64_t initial, min, max;
    const char *const *words; /* if set, NULL-terminated: the value is one of these, by its index */
} lfx_queue_option;

#define LFX_MAX_QUEUE_OPTIONS 16

/* Something that a queue counts, such as the calls that took its slow path. */
typedef struct lfx_queue_counter {
    const char *name; /* NULL ends the table */
    const char *help;
} lfx_queue_counter;

#define LFX_MAX_QUEUE_COUNTERS 8

typedef struct lfx_queue_setup {
    size_t struct_size;
    size_t capacity;      /* already checked against the flags and `max_capacity` */
    int64_t *options;     /* in the table's order; overwrite one to report the value in effect */
    lfx_message *message; /* never NULL; say here why `create` returned LFX_INVALID */

    /* The most handles that will exist at once, so every id is below it; 0 if that is unknown. */
    unsigned threads;
    /* Starts at `capacity`. With LFX_QUEUE_ROUNDS_UP, write here how many items really fit. */
    size_t *real_capacity;
    /* Nobody will call `size`, so offers and polls need count nothing for it. */
    bool size_unused;
} lfx_queue_setup;

/* Whether the caller of `create` knows this field. lfx 0.1.0 knows none after `message`. */
#define LFX_SETUP_HAS(setup, field) ((setup)->struct_size > offsetof(lfx_queue_setup, field))

/* A worker that waits on a handoff. */
typedef struct lfx_receiver {
    /* Gives the item and wakes the worker. The receiver may be gone as soon as this is called. */
    void (*deliver)(struct lfx_receiver *receiver, lfx_item item);
    /* The queue's to use from `enlist` until delivery or withdrawal. */
    struct lfx_receiver *links[2];
} lfx_receiver;

typedef struct lfx_leasing lfx_leasing; /* see lease.h */

struct lfx_queue {
    uint32_t version;     /* LFX_QUEUE_VERSION */
    uint32_t struct_size; /* sizeof(lfx_queue) */
    const char *name;
    const char *summary; /* one line: the algorithm and its source */
    lfx_order order;
    lfx_progress offer_progress;
    lfx_progress poll_progress;
    uint32_t flags;

    lfx_status (*create)(const lfx_queue_setup *setup, void **queue);
    /* Every thread has been detached. Items may remain; they need no cleanup. */
    void (*destroy)(void *queue);
    /*
     * Returns LFX_OK, LFX_FULL or LFX_NO_MEMORY. Any other status is a fault, which the checker
     * reports and a pool passes to the submitter. A successful offer releases, and the poll that
     * returns its item acquires. `key` means something only to priority and delay queues.
     */
    lfx_status (*offer)(void *queue, void *thread, lfx_item item, int64_t key);
    bool (*poll)(void *queue, void *thread, lfx_item *item);

    /* Everything below is optional. */

    /*
     * Exact when no offer or poll overlaps it, and a hint otherwise. Without it, lfx counts the
     * calls wherever it needs a size, as a pool does.
     */
    size_t (*size)(void *queue, void *thread);

    size_t max_capacity; /* 0 means LFX_MAX_CAPACITY */
    const lfx_queue_option *options;
    const char *memory; /* one line: what it allocates, and when it gives that back */
    const char *advice; /* one line: when to choose it */

    /*
     * Makes the handle that one thread passes as `thread` (NULL without `attach`). `id` is the
     * lowest number that no attached thread has. Both calls may run on a thread other than the
     * handle's user, so keep per-thread state in the handle, or see `enter_thread`.
     */
    lfx_status (*attach)(void *queue, unsigned id, void **thread);
    void (*detach)(void *queue, void *thread);

    /* Offers a prefix of `items` in order, with key 0, and returns its length. */
    size_t (*offer_bulk)(void *queue, void *thread, const lfx_item *items, size_t count);

    /* For a delay queue: a poll that ignores due times, and the lowest key or LFX_FOREVER. */
    bool (*drain)(void *queue, void *thread, lfx_item *item);
    int64_t (*next_due)(void *queue, void *thread);

    /*
     * A handoff needs both. Its `offer` removes one enlisted receiver and calls `deliver`, its
     * `poll` finds nothing and its `size` is 0. `withdraw` returns false if an offer has already
     * removed the receiver, in which case the delivery has happened or is about to.
     */
    void (*enlist)(void *queue, void *thread, lfx_receiver *receiver);
    bool (*withdraw)(void *queue, void *thread, lfx_receiver *receiver);

    /* As up to `count` polls in a row, of which only the first must be tried. Returns how many. */
    size_t (*poll_bulk)(void *queue, void *thread, lfx_item *items, size_t count);

    /* The most handles that it can have at once; 0 means any number. */
    size_t max_threads;

    /*
     * For a library that each thread must register with. A thread calls `enter_thread` before its
     * first call of any other function here, on any queue of this kind, and `leave_thread` as it
     * ends. It may enter again after that. The process's main thread may never leave.
     *
     * An ending thread's `detach` and `leave_thread` come after the destructors of its C++
     * thread_local objects, and may come after the queue is destroyed, so keep the code loaded.
     */
    void (*enter_thread)(void);
    void (*leave_thread)(void);

    /* The library that it wraps, and that library's version, for the record. */
    const char *library, *library_version;

    /*
     * Both or neither. `read_counters` writes each total so far, in the table's order. It may
     * overlap any call but `create` and `destroy`, comes with no `enter_thread`, and must not wait.
     * Count only off the fast path: the counts are kept in every trial.
     */
    const lfx_queue_counter *counters;
    void (*read_counters)(void *queue, uint64_t *totals);

    /* Lets a pool offer and poll through a handle's leases, with no call. It needs `attach`. */
    const lfx_leasing *leasing;
};

/* A plug-in is a shared object that defines this symbol. */
LFX_API extern const lfx_queue lfx_queue_plugin;

#ifdef __cplusplus
}
#endif
#endif
