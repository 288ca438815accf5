/* The cases that run clients' programs to their end, and judge what the calls returned. */
#include "drawing.h"
#include "fixture.h"

enum { SALT_TWO, SALT_MORE, SALT_LONG, SALT_RARE, SALT_IDS, SALT_SEQ_CST };

void run_script(const subject *tested, const scenario *values)
{
    script plan = script_of(values);
    fixture shared;
    open_fixture(&shared, tested, &plan);
    start_clients(&shared, run_program);
    vm_join_all();
    finish_fixture(&shared, true);
}

typedef struct classic {
    const char *programs;
    uint32_t prefill, capacity;
} classic;

/* The races that every queue has come first, whatever the seed. */
static bool take_classic(const subject *tested, const classic *list, size_t count, unsigned number,
                         script *plan)
{
    if (number >= count)
        return false;
    *plan = (script){.prefill = list[number].prefill,
                     .capacity = list[number].capacity,
                     .options = OPTIONS_SMALL};
    if (!plan->capacity && !(tested->declared.flags & LFX_QUEUE_UNBOUNDED))
        plan->capacity = 2;
    if (lfx_order_is_keyed(tested->declared.order) && number % 2) {
        plan->keys = (uint32_t)scramble(number);
        plan->key_range = number % 3;
    }
    write_programs(tested, plan, list[number].programs);
    return true;
}

static bool plan_two(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    static const classic classics[] = {
        {"o p", 0, 0},   {"o o", 0, 0},   {"p p", 1, 0},   {"p p", 2, 0}, {"o p", 1, 1},
        {"o o", 0, 1},   {"o op", 0, 0},  {"p pr", 2, 0},  {"O P", 1, 3}, {"oo pp", 0, 1},
        {"op op", 0, 0}, {"s or", 0, 0},  {"orp r", 0, 0}, {"P P", 3, 3}, {"po p", 2, 2},
        {"oo pp", 1, 0}, {"po po", 1, 0},
    };
    script plan = {0};
    if (!take_classic(tested, classics, COUNT(classics), number, &plan)) {
        dice die = dice_for(tested, seed, SALT_TWO, number);
        draw_setting(&die, &plan);
        draw_program(&die, &plan, 0, 3);
        draw_program(&die, &plan, 1, 3);
    }
    *made = scenario_of(&plan);
    return true;
}

static bool plan_more(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    static const classic classics[] = {
        {"o p o", 0, 0}, {"o p p", 1, 0},  {"o p o", 1, 2},
        {"p p p", 2, 0}, {"o pp o", 0, 1}, {"r p pp", 3, 3},
    };
    script plan = {0};
    if (!take_classic(tested, classics, COUNT(classics), number, &plan)) {
        dice die = dice_for(tested, seed, SALT_MORE, number);
        draw_setting(&die, &plan);
        unsigned clients = roll(&die, 4) ? 3 : 4;
        for (unsigned each = 0; each < clients; each++)
            draw_program(&die, &plan, each, 2);
    }
    /* Few enough schedules are left that two preemptions of the others can be tried. */
    if (number % 2 && number >= COUNT(classics))
        plan.whole_calls = 3;
    *made = scenario_of(&plan);
    return true;
}

static const char *unless_three_threads(const subject *tested)
{
    const uint32_t both = LFX_QUEUE_SINGLE_PRODUCER | LFX_QUEUE_SINGLE_CONSUMER;
    size_t most = tested->declared.max_threads;
    return (most && most < 3) || (tested->declared.flags & both) == both
               ? "the queue takes fewer than three threads"
               : NULL;
}

/* ABA needs one call to stand still while another thread goes all the way round. */
static bool plan_long(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    static const char *const rounds[] = {"opopopop", "popopopo", "ppooppoo", "ooppoopp", "ppopopo"};
    static const classic classics[] = {
        {"p popo", 1, 0}, {"o oopp", 0, 0}, {"p ppoo", 2, 0},
        {"o opop", 0, 0}, {"p oopp", 1, 0}, {"o ppoo", 2, 0},
    };
    script plan = {0};
    if (take_classic(tested, classics, COUNT(classics), number, &plan)) {
        plan.whole_calls = 2;
        plan.swell = 2;
        plan.reuse = true;
        *made = scenario_of(&plan);
        return true;
    }
    dice die = dice_for(tested, seed, SALT_LONG, number);
    draw_setting(&die, &plan);
    plan.reuse = number % 4 < 2;
    unsigned runner = roll(&die, 2);
    plan.whole_calls = runner + 1;
    add_allowed(tested, &plan, 1 - runner, number % 2 ? OFFER : POLL);
    if (number % 2 == 0 && !plan.room && !plan.prefill)
        plan.prefill = 1 + roll(&die, 2);
    const char *round = rounds[roll(&die, COUNT(rounds))];
    for (unsigned left = 4 + (roll(&die, 2) ? 0 : roll(&die, 5)); *round && left > 0;
         round++, left--)
        add_allowed(tested, &plan, runner, *round == 'o' ? OFFER : POLL);
    if (!may_do(tested, runner, OFFER) || !may_do(tested, runner, POLL))
        draw_program(&die, &plan, 1 - runner, 4);
    *made = scenario_of(&plan);
    return true;
}

static bool plan_rare(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    dice die = dice_for(tested, seed, SALT_RARE, number);
    script plan;
    if (!draw_rare_path(&die, number, &plan))
        return false;
    *made = scenario_of(&plan);
    return true;
}

/* Two ids that are a power of two apart meet in a table or a mask that is too small. */
static bool plan_ids(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    static const uint32_t distances[] = {256, 64, 32, 128};
    dice die = dice_for(tested, seed, SALT_IDS, number);
    script plan = {.capacity = tested->declared.flags & LFX_QUEUE_UNBOUNDED ? 0 : 2, .prefill = 1};
    if (number < 2) {
        write_programs(tested, &plan, number ? "po po" : "op op");
    } else {
        draw_setting(&die, &plan);
        draw_program(&die, &plan, 0, 2);
        draw_program(&die, &plan, 1, 2);
    }
    plan.threads_unknown = false;
    size_t distance = distances[number < 2 ? 0 : number % COUNT(distances)];
    size_t most = tested->declared.max_threads;
    while (most && distance >= most)
        distance /= 2;
    if (number == 1 && most && most <= MOST_HANDLES)
        distance = most - 1;
    plan.id_gap = (uint32_t)distance - 1;
    *made = scenario_of(&plan);
    return true;
}

static const char *unless_it_has_handles(const subject *tested)
{
    return tested->declared.attach ? unless_three_threads(tested) : "the queue has no attach";
}

/* One thread publishes and looks for a sleeper; the other says that it will sleep, and tries once.
 */
static bool plan_seq_cst(const subject *tested, uint64_t seed, unsigned number, scenario *made)
{
    dice die = dice_for(tested, seed, SALT_SEQ_CST, number);
    script plan = {0};
    if (number >= 2 && (number % 4 < 2 || !draw_rare_path(&die, number / 4, &plan)))
        draw_setting(&die, &plan);
    plan.programs[0] = plan.programs[1] = plan.programs[2] = 0;
    plan.ordered = plan.prefill = plan.room = 0;
    bool handoff = tested->declared.order == LFX_ORDER_HANDOFF;
    bool frees_room = number % 2 && (tested->declared.flags & LFX_QUEUE_BOUNDED);
    if (frees_room) {
        plan.capacity = plan.capacity ? plan.capacity : 1;
        plan.room = 1;
    }
    unsigned publisher = frees_room || handoff ? CONSUMER : PRODUCER, sleeper = 1 - publisher;
    bool bulk = number >= 2 && roll(&die, 4) == 0;
    action offer = bulk ? OFFER_BULK : OFFER, poll = bulk ? POLL_BULK : POLL;
    add_allowed(tested, &plan, publisher, publisher == PRODUCER ? offer : poll);
    add_action(&plan.programs[publisher], READ_FLAG);
    add_action(&plan.programs[sleeper], RAISE_FLAG);
    add_allowed(tested, &plan, sleeper, sleeper == PRODUCER ? OFFER : poll);
    *made = scenario_of(&plan);
    return true;
}

static const char *unless_seq_cst(const subject *tested)
{
    return tested->declared.flags & LFX_QUEUE_SEQ_CST ? unless_concurrent(tested)
                                                      : "it does not declare LFX_QUEUE_SEQ_CST";
}

#define OF_SCRIPTS                                                                                 \
    .phase = "order", .run = run_script, .describe = describe_script, .simplify = simplify_script
#define NO_FAULT "no race, no misuse of memory, and every history kept the declared order"

const explore_case two_threads_case = {
    OF_SCRIPTS,           .name = "two threads",          .weight = 6,      .plan = plan_two,
    .least_scenarios = 5, .ruled_out = unless_concurrent, .claim = NO_FAULT};

const explore_case more_threads_case = {
    OF_SCRIPTS,           .name = "three and four threads",  .weight = 5,      .plan = plan_more,
    .least_scenarios = 2, .ruled_out = unless_three_threads, .claim = NO_FAULT};

const explore_case long_rival_case = {
    OF_SCRIPTS,        .name = "one call against many", .weight = 3,      .exhaustive_limit = 2000,
    .plan = plan_long, .ruled_out = unless_concurrent,  .claim = NO_FAULT};

const explore_case rare_paths_case = {
    OF_SCRIPTS,
    .name = "rare paths",
    .weight = 5,
    .plan = plan_rare,
    .ruled_out = unless_it_stores,
    .without_scenarios = "of 2,200 offers and polls in a row, none took a rare path",
    .claim = NO_FAULT};

const explore_case distant_ids_case = {
    OF_SCRIPTS,       .name = "distant thread ids",       .weight = 1,      .exhaustive_limit = 200,
    .plan = plan_ids, .ruled_out = unless_it_has_handles, .claim = NO_FAULT};

const explore_case seq_cst_case = {OF_SCRIPTS,
                                   .name = "seq_cst",
                                   .weight = 1,
                                   .exhaustive_limit = 300,
                                   .plan = plan_seq_cst,
                                   .least_scenarios = 2,
                                   .ruled_out = unless_seq_cst,
                                   .claim = "no call missed one that a seq_cst flag put before it"};
