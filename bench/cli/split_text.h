/* A record's split and queue counters, as a person reads them. */
#ifndef BENCH_SPLIT_TEXT_H
#define BENCH_SPLIT_TEXT_H

#include <jansson.h>
#include <stdio.h>

/* Prints nothing for a record without a split. */
void split_print(FILE *file, const json_t *record);

#endif
