/*
 * A timeline of one pool: what each thread did, who woke whom, sampled tasks and the queue's depth.
 *
 *     lfx_timeline_create(NULL, &config.timeline, NULL);
 *     lfx_pool_create(&config, &pool);
 *     lfx_timeline_start(config.timeline);   ...   lfx_timeline_stop(config.timeline);
 *     lfx_timeline_write(config.timeline, file);
 *     lfx_timeline_destroy(config.timeline);
 *
 * Any thread may make any call, while the pool runs or after it is gone. See docs/timeline.md.
 */
#ifndef LFX_TIMELINE_H
#define LFX_TIMELINE_H

#include <lfx/pool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A field that is 0 takes its default. */
typedef struct lfx_timeline_config {
    size_t struct_size;
    size_t max_bytes;  /* all its memory, allocated at once: 64 KiB to 4 GiB, and 16 MiB if 0 */
    int64_t sample_ns; /* each thread samples a task about this often: 100 us if 0 */
} lfx_timeline_config;

/* `config` may be NULL. Returns LFX_INVALID or LFX_NO_MEMORY, with the cause in `message`. */
LFX_API lfx_status lfx_timeline_create(const lfx_timeline_config *config, lfx_timeline **timeline,
                                       lfx_message *message);

/* Accepts NULL. The memory stays while its pool exists, or a submitter is asleep in lfx. */
LFX_API void lfx_timeline_destroy(lfx_timeline *timeline);

/* A timeline records once. LFX_INVALID for a second start or stop, or a stop with no start. */
LFX_API lfx_status lfx_timeline_start(lfx_timeline *timeline);
LFX_API lfx_status lfx_timeline_stop(lfx_timeline *timeline);

/*
 * The three calls that read a timeline return LFX_INVALID until it has stopped. They include each
 * sampled task that has ended by then, even if it ended after the stop.
 */

/* Writes Trace Event JSON, and flushes it. LFX_FAILED if `file` has an error; see errno. */
LFX_API lfx_status lfx_timeline_write(const lfx_timeline *timeline, FILE *file);

/* The time of some threads, in nanoseconds. The parts leave nothing out and do not overlap. */
typedef struct lfx_time_split {
    int threads; /* that had a track during the recording */
    /* These three divide the time in which a thread was not waiting, by calls timed at random. */
    double offering_ns, polling_ns;
    double running_ns; /* a worker's tasks; all else that a submitter does */

    double signalling_ns; /* in system calls that wake another thread */
    double spinning_ns;
    double pausing_ns; /* in a batching delay or a crowded sleep */
    double parked_ns;
    double waking_ns; /* from another thread's call to wake it, until it runs */
} lfx_time_split;

typedef struct lfx_timeline_summary {
    size_t struct_size;
    int64_t duration_ns;
    lfx_time_split workers, submitters;
    uint64_t events, sampled_tasks; /* that it holds */
    /* For lack of memory. Dropped events still count in the splits; the other two do not. */
    uint64_t dropped_events, dropped_tasks, dropped_threads;
} lfx_timeline_summary;

/* Fills the first `summary->struct_size` bytes. */
LFX_API lfx_status lfx_timeline_summarize(const lfx_timeline *timeline,
                                          lfx_timeline_summary *summary);

/* The mean parts of the tasks around a quantile. They add up to those tasks' mean latency. */
typedef struct lfx_latency_split {
    uint64_t tasks;       /* sampled tasks behind these means */
    double submitting_ns; /* from the call until the queue has the task, with any wait for room */
    double queued_ns;     /* from then until it starts, less the next */
    double waking_ns;     /* while the worker that took it was parked, pausing or not yet started */
    double running_ns;
} lfx_latency_split;

/*
 * `quantile` is above 0 and below 1. With too few samples for it, `*split` is all 0. It sorts a
 * copy of the samples, beyond `max_bytes`, and so may return LFX_NO_MEMORY.
 */
LFX_API lfx_status lfx_timeline_latency(const lfx_timeline *timeline, double quantile,
                                        lfx_latency_split *split);

/*
 * For an executor that is not lfx's, and a timeline that has no pool: returns `submit(executor, fn,
 * arg)`, and now and then follows the task. It sees no wait: the whole call counts as offering, and
 * a worker's split has only its tasks. A thread should use one timeline at a time, and the timeline
 * must stay until the executor's call of each task has returned, which is after `fn` has.
 */
LFX_API lfx_status lfx_timeline_submit(lfx_timeline *timeline,
                                       lfx_status (*submit)(void *executor, lfx_fn fn, void *arg),
                                       void *executor, lfx_fn fn, void *arg);

#ifdef __cplusplus
}
#endif
#endif
