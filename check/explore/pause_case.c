/*
 * One or two calls are stopped at each of their steps, whatever progress they declare, while the
 * other handles go far ahead. Then they go on, in a queue that has changed under them. This is how
 * reclamation and counters that wrap go wrong, and as preemptions it would take a deep search.
 */
#include "drawing.h"
#include "fixture.h"

enum {
    SALT_PAUSE = 48,
    MOST_LAPS = 280,   /* twice past a threshold of 128, within the ledger's room */
    BLIND_LOADS = 400, /* a store must be seen in the end, or a correct loop might never end */
    LATE_CHOICE_STEPS = 200,
    /* The scenarios begin with so many of each kind, and the rest are drawn. */
    CLASSICS = 8,
    DISTANT_IDS = 2,
};

static void act_alone(survivors left, action what)
{
    client *actor = what == OFFER ? left.producer : left.consumer;
    if (actor)
        perform_action(actor, what);
}

static void go_ahead(fixture *shared, survivors left)
{
    for (program calls = shared->plan.interlude; calls; calls = after_first(calls))
        act_alone(left, first_action(calls) == OFFER ? OFFER : POLL);
    for (unsigned lap = 0; lap < shared->plan.laps && lap < MOST_LAPS; lap++) {
        act_alone(left, OFFER);
        act_alone(left, POLL);
    }
}

static void run_with_pauses(const subject *tested, const scenario *values)
{
    script plan = script_of(values);
    fixture shared;
    open_fixture(&shared, tested, &plan);
    vm_rules *rules = vm_rules_in_force();
    rules->stops_end_if_awaited = true;
    uint32_t stopped = run_until_stopped(&shared);
    if (stopped) {
        vm_note("goes ahead, while the stopped stay stopped");
        rules->choice_steps = 0;
        rules->blind_loads = plan.blind ? BLIND_LOADS : 0;
        go_ahead(&shared, survivors_of(&shared, stopped));
        rules->blind_loads = 0;
        rules->choice_steps = vm_steps_explored() + LATE_CHOICE_STEPS;
        resume_stopped();
        rules->choice_steps = 0;
        for (unsigned call = 0; call < 3; call++)
            act_alone(survivors_of(&shared, 0), call < 2 ? OFFER : POLL);
    }
    finish_fixture(&shared, shared.call_count < MOST_CALLS);
}

static void pause_one_call(script *plan, bool polls)
{
    plan->stoppable = polls ? POLL : OFFER;
    add_action(&plan->programs[polls ? CONSUMER : PRODUCER], plan->stoppable);
}

static void draw_two_pauses(dice *die, script *plan)
{
    static const char *const pairs[] = {"o p", "o p", "p p", "o o"};
    write_programs(die->tested, plan, pairs[roll(die, COUNT(pairs))]);
    plan->stoppable = OFFER | POLL;
    plan->more_stops = 1;
}

/* A scan may miss a high id. The third handle's is twice the stopped call's. */
static void pause_a_distant_id(const subject *tested, script *plan, bool polls)
{
    const size_t wanted = 65, most = tested->declared.max_threads;
    size_t distance = !most || most > 2 * wanted ? wanted : (most - 1) / 2;
    plan->id_gap = distance ? (uint32_t)distance - 1 : 0;
    plan->prefill = 2;
    plan->laps = MOST_LAPS;
    plan->stoppable = polls || !may_do(tested, CONSUMER, OFFER) ? POLL : OFFER;
    add_action(&plan->programs[CONSUMER], plan->stoppable);
}

static void pause_a_classic(script *plan, unsigned number, bool polls)
{
    plan->prefill = polls ? 2 : 0;
    plan->blind = number / 2 % 2;
    plan->options = number < 4 ? OPTIONS_AS_GIVEN : OPTIONS_SMALLEST;
    plan->reuse = number >= 4;
    plan->laps = number < 4 ? MOST_LAPS : 20;
    pause_one_call(plan, polls);
}

static void draw_pauses(dice *die, script *plan, bool polls)
{
    draw_setting(die, plan);
    plan->blind = roll(die, 3) == 0;
    plan->laps = roll(die, 3) ? 0 : roll(die, 70);
    for (unsigned left = 2 + roll(die, MOST_ACTIONS - 1); left > 0; left--)
        add_action(&plan->interlude, roll(die, 2) ? OFFER : POLL);
    if (!plan->laps && roll(die, 2))
        draw_two_pauses(die, plan);
    else
        pause_one_call(plan, polls);
}

static bool plan_pauses(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    dice die = dice_for(tested, seed, SALT_PAUSE, number);
    script plan = {.capacity = tested->declared.flags & LFX_QUEUE_UNBOUNDED ? 0 : 3};
    bool polls = number % 2;
    if (number < CLASSICS)
        pause_a_classic(&plan, number, polls);
    else if (number < CLASSICS + DISTANT_IDS)
        pause_a_distant_id(tested, &plan, polls);
    else
        draw_pauses(&die, &plan, polls);
    plan.handles = 3;
    *made = scenario_of(&plan);
    return true;
}

const explore_case pause_case = {.phase = "order",
                                 .name = "a long pause",
                                 .weight = 4,
                                 .exhaustive_limit = 600,
                                 .least_scenarios = 4,
                                 .ruled_out = unless_it_stores,
                                 .plan = plan_pauses,
                                 .run = run_with_pauses,
                                 .describe = describe_script,
                                 .simplify = simplify_script,
                                 .claim =
                                     "no call was misled by what changed while it stood still"};
