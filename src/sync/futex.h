/* The two futex calls. Neither changes errno. */
#ifndef LFX_SYNC_FUTEX_H
#define LFX_SYNC_FUTEX_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define LFX_FUTEX_ANY UINT32_MAX
#define LFX_FUTEX_ALL INT_MAX

/*
 * Sleeps while `*word` is `expected`, until a wake whose `tags` overlap ours or the absolute
 * `deadline`. It may also return for no reason, so callers loop on their own condition.
 */
void lfx_futex_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline, uint32_t tags);

/* Returns how many it woke. It never touches `*word`, which may already have been freed. */
int lfx_futex_wake(_Atomic uint32_t *word, int count, uint32_t tags);

/* Told of each call above, on the thread that makes it. `after` gets what `before` returned. */
typedef struct lfx_futex_observer {
    int (*before)(const void *word, bool wakes);
    void (*after)(const void *word, bool wakes, bool succeeded, int from_before);
} lfx_futex_observer;

/* For the rest of the process's life. `observer` is a constant. */
void lfx_futex_observe(const lfx_futex_observer *observer);

#endif
