/*
 * Leases, for a queue's author: a handle that is alone at one end of a queue may use a run of slots
 * with no locked instruction, and a pool may do so in its place, with no call. docs/leases.md has
 * the rules, and what they assume of the kernel.
 *
 * A permit says who may write to one end. Every such write is conditional on a token, which is a
 * value that the permit has had: the write takes effect only while the permit still has it.
 *
 *   anyone:    token = lfx_permit_share(&permit);   then lfx_permit_cas(&permit, token, ...)
 *   if alone:  token = lfx_permit_take(&permit);    then lfx_lease_offer or lfx_lease_poll
 *
 * Changing a permit restarts the other threads' writes and waits for none of those threads, so a
 * lock-free queue stays lock-free, given that one system call returns. That takes microseconds.
 */
#ifndef LFX_LEASE_H
#define LFX_LEASE_H

#include <lfx/queue.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero it. It is then shared, with the token 0. */
typedef struct lfx_permit {
    uint64_t word;
} lfx_permit;

/* The slots from `next` up to `end`, which are aligned to 16 bytes. A zeroed lease has none. */
typedef struct lfx_lease {
    lfx_item *next, *end;
    const lfx_permit *permit;
    uint64_t token; /* from lfx_permit_take */
    lfx_item *
        *cursor; /* polls only: the word that tells other threads of the first slot not taken */
} lfx_lease;

/*
 * Part of a handle. Between the handle's calls, a pool may do as lfx_lease_offer and lfx_lease_poll
 * do, without their fence. If that fails it calls the queue, which may then renew the lease.
 */
typedef struct lfx_leases {
    lfx_lease offers, polls;
} lfx_leases;

/* For `lfx_queue.leasing`. */
struct lfx_leasing {
    size_t offset; /* of the lfx_leases in each handle */
    /* The queue's own two. A pool takes no short cut past a copy of it that replaces either. */
    lfx_status (*offer)(void *queue, void *thread, lfx_item item, int64_t key);
    bool (*poll)(void *queue, void *thread, lfx_item *item);
};

/* Whether this process can take a permit. If not, every permit stays shared. */
LFX_API bool lfx_can_lease(void);

/* Excludes all other writers, and returns the holder's token; 0 if that failed. */
LFX_API uint64_t lfx_permit_take(lfx_permit *permit);

/* Revokes any holder, and returns the token that all writers share. It is cheap if none holds. */
LFX_API uint64_t lfx_permit_share(lfx_permit *permit);

/* The holder shares the permit again, with no system call. Does nothing if it was revoked. */
LFX_API void lfx_permit_give_back(lfx_permit *permit, uint64_t token);

/* A seq_cst CAS on a cursor. Also false if the permit has changed, and now and then for no cause.
 */
LFX_API bool lfx_permit_cas(const lfx_permit *permit, uint64_t token, lfx_item **cursor,
                            lfx_item *expected, lfx_item *desired);

/* The same on a whole slot, from two null pointers to `item`. */
LFX_API bool lfx_permit_fill(const lfx_permit *permit, uint64_t token, lfx_item *slot,
                             lfx_item item);

/*
 * Stores `item` in `*next`, whole and with release, and then fences. That store must be all that an
 * offer takes. False, with no effect, if the run is used up or revoked, or the thread was
 * preempted.
 */
LFX_API bool lfx_lease_offer(lfx_lease *lease, lfx_item item);

/*
 * Reads `*next` with acquire, stores the following slot's address in `*cursor` with release, and
 * then fences. That store must be all that a poll takes, and must hide no other item from another
 * poll. False as above, and also if the slot's `fn` is NULL.
 */
LFX_API bool lfx_lease_poll(lfx_lease *lease, lfx_item *item);

#ifdef __cplusplus
}
#endif
#endif
