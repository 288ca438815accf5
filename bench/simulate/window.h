/*
 * How long a window to simulate. A millisecond of a hundred busy cores costs the host thousands of
 * times as much as one of two idle ones, so short pilot trials find the length that fits an effort.
 */
#ifndef BENCH_SIMULATE_WINDOW_H
#define BENCH_SIMULATE_WINDOW_H

#include "harness/cell.h"
#include "harness/outcome.h"
#include "machine/base.h"

/* Sets the request's window, and simulates the trial. `cell` was resolved from `request`. */
vm_outcome simulate_trial(struct request *request, const struct cell *cell, double effort,
                          struct outcome *outcome);

/* The steps after which a simulation whose window should take `planned` is given up. */
double effort_limit(double effort, double planned);

#endif
