/* The search that an executor runs. */
#ifndef GRAPHS_PARALLEL_H
#define GRAPHS_PARALLEL_H

#include "frontier.h"
#include "graph.h"

struct effort {
    uint64_t expansions; /* tasks that relaxed their vertex's arcs */
    uint64_t arcs;       /* that those relaxed */
    uint64_t stale;      /* tasks whose vertex had been improved again since */
    uint64_t overflowed; /* tasks that a full queue refused */
};

static inline void effort_add(struct effort *sum, struct effort more)
{
    sum->expansions += more.expansions;
    sum->arcs += more.arcs;
    sum->stale += more.stale;
    sum->overflowed += more.overflowed;
}

/* A worker's or the producer's. No other thread writes it while a search goes on. */
struct searcher {
    _Alignas(LFX_ISOLATED) lfx_checksum submitted;
    lfx_checksum finished;
    struct effort effort; /* in this search; relaxed atomics, as the producer looks on */
    int64_t ended_ns;     /* of its last task, if that may have been the search's last */

    struct frontier overflow; /* refused tasks, which this worker runs itself, oldest first */
    size_t overflow_count;
};

/* It must be the first member of the trial's state. */
struct search {
    struct graph graph;
    uint32_t source;
    uint64_t *distances;        /* by vertex */
    struct searcher *searchers; /* the workers', and then the producer's */
    uint32_t farthest;          /* of the vertices that can be reached */
    uint64_t farthest_distance;
    int64_t key_shift, last_key;
    bool abandoned; /* tasks then do nothing; a relaxed atomic, which carries no data */

    _Alignas(LFX_ISOLATED) int64_t began_ns;
    int64_t serial_ns; /* of the latest serial search */
    struct frontier serial_frontier;
};

/* Once the graph, the source and the farthest vertex are set. */
void search_init(lfx_trial *trial, struct search *search);
void search_free(const lfx_trial *trial, struct search *search);

/*
 * For the producer, between searches. Each resets the distances and submits a first task. The
 * serial search is one task, so that it has a worker's CPU and memory too.
 */
void search_start_parallel(lfx_trial_thread *self);
void search_start_serial(lfx_trial_thread *self);

/* Whether as many tasks have finished as were submitted. If so, all that they wrote is visible. */
bool search_has_ended(const lfx_trial *trial);

/* Once it has: fails the trial unless those were the same tasks. */
void search_check_tasks(lfx_trial *trial);

/* Of a parallel search, from the submit of its first task to the end of its last. */
int64_t search_duration_ns(const lfx_trial *trial);

struct effort search_effort(const lfx_trial *trial);
void search_abandon(struct search *search);

/* For `settle`. */
void search_settle(lfx_trial *trial);

#endif
