/*
 * The pool's own data, and the calls that its parts make to each other.
 *
 * Atomics in the pool are seq_cst unless a comment says otherwise. In each race here both sides
 * store and then load what the other stores (an offer against the last worker leaving, a setting or
 * the seal against a worker going to sleep), and with a weaker order each could miss the other. The
 * task path only loads them, which on x86-64 and Armv8 costs what an acquire load does.
 */
#ifndef LFX_CORE_H
#define LFX_CORE_H

#include "base/ids.h"
#include "place/placement.h"
#include "place/traits.h"
#include "pool/state.h"
#include "sync/turnstile.h"
#include "wait/waiter.h"

#include <lfx/channel.h>

typedef struct lfx_caller lfx_caller;
typedef struct lfx_forker lfx_forker;
typedef struct lfx_worker lfx_worker;

struct lfx_pool {
    /* Read for every task and rarely written. Settings change under `lock`. */
    _Atomic uint32_t word; /* the state word; see state.h */
    _Atomic int core_workers;
    _Atomic int max_workers;
    _Atomic bool core_timeout;
    _Atomic int64_t keep_alive_ns;
    _Atomic lfx_policy policy;
    _Atomic bool closing;    /* a shutdown has begun, so `idle.gate` may not open again */
    _Atomic bool sealed;     /* a grace period has passed since shutdown: no offer will follow */
    _Atomic bool destroying; /* tasks that are not yet due no longer keep workers alive */
    bool fence_after_offer;
    bool fence_after_poll;
    bool keyed;
    bool detours; /* it is keyed or has a timeline, so a submit is more than a plain offer */
    lfx_order order;

    /* Constant. The settings above replace their fields in `config`, and its strings are gone. */
    lfx_pool_config config;
    char name[16];
    lfx_channel *channel;
    int worker_ports_limit; /* the queue has room for these, `config.max_submitters` and `port` */
    lfx_placement *placement;
    lfx_pacing *pacing;
    pid_t creator; /* not a pthread_t, which the next thread gets as soon as this one has ended */
    lfx_traits traits; /* its creator's, with `config.nice` added; `lock` guards the signal mask */

    lfx_eventcount idle;                     /* workers that wait for a task */
    lfx_eventcount room;                     /* the first of the submitters that wait for room */
    alignas(LFX_LINE) lfx_turnstile blocked; /* all of those */

    alignas(LFX_LINE) _Atomic uint64_t rejected;
    _Atomic unsigned evictions; /* tasks that LFX_DISCARD_OLDEST has taken and not yet dropped */
    _Atomic unsigned calls_in_progress; /* calls inside the pool, other than submissions */
    /* The futex word of await and destroy. It changes whenever either may be able to go on. */
    _Atomic uint32_t termination_epoch;
    _Atomic unsigned factory_traits; /* a bit for each that the thread factory is known to set */
    _Atomic int worker_ports;        /* those of workers that are starting or leaving too */
    lfx_caller *callers;             /* guarded by the registry lock in caller.c */
    size_t submitters;               /* its length */

    pthread_mutex_t lock; /* guards all below; never held across a callback or a grace period */
    lfx_port port;        /* for threads that have none of their own */
    lfx_worker *workers;
    _Atomic int listed; /* the length of `workers`; blocked submitters read it unlocked */
    int leaving;        /* listed, but no longer in the state word's count */
    int largest;
    lfx_id_allocator worker_ids;
    int threads;        /* started and not yet done with the pool */
    lfx_worker *ended;  /* the last of those to finish; the next one, or destroy, joins it */
    int shutdowns;      /* shutdown calls in progress */
    bool draining;      /* one of those will empty the queue, so the others leave it alone */
    uint64_t completed; /* by workers that have left */
    uint64_t threads_started;
    uint64_t start_failures;
    lfx_status last_start_failure;
    uint64_t trait_failures;
    const char *last_trait_failure;
    lfx_forker *_Atomic forkers;   /* it only grows, and is read unlocked */
    lfx_forker *unused_forkers[2]; /* by whether a worker had it: others may have many more slots */

    /* Read at each fork and join of a group. */
    alignas(LFX_LINE) _Atomic uint64_t cancel_epoch; /* see group/state.c; never 0 */
    _Atomic unsigned idle_workers; /* the event count leaves out some that spin, and a handoff's */
    _Atomic bool has_groups;       /* until then, nobody pays for counting those */
};

/* config.c. Copies `given` to full size, checks it, and makes the three things that it names. */
lfx_status lfx_config_apply(const lfx_pool_config *given, lfx_pool_config *config,
                            lfx_channel **channel, lfx_placement **placement, lfx_pacing **pacing,
                            lfx_message *message);
lfx_status lfx_check_sizes(int core, int max, int64_t keep_alive_ns, bool core_timeout,
                           lfx_message *message);

/* execute.c. Submits without the policy: LFX_FULL if saturated, LFX_REJECTED if shut down. */
lfx_status lfx_admit(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key);
/* The same, but it starts an extra worker only while there are fewer than `most_workers`. */
lfx_status lfx_admit_within(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key,
                            int most_workers);

/* blocking.c. Repeats lfx_admit until it succeeds, the pool shuts down or `deadline` passes. */
lfx_status lfx_admit_by(lfx_pool *pool, lfx_caller *caller, lfx_item item, int64_t key,
                        int64_t deadline);
/* If this thread is in line, it passes its turn on, and waits for room from now on without one. */
void lfx_step_out_of_line(lfx_pool *pool);

/* shutdown.c. Call after anything that may have been the last obstacle to termination. */
void lfx_try_terminate(lfx_pool *pool);
/* Makes lfx_await_termination and lfx_pool_destroy check the pool again. */
void lfx_wake_termination_waiters(lfx_pool *pool);
/* Makes every worker and blocked submitter read the state and the settings again. */
void lfx_wake_everyone(lfx_pool *pool);

/* Call under `lock`, after changing the list of workers or lowering their count. */
static inline void lfx_check_worker_counts(lfx_pool *pool)
{
    LFX_INVARIANT(pool->leaving >= 0 && pool->leaving <= LFX_RELAXED(&pool->listed));
    LFX_INVARIANT((pool->workers == NULL) == (LFX_RELAXED(&pool->listed) == 0));
    /* The word's count also has the workers that are being started. */
    LFX_INVARIANT(LFX_RELAXED(&pool->listed) - pool->leaving <=
                  lfx_workers_in(LFX_RELAXED(&pool->word)));
}

/* Lowers the count whatever the word is. `lock` is held. */
static inline void lfx_decrement_workers(lfx_pool *pool)
{
    uint32_t before = atomic_fetch_sub(&pool->word, LFX_ONE_WORKER);
    LFX_INVARIANT(lfx_workers_in(before) > 0 && !lfx_has_reached(before, LFX_TIDYING));
}

/* True if the queue holds a task that could start now. */
static inline bool lfx_work_is_due(lfx_pool *pool, const lfx_port *port)
{
    return pool->order == LFX_ORDER_DELAY
               ? port->calls->next_due(port->queue, port->thread) <= lfx_now_ns()
               : lfx_port_size(port) > 0;
}

/* True if the queue holds a task that a worker should stay for. */
static inline bool lfx_work_remains(lfx_pool *pool, const lfx_port *port)
{
    return atomic_load(&pool->destroying) ? lfx_work_is_due(pool, port) : lfx_port_size(port) > 0;
}

#endif
