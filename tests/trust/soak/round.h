/* One round of the soak: a random pool, used at random, then destroyed and audited. */
#ifndef TRUST_SOAK_ROUND_H
#define TRUST_SOAK_ROUND_H

#include "../support.h"

enum { MOST_SUBMITTERS = 10 };

typedef enum action { NOTHING, WORKS, SLEEPS, SPAWNS, FAILS, DIES, SHUTS_DOWN, FORKS } action;

/* One task's line in the ledger. */
typedef struct entry {
    struct soak_round *round;
    action action;
    struct entry *child; /* what it submits, if it SPAWNS */
    int64_t key;
    int submitter;

    /* Plain, so that ThreadSanitizer checks that the pool orders them. */
    bool prepared; /* by the submitter, for whoever receives the task */
    bool answered; /* by the task, for whoever gets its future */
    bool accepted; /* by the submitter, for the audit */
    bool cancelled;
    lfx_future *future;

    atomic_int runs, drops, returns;
} entry;

/* How a round ends. Only a calm one would notice a lost wake-up, since shutdown wakes everyone. */
typedef enum ending { CALM, SHUTDOWN, SHUTDOWN_NOW, BOTH_SHUTDOWNS, DESTROY, ENDINGS } ending;

typedef struct soak_round {
    uint64_t seed;
    lfx_pool_config config;
    lfx_queue without_size; /* the configuration's queue, in some rounds */
    char options[320];
    ending ending;
    int submitters;
    int tasks_each;
    bool resizes;         /* a thread changes the settings meanwhile */
    bool injects_faults;  /* allocations and thread creations fail */
    bool kills_workers;   /* some tasks end their worker */
    bool forks;           /* tasks and submitters run groups */
    bool troubles_groups; /* some children fail or cancel */
    bool in_order;        /* one worker on a FIFO: each submitter's tasks must start in order */

    lfx_pool *pool;
    entry *ledger; /* the submitters' entries, then one for the child of each */
    size_t entries;
    entry *last_started[MOST_SUBMITTERS];
    atomic_int submitted, submitters_done;
    atomic_int hooks_before, hooks_after, shutdown_hooks, termination_hooks, deaths;
    atomic_int children_ran, children_left_out;
    atomic_bool shutdown_began, stop_began;
    _Atomic uint64_t cancellations; /* of groups, and by lfx_shutdown_now, that have returned */
    _Atomic uint64_t stopped_at;    /* which of those was lfx_shutdown_now's, or 0 */
} soak_round;

typedef struct totals {
    uint64_t rounds, ran, dropped, returned, refused, cancelled, deaths, children_ran,
        children_left_out, leases, revocations, spoiled_slots;
} totals;

/* plan.c. Everything that the seed decides before the round starts. `queue` may be NULL. */
void plan_round(soak_round *round, uint64_t seed, const lfx_queue *queue);
lfx_policy random_policy(uint64_t *random);

/* tasks.c. */
extern _Thread_local bool on_worker, dying;
/* Returns only on a thread that is no worker. */
void end_this_worker(soak_round *round);
void install_callbacks(lfx_pool_config *config);
void receive_returned(lfx_task task, void *context);
void submit_share(soak_round *round, int submitter);
int fates_of(entry *task);

/* scope.c. A random group, loop or invocation, with others nested in it. */
void run_scope(soak_round *round, uint64_t seed);

/* scope_audit.c. Call it once the cancellation has returned. */
void record_cancellation(soak_round *round, _Atomic uint64_t *number);

/* round.c. Aborts, naming the round, if anything is wrong. */
void run_round(uint64_t seed, const lfx_queue *queue, totals *sum);

#endif
