/* The scenario of a queue on its own: how it is prepared, and each client's calls. */
#ifndef EXPLORE_SCRIPT_H
#define EXPLORE_SCRIPT_H

#include "explore.h"

#define MOST_CLIENTS 4
#define MOST_ACTIONS 8 /* in a program */
#define MOST_HANDLES 1024
#define MOST_PREFILL 300
#define BULK 2

/* With a single producer or consumer, these are they. */
enum { PRODUCER = 0, CONSUMER = 1 };

/* On a handoff, a poll enlists a receiver, or withdraws the one that is enlisted. */
typedef enum action {
    END_OF_PROGRAM,
    OFFER,
    POLL,
    OFFER_BULK,
    POLL_BULK,
    SIZE,
    REATTACH,
    /* The two halves of a pool's protocol for sleeping, both seq_cst. */
    RAISE_FLAG,
    READ_FLAG,
} action;

/* Four bits for each action, the first lowest. */
typedef uint32_t program;

static inline action first_action(program actions)
{
    return actions % 16;
}

static inline program after_first(program actions)
{
    return actions / 16;
}

/* Zero is the simplest value of each field. */
typedef struct script {
    program programs[MOST_CLIENTS];
    uint32_t capacity;      /* 0: unbounded if the queue can be, and otherwise 1 */
    uint32_t options;       /* a variant of options.h */
    uint32_t warm_up;       /* items that first pass through, one at a time */
    uint32_t split_warm_up; /* CONSUMER polls those, not PRODUCER */
    uint32_t warm_thread;   /* by the thread that then runs this client, counting from 1 */
    uint32_t warm_all;      /* each other handle then passes as many through by itself */
    uint32_t swell;         /* items that then go in together, and come out */
    uint32_t prefill;       /* items inside at the start, as far as they fit */
    uint32_t room;          /* if set, the queue is filled to 1 less than this below its capacity */
    uint32_t keys;          /* two bits for each item, repeating */
    uint32_t key_range;     /* which four keys those stand for */
    uint32_t whole_calls;   /* this client, counting from 1, is preempted only between calls */
    uint32_t handles;       /* at least so many, though some have no program */
    uint32_t id_gap;        /* ids that lie between one client's and the next's */
    uint32_t ordered;       /* the end of a call happens before the start of every later one */
    uint32_t reuse;         /* malloc returns what was just freed */
    uint32_t threads_unknown;
    uint32_t size_unused;
    uint32_t left_inside; /* the queue is destroyed with its items */

    /* For the cases that stop a thread, or starve it. */
    uint32_t stoppable; /* OFFER, POLL or both */
    uint32_t more_stops;
    uint32_t laps;       /* more items to pass while a thread is stopped */
    program interlude;   /* calls to make while a thread is stopped */
    uint32_t blind;      /* those see as few of its stores as they may */
    uint32_t poll_first; /* the first call after a stop */
    uint32_t turns[2];   /* steps in each of the two threads' turns; 0 is a whole program */
    uint32_t head_start; /* steps more in the first turn of all */

    /* Every handle makes this call in lockstep, so that all but one have lost a race. */
    uint32_t offers_raced; /* before the warm-up; PRODUCER wins */
    uint32_t polls_raced;  /* after it; the last handle wins */
} script;

script script_of(const scenario *values);
scenario scenario_of(const script *plan);

/* Does nothing to a program that is full. */
void add_action(program *actions, action next);
unsigned client_count(const subject *tested, const script *plan);
/* What lfx_channel_open is asked for. */
size_t asked_capacity(const subject *tested, const script *plan);
/* Whether the queue's declaration lets this client do it. */
bool may_do(const subject *tested, unsigned client, action what);

/* These fit an explore_case. */
const char *unless_concurrent(const subject *tested);
const char *unless_it_stores(const subject *tested);
void describe_script(const subject *tested, const scenario *values, char *text, size_t size);
bool simplify_script(const subject *tested, const scenario *values, unsigned number,
                     scenario *made);

#endif
