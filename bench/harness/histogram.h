/* A log-linear histogram of nanoseconds. One thread fills each; they are merged afterwards. */
#ifndef BENCH_HISTOGRAM_H
#define BENCH_HISTOGRAM_H

#include <jansson.h>
#include <lfx/bench.h>

/* 128 buckets to each doubling: a bucket's middle is within 0.4% of every value in it. */
enum {
    HISTOGRAM_STEP_BITS = 7,
    HISTOGRAM_VALUE_BITS = 48,
    HISTOGRAM_BUCKETS = (HISTOGRAM_VALUE_BITS - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS,
};

struct lfx_histogram {
    uint64_t total;
    int64_t max;
    uint64_t negative; /* samples, which no duration can be; they are counted as 0 */
    uint64_t counts[HISTOGRAM_BUCKETS];
};

/* `part` must be among the samples of `from`, whose maximum then remains as an upper bound. */
void histogram_subtract(lfx_histogram *from, const lfx_histogram *part);

/* The buckets in use, as [lowest value, highest value, count]. */
json_t *histogram_to_json(const lfx_histogram *histogram);

#endif
