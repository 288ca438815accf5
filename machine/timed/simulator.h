/*
 * The machine that simulates. Each thread has a clock, the one whose clock is earliest runs, and
 * every access is charged by a model of cache coherence. docs/simulation-model.md states it.
 *
 * Thread 0 is an observer. It takes no CPU and moves no cache line, and its instructions take no
 * time. Its sleeps, pauses, work, readings of the clock and system calls do.
 */
#ifndef MACHINE_TIMED_SIMULATOR_H
#define MACHINE_TIMED_SIMULATOR_H

#include "costs.h"
#include "machine/base.h"

/* For what instrumented code calls by name. */
#define VM_EXPORT __attribute__((visibility("default")))

enum { VM_MAX_CPUS = 1024, VM_MAX_CORES = 256, VM_LINE_BYTES = 64 };

/* Each kind is numbered from 0 over the whole machine, and below the number of CPUs. */
typedef struct vm_cpu_place {
    unsigned package, die, core;
} vm_cpu_place;

typedef struct vm_machine {
    unsigned cpus;
    vm_cpu_place places[VM_MAX_CPUS];
    float latency_ns[VM_MAX_CPUS][VM_MAX_CPUS]; /* one way, as a CAS ping-pong measures it */
    vm_costs costs;
} vm_machine;

/* Call it once, first. `machine` must last. */
void vm_use_machine(const vm_machine *machine);
const vm_costs *vm_the_costs(void);
void vm_seed(uint64_t seed);

/*
 * Runs `body` as thread 0 until it returns. All stays as it is then, for the next call. It ends as
 * a livelock once the effort has risen by `most_effort`.
 */
const vm_outcome *vm_simulate(void (*body)(void *argument), void *argument, double most_effort);

typedef struct vm_counts {
    uint64_t transfers, false_transfers, failed_cas;
    int64_t stalled_ps;
} vm_counts;

typedef struct vm_totals {
    vm_counts counts;
    uint64_t locked, syscalls, wakes;
    uint64_t effort; /* the host's work, in units of a simulated step; the same on every host */
    int64_t span_ns;
} vm_totals;

/* Counting happens between these two, and only once. */
VM_EXPORT void lfx_vm_begin_profile(void);
VM_EXPORT const vm_totals *lfx_vm_end_profile(void);
const vm_totals *vm_profile_totals(void);

typedef struct vm_place_profile {
    uintptr_t code;
    vm_counts counts;
} vm_place_profile;

typedef enum vm_memory { VM_IN_HEAP, VM_IN_VARIABLE, VM_IN_STACK, VM_IN_THREAD_LOCAL } vm_memory;

typedef struct vm_origin {
    vm_memory memory;
    uintptr_t from; /* the call that allocated the block, or the variable's address; or 0 */
    size_t size;    /* of the block */
    int64_t offset; /* of the line in it */
} vm_origin;

typedef struct vm_use {
    uintptr_t code;
    unsigned byte; /* in the line */
} vm_use;

typedef struct vm_line_profile {
    vm_origin origin;
    vm_counts counts;
    vm_use falsely[2]; /* the pair that most often moved it while using different bytes */
} vm_line_profile;

/* In the order of their first counts. NULL past the last. */
const vm_place_profile *vm_profile_place(size_t index);
const vm_line_profile *vm_profile_line(size_t index);

#endif
