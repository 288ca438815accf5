/* What lfx knows about the current thread, and about each thread that submits to a pool. */
#ifndef LFX_CALLER_H
#define LFX_CALLER_H

#include "pool/tracing.h"
#include "sync/parker.h"

/* Calls that a closed gate has kept from a lease. */
typedef struct lfx_gated_calls {
    unsigned calls;
    int64_t since;
} lfx_gated_calls;

/* One thread's record for one pool. It lasts until the thread ends or the pool is destroyed. */
struct lfx_caller {
    lfx_pool *_Atomic pool; /* NULL once the pool is gone */
    lfx_leases *leases;     /* its handle's, or empty ones; see leasing.h */
    lfx_port port;
    _Atomic unsigned depth; /* submissions in progress; only its own thread writes it */
    uint64_t run_length;    /* tasks queued since the queue was last full */
    lfx_share share;        /* and those before that, while other submitters were blocked */
    int64_t barging_ends;   /* until then it need not get in line behind blocked submitters */
    lfx_pacer pacer;
    lfx_forker *forker;             /* NULL until it takes part in a group */
    struct lfx_caller_table *table; /* its thread's */
    uint32_t pool_hash;
    lfx_caller *next_in_bucket;
    lfx_caller *next_of_pool, **link_of_pool; /* once detached, `next_of_pool` is the table's */
    lfx_tracer tracer;
    lfx_gated_calls gated_offers, gated_polls;
};

/* A call in progress that is not a submission. */
typedef struct lfx_pool_call {
    lfx_pool *pool;
    struct lfx_pool_call *outer;
} lfx_pool_call;

typedef struct lfx_thread {
    lfx_caller *recent;                 /* the record that it used last */
    lfx_leases *recent_leases;          /* its leases, one load nearer; none if its pool detours */
    struct lfx_caller_table *callers;   /* one for each pool that it has submitted to */
    lfx_worker *worker;                 /* NULL unless this thread is one */
    lfx_forker *forker;                 /* that worker's, if it has one */
    lfx_pool_call *pool_calls;          /* innermost first */
    struct lfx_running_future *futures; /* innermost first */
    lfx_place *place;                   /* set while it is in a line of blocked submitters */
    lfx_parker parker;                  /* a worker uses its own instead */
} lfx_thread;

extern _Thread_local lfx_thread lfx_self __attribute__((visibility("hidden")));

/* `caller` must already be zeroed. */
lfx_status lfx_caller_init(lfx_caller *caller, lfx_pool *pool);

/* This thread's record, or NULL. */
lfx_caller *lfx_caller_existing(const lfx_pool *pool);

/* Finds or makes this thread's record. */
lfx_status lfx_caller_find(lfx_pool *pool, lfx_caller **caller);

void lfx_caller_make_recent(const lfx_pool *pool, lfx_caller *caller);

/* This thread's record if `pool` is the last that it used, else NULL. `pool` is not NULL. */
static LFX_INLINE lfx_caller *lfx_caller_recent(const lfx_pool *pool)
{
    lfx_caller *caller = lfx_self.recent;
    /*
     * Relaxed: if a new pool has a destroyed one's address, the destroy cleared this field before
     * the new pool was made and passed to us, so the old record cannot match.
     */
    return caller && atomic_load_explicit(&caller->pool, memory_order_relaxed) == pool ? caller
                                                                                       : NULL;
}

static LFX_INLINE lfx_caller *lfx_caller_enter(lfx_caller *caller)
{
    /* Relaxed: a destroyer must know that this call has begun, and so has synchronized with us. */
    unsigned depth = atomic_load_explicit(&caller->depth, memory_order_relaxed);
    atomic_store_explicit(&caller->depth, depth + 1, memory_order_relaxed);
    return caller;
}

static LFX_INLINE void lfx_caller_leave(lfx_caller *const *caller)
{
    /* Release pairs with the load in lfx_callers_detach_all: we are done with the pool. */
    unsigned depth = atomic_load_explicit(&(*caller)->depth, memory_order_relaxed);
    atomic_store_explicit(&(*caller)->depth, depth - 1, memory_order_release);
}

/* Gives the wait strategy its chance to delay the first poll, or offer, of a wait. */
static inline void lfx_caller_delay(const lfx_caller *caller, lfx_pacer *pacer,
                                    lfx_wait_start start)
{
    start.size = caller->port.calls->size;
    start.queue = caller->port.queue;
    start.thread = caller->port.thread;
    lfx_track *track = LFX_TRACED(caller->tracer.track) ? caller->tracer.track : NULL;
    /* The wait has just begun. Taking it for a pause until we know better saves a clock reading. */
    if (track)
        lfx_track_relabel(track, LFX_IS_PAUSING);
    bool paused = lfx_pacer_delay(pacer, &start);
    if (track && paused)
        lfx_track_enter(track, LFX_IS_SPINNING);
    else if (track)
        lfx_track_relabel(track, LFX_IS_SPINNING);
}

void lfx_pool_call_begin(lfx_pool_call *call, lfx_pool *pool);
void lfx_pool_call_end(lfx_pool_call *call);

/* Both keep lfx_pool_destroy waiting until the scope ends, also if it ends by pthread_exit. */
#define LFX_SUBMITTING(caller)                                                                     \
    __attribute__((cleanup(lfx_caller_leave), unused)) lfx_caller *const submitting =              \
        lfx_caller_enter(caller)
#define LFX_CALLING(pool)                                                                          \
    __attribute__((cleanup(lfx_pool_call_end))) lfx_pool_call pool_call;                           \
    lfx_pool_call_begin(&pool_call, pool)

/* True in the pool's workers, and in callbacks made from a call to it. */
bool lfx_inside(const lfx_pool *pool);

/* Waits until no call is inside the pool, then detaches every submitter from it. */
void lfx_callers_detach_all(lfx_pool *pool);

#endif
