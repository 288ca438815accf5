/*
 * Counts and fails what the library asks of the system. The linker's --wrap sends the library's
 * calls here, and the test's own; calls made inside glibc, hwloc and liburcu are not seen.
 */
#ifndef TRUST_FAULTS_H
#define TRUST_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum fault {
    FAULT_ALLOCATION, /* returns NULL */
    FAULT_THREAD,     /* pthread_create returns EAGAIN */
    FAULT_FUTEX,      /* a wait returns at once: with 0, EINTR or EAGAIN in turn */
    FAULT_PIN,        /* hwloc refuses to bind a thread */
    FAULT_MEMBARRIER, /* fails with ENOMEM */
    FAULT_KINDS,
} fault;

/* Each replaces the plan for its kind. Calls count from 1, starting now. */
void fail_calls(fault kind, uint64_t first, uint64_t last);
void fail_at_random(fault kind, uint64_t seed, unsigned rarity);
void stop_failing(void);

/* Since the program started. */
uint64_t calls_made(fault kind);
uint64_t faults_made(fault kind);

typedef struct resources {
    int64_t blocks, bytes; /* allocated and not freed */
    int64_t threads;       /* created and not joined */
} resources;

resources resources_held(void);
bool holds_only(resources before);

/* The most bytes held since the last call. */
int64_t take_peak_bytes(void);

#endif
