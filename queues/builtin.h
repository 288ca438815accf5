/* The built-in queues, each defined in the file of its name. */
#ifndef LFX_QUEUES_BUILTIN_H
#define LFX_QUEUES_BUILTIN_H

#include <lfx/queue.h>

extern const lfx_queue lfx_default_queue, lfx_leased_queue, lfx_segmented_queue;
extern const lfx_queue lfx_linked_queue;
extern const lfx_queue lfx_ring_queue, lfx_ring_fair_queue;
extern const lfx_queue lfx_ck_queue, lfx_ck_yield_queue;
extern const lfx_queue lfx_handoff_queue, lfx_handoff_fair_queue;
extern const lfx_queue lfx_priority_queue, lfx_delay_queue;
extern const lfx_queue lfx_multiqueue_queue;
extern const lfx_queue lfx_rcu_queue;
extern const lfx_queue lfx_vyukov_queue;
extern const lfx_queue lfx_scq_queue;
extern const lfx_queue lfx_lcrq_queue;
extern const lfx_queue lfx_wcq_queue;
extern const lfx_queue lfx_lprq_queue;
extern const lfx_queue lfx_steal_queue;
extern const lfx_queue lfx_deque_queue;

#endif
