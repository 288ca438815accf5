/* A timeline's memory, and its start and stop. */
#include "timeline/timeline.h"

#include "base/message.h"

#define DEFAULT_BYTES ((size_t)16 << 20)
#define LEAST_BYTES ((size_t)64 << 10)
#define MOST_BYTES (UINT64_C(4) << 30)

/* A sample takes under a microsecond in all, so this keeps samples below 1% of a thread's time. */
#define DEFAULT_SAMPLE_NS 100000
#define LONGEST_SAMPLE_NS (LFX_NS_PER_S * 3600 * 24 * 7)

/* The parts of the memory. Events get the rest, since a busy worker makes a few for each sample. */
enum { TRACKS_ONE_IN = 16, SAMPLES_ONE_IN = 4 };

/* A wake's stamp has 16 bits for the waker. */
enum { MOST_TRACKS = UINT16_MAX };

static int by_value(const void *a, const void *b)
{
    int64_t first = *(const int64_t *)a, second = *(const int64_t *)b;
    return (first > second) - (first < second);
}

static int64_t cost_of_clock(void)
{
    enum { READINGS = 101 };
    int64_t costs[READINGS];
    for (int i = 0; i < READINGS; i++) {
        int64_t before = lfx_clock_ns();
        costs[i] = lfx_clock_ns() - before;
    }
    qsort(costs, READINGS, sizeof *costs, by_value);
    return costs[READINGS / 2];
}

static lfx_status read_config(const lfx_timeline_config *given, lfx_timeline_config *config,
                              lfx_message *message)
{
#ifdef LFX_EXPLORED
    return LFX_FAIL(message, LFX_INVALID, "timeline: the virtual machine records none");
#endif
    if (given && given->struct_size < sizeof *given)
        return LFX_FAIL(message, LFX_INVALID, "struct_size: is not set");
    *config = given ? *given : (lfx_timeline_config){0};
    config->max_bytes = config->max_bytes ? config->max_bytes : DEFAULT_BYTES;
    config->sample_ns = config->sample_ns ? config->sample_ns : DEFAULT_SAMPLE_NS;
    if (config->max_bytes < LEAST_BYTES || config->max_bytes > MOST_BYTES)
        return LFX_FAIL(message, LFX_INVALID, "max_bytes: is %zu, not from 64 KiB to 4 GiB",
                        config->max_bytes);
    if (config->sample_ns < 0 || config->sample_ns > LONGEST_SAMPLE_NS)
        return LFX_FAIL(message, LFX_INVALID, "sample_ns: is not from 0 to a week");
    return LFX_OK;
}

/* Zeroing touches every page now, so that no recording thread takes a fault. */
static bool allocate_arrays(lfx_timeline *timeline, size_t bytes)
{
    size_t tracks = bytes / TRACKS_ONE_IN / sizeof(lfx_track);
    timeline->most_tracks = tracks < MOST_TRACKS ? tracks : MOST_TRACKS;
    timeline->most_samples = bytes / SAMPLES_ONE_IN / sizeof(lfx_sample);
    timeline->most_pages =
        (bytes - bytes / TRACKS_ONE_IN - bytes / SAMPLES_ONE_IN - sizeof *timeline) /
        sizeof(lfx_event_page);
    timeline->tracks = lfx_alloc_lines(timeline->most_tracks * sizeof(lfx_track));
    timeline->samples = lfx_alloc_lines(timeline->most_samples * sizeof(lfx_sample));
    timeline->pages = lfx_alloc_lines(timeline->most_pages * sizeof(lfx_event_page));
    return timeline->tracks && timeline->samples && timeline->pages;
}

lfx_status lfx_timeline_create(const lfx_timeline_config *given, lfx_timeline **made,
                               lfx_message *message)
{
    static _Atomic uint64_t serials;
    if (!made)
        return LFX_FAIL(message, LFX_INVALID, "timeline: is NULL");
    *made = NULL;
    lfx_timeline_config config;
    lfx_status status = read_config(given, &config, message);
    if (status != LFX_OK)
        return status;
    lfx_timeline *timeline = lfx_alloc_lines(sizeof *timeline);
    if (timeline)
        atomic_init(&timeline->owners, 1);
    if (!timeline || !allocate_arrays(timeline, config.max_bytes)) {
        lfx_timeline_destroy(timeline);
        return LFX_FAIL(message, LFX_NO_MEMORY, "max_bytes: out of memory");
    }
    atomic_init(&timeline->from, LFX_NEVER);
    atomic_init(&timeline->until, LFX_NEVER);
    timeline->sample_ns = config.sample_ns;
    timeline->clock_ns = cost_of_clock();
    timeline->ticks = lfx_measure_tick_rate(timeline->clock_ns);
    timeline->serial = atomic_fetch_add_explicit(&serials, 1, memory_order_relaxed) + 1;
    *made = timeline;
    return LFX_OK;
}

void lfx_timeline_retain(lfx_timeline *timeline)
{
    atomic_fetch_add_explicit(&timeline->owners, 1, memory_order_relaxed);
}

bool lfx_timeline_claim(lfx_timeline *timeline)
{
    if (atomic_exchange_explicit(&timeline->has_pool, true, memory_order_relaxed))
        return false;
    lfx_timeline_retain(timeline);
    return true;
}

void lfx_timeline_destroy(lfx_timeline *timeline)
{
    /* Each owner releases its last use, and the final one acquires the others' before freeing. */
    if (!timeline || atomic_fetch_sub_explicit(&timeline->owners, 1, memory_order_acq_rel) > 1)
        return;
    free(timeline->tracks);
    free(timeline->samples);
    free(timeline->pages);
    free(timeline);
}

static lfx_status stamp_once(_Atomic int64_t *edge)
{
    return atomic_compare_exchange_strong_explicit(edge, &(int64_t){LFX_NEVER}, lfx_clock_ns(),
                                                   memory_order_relaxed, memory_order_relaxed)
               ? LFX_OK
               : LFX_INVALID;
}

lfx_status lfx_timeline_start(lfx_timeline *timeline)
{
    return timeline ? stamp_once(&timeline->from) : LFX_INVALID;
}

lfx_status lfx_timeline_stop(lfx_timeline *timeline)
{
    return timeline && LFX_PEEK(&timeline->from) != LFX_NEVER ? stamp_once(&timeline->until)
                                                              : LFX_INVALID;
}
