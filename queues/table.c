/* The table that names the built-in queues. */
#include "builtin.h"

#include <lfx/catalog.h>

#include <string.h>

/* clang-format off */
static const lfx_queue *const table[] = {
    &lfx_default_queue,
    &lfx_leased_queue,
    &lfx_segmented_queue,
    &lfx_linked_queue,
    &lfx_ring_queue,
    &lfx_ring_fair_queue,
#ifdef LFX_HAVE_CK
    &lfx_ck_queue,
    &lfx_ck_yield_queue,
#endif
    &lfx_vyukov_queue,
    &lfx_scq_queue,
    &lfx_wcq_queue,
    &lfx_lprq_queue,
    &lfx_lcrq_queue,
    &lfx_rcu_queue,
    &lfx_steal_queue,
    &lfx_deque_queue,
    &lfx_handoff_queue,
    &lfx_handoff_fair_queue,
    &lfx_priority_queue,
    &lfx_delay_queue,
    &lfx_multiqueue_queue,
};
/* clang-format on */

const lfx_queue *lfx_queue_at(size_t index)
{
    return index < sizeof table / sizeof table[0] ? table[index] : NULL;
}

const lfx_queue *lfx_queue_find(const char *name)
{
    for (size_t index = 0; name && lfx_queue_at(index); index++)
        if (strcmp(table[index]->name, name) == 0)
            return table[index];
    return NULL;
}
