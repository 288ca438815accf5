/*
 * The arithmetic of `replay`: which row of a trace is due when. It reads no clock.
 *
 * Picture the trace laid end to end, before and after itself. The tasks along it are numbered from
 * 1, which is the first that is due in the warm-up.
 */
#ifndef BENCH_PLAYBACK_H
#define BENCH_PLAYBACK_H

#include "schedule.h"
#include "trace.h"

struct playback {
    const struct trace *trace;
    double speed;
    double start_ns; /* the moment of the trace at which the window opens */
    bool repeats;    /* needs a period above 0 */
    int64_t open_ns; /* on the schedule's clock */

    /* Left to playback_cue. */
    double period_ns;
    int64_t first; /* task 1's distance from the trace's first row, in rows */
};

/* From the first arrival to one mean gap after the last. 0 if all tasks arrive at once. */
double trace_period_ns(const struct trace *trace);

void playback_cue(struct playback *playback);

/* INT64_MAX for a task past the end of a trace that does not repeat. */
int64_t playback_due_ns(const struct playback *playback, uint64_t number);
lfx_task_shape playback_task(const struct playback *playback, uint64_t number);

/*
 * When one thread would finish the window's tasks, from the window's opening. It takes them in
 * order, none before it is due, and spends exactly its service time on each.
 */
double playback_serial_ns(const struct playback *playback, int64_t close_ns);

#endif
