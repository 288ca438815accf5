/* The whole of our use of Google Benchmark. */
#ifndef BENCH_SHIM_H
#define BENCH_SHIM_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { SHIM_MAX_COUNTERS = 16 };

struct shim_result {
    double seconds; /* the Time column */
    char error[1100];
    char label[512];
    size_t counter_count;
    struct {
        const char *name;
        double value;
    } counters[SHIM_MAX_COUNTERS];
};

/* What the library has to say on standard output, and in the file of --benchmark_out. */
struct shim_report {
    const char *display, *file;
};

/* `argv` holds the program's name and --benchmark_ flags. False, with a message, for a bad one. */
bool shim_initialize(int argc, char **argv);

void shim_add_context(const char *key, const char *value);

/*
 * Calls `repetition` once for each repetition. `file_format` is NULL without --benchmark_out.
 * False, with a message, if --benchmark_filter matched nothing or memory ran out. Call it once.
 */
bool shim_run(const char *name, const char *file_format,
              void (*repetition)(void *context, struct shim_result *result), void *context,
              struct shim_report *report);

#ifdef __cplusplus
}
#endif
#endif
