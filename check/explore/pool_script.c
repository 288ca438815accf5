/* Which scripts make sense, and the smaller ones that a script leads to. */
#include "pool_script.h"

#include "options.h"

#include <string.h>

/* Each task may start a thread, and each that retires be replaced, and the machine has only 15. */
enum { MOST_WORKERS = 3, MOST_TASKS = 7, LARGEST_CAPACITY = 4 };

enum { SETTINGS = offsetof(pool_script, calls) / sizeof(uint32_t) };
enum { PLACES = MOST_CLIENTS * MOST_CALLS };

_Static_assert(sizeof(pool_script) <= sizeof(scenario), "a token must hold a script");

pool_script pool_script_of(const scenario *script)
{
    pool_script made;
    memcpy(&made, script, sizeof made);
    return made;
}

scenario scenario_of_pool_script(const pool_script *script)
{
    scenario made = {0};
    memcpy(&made, script, sizeof *script);
    return made;
}

static uint32_t call_at(const pool_script *script, unsigned place)
{
    return script->calls[place / MOST_CALLS][place % MOST_CALLS];
}

unsigned count_clients(const pool_script *script)
{
    unsigned count = 0;
    while (count < MOST_CLIENTS && script->calls[count][0])
        count++;
    return count;
}

unsigned count_calls(const pool_script *script, uint32_t bits, uint32_t value)
{
    unsigned count = 0;
    for (unsigned place = 0; place < PLACES; place++)
        count += call_at(script, place) && (call_at(script, place) & bits) == value;
    return count;
}

unsigned variant_of(uint32_t options)
{
    return (OPTIONS_SMALL + options) % OPTION_VARIANTS;
}

unsigned variant_of_script(const pool_script *script)
{
    return script->leased ? OPTIONS_LEASING : variant_of(script->options);
}

static bool has(const pool_script *script, unsigned verb)
{
    return count_calls(script, VERB_BITS, verb) > 0;
}

void fit_pool_script(const subject *tested, pool_script *script)
{
    const lfx_queue *queue = &tested->declared;
    if (!(queue->flags & LFX_QUEUE_BOUNDED))
        script->capacity = 0;
    else if (queue->max_capacity && script->capacity > queue->max_capacity)
        script->capacity = (uint32_t)queue->max_capacity;

    uint32_t kept[MOST_CLIENTS][MOST_CALLS] = {0};
    for (unsigned client = 0, clients = 0; client < MOST_CLIENTS; client++) {
        unsigned calls = 0;
        for (unsigned index = 0; index < MOST_CALLS; index++) {
            uint32_t call = script->calls[client][index];
            if (!lfx_order_is_keyed(queue->order))
                call &= ~(uint32_t)DUE_BITS;
            if (verb_of(call) != NO_CALL)
                kept[clients][calls++] = submits(call) ? call : call & (VERB_BITS | EARLY);
        }
        clients += calls > 0;
    }
    memcpy(script->calls, kept, sizeof kept);
}

static bool settings_are_valid(const subject *tested, const pool_script *script)
{
    uint32_t most = script->core + script->extra;
    size_t handles = (size_t)most + count_clients(script) + 1;
    return script->core <= MOST_WORKERS && most >= 1 && most <= MOST_WORKERS &&
           script->extra <= most && script->prestarted <= script->core &&
           script->capacity <= LARGEST_CAPACITY && script->wait < WAITS &&
           script->policy < POLICIES && script->keep_alive < KEEP_ALIVES &&
           script->ending < ENDINGS && count_clients(script) > 0 &&
           (!tested->declared.max_threads || handles <= tested->declared.max_threads);
}

/* Workers that the pool must supply, at once, to as many tasks. */
static uint32_t workers_assured(const subject *tested, const pool_script *script)
{
    /* A task that is not yet due keeps only one worker from timing out, and gets no new one. */
    if (tested->declared.order == LFX_ORDER_DELAY &&
        count_calls(script, 0, 0) > count_calls(script, DUE_BITS, DUE_NOW) &&
        (script->core_timeout || has(script, CORE_TIMEOUT)))
        return 1;
    if (has(script, LOWER_CORE))
        return script->core > 0 ? script->core - 1 : 0;
    if (has(script, RAISE_CORE) && !has(script, LOWER_MAX))
        return script->core + script->extra;
    return script->core;
}

/* So that no client, by waiting, withholds the call that would end its wait. */
static bool begins_a_client(const pool_script *script, unsigned verb)
{
    for (unsigned client = 0; client < MOST_CLIENTS; client++)
        if (verb_of(script->calls[client][0]) == verb)
            return true;
    return false;
}

static bool call_can_end(const subject *tested, const pool_script *script, uint32_t call)
{
    unsigned verb = verb_of(call);
    bool may_run_in_client = script->policy == CALLER_RUNS;
    switch (call & KIND_BITS) {
    case PLAIN:
    case NESTING:
    case SLOW: return true;
    case GATED: return call & EARLY;
    case MEETING:
        return (verb == EXECUTE || verb == TRY) && !may_run_in_client &&
               count_calls(script, KIND_BITS, MEETING) <= workers_assured(tested, script) &&
               (!has(script, RAISE_CORE) || begins_a_client(script, RAISE_CORE)) &&
               !has(script, AWAIT_TASKS) && !count_calls(script, KIND_BITS, ASLEEP);
    case ASLEEP:
        return !may_run_in_client &&
               (verb == CANCEL_FUTURE || begins_a_client(script, SHUTDOWN_NOW));
    default: return false;
    }
}

static bool calls_are_valid(const subject *tested, const pool_script *script)
{
    unsigned tasks = count_calls(script, KIND_BITS, NESTING) + count_calls(script, VERB_BITS, BULK);
    for (unsigned place = 0; place < PLACES; place++) {
        uint32_t call = call_at(script, place);
        bool follows_late_call = place % MOST_CALLS > 0 && !(call_at(script, place - 1) & EARLY);
        if (verb_of(call) >= VERBS || ((call & EARLY) && follows_late_call) ||
            (verb_of(call) == BULK && (call & KIND_BITS) != PLAIN) ||
            !call_can_end(tested, script, call))
            return false;
        tasks += submits(call);
    }
    return tasks <= MOST_TASKS;
}

/* A thread that never sleeps would take thousands of steps to see a long time through. */
static bool takes_long(const subject *tested, const pool_script *script)
{
    bool delays =
        count_calls(script, DUE_BITS, DUE_SOON) || count_calls(script, DUE_BITS, DUE_LATE);
    return (delays && tested->declared.order == LFX_ORDER_DELAY) ||
           script->ending == ENDS_AT_REST || has(script, OUTWAIT_KEEP_ALIVE) ||
           count_calls(script, KIND_BITS, SLOW);
}

bool is_sound(const subject *tested, const pool_script *script)
{
    pool_script fitted = *script;
    fit_pool_script(tested, &fitted);
    bool shuts_down = has(script, SHUTDOWN) || has(script, SHUTDOWN_NOW);
    return memcmp(&fitted, script, sizeof fitted) == 0 && settings_are_valid(tested, script) &&
           calls_are_valid(tested, script) &&
           !((script->wait == YIELD || script->wait == SPIN) && takes_long(tested, script)) &&
           !(script->unsettled && (script->leased || count_calls(script, EARLY, EARLY))) &&
           (script->ending == ENDS_DESTROYED || shuts_down == (script->ending == ENDS_TERMINATED));
}

/* The edits, largest first: drop a client, drop a call, lower a setting, make a call plainer. */
static bool edit(pool_script *script, unsigned number)
{
    if (number < MOST_CLIENTS) {
        memset(script->calls[number], 0, sizeof script->calls[number]);
        return true;
    }
    if ((number -= MOST_CLIENTS) < PLACES) {
        script->calls[number / MOST_CALLS][number % MOST_CALLS] = NO_CALL;
        return true;
    }
    if ((number -= PLACES) < 2 * SETTINGS) {
        scenario numbers = scenario_of_pool_script(script);
        uint32_t *setting = &numbers.values[number % SETTINGS];
        *setting = number < SETTINGS || *setting == 0 ? 0 : *setting - 1;
        *script = pool_script_of(&numbers);
        script->prestarted = script->prestarted < script->core ? script->prestarted : script->core;
        return true;
    }
    if ((number -= 2 * SETTINGS) >= 3 * PLACES)
        return false;
    uint32_t *call = &script->calls[number % PLACES / MOST_CALLS][number % MOST_CALLS];
    if (number < PLACES && (*call & KIND_BITS) == GATED)
        return true; /* a spurious wake-up would stand in for it, and that is harder to read */
    if (number < 2 * PLACES)
        *call &= ~(uint32_t)(number < PLACES ? KIND_BITS : DUE_BITS);
    else if (submits(*call))
        *call = (*call & ~(uint32_t)VERB_BITS) | EXECUTE;
    return true;
}

bool simplify_pool_scenario(const subject *tested, const scenario *script, unsigned number,
                            scenario *made)
{
    const pool_script whole = pool_script_of(script);
    for (unsigned index = 0;; index++) {
        pool_script smaller = whole;
        if (!edit(&smaller, index))
            return false;
        fit_pool_script(tested, &smaller);
        if (memcmp(&smaller, &whole, sizeof whole) != 0 && is_sound(tested, &smaller) &&
            number-- == 0) {
            *made = scenario_of_pool_script(&smaller);
            return true;
        }
    }
}
