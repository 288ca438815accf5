/*
 * The case "leases". A handle takes a lease only after a run of calls, and tickets only after a
 * lost race, so each scenario first brings its handles to that state. It begins with scenarios that
 * aim at one race apiece, and goes on with seeded variations of those.
 */
#include "drawing.h"
#include "fixture.h"

#include <string.h>

enum { SALT_LEASES = 48 };

/* Handle 0 holds the tail's lease, and handle 1 the head's. */
#define HELD .options = OPTIONS_LEASING, .warm_up = 2, .split_warm_up = true
/* The tail's segment has tickets. */
#define TICKETED .offers_raced = true, .warm_up = 2, .split_warm_up = true
/* Of three handles, all but 0 would take tickets. The segment has none, and so many slots left. */
#define UNTICKETED(slots)                                                                          \
    .offers_raced = true, .handles = 3, .warm_up = 2 * LEASING_SEGMENT - 3 - (slots)
/* Handle 0 holds the tail's lease, and each poll but those of handle 3 draws without looking. */
#define DRAWING .options = OPTIONS_LEASING, .polls_raced = true, .handles = 4

/* clang-format off */
static const struct {
    const char *programs;
    script setting;
} aimed[] = {
    /* A holder against a revoker, and against a third that finds the permit changing. */
    {"o o", {HELD}},
    {"p p", {HELD, .prefill = 2}},
    {"o o o", {HELD, .whole_calls = 3}},
    /* A thread that takes a lease, against a write under the shared token. */
    {"o ooo", {.options = OPTIONS_LEASING, .whole_calls = 2}},
    {"o ooo", {HELD}},
    {"ppp p", {HELD, .prefill = 4}},
    /* A lease ends where the room does, and a call through one still fences. */
    {"ooo p", {HELD, .capacity = 2, .room = 2}},
    {"o? !p", {HELD}},
    {"O? !p", {HELD}},
    {"!o p?", {HELD, .capacity = 2, .room = 1}},
    /* An offer that has drawn a slot and not filled it, against polls. */
    {"o op", {TICKETED, .options = OPTIONS_CROWDED}},
    {"o pp", {TICKETED, .options = OPTIONS_LEASING}},
    {"o o o", {TICKETED, .options = OPTIONS_CROWDED, .capacity = 2}},
    /* Against offers that have not seen the tickets, and at the segment's end. */
    {"o o o", {UNTICKETED(4), .options = OPTIONS_CROWDED}},
    {"o o o", {UNTICKETED(1), .options = OPTIONS_LEASING}},
    {"ooo o o", {UNTICKETED(6), .options = OPTIONS_LEASING}},
    {"oo op o", {UNTICKETED(0), .options = OPTIONS_LEASING}},
    /* Polls that have drawn empty slots, and spoiled later ones, against offers. */
    {"pooo p p", {DRAWING, .whole_calls = 1}},
    {"o p p o", {DRAWING}},
    {"oo ps pp", {DRAWING, .capacity = 4}},
};
/* clang-format on */

static bool plan_leases(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    const char *programs = aimed[number % COUNT(aimed)].programs;
    script plan = aimed[number % COUNT(aimed)].setting;
    bool has_flag = strchr(programs, '!');
    if (has_flag && !(tested->declared.flags & LFX_QUEUE_SEQ_CST))
        return plan_leases(tested, seed, number + 1, made);
    write_programs(tested, &plan, programs);
    if (number >= COUNT(aimed)) {
        dice die = dice_for(tested, seed, SALT_LEASES, number);
        plan.warm_up += roll(&die, 2) ? 0 : roll(&die, LEASING_SEGMENT);
        plan.capacity = roll(&die, 4) ? plan.capacity : 1 + roll(&die, 4);
        plan.polls_raced |= roll(&die, 4) == 0;
        plan.reuse = roll(&die, 2);
        for (unsigned each = 0; each < 3 && !has_flag; each++)
            if (roll(&die, 2))
                draw_program(&die, &plan, each, 2);
    }
    *made = scenario_of(&plan);
    return true;
}

static const char *unless_it_leases(const subject *tested)
{
    const lfx_queue *queue = &tested->declared;
    if (!queue->leasing)
        return "the queue has no leases";
    if (queue->flags & (LFX_QUEUE_SINGLE_PRODUCER | LFX_QUEUE_SINGLE_CONSUMER) ||
        (queue->max_threads && queue->max_threads < MOST_CLIENTS))
        return "the queue does not take four threads at each end";
    return unless_it_stores(tested);
}

const explore_case leases_case = {
    .phase = "order",
    .name = "leases",
    .weight = 5,
    .exhaustive_limit = 1000,
    .extra_random = 300,
    .least_scenarios = COUNT(aimed) / 2,
    .ruled_out = unless_it_leases,
    .plan = plan_leases,
    .run = run_script,
    .describe = describe_script,
    .simplify = simplify_script,
    .claim = "leases and tickets kept the declared order, with no race or misuse of memory",
};
