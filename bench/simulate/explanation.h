/* The machine's profile of a window, as JSON. Code and variables are marks, which `lfx` reads. */
#ifndef BENCH_SIMULATE_EXPLANATION_H
#define BENCH_SIMULATE_EXPLANATION_H

#include <jansson.h>
#include <stdint.h>

json_t *describe_modules(void);
json_t *explain_window(uint64_t items);

#endif
