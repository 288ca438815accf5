/*
 * What the explorer's parts share. A *case* is a seeded family of *scenarios*, a scenario is a
 * small program, and a *schedule* picks one execution of it.
 */
#ifndef EXPLORE_EXPLORE_H
#define EXPLORE_EXPLORE_H

#include "check/common.h"
#include "machine/machine.h"

#include <lfx/queue.h>

typedef struct subject {
    const lfx_queue *queue; /* as given, for lfx_channel_open or a pool */
    lfx_queue declared;     /* the same at full size */
    const char *options;    /* the user's, as "name=value,name=value", or "" */
} subject;

#define SCENARIO_VALUES 48

/*
 * Numbers whose meaning is the case's own; most are 0. A token holds them, so with the subject they
 * must decide all that the scenario does.
 */
typedef struct scenario {
    uint32_t values[SCENARIO_VALUES];
} scenario;

typedef struct explore_case {
    const char *phase; /* "order", "progress" or "pool" */
    const char *name;
    unsigned weight; /* its share of the time */
    /* Executions that one scenario may take in the exhaustive search; 0 means the usual number. */
    unsigned exhaustive_limit;

    /* Optional. Why the case does not apply to this queue, or NULL if it does. */
    const char *(*ruled_out)(const subject *tested);
    /* The scenario of this number, smallest first; false if there are no more. It may execute. */
    bool (*plan)(const subject *tested, uint64_t seed, unsigned number, scenario *made);
    /* The program's body. */
    void (*run)(const subject *tested, const scenario *script);
    void (*describe)(const subject *tested, const scenario *script, char *text, size_t size);
    /* Optional. The smaller variant of this number; false if there are no more. */
    bool (*simplify)(const subject *tested, const scenario *script, unsigned number,
                     scenario *made);
    /* Optional. A chooser, ready to start, that gives the scenario's only execution. */
    vm_chooser *(*adversary)(const subject *tested, const scenario *script);
    /* The least scenarios that make a pass; with fewer, the case is inconclusive. 0 means 1. */
    unsigned least_scenarios;
    /* What a pass shows, as a clause: "no call waited for a stopped thread". */
    const char *claim;
    /* If `plan` may give no scenario at all: why that is. */
    const char *without_scenarios;
    /* Random executions of each scenario, beyond the usual number. */
    unsigned extra_random;
    bool always_deep; /* it has so few scenarios that each gets the deep search */
} explore_case;

/* cases.c */
extern const explore_case *const all_cases[];
extern const size_t case_count;

#endif
