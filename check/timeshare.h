/* Cases share a run's time by weight. Time that a case leaves unused goes to the later ones. */
#ifndef CHECK_TIMESHARE_H
#define CHECK_TIMESHARE_H

#include <stdint.h>

typedef struct timeshare {
    int64_t all_ns, end_ns;
    unsigned all_weight, weight_left;
} timeshare;

static inline timeshare timeshare_begin(int64_t now_ns, double seconds, unsigned all_weight)
{
    int64_t all_ns = (int64_t)(seconds * 1e9);
    return (timeshare){all_ns, now_ns + all_ns, all_weight, all_weight};
}

/* What a case gets if every earlier one takes just its own time. */
static inline int64_t timeshare_fair(const timeshare *self, unsigned weight)
{
    return self->all_ns / self->all_weight * weight;
}

/* The next case's deadline. Earlier cases that overran may take half of its time, and no more. */
static inline int64_t timeshare_next(timeshare *self, int64_t now_ns, unsigned weight)
{
    int64_t share = (self->end_ns - now_ns) / self->weight_left * weight;
    int64_t least = timeshare_fair(self, weight) / 2;
    self->weight_left -= weight;
    return now_ns + (share > least ? share : least);
}

#endif
