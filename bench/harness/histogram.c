#include "harness/histogram.h"

enum { STEPS = 1 << HISTOGRAM_STEP_BITS, SAMPLES_BEYOND = 10 };

static int bucket_of(int64_t value)
{
    if (value >> HISTOGRAM_VALUE_BITS)
        return HISTOGRAM_BUCKETS - 1;
    int shift = 63 - __builtin_clzll((uint64_t)value | STEPS) - HISTOGRAM_STEP_BITS;
    return shift * STEPS + (int)(value >> shift);
}

static int64_t lowest_in(int bucket)
{
    int shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return (int64_t)(bucket - shift * STEPS) << shift;
}

static int64_t highest_in(int bucket)
{
    return lowest_in(bucket + 1) - 1;
}

void lfx_histogram_add(lfx_histogram *histogram, int64_t value_ns)
{
    int64_t value = value_ns < 0 ? 0 : value_ns;
    if (value_ns < 0)
        histogram->negative++;
    histogram->counts[bucket_of(value)]++;
    histogram->total++;
    if (value > histogram->max)
        histogram->max = value;
}

void lfx_histogram_merge(lfx_histogram *into, const lfx_histogram *from)
{
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        into->counts[bucket] += from->counts[bucket];
    into->total += from->total;
    into->negative += from->negative;
    if (from->max > into->max)
        into->max = from->max;
}

void histogram_subtract(lfx_histogram *from, const lfx_histogram *part)
{
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        from->counts[bucket] -= part->counts[bucket];
    from->total -= part->total;
    from->negative -= part->negative;
}

uint64_t lfx_histogram_count(const lfx_histogram *histogram)
{
    return histogram->total;
}

const char *lfx_histogram_percentile(const lfx_histogram *histogram, uint64_t missed,
                                     unsigned per_mille, double *value_ns)
{
    if (per_mille < 1 || per_mille > 999)
        return "a percentile is from 1 to 999 per mille";
    if (histogram->negative)
        return "a sample is negative";
    uint64_t samples = histogram->total + missed;
    uint64_t rank = (samples * per_mille + 999) / 1000;
    if (samples - rank < SAMPLES_BEYOND)
        return "fewer than 10 samples lie beyond this percentile";
    if (rank > histogram->total)
        return "this percentile falls among the missed tasks";

    int bucket = 0;
    for (uint64_t seen = histogram->counts[0]; seen < rank;)
        seen += histogram->counts[++bucket];
    double middle = (double)(lowest_in(bucket) + highest_in(bucket)) / 2;
    *value_ns = middle < (double)histogram->max ? middle : (double)histogram->max;
    return NULL;
}

json_t *histogram_to_json(const lfx_histogram *histogram)
{
    json_t *buckets = json_array();
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
        if (histogram->counts[bucket])
            json_array_append_new(buckets, json_pack("[III]", (json_int_t)lowest_in(bucket),
                                                     (json_int_t)highest_in(bucket),
                                                     (json_int_t)histogram->counts[bucket]));
    return json_pack("{ss so}", "unit", "ns", "buckets", buckets);
}
