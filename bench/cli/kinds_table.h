/* The figures of each kind of task, for people, below Google Benchmark's table. */
#ifndef BENCH_KINDS_TABLE_H
#define BENCH_KINDS_TABLE_H

#include "toolkit/output.h"

/* `repetitions` has the `kinds` of each record, or null. Prints nothing if there is no kind. */
void kinds_table_print(struct output *output, const json_t *repetitions);

#endif
