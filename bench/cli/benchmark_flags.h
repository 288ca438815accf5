/* Google Benchmark's flags and BENCHMARK_ variables: each works, or says what to use instead. */
#ifndef BENCH_BENCHMARK_FLAGS_H
#define BENCH_BENCHMARK_FLAGS_H

#include <lfx/base.h>

/* Takes the --benchmark_ flags out of `argv`, and returns how many arguments are left. */
int benchmark_flags_take(int argc, char **argv);

/* Checks them, and gives them to the library. One that only it refuses ends the program. */
bool benchmark_flags_apply(lfx_message *error);

/* The value of --benchmark_NAME, or else of its variable, or else `otherwise`. */
const char *benchmark_flag(const char *name, const char *otherwise);

#endif
