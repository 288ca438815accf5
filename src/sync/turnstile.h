/*
 * A turnstile: threads wait in line for a turn, which one holds at a time, and each may give up.
 *
 * What a thread gets out of a turn depends on the scheduler, and can differ a thousandfold. So the
 * next turn goes to the thread that has been served least, as in start-time fair queueing (Goyal,
 * Vin and Cheng, SIGCOMM 1996). Unlike there, a thread that has waited long goes next regardless.
 */
#ifndef LFX_SYNC_TURNSTILE_H
#define LFX_SYNC_TURNSTILE_H

#include "sync/parker.h"

#include <pthread.h>

/* How much one thread has been served. The thread keeps it between waits, and adds to `served`. */
typedef struct lfx_share {
    uint64_t served;
    uint64_t period; /* it counts only until the line is next empty */
} lfx_share;

/* One thread's place, on its stack. Its turn arrives as a delivery to `parker`. */
typedef struct lfx_place {
    lfx_share share;
    int64_t overdue; /* the time from which nobody overtakes it */
    lfx_parker parker;
    struct lfx_place *next, **link; /* `link` is NULL once the turn has come */
} lfx_place;

typedef struct lfx_turnstile {
    pthread_mutex_t lock; /* guards all but loads of `is_taken` */
    lfx_place *first, **end;
    lfx_share least; /* of those in line, when the turn was last passed on */
    /* Relaxed: a stale reading lets one thread overtake, or makes one get in line needlessly. */
    atomic_bool is_taken;
} lfx_turnstile;

void lfx_turnstile_init(lfx_turnstile *turnstile);
void lfx_turnstile_destroy(lfx_turnstile *turnstile);

static inline bool lfx_turnstile_is_empty(lfx_turnstile *turnstile)
{
    return !atomic_load_explicit(&turnstile->is_taken, memory_order_relaxed);
}

/* Set `share` and `overdue`, and zero the rest. */
void lfx_turnstile_join(lfx_turnstile *turnstile, lfx_place *place);

/* Leaves, and passes the turn on if it had come. True if that took a call to the kernel. */
bool lfx_turnstile_leave(lfx_turnstile *turnstile, lfx_place *place);

#endif
