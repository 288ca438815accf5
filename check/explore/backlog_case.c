/* One thread fills a queue past what 16 bits can count, and empties it. */
#include "fixture.h"
#include "witness.h"

#include <stdio.h>

enum {
    BACKLOG = 66000,
    MOST_BLOCKS = 30000000, /* a queue whose calls grow with its length is filled only so far */
    TRIAL = 2048,           /* a backlog that shows whether its polls do */
};

static uint64_t blocks_to_empty; /* in the latest execution that got so far */

/* No other call is ever in progress, so no flag excuses an answer. */
static unsigned fill(fixture *self)
{
    unsigned count = 0;
    for (; count < self->plan.capacity && count < self->capacity && vm_blocks_run() < MOST_BLOCKS;
         count++) {
        lfx_status status = offer_unrecorded(&self->clients[PRODUCER], MOST_ITEMS + 1 + count);
        if (status != LFX_OK)
            vm_fail(status == LFX_FULL ? "false-full" : "contract",
                    "an offer returned \"%s\" with %u items inside, though there was room",
                    lfx_strerror(status), count);
    }
    return count;
}

static void empty(fixture *self, unsigned count)
{
    lfx_order order = self->tested->declared.order;
    bool in_order = order != LFX_ORDER_RELAXED && order != LFX_ORDER_RELAXED_PRIORITY;
    bool taken[BACKLOG] = {false};
    for (unsigned done = 0; done < count; done++) {
        lfx_item polled;
        if (!poll_unrecorded(&self->clients[CONSUMER], &polled))
            vm_fail("lost", "%u items were accepted, and only %u came out", count, done);
        unsigned index = identify(self, polled) - MOST_ITEMS - 1;
        if (taken[index])
            vm_fail("duplicate", "item %u of %u came out twice", index + 1, count);
        if (in_order && index != done)
            vm_fail("order", "item %u of %u came out in place of item %u", index + 1, count,
                    done + 1);
        taken[index] = true;
    }
}

static void run_backlog(const subject *tested, const scenario *values)
{
    script plan = script_of(values);
    plan.capacity = plan.capacity < BACKLOG ? plan.capacity : BACKLOG;
    fixture shared;
    open_fixture(&shared, tested, &plan);
    uint64_t paths[2];
    if (plan.warm_up) /* so that an array has wrapped round by the time that it grows */
        pass_one_through(&shared, paths);
    shared.warm_items = fill(&shared);
    uint64_t when_full = vm_blocks_run();
    empty(&shared, shared.warm_items);
    blocks_to_empty = vm_blocks_run() - when_full;
    finish_fixture(&shared, false);
}

extern const explore_case backlog_case;

static uint64_t cost_of_emptying(const subject *tested, uint32_t backlog)
{
    scenario trial = scenario_of(&(script){.capacity = backlog});
    blocks_to_empty = 0;
    open_scenario(tested, &backlog_case, &trial);
    vm_execute(NULL, false);
    vm_close();
    return blocks_to_empty;
}

/* Filling can stop when it gets slow. Emptying cannot, so its cost is foreseen. */
static uint32_t affordable_backlog(const subject *tested)
{
    uint64_t cost = cost_of_emptying(tested, TRIAL);
    /* A quarter of the items cost a quarter as much if that is linear, and a 16th if quadratic. */
    if (cost <= 8 * cost_of_emptying(tested, TRIAL / 4))
        return BACKLOG;
    uint32_t backlog = TRIAL;
    for (; backlog < BACKLOG && 4 * cost <= MOST_BLOCKS; cost *= 4)
        backlog *= 2;
    return backlog < BACKLOG ? backlog : BACKLOG;
}

static bool plan_backlog(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    (void)seed;
    if (number < 2)
        *made = scenario_of(&(script){.capacity = affordable_backlog(tested), .warm_up = number});
    return number < 2;
}

static void describe_backlog(const subject *tested, const scenario *values, char *text, size_t size)
{
    script plan = script_of(values);
    size_t capacity = asked_capacity(tested, &plan);
    (void)snprintf(text, size, "one thread %soffers %zu items%s, and then polls them",
                   plan.warm_up ? "passes an item through, " : "",
                   capacity < plan.capacity ? capacity : plan.capacity,
                   capacity == LFX_UNBOUNDED ? "" : " to a queue of that capacity");
}

static bool halve_backlog(const subject *tested, const scenario *values, unsigned number,
                          scenario *made)
{
    (void)tested;
    script plan = script_of(values);
    plan.capacity /= 2;
    *made = scenario_of(&plan);
    return number == 0 && plan.capacity > 0;
}

const explore_case backlog_case = {
    .phase = "order",
    .name = "a long backlog",
    .weight = 1,
    .ruled_out = unless_it_stores,
    .plan = plan_backlog,
    .run = run_backlog,
    .describe = describe_backlog,
    .simplify = halve_backlog,
    .claim =
        "a queue filled with 66,000 items, or as many as it could quickly take, gave them back"};
