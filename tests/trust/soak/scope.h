/* One call that waits for children, and its page of the ledger. Both are on its caller's stack. */
#ifndef TRUST_SOAK_SCOPE_H
#define TRUST_SOAK_SCOPE_H

#include "round.h"

#include <lfx/group.h>

enum { MOST_CHILDREN = 12 };

typedef enum shape { GROUP, FORK_JOIN, LOOP, INVOKE_ALL, INVOKE_ANY } shape;

/* Of a loop, it is one index. */
typedef struct child {
    entry line; /* first, for the pool's callbacks */
    struct scope *of;
    uint64_t random;
    uint64_t heard_when_added; /* see `cancelled_at` */
    int error;                 /* plain: what it returns */
} child;

typedef struct scope {
    entry line; /* first: callbacks see it as a loop's argument */
    struct scope *outer;
    shape shape;
    bool on_worker;
    int depth;
    size_t grain;
    lfx_group group;
    lfx_future *futures[MOST_CHILDREN];
    child children[MOST_CHILDREN];
    atomic_int count;              /* of children; siblings may take it past the most */
    atomic_bool doomed;            /* something has begun to cancel or fail it */
    _Atomic uint64_t cancelled_at; /* the number, in the round, of a cancellation that returned */
} scope;

static inline int count_children(scope *of)
{
    int count = atomic_load_explicit(&of->count, memory_order_relaxed);
    return count < MOST_CHILDREN ? count : MOST_CHILDREN;
}

/* scope_audit.c */
/* Makes all cancellations so far happen before this thread's next call. Returns their number. */
uint64_t hear_of_cancellations(soak_round *round);
uint64_t cancellations_heard(void);
void cancel_scope(scope *cancelled);
void doom(scope *doomed);
void check_start(child *starting, uint64_t heard);
/* Once the wait has returned or been unwound. */
void audit_fates(scope *ended);
void audit_status(scope *ended, lfx_status status, int error);

#endif
