/*
 * A scenario of the phase "pool": how a pool is set up, what each of its clients calls, and how it
 * all ends. pool_cases.c lists them, and pool_run.c runs one.
 */
#ifndef EXPLORE_POOL_SCRIPT_H
#define EXPLORE_POOL_SCRIPT_H

#include "explore.h"

#include <lfx/pool.h>

/*
 * A pool's executions are long and its races take two or three departures, so the random search
 * finds them several times sooner than the exhaustive one. The faults in the tests chose these.
 */
enum { POOL_EXHAUSTIVE_EXECUTIONS = 200, POOL_EXTRA_RANDOM_EXECUTIONS = 200, POOL_CASE_WEIGHT = 2 };

enum {
    POOL_SETTLING_NS = 200000, /* outlasts each spin, and no delay but DUE_IN_A_MOMENT */
    /* A scenario takes a few hundred. A wake-up that is lost among spinning threads takes all. */
    POOL_STEP_LIMIT = 50000,
};

enum { MOST_CLIENTS = 3, MOST_CALLS = 6 };

/* A call is a verb, and for one that submits also a kind of task and a due time, joined by `|`. */
enum {
    NO_CALL,
    /* These submit. */
    EXECUTE,
    TRY,        /* lfx_try_execute, with a timeout */
    BULK,       /* two tasks */
    GET_FUTURE, /* lfx_submit, and then this with the future */
    CANCEL_FUTURE,
    RELEASE_FUTURE,
    /* These call the pool otherwise. */
    SHUTDOWN,
    SHUTDOWN_NOW,
    PRESTART,
    RAISE_CORE, /* to the first maximum */
    LOWER_CORE, /* by one */
    RAISE_MAX,  /* by one */
    LOWER_MAX,  /* to the first core size, or 1 */
    CORE_TIMEOUT,
    CUT_KEEP_ALIVE,
    /* These do not. */
    AWAIT_TASKS, /* until each that this client has submitted has met its fate */
    OUTWAIT_KEEP_ALIVE,
    VERBS
};

enum {
    PLAIN = 0,
    GATED = 1 << 5,   /* holds its worker until the search begins */
    MEETING = 2 << 5, /* holds its worker until every such task has one */
    NESTING = 3 << 5, /* submits another */
    ASLEEP = 4 << 5,  /* sleeps until it is interrupted */
    SLOW = 5 << 5,    /* sleeps until all else has long been quiet */
};

/* On a priority queue these are ranks. */
enum { DUE_NOW = 0, DUE_IN_A_MOMENT = 1 << 8, DUE_SOON = 2 << 8, DUE_LATE = 3 << 8 };

enum { EARLY = 1 << 10 }; /* the call begins before the search does */

enum { VERB_BITS = 31, KIND_BITS = 7 << 5, DUE_BITS = 3 << 8 };

/* In each of these, 0 is the simplest. */
enum { PARK, ADAPTIVE, ADAPTIVE_WITHOUT_BARGING, YIELD, SPIN, WAITS };
enum { BLOCK, ABORT, CALLER_RUNS, DISCARD, DISCARD_OLDEST, POLICIES };
enum { KEPT_FOR_EVER, KEPT_BRIEFLY, KEPT_LONG, KEEP_ALIVES };
enum {
    ENDS_CALMLY,     /* every task must meet its fate, with nothing to prod the pool */
    ENDS_AT_REST,    /* the same; then the surplus workers must retire, and no others */
    ENDS_TERMINATED, /* a client shuts down, while the main thread awaits termination */
    ENDS_DESTROYED,  /* as soon as each client is known to be inside its last call, or past it */
    ENDINGS
};

typedef struct pool_script {
    uint32_t core, extra; /* `max_workers` is their sum */
    uint32_t capacity;    /* 0, or any on a queue that takes none: room for every task */
    uint32_t options;     /* which of `small_options`, counting from OPTIONS_SMALL */
    uint32_t wait, policy, keep_alive, core_timeout;
    uint32_t hooked;     /* it has `before_task` and `after_task` */
    uint32_t limited;    /* it has `max_submitters`, so a worker may wait for another's port */
    uint32_t prestarted; /* workers */
    uint32_t unsettled;  /* the search begins at once, and not when all threads have come to wait */
    uint32_t ending;
    uint32_t leased; /* client A first earns the leases, under OPTIONS_LEASING; see pool_run.c */
    uint32_t calls[MOST_CLIENTS][MOST_CALLS]; /* with no gaps */
} pool_script;

static inline unsigned verb_of(uint32_t call)
{
    return call & VERB_BITS;
}

static inline bool submits(uint32_t call)
{
    return verb_of(call) >= EXECUTE && verb_of(call) <= RELEASE_FUTURE;
}

static inline bool calls_the_pool(uint32_t call)
{
    return verb_of(call) >= EXECUTE && verb_of(call) < AWAIT_TASKS;
}

/* pool_script.c */
pool_script pool_script_of(const scenario *script);
scenario scenario_of_pool_script(const pool_script *script);
unsigned count_clients(const pool_script *script);
/* How many calls have these `bits` equal to `value`. */
unsigned count_calls(const pool_script *script, uint32_t bits, uint32_t value);
/* The variant of options.h that a script's `options` stands for. */
unsigned variant_of(uint32_t options);
unsigned variant_of_script(const pool_script *script);
/* Closes gaps, and clears what means nothing on this queue. */
void fit_pool_script(const subject *tested, pool_script *script);
/* True if a pool takes it on this queue, and its promises are enough to bring it to its end. */
bool is_sound(const subject *tested, const pool_script *script);
bool simplify_pool_scenario(const subject *tested, const scenario *script, unsigned number,
                            scenario *made);

/* pool_cases.c. Why no pool takes this queue, or NULL. */
const char *needs_a_pool(const subject *tested);

/* pool_text.c */
typedef struct sentence {
    char *text;
    size_t size, used;
} sentence;

void say(sentence *into, const char *format, ...) VM_PRINTF_LIKE(2);
const char *name_of_wait(uint32_t wait);
const char *name_of_verb(uint32_t call);
void describe_pool_scenario(const subject *tested, const scenario *script, char *text, size_t size);

/* pool_run.c */
/* With the queue and the wait strategy that these settings of a script stand for. */
lfx_pool_config explored_config(const subject *tested, uint32_t capacity, unsigned variant,
                                uint32_t wait);
lfx_pool *start_pool(const lfx_pool_config *config, int prestarted);
void run_pool_scenario(const subject *tested, const scenario *script);

#endif
