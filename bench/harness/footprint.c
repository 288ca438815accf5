#include "harness/footprint.h"

#include "harness/mappings.h"
#include "harness/support.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

/* Enough for a figure, and few enough for a record. $LFX_BYTES_INTERVALS replaces it. */
enum { INTERVALS = 200, MOST_INTERVALS = 1000000 };

/*
 * A sample takes a CPU, and locks each of malloc's arenas while it walks their free lists. So the
 * next one waits at least this long, and at least so many times as long as that one took.
 */
enum { LEAST_GAP_NS = 500000, GAP_PER_SAMPLE_TIME = 9 };

#if __GLIBC_PREREQ(2, 33)
static int64_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}
#else
static int64_t heap_bytes(void)
{
    return 0;
}
#endif

static const void *library_of(const char *symbol)
{
    Dl_info place;
    return dladdr(dlsym(RTLD_DEFAULT, symbol), &place) ? place.dli_fbase : NULL;
}

static const char *find_obstacle(void)
{
#ifdef LFX_SIMULATED
    return "a simulation does not follow memory";
#endif
    if (!MAPPINGS_ARE_SEEN)
        return "a sanitizer has replaced malloc and mmap";
    if (!__GLIBC_PREREQ(2, 33))
        return "counting bytes needs glibc 2.33 or later";
    if (library_of("malloc") != library_of("gnu_get_libc_version"))
        return "malloc is not the C library's, so its bytes in use are unknown";
    return NULL;
}

void footprint_init(struct footprint *footprint)
{
    *footprint = (struct footprint){.obstacle = find_obstacle()};
    if (footprint->obstacle)
        return;
    const char *chosen = getenv("LFX_BYTES_INTERVALS");
    long intervals = chosen ? strtol(chosen, NULL, 10) : 0;
    footprint->intervals =
        intervals > 0 && intervals <= MOST_INTERVALS ? (size_t)intervals : INTERVALS;
    footprint->samples = allocate(footprint->intervals + 1, sizeof *footprint->samples);
}

void footprint_free(struct footprint *footprint)
{
    free(footprint->samples);
}

void footprint_resume(struct footprint *footprint)
{
    if (footprint->samples)
        footprint->heap_offset -= heap_bytes();
}

void footprint_pause(struct footprint *footprint)
{
    if (footprint->samples)
        footprint->heap_offset += heap_bytes();
}

/*
 * malloc adds up its arenas one after another, so a reading that is held up in between can count
 * an item in one arena and its successor in the next. Two in a row are seldom both held up.
 */
static int64_t lesser_heap_bytes(void)
{
    int64_t first = heap_bytes(), second = heap_bytes();
    return first < second ? first : second;
}

static int64_t queue_bytes(struct footprint *footprint)
{
    int64_t heap = footprint->heap_offset + lesser_heap_bytes();
    int64_t mapped = mappings_resident_bytes();
    if (mapped < 0)
        footprint->obstacle = "the queue made too many mappings to follow";
    /* malloc counts the chunks in a thread's cache as in use, so a tiny queue may seem below 0. */
    return (heap > 0 ? heap : 0) + mapped;
}

static int64_t later(int64_t a_ns, int64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

void footprint_follow(struct footprint *footprint, int64_t opened_ns, int64_t window_ns)
{
    int64_t end_ns = opened_ns + window_ns;
    int64_t gap_ns = later(window_ns / (int64_t)footprint->intervals, LEAST_GAP_NS);
    for (;;) {
        int64_t time_ns = now_ns(), cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        footprint->samples[footprint->count++] =
            (struct sample){time_ns - opened_ns, queue_bytes(footprint)};
        if (time_ns >= end_ns)
            return;
        cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
        int64_t next_ns = time_ns + later(gap_ns, (GAP_PER_SAMPLE_TIME + 1) * cpu_ns);
        bool is_last = next_ns > end_ns || footprint->count == footprint->intervals;
        lfx_bench_sleep_until(is_last ? end_ns : next_ns);
        if (footprint->count == footprint->intervals)
            end_ns = 0; /* the next is the last, even if the clock has gone wrong */
    }
}

/* By trapezoids, since the samples need not be evenly spaced. */
static double mean_bytes(const struct sample *first, const struct sample *last)
{
    double area = 0;
    for (const struct sample *each = first; each < last; each++)
        area += (double)(each[0].bytes + each[1].bytes) / 2 *
                (double)(each[1].time_ns - each[0].time_ns);
    return last->time_ns > first->time_ns ? area / (double)(last->time_ns - first->time_ns)
                                          : (double)last->bytes;
}

void footprint_report(const struct footprint *footprint, struct outcome *outcome)
{
    if (footprint->obstacle || footprint->count == 0) {
        const char *reason = footprint->obstacle ? footprint->obstacle : "bytes were not counted";
        outcome_absent(outcome, "queue_bytes_peak", reason);
        outcome_absent(outcome, "queue_bytes_mean", reason);
        outcome_absent(outcome, "queue_bytes_end", reason);
        return;
    }
    const struct sample *last = &footprint->samples[footprint->count - 1];
    json_t *series = json_array();
    int64_t peak = 0;
    for (const struct sample *each = footprint->samples; each <= last; each++) {
        peak = each->bytes > peak ? each->bytes : peak;
        json_array_append_new(
            series, json_pack("[fI]", (double)each->time_ns / 1e9, (json_int_t)each->bytes));
    }
    outcome_count(outcome, "queue_bytes_peak", (uint64_t)peak);
    outcome_number(outcome, "queue_bytes_mean", mean_bytes(footprint->samples, last));
    outcome_count(outcome, "queue_bytes_end", (uint64_t)last->bytes);
    json_object_set_new(outcome->details, "queue_bytes", series);
}
