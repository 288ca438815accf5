/* Children in the pool's queue: offering one, taking it back, and claiming one that was polled. */
#ifndef LFX_GROUP_OFFERS_H
#define LFX_GROUP_OFFERS_H

#include "pool/group/forker.h"

void lfx_offers_init(lfx_forker *forker);
/* Its thread is leaving. Slots whose items are still queued come back to the forker's next user. */
void lfx_offers_forget(lfx_forker *forker);
void lfx_offers_destroy(lfx_forker *forker);

/* Relaxed: these are hints, which the next fork or join reads again. */
static LFX_INLINE bool lfx_someone_is_idle(const lfx_pool *pool)
{
    return LFX_RELAXED(&pool->idle.waiters) | LFX_RELAXED(&pool->idle_workers);
}

static LFX_INLINE bool lfx_may_want_offers(const lfx_forker *forker)
{
    return forker->short_of_offers || LFX_RELAXED(&forker->returned) ||
           lfx_someone_is_idle(forker->pool);
}

/* seq_cst: it is false, or whoever takes the offer will revoke a permit granted before this. */
static inline bool lfx_has_untaken_offer(lfx_forker *forker)
{
    return forker->live.older != &forker->live && !atomic_load(&forker->returned);
}

/* A worker offers as many of the children that it holds as the pool wants now. */
void lfx_offer_wanted(lfx_forker *forker);

/* If this thread is a worker, it offers all that it can of those. Call it before blocking. */
void lfx_offer_all_held(void);

/* For a thread that is no worker. It waits for room until `deadline`. The child is counted. */
lfx_status lfx_offer_from_outside(lfx_forker *forker, lfx_caller *caller, lfx_child child,
                                  int64_t deadline);

/*
 * A worker takes back its newest offer of those at or above `floor`, and in `group` unless that is
 * NULL. The child is counted.
 */
bool lfx_take_back_newest(lfx_forker *forker, uint64_t floor, const lfx_group *group,
                          lfx_child *child);

/* A thread that is no worker takes back its offers in `group`, and drops them. */
void lfx_drop_offers(lfx_forker *forker, const lfx_group *group);

/* For the argument of an item that has left the queue. False if its child was taken back. */
bool lfx_claim_offer(void *slot, lfx_child *child);

#endif
