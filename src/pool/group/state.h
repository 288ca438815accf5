/*
 * A group's fields. They are plain in the public struct, which C++ includes too.
 *
 *   owner     set by the first child's lfx_group_run, like `parent` and `base`
 *   parent    the group of the child that made this one
 *   base      the owner's stack has no child of this group below this position
 *   outcome   0, or the first failure: a status, with an error code in the upper half
 *   checked   the pool's `cancel_epoch` when neither it nor an ancestor had an outcome
 *   pending   the children that are offered or on another thread, and how the owner sleeps
 *
 * Those that the owner holds are not counted: its wait finds them on its stack.
 */
#ifndef LFX_GROUP_STATE_H
#define LFX_GROUP_STATE_H

#include "pool/group/forker.h"

enum { LFX_OWNER_ON_PARKER = 1, LFX_OWNER_ON_IDLE = 2, LFX_ONE_CHILD = 4 }; /* in `pending` */

/* In `flags`: the children's arguments are parts of the owner's data, and not for `on_drop`. */
enum { LFX_GROUP_LENDS_ARGUMENTS = 1 };

#define LFX_NO_BASE UINT64_MAX /* the owner is no worker, and so holds nothing */

/* seq_cst, so that the owner sees a cancellation or the canceller sees it asleep. */
static LFX_INLINE uint64_t lfx_group_outcome(const lfx_group *group)
{
    return __atomic_load_n(&group->outcome, __ATOMIC_SEQ_CST);
}

static inline lfx_status lfx_group_status(const lfx_group *group)
{
    return (lfx_status)(uint32_t)lfx_group_outcome(group);
}

/* Acquire pairs with lfx_group_end_child: the owner sees what its children did. */
static LFX_INLINE bool lfx_group_has_pending(const lfx_group *group)
{
    return __atomic_load_n(&group->pending, __ATOMIC_ACQUIRE) >= LFX_ONE_CHILD;
}

/*
 * True if nothing in the pool was cancelled since this group was last found to be sound. Relaxed: a
 * cancellation that happened before this has changed the epoch for us to see.
 */
static LFX_INLINE bool lfx_group_is_checked(const lfx_pool *pool, const lfx_group *group)
{
    return __atomic_load_n(&group->checked, __ATOMIC_RELAXED) == LFX_RELAXED(&pool->cancel_epoch);
}

/* Relaxed: the owner, or a child that is itself counted, adds it, so the count is not yet final. */
static inline void lfx_group_count_child(lfx_group *group)
{
    __atomic_fetch_add(&group->pending, LFX_ONE_CHILD, __ATOMIC_RELAXED);
}

/* Undoes that, and wakes the owner for the last. The group may be gone when it returns. */
void lfx_group_end_child(lfx_group *group);

/* Cancels the group, with this as its outcome unless it has one. Returns `status`. */
lfx_status lfx_group_fail(lfx_group *group, lfx_status status, int error);

/* One bit of a futex tag, so that a finished group wakes few sleepers beside its owner. */
static inline uint32_t lfx_forker_tag(const lfx_forker *forker)
{
    return lfx_eventcount_tag((uintptr_t)forker / LFX_LINE);
}

#endif
