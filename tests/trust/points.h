/* The test's side of the library's pause points (src/sync/point.h). */
#ifndef TRUST_POINTS_H
#define TRUST_POINTS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct hold hold;

/* Stops the next thread that reaches `point`, other than the caller, until `release`. */
hold *hold_at(const char *point);
bool is_held(const hold *breakpoint);
void await_held(const hold *breakpoint);

/* For other loops that wait for a hold: fails, naming the point, if that has taken too long. */
void give_up_if_overdue(const hold *breakpoint, int64_t since_ns);

/* Lets the thread go on, or takes the hold away if none has come. */
void release(hold *breakpoint);

/* Counts from 0 how often any thread reaches `point`. One point is counted at a time. */
void count_hits_at(const char *point);
uint64_t hits_counted(void);

/* From now on threads pause at about one point in `rarity`, or never if that is 0. */
void delay_at_random(uint64_t seed, unsigned rarity);
uint64_t delays_made(void);

#endif
