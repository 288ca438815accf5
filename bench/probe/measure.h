/* The parts of lfx-measure. Each ends the program with a message if it cannot have its CPUs. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <jansson.h>
#include <pthread.h>
#include <stdint.h>

/* The one-way latency in ns from the calling thread's CPU to `other`, over about `span_ns`. */
double measure_latency(int other, int64_t span_ns);

/* Those costs of a machine file that the workload `floor` lacks. `sibling` is -1 if none. */
json_t *measure_costs(int own, int sibling);

/* A thread that has never run anywhere else. */
pthread_t start_on(int cpu, void *(*run)(void *), void *argument);

#endif
