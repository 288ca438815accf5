/*
 * The cases of the phase "pool". Each begins with scenarios that aim at one race apiece, smallest
 * first, and goes on with seeded variations of those.
 */
#include "options.h"
#include "pool_script.h"

#include "check/random.h"

/* Its worker is about to look for a task as the search begins, and its client needs no lock. */
#define BUSY (EXECUTE | GATED | EARLY)
/* It has run by then, or fills the queue behind a busy worker, or blocks its client. */
#define BEFORE (EXECUTE | EARLY)
#define MEET (EXECUTE | MEETING)

typedef struct family {
    const pool_script *aimed;
    size_t aimed_count;
    const uint32_t *calls; /* that a variation may add */
    size_t call_count;
} family;

/* clang-format off */
static const pool_script parking[] = {
    /* An offer against a worker that is going to sleep. */
    {.core = 1, .calls = {{BUSY, EXECUTE}}},
    /* The second offer wakes nobody while the first wake is under way, so it must be passed on. */
    {.core = 2, .calls = {{BEFORE, BEFORE, MEET, MEET}}},
    /* Nor does an offer while a worker searches. */
    {.core = 2, .wait = ADAPTIVE, .calls = {{BEFORE, BUSY, MEET, MEET}}},
    /* Against a worker that has just been woken, and again as it goes back to sleep. */
    {.core = 1, .wait = ADAPTIVE, .calls = {{BEFORE, EXECUTE, AWAIT_TASKS, EXECUTE}}},
    /* One offer may hide another from a poll. */
    {.core = 1, .calls = {{BUSY, EXECUTE}, {BEFORE, EXECUTE}}},
    /* And so may one poll from another. */
    {.core = 2, .calls = {{BUSY, BUSY, MEET | EARLY, MEET}}},
    {.core = 2, .calls = {{BEFORE, MEET}, {BEFORE, MEET}}},
    {.core = 1, .calls = {{BUSY, BULK}}},
    {.core = 1, .calls = {{BEFORE, GET_FUTURE}}},
    {.core = 1, .prestarted = 1, .unsettled = 1, .calls = {{EXECUTE}}},
    {.core = 1, .wait = YIELD, .calls = {{BUSY, EXECUTE}}},
    {.core = 1, .wait = SPIN, .calls = {{BUSY, EXECUTE}}},
};
static const uint32_t parking_calls[] = {EXECUTE, EXECUTE, MEET, BULK, EXECUTE | NESTING,
                                         GET_FUTURE, AWAIT_TASKS};

/* Where the worker that makes room goes on to a slow task, no later poll makes up for its wake. */
#define SLOW_BEFORE (BEFORE | SLOW)
static const pool_script blocking[] = {
    /* A poll against a submitter that is going to sleep. */
    {.core = 1, .capacity = 1, .calls = {{BUSY, SLOW_BEFORE, EXECUTE}}},
    /* The turn passes to one that gives up just then, and gets in line again. */
    {.core = 1, .capacity = 1, .calls = {{BUSY, SLOW_BEFORE, BEFORE}, {TRY | EARLY, TRY}}},
    /* To one that sleeps in line, and to one that is just joining. */
    {.core = 1, .capacity = 2, .calls = {{BUSY, BEFORE, SLOW_BEFORE, BEFORE}, {BEFORE}}},
    {.core = 1, .capacity = 1, .calls = {{BUSY, BEFORE, BEFORE}, {EXECUTE}}},
    /* A submitter that polls out of line keeps wakes from the one in line. */
    {.core = 2, .capacity = 1, .wait = ADAPTIVE, .calls = {{BEFORE, BUSY, BUSY, MEET}, {MEET}}},
    {.core = 1, .capacity = 2, .wait = ADAPTIVE, .calls = {{BUSY, BEFORE, SLOW_BEFORE, EXECUTE}, {EXECUTE}}},
    {.core = 1, .capacity = 1, .wait = ADAPTIVE, .calls = {{BUSY, BEFORE, BEFORE, EXECUTE}, {BEFORE}}},
    {.core = 1, .capacity = 1, .policy = DISCARD_OLDEST, .calls = {{BUSY, BEFORE, EXECUTE}}},
    {.core = 1, .capacity = 1, .calls = {{BUSY, BEFORE, EXECUTE}, {RAISE_MAX}}},
};
static const uint32_t blocking_calls[] = {EXECUTE, EXECUTE | SLOW, TRY, MEET, BULK,
                                          EXECUTE | NESTING};

static const pool_script alarms[] = {
    {.core = 1, .calls = {{BUSY, EXECUTE | DUE_SOON}}},
    /* An earlier task must move the alarm. */
    {.core = 1, .calls = {{BEFORE, BEFORE | DUE_LATE, EXECUTE | DUE_SOON}}},
    {.core = 2, .wait = ADAPTIVE, .calls = {{BEFORE, BUSY, BEFORE | DUE_LATE, EXECUTE | DUE_SOON}}},
    /* The timekeeper leaves with a task, and another must take the alarm over. */
    {.core = 2, .calls = {{BEFORE, BEFORE, MEET | DUE_SOON, MEET | DUE_LATE}}},
    {.core = 2, .calls = {{BUSY, BUSY, MEET | DUE_LATE | EARLY, MEET | DUE_SOON}}},
    {.core = 2, .wait = ADAPTIVE, .calls = {{BEFORE, BUSY, MEET | DUE_IN_A_MOMENT, MEET | DUE_SOON}}},
    /* The last worker outstays its keep-alive for a task that is not yet due. */
    {.extra = 1, .keep_alive = KEPT_BRIEFLY, .calls = {{BUSY, EXECUTE | DUE_LATE}}},
};
static const uint32_t alarm_calls[] = {EXECUTE, MEET, EXECUTE | NESTING, AWAIT_TASKS};

#define TERMINATES .ending = ENDS_TERMINATED
static const pool_script shutdowns[] = {
    /* An offer against the seal. */
    {.core = 1, TERMINATES, .calls = {{BEFORE, EXECUTE}, {SHUTDOWN}}},
    {.core = 1, TERMINATES, .calls = {{BEFORE, EXECUTE}, {SHUTDOWN_NOW}}},
    /* The seal against a worker that is going to sleep, and the drain against its last poll. */
    {.core = 1, TERMINATES, .calls = {{BUSY, EXECUTE, SHUTDOWN}}},
    {.core = 1, TERMINATES, .calls = {{BUSY, BEFORE, BEFORE}, {SHUTDOWN_NOW}}},
    /* A worker that starts as the pool shuts down. */
    {.extra = 1, TERMINATES, .calls = {{EXECUTE}, {SHUTDOWN}}},
    {.core = 1, .capacity = 1, TERMINATES, .calls = {{BUSY, BEFORE, EXECUTE}, {SHUTDOWN}}},
    /* Two last workers, and two shutdowns, each of which may be the one to terminate. */
    {.core = 2, TERMINATES, .calls = {{BUSY, BUSY, EXECUTE | DUE_SOON, SHUTDOWN}}},
    {.core = 1, TERMINATES, .calls = {{BEFORE, SHUTDOWN}, {SHUTDOWN_NOW}}},
    {.core = 1, TERMINATES, .calls = {{BEFORE, GET_FUTURE | ASLEEP}, {SHUTDOWN_NOW}}},
    {.core = 1, .capacity = 1, .policy = DISCARD_OLDEST, TERMINATES, .calls = {{BUSY, BEFORE, EXECUTE}, {SHUTDOWN}}},
    {.core = 1, TERMINATES, .calls = {{BEFORE, BULK}, {SHUTDOWN}}},
};
static const uint32_t shutdown_calls[] = {EXECUTE, BULK, TRY, GET_FUTURE, EXECUTE | NESTING,
                                          EXECUTE | ASLEEP, SHUTDOWN, SHUTDOWN_NOW, PRESTART};

#define BRIEF .keep_alive = KEPT_BRIEFLY
#define LONG .keep_alive = KEPT_LONG
#define RESTS .ending = ENDS_AT_REST
static const pool_script retiring[] = {
    /* An offer against the last worker's leaving. */
    {.extra = 1, BRIEF, .calls = {{BUSY, EXECUTE}}},
    {.core = 1, LONG, .core_timeout = 1, .calls = {{BEFORE, OUTWAIT_KEEP_ALIVE, EXECUTE}}},
    /* Against a core worker's, while the other is busy; and against a rise in the core size. */
    {.core = 2, BRIEF, .core_timeout = 1, .wait = ADAPTIVE, .calls = {{MEET | EARLY, BUSY, MEET}}},
    {.core = 1, .extra = 1, .calls = {{MEET | EARLY, MEET}, {RAISE_CORE}}},
    /* Two time out together, and only one is surplus. */
    {.core = 2, BRIEF, RESTS, .calls = {{BUSY, BUSY, LOWER_CORE | EARLY}}},
    /* A setting against a worker that is going to sleep. */
    {.core = 1, LONG, RESTS, .calls = {{BUSY, CORE_TIMEOUT}}},
    /* The wake goes to a worker that leaves. */
    {.core = 2, LONG, .calls = {{BEFORE, BEFORE, LOWER_CORE | EARLY, OUTWAIT_KEEP_ALIVE, EXECUTE}}},
    {.core = 1, .extra = 1, .calls = {{RAISE_CORE | EARLY, BEFORE, BEFORE, LOWER_CORE | EARLY, LOWER_MAX, EXECUTE}}},
    /* A successor needs the port of the worker that is leaving. */
    {.extra = 1, BRIEF, .limited = 1, .calls = {{BUSY, EXECUTE}}},
    {.extra = 1, .capacity = 1, BRIEF, .calls = {{BUSY, BEFORE, EXECUTE}}},
};
static const uint32_t retiring_calls[] = {EXECUTE, EXECUTE, MEET, BULK, PRESTART, RAISE_CORE,
    LOWER_CORE, RAISE_MAX, LOWER_MAX, CORE_TIMEOUT, CUT_KEEP_ALIVE, OUTWAIT_KEEP_ALIVE, AWAIT_TASKS};

#define DESTROYED .ending = ENDS_DESTROYED
static const pool_script destroying[] = {
    /* The task signals while its submitter is still inside, and then that thread ends. */
    {.core = 1, DESTROYED, .calls = {{BEFORE, EXECUTE}}},
    /* Against a worker's first steps, and another's last. */
    {.core = 1, DESTROYED, .calls = {{EXECUTE}}},
    {.extra = 1, BRIEF, DESTROYED, .calls = {{BUSY}}},
    {.core = 1, DESTROYED, .calls = {{BEFORE, SHUTDOWN}}},
    {.core = 1, DESTROYED, .calls = {{BUSY, CANCEL_FUTURE}}},
    {.core = 1, .hooked = 1, DESTROYED, .calls = {{BEFORE, RELEASE_FUTURE}}},
    {.core = 1, .capacity = 1, DESTROYED, .calls = {{BUSY, BEFORE, EXECUTE | DUE_LATE}}},
    {.core = 1, .capacity = 1, .policy = DISCARD_OLDEST, DESTROYED, .calls = {{BUSY, BEFORE, EXECUTE}}},
    {.core = 2, DESTROYED, .calls = {{BUSY, BUSY, EXECUTE | NESTING}}},
    {.core = 1, DESTROYED, .calls = {{BEFORE, CANCEL_FUTURE | ASLEEP}}},
};
static const uint32_t destroying_calls[] = {EXECUTE, BULK, TRY, GET_FUTURE, CANCEL_FUTURE,
    RELEASE_FUTURE, EXECUTE | NESTING, SHUTDOWN, SHUTDOWN_NOW};

/* Client A's first offer opens the gate if it may, and its later ones can then pass it. */
#define LEASED .leased = 1
static const pool_script gates[] = {
    /* An offer through the gate against a worker that is going to sleep, and against its opening. */
    {.core = 1, LEASED, .calls = {{BUSY, BEFORE, EXECUTE}}},
    {.core = 1, LEASED, .calls = {{EXECUTE, AWAIT_TASKS, EXECUTE}}},
    /* The last searcher leaves with a task, beside a sleeper. */
    {.core = 2, LEASED, .wait = ADAPTIVE, .calls = {{MEET, MEET}}},
    /* Against a shutdown, which an offer that goes the long way may see first. */
    {.core = 1, LEASED, TERMINATES, .calls = {{BUSY, BEFORE, TRY, EXECUTE}, {SHUTDOWN}}},
    {.core = 1, LEASED, TERMINATES, .calls = {{SLOW_BEFORE, EXECUTE, EXECUTE}, {SHUTDOWN}}},
    /* Against the last worker's leaving, a core worker's, and a rise in the core size. */
    {.extra = 1, LEASED, BRIEF, .calls = {{EXECUTE, EXECUTE}}},
    {.core = 2, LEASED, BRIEF, .calls = {{MEET | EARLY, BUSY, CORE_TIMEOUT | EARLY, EXECUTE, MEET}}},
    {.core = 2, LEASED, BRIEF, .calls = {{BUSY, BUSY, CORE_TIMEOUT | EARLY, BEFORE, MEET, MEET}}},
    {.core = 1, .extra = 1, LEASED, .calls = {{MEET | EARLY, MEET}, {RAISE_CORE}}},
    /* A poll through the other gate against a submitter that is going to sleep. */
    {.core = 1, .capacity = 2, LEASED, .calls = {{BUSY, BEFORE, SLOW_BEFORE, EXECUTE, EXECUTE}}},
    /* And against the opening of that gate, as the submitter that was woken blocks again. */
    {.core = 1, .capacity = 2, LEASED, .calls = {{BUSY, BEFORE, SLOW_BEFORE, BEFORE, BEFORE}}},
    {.core = 1, .capacity = 2, LEASED, .calls = {{BUSY, BEFORE, SLOW_BEFORE, BEFORE}, {EXECUTE}}},
    /* The task signals as soon as the offer commits. */
    {.core = 1, LEASED, DESTROYED, .calls = {{BUSY, EXECUTE}}},
    /* Another client revokes the lease. */
    {.core = 1, LEASED, .calls = {{BUSY, BEFORE, EXECUTE}, {BEFORE, EXECUTE}}},
};
static const uint32_t gate_calls[] = {EXECUTE, EXECUTE, EXECUTE, MEET, TRY, BULK, EXECUTE | NESTING,
                                      AWAIT_TASKS, RAISE_CORE, LOWER_CORE};
/* clang-format on */

static void add_call(const family *of, pool_script *script, uint64_t *random)
{
    uint32_t *calls = script->calls[random_below(random, MOST_CLIENTS)];
    unsigned count = 0, early = 0;
    for (; count < MOST_CALLS && calls[count]; count++)
        early += (calls[count] & EARLY) != 0;
    if (count == MOST_CALLS)
        return;
    unsigned place = early + random_below(random, count - early + 1);
    for (unsigned index = count; index > place; index--)
        calls[index] = calls[index - 1];
    calls[place] = of->calls[random_below(random, (unsigned)of->call_count)];
    calls[place] |= random_below(random, 4) * DUE_IN_A_MOMENT;
}

static void vary(const family *of, pool_script *script, uint64_t *random)
{
    switch (random_below(random, 16)) {
    case 0: script->core = random_below(random, 4); break;
    case 1: script->extra = random_below(random, 3); break;
    case 2: script->capacity = 1 + random_below(random, 2); break;
    case 3:
    case 4: script->wait = ADAPTIVE; break;
    case 5: script->wait = random_below(random, WAITS); break;
    case 6: script->policy = random_below(random, POLICIES); break;
    case 7: script->prestarted = script->core; break;
    case 8: script->limited = script->hooked = 1; break;
    case 9:
        script->keep_alive = random_below(random, KEEP_ALIVES);
        script->core_timeout = random_below(random, 2);
        break;
    case 10: script->options = random_below(random, OPTION_VARIANTS); break;
    default: add_call(of, script, random); break;
    }
}

static bool plan(const family *of, const subject *tested, uint64_t seed, unsigned number,
                 scenario *made)
{
    /* Most variations are sound, unless the queue takes too few threads for any. */
    enum { MOST_TRIES = 1000, ROUNDS_FOR_EACH_CHANGE = 4, MOST_CHANGES = 4 };
    uint64_t random = scramble(seed) + scramble(number);
    unsigned round = number / (unsigned)of->aimed_count;
    unsigned changes = round ? 1 + round / ROUNDS_FOR_EACH_CHANGE % MOST_CHANGES : 0;
    for (unsigned tries = 0; tries < MOST_TRIES; tries++) {
        size_t base = tries < MOST_TRIES / 2 ? number : number + tries;
        pool_script script = of->aimed[base % of->aimed_count];
        for (unsigned left = changes + (tries > 0 && !changes); left > 0; left--)
            vary(of, &script, &random);
        fit_pool_script(tested, &script);
        if (is_sound(tested, &script)) {
            *made = scenario_of_pool_script(&script);
            return true;
        }
    }
    return false;
}

const char *needs_a_pool(const subject *tested)
{
    const lfx_queue *queue = &tested->declared;
    if (queue->flags & (LFX_QUEUE_SINGLE_PRODUCER | LFX_QUEUE_SINGLE_CONSUMER))
        return "a pool refuses a queue for a single producer or consumer";
    if (queue->max_threads && queue->max_threads < 3)
        return "a pool needs handles for three threads";
    return NULL;
}

static const char *needs_a_limit(const subject *tested)
{
    bool fills =
        (tested->declared.flags & LFX_QUEUE_BOUNDED) || tested->declared.order == LFX_ORDER_HANDOFF;
    return fills ? needs_a_pool(tested) : "the queue is never full";
}

static const char *needs_delays(const subject *tested)
{
    return tested->declared.order == LFX_ORDER_DELAY ? needs_a_pool(tested)
                                                     : "it is not a delay queue";
}

static const char *needs_leases(const subject *tested)
{
    return tested->declared.leasing ? needs_a_pool(tested) : "the queue has no leases";
}

#define POOL_CASE(name, aimed, calls, rule, what)                                                  \
    static bool plan_##name(const subject *tested, uint64_t seed, unsigned number, scenario *made) \
    {                                                                                              \
        static const family of = {aimed, COUNT(aimed), calls, COUNT(calls)};                       \
        return plan(&of, tested, seed, number, made);                                              \
    }                                                                                              \
    const explore_case pool_##name##_case = {"pool",                                               \
                                             #name,                                                \
                                             POOL_CASE_WEIGHT,                                     \
                                             POOL_EXHAUSTIVE_EXECUTIONS,                           \
                                             .ruled_out = (rule),                                  \
                                             .plan = plan_##name,                                  \
                                             .run = run_pool_scenario,                             \
                                             .describe = describe_pool_scenario,                   \
                                             .simplify = simplify_pool_scenario,                   \
                                             .least_scenarios = COUNT(aimed) / 2,                  \
                                             .extra_random = POOL_EXTRA_RANDOM_EXECUTIONS,         \
                                             .without_scenarios =                                  \
                                                 "the queue takes too few threads",                \
                                             .claim = (what)}

POOL_CASE(parking, parking, parking_calls, needs_a_pool, "no worker slept beside a task");
POOL_CASE(blocking, blocking, blocking_calls, needs_a_limit, "no submitter slept beside room");
POOL_CASE(alarm, alarms, alarm_calls, needs_delays, "no worker slept past a task's due time");
POOL_CASE(shutdown, shutdowns, shutdown_calls, needs_a_pool,
          "each task had one fate, and the pool terminated once");
POOL_CASE(retiring, retiring, retiring_calls, needs_a_pool,
          "no task was stranded, and only surplus workers retired");
POOL_CASE(destroy, destroying, destroying_calls, needs_a_pool,
          "nothing was used after the destroy, and nothing leaked");
POOL_CASE(gates, gates, gate_calls, needs_leases,
          "a call through a lease missed no sleeper, shutdown or change of workers");
