/* Which scripts for groups make sense, the smaller ones that each leads to, and one in words. */
#include "group_script.h"
#include "options.h"

#include <string.h>

enum { MOST_WORKERS = 3, LARGEST_CAPACITY = 2, PLACES = ACTORS * MOST_STEPS };
enum { SETTINGS = offsetof(group_script, steps) / sizeof(uint32_t) };

_Static_assert(sizeof(group_script) <= sizeof(scenario), "a token must hold a script");

group_script group_script_of(const scenario *numbers)
{
    group_script made;
    memcpy(&made, numbers, sizeof made);
    return made;
}

scenario scenario_of_group_script(const group_script *script)
{
    scenario made = {0};
    memcpy(&made, script, sizeof *script);
    return made;
}

bool has_step(const group_script *script, unsigned verb)
{
    for (unsigned place = 0; place < PLACES; place++)
        if (verb_of_step(script->steps[place / MOST_STEPS][place % MOST_STEPS]) == verb)
            return true;
    return false;
}

/* Each actor that has steps is made once, by an earlier one, and waits at most once midway. */
static bool steps_are_valid(const group_script *script)
{
    unsigned made_by[ACTORS] = {0};
    for (unsigned actor = 0; actor < ACTORS; actor++) {
        const uint8_t *steps = script->steps[actor];
        if (actor >= CLIENT_ACTORS && steps[0] && !made_by[actor])
            return false;
        bool is_child = made_by[actor] == STEP_RUN || made_by[actor] == STEP_SIBLING;
        for (unsigned index = 0, waits = 0; index < MOST_STEPS && steps[index]; index++) {
            unsigned verb = verb_of_step(steps[index]), first = actor_of_step(steps[index]);
            waits += verb == STEP_WAIT;
            if (verb == NO_STEP || verb >= STEP_VERBS || waits > 1 ||
                (verb == STEP_SIBLING && !is_child))
                return false;
            unsigned count = verb == STEP_FORK_JOIN ? 2 : verb < STEP_FORK_JOIN;
            for (unsigned made = first; made < first + count; made++) {
                if (made <= actor || made < CLIENT_ACTORS || made >= ACTORS || made_by[made])
                    return false;
                made_by[made] = verb;
            }
        }
    }
    return true;
}

bool is_sound_group_script(const subject *tested, const group_script *script)
{
    const lfx_queue *queue = &tested->declared;
    size_t handles = (size_t)script->workers + CLIENT_ACTORS + 1;
    size_t largest = queue->flags & LFX_QUEUE_BOUNDED ? LARGEST_CAPACITY : 0;
    return script->workers >= 1 && script->workers <= MOST_WORKERS && script->wait < WAITS &&
           script->capacity <= largest &&
           (!queue->max_capacity || script->capacity <= queue->max_capacity) &&
           (!queue->max_threads || handles <= queue->max_threads) &&
           !(script->needs_room && queue->order == LFX_ORDER_HANDOFF) && steps_are_valid(script);
}

/* Drops a step, or lowers a setting. */
static void edit(group_script *script, unsigned number)
{
    if (number < PLACES) {
        uint8_t *steps = script->steps[number / MOST_STEPS];
        unsigned index = number % MOST_STEPS;
        memmove(&steps[index], &steps[index + 1], MOST_STEPS - 1 - index);
        steps[MOST_STEPS - 1] = NO_STEP;
    } else {
        scenario numbers = scenario_of_group_script(script);
        numbers.values[number - PLACES] -= numbers.values[number - PLACES] > 0;
        *script = group_script_of(&numbers);
    }
}

bool simplify_group_scenario(const subject *tested, const scenario *numbers, unsigned number,
                             scenario *made)
{
    const group_script whole = group_script_of(numbers);
    /* With a step or a worker less, an actor that awaits another might deadlock by right. */
    if (has_step(&whole, STEP_AWAIT))
        return false;
    for (unsigned index = 0; index < PLACES + SETTINGS; index++) {
        group_script smaller = whole;
        edit(&smaller, index);
        if (memcmp(&smaller, &whole, sizeof whole) != 0 &&
            is_sound_group_script(tested, &smaller) && number-- == 0) {
            *made = scenario_of_group_script(&smaller);
            return true;
        }
    }
    return false;
}

static void say_step(sentence *into, uint8_t step)
{
    static const char *const verbs[STEP_VERBS] = {
        [STEP_RUN] = "run child",
        [STEP_SIBLING] = "add sibling",
        [STEP_EXECUTE] = "execute",
        [STEP_FORK_JOIN] = "fork_join",
        [STEP_CANCEL] = "cancel the group of",
        [STEP_ASK] = "ask about the group of",
        [STEP_AWAIT] = "await",
        [STEP_WAIT] = "wait",
        [STEP_WAIT_BRIEFLY] = "wait briefly",
        [STEP_FAIL] = "fail",
        [STEP_GATE] = "hold until the trace",
        [STEP_SHUTDOWN] = "shutdown",
        [STEP_SHUTDOWN_NOW] = "shutdown_now",
    };
    unsigned verb = verb_of_step(step);
    say(into, "%s", verbs[verb]);
    if (verb < STEP_WAIT)
        say(into, " %c", name_of_actor(actor_of_step(step)));
    if (verb == STEP_FORK_JOIN)
        say(into, " and %c", name_of_actor(actor_of_step(step) + 1));
}

void describe_group_scenario(const subject *tested, const scenario *numbers, char *text,
                             size_t size)
{
    const group_script script = group_script_of(numbers);
    sentence whole = {text, size, 0};
    if (!is_sound_group_script(tested, &script)) {
        say(&whole, "no scenario of this version");
        return;
    }
    say(&whole, "workers %u, wait %s, policy %s%s%s", script.workers, name_of_wait(script.wait),
        script.evicts ? "discard oldest" : "block", script.hooked ? ", hooks" : "",
        script.confined ? ", group_help_bytes 1" : "");
    if (script.offers)
        say(&whole, ", group_offers %u", script.offers);
    if (script.capacity)
        say(&whole, ", capacity %u", script.capacity);
    const char *options = small_options(variant_of(script.options));
    if (options[0])
        say(&whole, ", queue options %s", options);
    for (unsigned actor = 0; actor < ACTORS; actor++) {
        for (unsigned index = 0; index < MOST_STEPS && script.steps[actor][index]; index++) {
            if (index == 0)
                say(&whole, "; %s%c: ", actor < CLIENT_ACTORS ? "client " : "",
                    name_of_actor(actor));
            else
                say(&whole, ", ");
            say_step(&whole, script.steps[actor][index]);
        }
    }
}
