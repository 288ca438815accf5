/* A recorded trace: when each task arrived, and what it did. docs/replay.md has the file's form. */
#ifndef BENCH_TRACE_H
#define BENCH_TRACE_H

#include <lfx/bench.h>

enum { TRACE_MAX_ROWS = 100000000, TRACE_MAX_DAYS = 100 };

struct trace_row {
    int64_t arrival_ns;
    uint64_t cpu_ns : 36, place : 28; /* in the file, which orders equal arrivals */
    uint64_t sleep_ns : 36, kind : 28;
};

struct trace {
    struct trace_row *rows; /* by arrival, and the first arrives at 0 */
    size_t count;
    int64_t longest_ns;
    size_t kinds;
    char names[LFX_MAX_KINDS][LFX_MAX_KIND_NAME + 1]; /* as they first appear in the file */
};

/*
 * `mark` is the decimal one, or 0 to take it from the numbers. After false, `message` has the line
 * and the cause. The trace needs trace_free either way.
 */
bool trace_read(struct trace *trace, const char *path, char mark, lfx_message *message);

/* A second of Poisson arrivals, which depend on the seed alone. False if memory is short. */
bool trace_generate(struct trace *trace, uint64_t seed);

void trace_free(struct trace *trace);

#endif
