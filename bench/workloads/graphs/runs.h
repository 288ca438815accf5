/* A trial of a search: serial and parallel runs in turn, each whole, and each checked. */
#ifndef GRAPHS_RUNS_H
#define GRAPHS_RUNS_H

#include "graph.h"

/* A `source` of 0 means the busiest vertex. */
void search_runs_setup(lfx_trial *trial, const struct graph_recipe *recipe, uint32_t source,
                       double max_work);

/* The workload's functions of these names. */
void search_runs_produce(lfx_trial_thread *self);
void search_runs_linger(lfx_trial *trial);
void search_runs_report(lfx_trial *trial);
void search_runs_teardown(lfx_trial *trial);

#endif
