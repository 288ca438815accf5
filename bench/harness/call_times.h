/* For a bare queue: the time in its offers and polls, from calls that are timed at random. */
#ifndef BENCH_CALL_TIMES_H
#define BENCH_CALL_TIMES_H

#include <lfx/queue.h>

enum call_kind { CALL_OFFER, CALL_POLL, CALL_REFUSED_OFFER, CALL_EMPTY_POLL, CALL_KINDS };

/* Returns `queue` with timed calls. It lasts until the next call, which resets the times. */
const lfx_queue *call_times_observe(const lfx_queue *queue);

void call_times_record(bool on);

/* An estimate, for all threads together. */
double call_times_total_ns(enum call_kind kind);

#endif
