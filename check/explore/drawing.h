/* Drawing scripts at random. */
#ifndef EXPLORE_DRAWING_H
#define EXPLORE_DRAWING_H

#include "check/random.h"
#include "script.h"

typedef struct dice {
    const subject *tested;
    uint64_t state;
} dice;

/* `salt` tells one case's scenarios from another's. */
dice dice_for(const subject *tested, uint64_t seed, unsigned salt, unsigned number);

static inline unsigned roll(dice *self, unsigned sides)
{
    return random_below(&self->state, sides);
}

/* Adds `what` if the client may do it, and otherwise whichever of an offer and a poll it may. */
void add_allowed(const subject *tested, script *plan, unsigned client, action what);

/*
 * From text such as "op pp", with a word for each client and a letter for each call: `o`ffer and
 * `p`oll, the same in capitals for bulk, `s`ize and `r`eattach. `!` raises the flag and `?` reads
 * it.
 */
void write_programs(const subject *tested, script *plan, const char *text);

/* From 1 to `longest` calls: all offers, all polls, or a mixture with the rarer calls too. */
void draw_program(dice *self, script *plan, unsigned client, unsigned longest);

/* Everything but the programs. */
void draw_setting(dice *self, script *plan);

/* rare_paths.c. A script in which a call takes a path that few calls do; false if there is none. */
bool draw_rare_path(dice *self, unsigned number, script *plan);

#endif
