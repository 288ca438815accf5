#include "playback.h"

#include <math.h>

double trace_period_ns(const struct trace *trace)
{
    double span_ns = (double)trace->rows[trace->count - 1].arrival_ns;
    return span_ns > 0 ? span_ns + span_ns / (double)(trace->count - 1) : 0;
}

static const struct trace_row *row_at(const struct playback *playback, int64_t distance,
                                      int64_t *pass)
{
    int64_t count = (int64_t)playback->trace->count;
    *pass = distance / count - (distance % count < 0);
    return &playback->trace->rows[distance - *pass * count];
}

static double due_at(const struct playback *playback, int64_t distance)
{
    int64_t pass;
    const struct trace_row *row = row_at(playback, distance, &pass);
    if (pass > 0 && !playback->repeats)
        return INFINITY;
    double ns = (double)pass * playback->period_ns + (double)row->arrival_ns - playback->start_ns;
    return (double)playback->open_ns + floor(ns / playback->speed);
}

void playback_cue(struct playback *playback)
{
    playback->period_ns = trace_period_ns(playback->trace);
    int64_t low = 0, high = (int64_t)playback->trace->count;
    if (playback->repeats)
        low = -high *
              (int64_t)ceil((double)playback->open_ns * playback->speed / playback->period_ns);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (due_at(playback, middle) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    playback->first = low;
}

int64_t playback_due_ns(const struct playback *playback, uint64_t number)
{
    double due_ns = due_at(playback, playback->first + (int64_t)number - 1);
    return due_ns < 0x1p63 ? (int64_t)due_ns : INT64_MAX;
}

lfx_task_shape playback_task(const struct playback *playback, uint64_t number)
{
    int64_t pass;
    const struct trace_row *row = row_at(playback, playback->first + (int64_t)number - 1, &pass);
    return (lfx_task_shape){row->kind, (int64_t)row->cpu_ns, (int64_t)row->sleep_ns};
}

double playback_serial_ns(const struct playback *playback, int64_t close_ns)
{
    double free_ns = 0;
    int64_t due_ns;
    for (uint64_t number = 1; (due_ns = playback_due_ns(playback, number)) < close_ns; number++) {
        if (due_ns < playback->open_ns)
            continue;
        lfx_task_shape task = playback_task(playback, number);
        free_ns = fmax(free_ns, (double)(due_ns - playback->open_ns)) +
                  (double)(task.cpu_ns + task.sleep_ns);
    }
    return free_ns;
}
