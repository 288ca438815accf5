/* Small things that the whole harness uses: time, memory and messages. */
#ifndef BENCH_SUPPORT_H
#define BENCH_SUPPORT_H

#include "toolkit/text.h"

#include <lfx/bench.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define NS_PER_S INT64_C(1000000000)

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* Zeroed memory that shares no cache line. Ends the program with status 1 if there is none. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* Writes the message and returns false. */
bool complain(lfx_message *message, const char *format, ...) LFX_BENCH_PRINTF(2, 3);

/* Keeps the first message that any thread offers. Zero it to start. */
struct first_message {
    _Atomic bool claimed, written; /* seq_cst: `written` publishes `message` */
    lfx_message message;
};

void first_message_offer(struct first_message *first, const lfx_message *message);
/* NULL if none has been offered. */
const char *first_message_read(const struct first_message *first);

#endif
