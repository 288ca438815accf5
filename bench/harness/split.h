/* --time-split and --trace: where a trial's threads spent their time, and its tasks theirs. */
#ifndef BENCH_SPLIT_H
#define BENCH_SPLIT_H

#include <jansson.h>
#include <lfx/timeline.h>

struct trial;

struct split {
    enum split_view {
        VIEW_OFF,
        VIEW_NONE,    /* it was asked for, and nothing can be seen */
        VIEW_INSIDE,  /* of lfx's pool */
        VIEW_OUTSIDE, /* of a peer */
        VIEW_CALLS,   /* of a bare queue */
    } view;
    lfx_timeline *timeline;
    FILE *trace;
};

/* Before the pool or the queue is made. It may fail the trial. */
void split_set_up(struct trial *trial);
void split_start(struct trial *trial);
void split_stop(struct trial *trial);
/* After the window's report, once every task has ended. */
void split_report(struct trial *trial);
void split_free(struct split *split);

#endif
