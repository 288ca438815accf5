/* An owner whose children are all on other threads: it spins or sleeps, as the strategy says. */
#ifndef LFX_GROUP_PENDING_H
#define LFX_GROUP_PENDING_H

#include "pool/group/forker.h"

/* Until no child is pending or, if `or_outcome`, the group has one. False if the time ran out. */
bool lfx_await_pending(lfx_forker *forker, lfx_pacer *pacer, lfx_group *group, int64_t deadline,
                       bool or_outcome);

/* For a worker, which counts as idle meanwhile. True if it has taken an item, which it must run. */
bool lfx_await_pending_or_task(lfx_forker *forker, lfx_group *group, lfx_item *item);

#endif
