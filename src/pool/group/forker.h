/*
 * One thread's children, in all the groups that it adds to.
 *
 * A worker holds its children on a stack that no other thread sees, so that forking and joining
 * cost no atomic operation. It offers the oldest to the pool, each in a slot to which an item in
 * the queue points. Any other thread offers every child. The split into a private and a shared part
 * follows Lace (van Dijk and van de Pol, Euro-Par 2014 workshops), with the queue as the shared
 * one.
 *
 *     position   0 .............. bottom ........... top
 *                offered, or gone | held, oldest first |
 *
 * A worker that waits runs its own children, newest first: those that it holds, and then those
 * offered that it can take back. So on any queue it goes depth first, and needs no poll to finish.
 * Other groups' children that lie above its own are not run but sunk: they trade places with its
 * oldest, so after a wait the held children need not be in order of age.
 *
 * Whoever takes a child from the queue also finishes what it leaves on the stack. A task then waits
 * only for tasks that began after it: its children, and those run on top of it. So no waits form a
 * cycle.
 */
#ifndef LFX_GROUP_FORKER_H
#define LFX_GROUP_FORKER_H

#include "pool/worker.h"

#include <lfx/group.h>

/*
 * The children that a worker holds before it runs further ones in place: 96 KiB, and more than a
 * recursion a thousand calls deep usually has waiting. A power of two. Set it with -D.
 */
#ifndef LFX_HELD_CHILDREN
#define LFX_HELD_CHILDREN 4096
#endif

typedef struct lfx_child {
    lfx_child_fn fn;
    void *arg;
    lfx_group *group;
} lfx_child;

/* A ring of slots with this as its head. */
typedef struct lfx_slot_list {
    struct lfx_slot_list *older, *newer;
} lfx_slot_list;

/* The pool keeps it until it is destroyed, since items and wakers may outlast its thread. */
struct lfx_forker {
    /* Only its thread uses these. */
    lfx_pool *pool;
    lfx_child *held;
    uint64_t mask, bottom, top;
    lfx_group *current;         /* of the child that is running; NULL in a plain task */
    _Atomic uint64_t completed; /* tasks run outside the worker's loop; statistics read it */
    bool hooked;                /* the pool has a hook to call around each child */
    bool short_of_offers;       /* the next child may be one to offer */
    bool refused;               /* the last offer failed, so the next waits for a sign of demand */
    bool offering;              /* a thread factory that uses groups must leave the slots alone */
    unsigned runners;           /* calls on the stack that will finish what a task leaves held */
    lfx_worker *worker;         /* NULL for any other thread */
    uintptr_t help_limit;       /* it takes other tasks only while its stack is above this */

    lfx_slot_list live;  /* offered, and not known to be taken */
    lfx_slot_list stale; /* taken back, with their items still in the queue */
    lfx_slot_list spare;
    struct lfx_slot_block *blocks;
    size_t slots;
    lfx_slot_list dropping; /* to be taken back and dropped */

    lfx_forker *next_of_pool; /* constant once the pool lists it */
    lfx_forker *next_unused;  /* guarded by the pool's lock */

    /* Other threads write these. */
    alignas(LFX_LINE) struct lfx_slot *_Atomic returned; /* slots whose items were polled */
    uintptr_t permit; /* the pool's address while lfx_fork_join may call children; see there */
    lfx_parker parker;
    lfx_receiver receiver;
    lfx_item delivered;
};

/* Finds this thread's forker, or gives it one. */
lfx_status lfx_forker_find(lfx_pool *pool, lfx_caller **caller, lfx_forker **forker);

/* This thread is no longer a worker. */
void lfx_forget_own_forker(void);

/* Its thread is leaving the pool. Accepts NULL. */
void lfx_forker_release(lfx_forker *forker);

/* No thread is left in the pool. */
void lfx_forkers_destroy(lfx_pool *pool);

/* Children start extra workers only up to this, or a cached pool would get a thread for each. */
static inline int lfx_most_workers_for_children(lfx_pool *pool)
{
    int most = atomic_load(&pool->max_workers), cpus = lfx_placement_cpus(pool->placement);
    return most < cpus ? most : cpus;
}

uint64_t lfx_forkers_completed(lfx_pool *pool);

/* Makes every group and every fork look at the pool, and at the groups around it, again. */
void lfx_groups_recheck(lfx_pool *pool);

#define LFX_NO_PERMIT ((uintptr_t)1) /* no pool's address, and not NULL either */
extern const uintptr_t lfx_no_permit;

/* Relaxed: the permit carries no data. */
static LFX_INLINE void lfx_revoke_permit(lfx_forker *forker)
{
    __atomic_store_n(&forker->permit, LFX_NO_PERMIT, __ATOMIC_RELAXED);
}

/* From another thread, after a seq_cst write that the forker should see. Pairs with renew_permit.
 */
static inline void lfx_rouse_forker(lfx_forker *forker)
{
    if (__atomic_load_n(&forker->permit, __ATOMIC_SEQ_CST) != LFX_NO_PERMIT)
        lfx_revoke_permit(forker);
}

/* `capacity` is a power of two, and no less than what is held. False without memory. */
bool lfx_forker_resize(lfx_forker *forker, uint64_t capacity);

/* A burst made the stack grow, and it is empty again. */
static LFX_INLINE bool lfx_forker_can_trim(const lfx_forker *forker)
{
    return forker->mask >= LFX_HELD_CHILDREN && forker->bottom == forker->top;
}

static inline void lfx_forker_trim(lfx_forker *forker)
{
    if (lfx_forker_can_trim(forker))
        lfx_forker_resize(forker, LFX_HELD_CHILDREN);
}

static LFX_INLINE lfx_child *lfx_held_at(const lfx_forker *forker, uint64_t position)
{
    return &forker->held[position & forker->mask];
}

/* Removes the newest held child. A permit was granted for a reserve that may have been this one. */
static LFX_INLINE void lfx_pop_held(lfx_forker *forker)
{
    lfx_revoke_permit(forker);
    forker->top--;
}

static LFX_INLINE bool lfx_forker_is_full(const lfx_forker *forker)
{
    return forker->top - forker->bottom > forker->mask;
}

/* Release pairs with lfx_forkers_completed: whoever sees a task counted also sees what it did. */
static LFX_INLINE void lfx_forker_count_task(lfx_forker *forker)
{
    atomic_store_explicit(&forker->completed, LFX_RELAXED(&forker->completed) + 1,
                          memory_order_release);
}

#endif
