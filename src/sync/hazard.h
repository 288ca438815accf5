/*
 * Hazard pointers (Michael, 2004), here called guards, with immediate reclamation: a retired node
 * that is still guarded is handed to that guard, whose owner retires it again when it next changes
 * the guard. The idea is from "pass the pointer" (Correia, Ramalhete and Felber, PPoPP 2021).
 *
 * Retiring reads every hazard pointer, so only the first `private_threads` threads get their own.
 * The guard of a later thread is a count in the node. It borrows a hazard pointer just for long
 * enough to raise that count, and so costs the others nothing while it is idle or once it has gone.
 * There are as many to lend as have ever been borrowed at one moment.
 *
 * Guarding and retiring are lock-free apart from malloc: a borrower that finds none to lend
 * allocates one, and if memory is out waits for one. A stalled or idle thread keeps at most two
 * nodes alive for each of its guards, so a guard may stay set between operations.
 */
#ifndef LFX_SYNC_HAZARD_H
#define LFX_SYNC_HAZARD_H

#include "sync/cpu.h"

#include <stdalign.h>
#include <stdbool.h>

#define LFX_GUARDS_PER_THREAD 3

/* The first field of every node. It starts zeroed, and a reclaimed node has it zeroed again. */
typedef struct lfx_guarded {
    _Atomic int counted_guards; /* less one, once it is retired and no hazard pointer holds it */
} lfx_guarded;

typedef struct lfx_guard {
    void *_Atomic guarded;
    void *_Atomic handed_over;
    bool is_counted;
} lfx_guard;

typedef struct lfx_guard_set {
    alignas(LFX_LINE) lfx_guard guards[LFX_GUARDS_PER_THREAD];
    struct lfx_guard_set *next;
    atomic_bool in_use;
} lfx_guard_set;

/* Zero it, then set the first two fields. */
typedef struct lfx_hazards {
    /* Receives each retired node once nothing guards it. */
    void (*reclaim)(struct lfx_hazards *hazards, void *node);
    unsigned private_threads;
    unsigned private_sets;
    lfx_guard_set *_Atomic owned, *_Atomic lent; /* two lists, which only grow */
} lfx_hazards;

/* Joining and leaving must not overlap each other. Joining returns NULL if memory is out. */
lfx_guard_set *lfx_hazards_join(lfx_hazards *hazards);
void lfx_hazards_leave(lfx_hazards *hazards, lfx_guard_set *set);

/* Reclaims what is left. Every thread has left. */
void lfx_hazards_destroy(lfx_hazards *hazards);

/* Returns the node that `source` pointed at during the call, safe until `guard` is next used. */
void *lfx_hazards_guard(lfx_hazards *hazards, lfx_guard *guard, void *_Atomic *source);
void lfx_hazards_release(lfx_hazards *hazards, lfx_guard *guard);

/* The caller has removed `node` from every source, by a seq_cst operation. */
void lfx_hazards_retire(lfx_hazards *hazards, void *node);

#endif
