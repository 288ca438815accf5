/* A child's fate: it runs, between the pool's hooks, or it is dropped. */
#ifndef LFX_GROUP_CHILD_H
#define LFX_GROUP_CHILD_H

#include "pool/group/forker.h"

/* The functions of lfx's own children, which callbacks must see as what the user gave. */
int lfx_run_range(void *range);
lfx_task lfx_range_as_task(void *range);
int lfx_run_call(void *future);

lfx_task lfx_child_as_task(lfx_child child);

/* Runs it here, or drops it if its group is cancelled. Ends its count if it is `counted`. */
void lfx_run_child(lfx_forker *forker, lfx_child child, bool counted);

/* Drops a child that is counted. Its group then counts as cancelled. */
void lfx_drop_child(lfx_child child);

/*
 * Runs the newest child at or above `floor`, if there is one that this worker can reach. With a
 * `group`, it must be that one's, and so on top of the stack or offered.
 */
bool lfx_run_newest(lfx_forker *forker, uint64_t floor, const lfx_group *group);

/* Runs an item that a waiting worker has taken, and then the children that it leaves. */
void lfx_run_helped(lfx_forker *forker, lfx_item item);

#endif
