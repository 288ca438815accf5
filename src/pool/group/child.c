#include "pool/group/child.h"

#include "pool/group/offers.h"
#include "pool/group/state.h"
#include "pool/task.h"

lfx_task lfx_child_as_task(lfx_child child)
{
    if (child.fn == lfx_run_range)
        return lfx_range_as_task(child.arg);
    if (child.fn == lfx_run_call)
        return lfx_task_of_future(child.arg);
    return (lfx_task){.fn = (lfx_fn)(void (*)(void))child.fn, .arg = child.arg};
}

static void discard(lfx_child child)
{
    if (!(child.group->flags & LFX_GROUP_LENDS_ARGUMENTS))
        lfx_task_discard(child.group->pool, lfx_child_as_task(child));
}

static void end_child(const lfx_child *child)
{
    lfx_group_end_child(child->group);
}

void lfx_drop_child(lfx_child child)
{
    __attribute__((cleanup(end_child))) const lfx_child dropped = child;
    if (!lfx_group_outcome(child.group))
        lfx_group_fail(child.group, LFX_CANCELLED, 0);
    discard(dropped);
}

typedef struct running_child {
    lfx_forker *forker;
    lfx_child child;
    lfx_group *outer;
    bool counted;
    enum { BEFORE, RUNNING, AFTER, DONE } step;
} running_child;

/* Also runs as the thread unwinds, in which case `step` says where it was. */
static void finish_child(const running_child *running)
{
    const lfx_pool_config *config = &running->forker->pool->config;
    running->forker->current = running->outer;
    lfx_revoke_permit(running->forker); /* it said nothing of the outer group */
    if (running->step == DONE)
        lfx_forker_count_task(running->forker);
    else if (running->child.fn != lfx_run_call) /* whose future tells of the death */
        lfx_group_fail(running->child.group, LFX_FAILED, LFX_ERROR_THREAD_DIED);
    if (running->step == BEFORE)
        discard(running->child);
    else if (running->step == RUNNING && config->after_task)
        config->after_task(lfx_child_as_task(running->child), true, config->context);
    if (running->counted)
        lfx_group_end_child(running->child.group);
}

void lfx_run_child(lfx_forker *forker, lfx_child child, bool counted)
{
    const lfx_pool_config *config = &forker->pool->config;
    __attribute__((cleanup(finish_child)))
    running_child running = {forker, child, forker->current, counted, BEFORE};
    if (lfx_group_cancelled(child.group)) {
        running.step = AFTER;
        discard(child);
        running.step = DONE;
        return;
    }
    if (config->before_task)
        config->before_task(lfx_child_as_task(child), config->context);
    running.step = RUNNING;
    forker->current = child.group;
    int error = child.fn(child.arg);
    forker->current = running.outer;
    running.step = AFTER;
    if (error)
        lfx_group_fail(child.group, LFX_FAILED, error);
    if (config->after_task)
        config->after_task(lfx_child_as_task(child), false, config->context);
    running.step = DONE;
}

/* Of the children at or above `floor`, and in `group` unless that is NULL. */
static bool take_newest(lfx_forker *forker, uint64_t floor, const lfx_group *group,
                        lfx_child *child, bool *counted)
{
    *counted = true;
    if (forker->top <= floor)
        return false;
    if (forker->top == forker->bottom ||
        (group && lfx_held_at(forker, forker->top - 1)->group != group))
        return lfx_take_back_newest(forker, floor, group, child);
    *child = *lfx_held_at(forker, forker->top - 1);
    lfx_pop_held(forker);
    *counted = child->group->owner != forker;
    return true;
}

bool lfx_run_newest(lfx_forker *forker, uint64_t floor, const lfx_group *group)
{
    lfx_child child;
    bool counted;
    if (!take_newest(forker, floor, group, &child, &counted))
        return false;
    if (lfx_may_want_offers(forker))
        lfx_offer_wanted(forker);
    lfx_run_child(forker, child, counted);
    return true;
}

/* The thread is unwinding past `floor`, so the children from there on must not start. */
static void fail_held(lfx_forker *forker, uint64_t floor)
{
    lfx_child child;
    for (bool counted; take_newest(forker, floor, NULL, &child, &counted);) {
        lfx_group_fail(child.group, LFX_FAILED, LFX_ERROR_THREAD_DIED);
        lfx_run_child(forker, child, counted);
    }
}

/* A task from the queue is unrelated to whatever it runs on top of. */
typedef struct runner {
    lfx_forker *forker;
    uint64_t floor;
    lfx_group *outer;
    struct lfx_running_future *futures;
} runner;

static runner begin_runner(lfx_forker *forker)
{
    runner begun = {forker, forker->top, forker->current, lfx_self.futures};
    forker->current = NULL;
    forker->runners++;
    lfx_revoke_permit(forker);
    lfx_self.futures = NULL;
    return begun;
}

/* Children are left only if the thread is unwinding. */
static void end_runner(const runner *ending)
{
    lfx_forker *forker = ending->forker;
    fail_held(forker, ending->floor);
    forker->current = ending->outer;
    forker->runners--;
    lfx_revoke_permit(forker);
    lfx_self.futures = ending->futures;
    lfx_forker_trim(forker);
}

void lfx_run_helped(lfx_forker *forker, lfx_item item)
{
    __attribute__((cleanup(end_runner))) const runner running = begin_runner(forker);
    lfx_child child;
    if (item.fn != lfx_run_offer) {
        lfx_worker_run_item(forker->pool, item);
        lfx_forker_count_task(forker);
    } else if (lfx_claim_offer(item.arg, &child)) {
        lfx_run_child(forker, child, true);
    }
    while (lfx_run_newest(forker, running.floor, NULL))
        continue;
}

void lfx_run_offer(void *slot)
{
    lfx_worker *worker = lfx_self.worker;
    lfx_caller *caller;
    lfx_forker *forker = lfx_self.forker;
    lfx_child child;
    if (forker || lfx_forker_find(worker->pool, &caller, &forker) == LFX_OK) {
        lfx_run_helped(forker, (lfx_item){lfx_run_offer, slot});
    } else if (lfx_claim_offer(slot, &child)) {
        lfx_group_fail(child.group, LFX_NO_MEMORY, 0);
        lfx_drop_child(child);
    }
    lfx_worker_discount_item(worker);
}

void lfx_drop_offer(void *slot)
{
    lfx_child child;
    if (lfx_claim_offer(slot, &child))
        lfx_drop_child(child);
}
