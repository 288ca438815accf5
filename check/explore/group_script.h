/*
 * A scenario of the case "groups": a fixed pool, and the steps of each *actor*. The first two
 * actors are client threads, and each other is the task or child that an earlier one makes of it.
 * group_cases.c lists scenarios, and group_run.c runs one.
 */
#ifndef EXPLORE_GROUP_SCRIPT_H
#define EXPLORE_GROUP_SCRIPT_H

#include "pool_script.h"

enum { CLIENT_ACTORS = 2, ACTORS = 8, MOST_STEPS = 8 };

/* A step is a verb times ACTORS, plus the actor that it names. */
enum {
    NO_STEP,
    /* These make the named actor. */
    STEP_RUN,       /* as a child of this actor's group, which it waits for at its end */
    STEP_SIBLING,   /* as a child of the group that this actor is in */
    STEP_EXECUTE,   /* as a plain task */
    STEP_FORK_JOIN, /* and the one after it */
    /* These name one. */
    STEP_CANCEL, /* its group, even before that has a child */
    STEP_ASK,    /* whether its group is cancelled */
    STEP_AWAIT,  /* until it has started or been dropped; until a client has ended */
    /* These do not. */
    STEP_WAIT, /* for its group, after which it has a new one */
    STEP_WAIT_BRIEFLY,
    STEP_FAIL,
    STEP_GATE, /* until the search begins */
    STEP_SHUTDOWN,
    STEP_SHUTDOWN_NOW,
    STEP_VERBS
};

#define STEP(verb, actor) ((uint8_t)((verb)*ACTORS + (actor)))

typedef struct group_script {
    uint32_t workers;
    uint32_t capacity, options, wait, hooked; /* as in a pool_script */
    uint32_t evicts;                          /* the policy is to discard the oldest, not block */
    uint32_t confined;                        /* a worker that waits takes no other task */
    uint32_t offers;                          /* `group_offers` */
    uint32_t needs_room;                      /* it could not end on a handoff */
    uint8_t steps[ACTORS][MOST_STEPS];        /* with no gaps */
} group_script;

static inline unsigned verb_of_step(uint8_t step)
{
    return step / ACTORS;
}

static inline unsigned actor_of_step(uint8_t step)
{
    return step % ACTORS;
}

static inline char name_of_actor(unsigned actor)
{
    return (char)('A' + actor);
}

/* group_script.c */
group_script group_script_of(const scenario *numbers);
scenario scenario_of_group_script(const group_script *script);
bool has_step(const group_script *script, unsigned verb);
bool is_sound_group_script(const subject *tested, const group_script *script);
bool simplify_group_scenario(const subject *tested, const scenario *numbers, unsigned number,
                             scenario *made);
void describe_group_scenario(const subject *tested, const scenario *numbers, char *text,
                             size_t size);

/* group_run.c */
void run_group_scenario(const subject *tested, const scenario *numbers);

#endif
