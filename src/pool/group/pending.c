#include "pool/group/pending.h"

#include "pool/group/state.h"
#include "sync/point.h"

/* True if a child is pending. seq_cst pairs with lfx_group_end_child and lfx_group_fail. */
static bool announce_sleep(lfx_group *group, uint64_t where)
{
    LFX_POINT("group.sleeping");
    return __atomic_fetch_or(&group->pending, where, __ATOMIC_SEQ_CST) >= LFX_ONE_CHILD;
}

/* Relaxed: a flag that is seen late costs a wake, and loses none. */
static void end_sleep(lfx_group *group, uint64_t where)
{
    if (__atomic_load_n(&group->pending, __ATOMIC_RELAXED) & where)
        __atomic_fetch_and(&group->pending, ~where, __ATOMIC_RELAXED);
}

static void park(lfx_forker *forker, lfx_pacer *pacer, uint32_t seen, int64_t deadline)
{
    lfx_pacer_before_sleep(pacer);
    if (forker->worker)
        lfx_eventcount_count(&forker->pool->idle.parks);
    lfx_parker_park(&forker->parker, seen, deadline);
    lfx_pacer_after_sleep(pacer, -1);
}

bool lfx_await_pending(lfx_forker *forker, lfx_pacer *pacer, lfx_group *group, int64_t deadline,
                       bool or_outcome)
{
    bool ended;
    lfx_pacer_begin(pacer);
    for (;;) {
        uint32_t seen = lfx_parker_read(&forker->parker);
        ended = !lfx_group_has_pending(group) || (or_outcome && lfx_group_outcome(group));
        if (ended || pacer->now >= deadline)
            break;
        if (!lfx_pacer_spin(pacer) && announce_sleep(group, LFX_OWNER_ON_PARKER) &&
            !(or_outcome && lfx_group_outcome(group)))
            park(forker, pacer, seen, deadline);
    }
    end_sleep(group, LFX_OWNER_ON_PARKER);
    return ended;
}

static bool await_on_queue(lfx_forker *forker, lfx_group *group, lfx_item *item)
{
    lfx_worker *worker = forker->worker;
    lfx_pool *pool = forker->pool;
    lfx_waiter waiter;
    lfx_waiter_begin(&waiter, &pool->idle, &worker->pacer);
    waiter.entry.tag = lfx_forker_tag(forker);
    bool found = false;
    while (lfx_group_has_pending(group)) {
        found = !lfx_has_reached(atomic_load(&pool->word), LFX_STOP) &&
                lfx_port_poll(&worker->caller.port, item);
        if (found)
            break;
        lfx_count_as_idle(worker);
        if (lfx_waiter_is_prepared(&waiter)) {
            if (!announce_sleep(group, LFX_OWNER_ON_IDLE))
                break;
            lfx_eventcount_notify(&pool->room); /* a submitter may sleep on an early "full" */
        }
        lfx_waiter_step(&waiter, LFX_NEVER, lfx_next_due(worker));
    }
    lfx_count_as_busy(worker);
    end_sleep(group, LFX_OWNER_ON_IDLE);
    lfx_waiter_end(&waiter);
    /* Even without an item: an offer may have left its wake-up to this search. */
    lfx_after_poll(pool, worker);
    return found;
}

static void deliver(lfx_receiver *receiver, lfx_item item)
{
    lfx_forker *forker = (lfx_forker *)((char *)receiver - offsetof(lfx_forker, receiver));
    forker->delivered = item;
    lfx_parker_deliver(&forker->parker);
}

static bool await_on_handoff(lfx_forker *forker, lfx_group *group, lfx_item *item)
{
    lfx_worker *worker = forker->worker;
    const lfx_port *port = &worker->caller.port;
    forker->receiver.deliver = deliver;
    lfx_enlist(worker, &forker->receiver);
    lfx_pacer_begin(&worker->pacer);
    uint32_t seen;
    while (!lfx_parker_delivered(seen = lfx_parker_read(&forker->parker)) &&
           lfx_group_has_pending(group)) {
        lfx_count_as_idle(worker);
        if (!lfx_pacer_spin(&worker->pacer) && announce_sleep(group, LFX_OWNER_ON_PARKER))
            park(forker, &worker->pacer, seen, LFX_NEVER);
    }
    lfx_count_as_busy(worker);
    end_sleep(group, LFX_OWNER_ON_PARKER);
    if (!lfx_parker_delivered(seen) &&
        port->calls->withdraw(port->queue, port->thread, &forker->receiver))
        return false;
    lfx_parker_await_delivery(&forker->parker);
    *item = forker->delivered;
    return true;
}

bool lfx_await_pending_or_task(lfx_forker *forker, lfx_group *group, lfx_item *item)
{
    return forker->pool->order == LFX_ORDER_HANDOFF ? await_on_handoff(forker, group, item)
                                                    : await_on_queue(forker, group, item);
}
