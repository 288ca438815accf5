/*
 * A thread's traits: what Linux hands down from a thread to those that it starts, and a thread can
 * set for itself. A pool reads its creator's, and each worker takes them on, whoever started it.
 */
#ifndef LFX_PLACE_TRAITS_H
#define LFX_PLACE_TRAITS_H

#include <fpu_control.h>
#include <signal.h>
#include <stdbool.h>

/* In the order in which they are set: each of the first two can limit or reset a later one. */
typedef enum lfx_trait {
    LFX_TRAIT_NICENESS,
    LFX_TRAIT_SCHEDULING,
    LFX_TRAIT_TIMER_SLACK,
    LFX_TRAIT_IO_PRIORITY,
    LFX_TRAIT_MEMORY_POLICY,
    LFX_TRAIT_FLOATING_POINT,
    LFX_TRAITS,
} lfx_trait;

enum { LFX_MOST_NODES = 1024 }; /* the most that Linux can be built for */

/* Zeroed before it is read, so that equal values have equal bytes. */
typedef union lfx_trait_value {
    long number;
    struct {
        int policy, priority;
    } scheduling;
    struct {
        long mode;
        unsigned long nodes[LFX_MOST_NODES / (8 * sizeof(long))];
    } memory;
    struct {
        fpu_control_t control;
        unsigned sse_control; /* on x86 */
    } floating_point;
} lfx_trait_value;

typedef struct lfx_traits {
    unsigned known; /* a bit for each trait that the system let us read */
    lfx_trait_value values[LFX_TRAITS];
    sigset_t signal_mask;
} lfx_traits;

/* What a thread that this one started now would have. */
void lfx_traits_handed_down(lfx_traits *traits);

/* Raises the niceness in `traits` by `amount`, or lowers it, as far as Linux's range allows. */
void lfx_traits_add_niceness(lfx_traits *traits, int amount);

/* Adds to the mask in `traits` each signal that this thread blocks and that has no handler. */
void lfx_traits_add_awaited_signals(lfx_traits *traits);

/* A bit for each trait in which this thread differs from `traits`. */
unsigned lfx_traits_differing(const lfx_traits *traits);

/* Takes on all but the signal mask and those in `except`. Names one that was refused, or is NULL.
 */
const char *lfx_traits_adopt(const lfx_traits *traits, unsigned except);

#endif
