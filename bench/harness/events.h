/* What lfx's pool and its queue count for themselves in every trial: sleeps, wakes, slow paths. */
#ifndef BENCH_EVENTS_H
#define BENCH_EVENTS_H

#include <lfx/stats.h>

struct trial;

struct events {
    lfx_counters opening, sum;
};

/* At each opening and pause of the window. */
void events_open(struct trial *trial);
void events_pause(struct trial *trial);

void events_report(struct trial *trial);

#endif
