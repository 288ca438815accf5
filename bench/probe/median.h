/* The median of some rounds' times, which an interrupt in a few of them does not move. */
#ifndef BENCH_MEDIAN_H
#define BENCH_MEDIAN_H

#include <stdint.h>
#include <stdlib.h>

static inline int compare_times(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* Sorts them. */
static inline double median_ns(int64_t *times, size_t count)
{
    qsort(times, count, sizeof *times, compare_times);
    int64_t middle = times[count / 2];
    return (double)middle;
}

#endif
