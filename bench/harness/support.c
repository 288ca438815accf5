#include "harness/support.h"

#include "harness/watch.h"

#include <errno.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void lfx_bench_sleep_until(int64_t deadline_ns)
{
    if (watch_sleep_until(deadline_ns))
        return;
    struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL) == EINTR)
        continue;
}

void lfx_bench_sleep(int64_t duration_ns)
{
    lfx_bench_sleep_until(now_ns() + duration_ns);
}

void *allocate(size_t count, size_t size)
{
    size_t bytes = 0;
    void *memory = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX) {
        bytes = (bytes / LFX_ISOLATED + 1) * LFX_ISOLATED;
        memory = aligned_alloc(LFX_ISOLATED, bytes);
    }
    if (!memory) {
        fprintf(stderr, "lfx-bench: out of memory: cannot allocate %zu x %zu bytes\n", count, size);
        _Exit(1);
    }
    return memset(memory, 0, bytes);
}

bool complain(lfx_message *message, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->text, sizeof message->text, format, arguments);
    va_end(arguments);
    return false;
}

lfx_status lfx_bench_explain(lfx_message *message, lfx_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->text, sizeof message->text, format, arguments);
    va_end(arguments);
    return status;
}

void first_message_offer(struct first_message *first, const lfx_message *message)
{
    if (atomic_exchange(&first->claimed, true))
        return;
    first->message = *message;
    first->written = true;
}

const char *first_message_read(const struct first_message *first)
{
    if (!first->claimed)
        return NULL;
    while (!first->written)
        sched_yield();
    return first->message.text;
}
