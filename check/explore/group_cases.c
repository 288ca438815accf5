/* The case "groups": scenarios that aim at one race apiece, and then seeded variations of them. */
#include "group_script.h"
#include "options.h"

#include "check/random.h"

enum { A, B, C, D, E, F, G, H }; /* the actors; A and B are clients */

#define RUN(actor) STEP(STEP_RUN, actor)
#define SIBLING(actor) STEP(STEP_SIBLING, actor)
#define TASK(actor) STEP(STEP_EXECUTE, actor)
#define FORK_JOIN(actor) STEP(STEP_FORK_JOIN, actor)
#define CANCEL(actor) STEP(STEP_CANCEL, actor)
#define ASK(actor) STEP(STEP_ASK, actor)
#define AWAIT(actor) STEP(STEP_AWAIT, actor)
#define WAIT STEP(STEP_WAIT, 0)
#define WAIT_BRIEFLY STEP(STEP_WAIT_BRIEFLY, 0)
#define FAIL STEP(STEP_FAIL, 0)
#define GATE STEP(STEP_GATE, 0)
#define CLOSE STEP(STEP_SHUTDOWN, 0)
#define STOP STEP(STEP_SHUTDOWN_NOW, 0)

/* clang-format off */
static const group_script aimed[] = {
    /* A take-back against a claim: C's worker is about to look for a task. */
    {.workers = 2, .steps = {[A] = {TASK(C), TASK(D)}, [C] = {GATE}, [D] = {RUN(E), GATE}}},
    /* The slot of a child that was taken back gets another, against the claim of its item. */
    {.workers = 2, .steps = {[A] = {TASK(C), TASK(D)}, [C] = {GATE}, [D] = {RUN(E), WAIT, GATE, RUN(F), RUN(G)}}},
    /* The last child against its owner's sleep: among the idle workers, on its parker, and as a client. */
    {.workers = 2, .steps = {[A] = {TASK(C)}, [C] = {RUN(D), GATE}, [D] = {GATE}}},
    {.workers = 2, .confined = 1, .steps = {[A] = {TASK(C)}, [C] = {RUN(D), GATE}, [D] = {GATE, FAIL}}},
    {.workers = 1, .steps = {[A] = {RUN(C), GATE}, [C] = {GATE}}},
    /* A cancellation against a group's first child, while the group around it is found sound. */
    {.workers = 1, .steps = {[A] = {RUN(C)}, [B] = {GATE, CANCEL(C), ASK(A)}, [C] = {RUN(D), WAIT, GATE, RUN(E), RUN(F)}}},
    /* Against the permit of lfx_fork_join. D is the reserve that earns it. */
    {.workers = 1, .steps = {[A] = {RUN(C)}, [B] = {GATE, CANCEL(A)}, [C] = {RUN(D), GATE, FORK_JOIN(E), FORK_JOIN(G)}}},
    /* The drain of lfx_shutdown_now against a take-back. */
    {.workers = 2, .steps = {[A] = {TASK(C), TASK(D), GATE, STOP}, [C] = {GATE}, [D] = {RUN(E), RUN(F), GATE}}},
    /* A client must wake to take its children back, since the only worker awaits it. */
    {.workers = 1, .needs_room = 1, .steps = {[A] = {TASK(C), AWAIT(C), RUN(D), GATE}, [B] = {GATE, CANCEL(A)}, [C] = {AWAIT(A)}}},
    /* Only the worker that waits can run F, and its group ends only once it has. */
    {.workers = 2, .steps = {[A] = {TASK(C), GATE, TASK(F)}, [C] = {RUN(D), AWAIT(D), GATE}, [D] = {AWAIT(F)}}},
    /* It is woken for F, and leaves without it. The third worker must get that wake-up. */
    {.workers = 3, .steps = {[A] = {TASK(G), TASK(C), GATE, TASK(E), TASK(F)}, [C] = {RUN(D), AWAIT(D), WAIT, AWAIT(F)}, [D] = {GATE}, [E] = {AWAIT(F)}}},
    /* A task is delivered to it just as its group ends. */
    {.workers = 2, .steps = {[A] = {TASK(C), GATE, TASK(E)}, [C] = {RUN(D), AWAIT(D)}, [D] = {GATE}}},
    /* A child on another worker adds siblings. */
    {.workers = 2, .steps = {[A] = {TASK(C)}, [C] = {RUN(D), GATE}, [D] = {GATE, SIBLING(E), SIBLING(F)}}},
    /* Siblings lie on top of a nested group's child, whose wait must leave them to others. */
    {.workers = 2, .capacity = 1, .steps = {[A] = {TASK(C)}, [C] = {RUN(D), GATE}, [D] = {GATE, RUN(E), RUN(F), SIBLING(G), SIBLING(H)}}},
    /* A client's take-back against a claim, and its slot's next use against the slot's return. */
    {.workers = 1, .steps = {[A] = {TASK(C), RUN(D), GATE, CANCEL(A), WAIT, RUN(E)}, [C] = {GATE}}},
    /* An eviction against a take-back. */
    {.workers = 2, .capacity = 1, .evicts = 1, .steps = {[A] = {TASK(C), AWAIT(C), TASK(D), GATE, TASK(F)}, [C] = {GATE}, [D] = {RUN(E), GATE}}},
    /* A permit that rests on an offer, against its claim and a shutdown. F finds no room. */
    {.workers = 2, .capacity = 1, .steps = {[A] = {TASK(C), TASK(D), GATE, STOP}, [C] = {GATE}, [D] = {RUN(E), RUN(F), GATE, FORK_JOIN(G)}}},
    /* lfx_shutdown_now against a worker that goes through nested children. */
    {.workers = 1, .steps = {[A] = {RUN(C)}, [B] = {GATE, STOP}, [C] = {RUN(D), RUN(E), GATE}, [E] = {FORK_JOIN(F)}}},
};
/* clang-format on */

static void append_step(uint8_t *steps, uint8_t step)
{
    unsigned count = 0;
    while (count < MOST_STEPS && steps[count])
        count++;
    if (count < MOST_STEPS)
        steps[count] = step;
}

static void add_step(group_script *script, uint64_t *random)
{
    unsigned actor = random_below(random, ACTORS), named = random_below(random, ACTORS);
    const uint8_t steps[] = {RUN(named),       RUN(named),    SIBLING(named), TASK(named),
                             FORK_JOIN(named), CANCEL(named), ASK(named),     WAIT,
                             WAIT_BRIEFLY,     FAIL,          CLOSE,          STOP};
    uint8_t step = steps[random_below(random, COUNT(steps))];
    if (actor < CLIENT_ACTORS && !script->steps[actor][0])
        append_step(script->steps[actor], GATE);
    append_step(script->steps[actor], step);
}

/* An actor that awaits another relies on the script's other steps, its workers and their room. */
static void vary(group_script *script, uint64_t *random)
{
    enum { HARMLESS = 4, ALL = 14 };
    switch (random_below(random, has_step(script, STEP_AWAIT) ? HARMLESS : ALL)) {
    case 0: script->wait = ADAPTIVE; break;
    case 1: script->wait = random_below(random, WAITS); break;
    case 2: script->hooked = 1; break;
    case 3: script->options = random_below(random, OPTION_VARIANTS); break;
    case 4: script->workers = 1 + random_below(random, 3); break;
    case 5: script->confined = !script->confined; break;
    case 6: script->offers = 1; break;
    case 7:
        script->capacity = 1 + random_below(random, 2);
        script->evicts = random_below(random, 2);
        break;
    default: add_step(script, random); break;
    }
}

static bool plan(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    enum { MOST_TRIES = 1000, MOST_CHANGES = 4 };
    uint64_t random = scramble(seed) + scramble(number);
    unsigned round = number / (unsigned)COUNT(aimed);
    for (unsigned tries = 0; tries < MOST_TRIES; tries++) {
        group_script script = aimed[(tries < MOST_TRIES / 2 ? number : tries) % COUNT(aimed)];
        for (unsigned left = round || tries ? 1 + round % MOST_CHANGES : 0; left > 0; left--)
            vary(&script, &random);
        if (is_sound_group_script(tested, &script)) {
            *made = scenario_of_group_script(&script);
            return true;
        }
    }
    return false;
}

const explore_case pool_groups_case = {
    "pool",
    "groups",
    POOL_CASE_WEIGHT,
    POOL_EXHAUSTIVE_EXECUTIONS,
    .ruled_out = needs_a_pool,
    .plan = plan,
    .run = run_group_scenario,
    .describe = describe_group_scenario,
    .simplify = simplify_group_scenario,
    .least_scenarios = COUNT(aimed) / 2,
    .extra_random = POOL_EXTRA_RANDOM_EXECUTIONS,
    .without_scenarios = "the queue takes too few threads",
    .claim = "each child had one fate before its wait ended, and no owner slept on",
};
