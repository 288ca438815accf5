/* A pool's wait strategy, and each thread's use of it. */
#ifndef LFX_WAIT_PACING_H
#define LFX_WAIT_PACING_H

#include "wait/strategy.h"

/* `cpus` is how many the process may use. Messages start with "wait: " or "wait_options: ". */
lfx_status lfx_pacing_create(lfx_wait wait, const char *options, int cpus, lfx_pacing **pacing,
                             lfx_message *message);

/* Accepts NULL. */
void lfx_pacing_destroy(lfx_pacing *pacing);

void lfx_pacer_init(lfx_pacer *pacer, lfx_pacing *pacing);

/* Starts a wait. */
static inline void lfx_pacer_begin(lfx_pacer *pacer)
{
    pacer->must_sleep = !pacer->spins;
    pacer->polls = pacer->started = pacer->now = 0;
}

static inline bool lfx_pacer_delay(lfx_pacer *pacer, const lfx_wait_start *start)
{
    return pacer->pacing->strategy->delay && pacer->pacing->strategy->delay(pacer, start);
}

/* Passes a moment and returns true, or returns false if it is time to sleep instead. */
static inline bool lfx_pacer_spin(lfx_pacer *pacer)
{
    if (pacer->must_sleep) {
        lfx_pacer_read_clock(pacer);
        return false;
    }
    pacer->must_sleep = !pacer->pacing->strategy->spin(pacer);
    return true;
}

static inline void lfx_pacer_before_sleep(lfx_pacer *pacer)
{
    if (pacer->pacing->strategy->before_sleep)
        pacer->pacing->strategy->before_sleep(pacer);
}

static inline void lfx_pacer_after_sleep(lfx_pacer *pacer, int waker_cpu)
{
    lfx_pacer_read_clock(pacer);
    if (pacer->pacing->strategy->after_sleep)
        pacer->pacing->strategy->after_sleep(pacer, waker_cpu);
}

#endif
