/* What lfx's own users of groups need beside <lfx/group.h>. */
#ifndef LFX_GROUP_GROUP_H
#define LFX_GROUP_GROUP_H

#include "pool/group/forker.h"

/* lfx_group_run that waits for room only until `deadline`. */
lfx_status lfx_group_run_by(lfx_group *group, lfx_child_fn fn, void *arg, int64_t deadline);

/* For an owner that is one of the pool's workers, with its forker: runs a new child at once. */
void lfx_group_run_here(lfx_forker *forker, lfx_group *group, lfx_child_fn fn, void *arg);

/* lfx_group_wait that gives up at `deadline`. Unless that is LFX_NEVER, it takes no other tasks. */
lfx_status lfx_group_wait_by(lfx_group *group, int64_t deadline);

/* Fails the group and waits for it, because its owner's stack is being unwound. */
void lfx_group_abandon(lfx_group *group);

static LFX_INLINE void lfx_group_abandon_unless_null(lfx_group *const *group)
{
    if (LFX_UNLIKELY(*group))
        lfx_group_abandon(*group);
}

/* Declares `unwinding`: set it to NULL before leaving its scope in the usual way. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration */
#define LFX_ABANDON_ON_UNWIND(group)                                                               \
    __attribute__((cleanup(lfx_group_abandon_unless_null))) lfx_group *unwinding = (group)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
