/* An executor's calls, passed on to Harness.java: all that the peers in Java have in common. */
#ifndef BENCH_BRIDGE_H
#define BENCH_BRIDGE_H

#include "jvm.h"

/* For the JIT compiler. A trial's `warmup` adds to it, and `jit_ms` shows whether that is needed.
 */
#define JIT_WARMUP_NS INT64_C(1500000000)

/* Java's queues spell "unbounded" as the largest int. */
static inline jint bridge_capacity(const lfx_executor_setup *setup)
{
    return setup->capacity == LFX_UNBOUNDED ? INT32_MAX : (jint)setup->capacity;
}

/* Starts the JVM and calls the class's static `create`, which gives its pool to `Harness.use`. */
lfx_status bridge_create(lfx_message *error, void **pool, const char *class_name,
                         const char *signature, ...);

void bridge_destroy(void *pool);
lfx_status bridge_submit(void *handle, lfx_fn fn, void *arg);
lfx_status bridge_begin(void *pool, lfx_trial *trial);
uint64_t bridge_submit_run(lfx_trial_thread *self, uint64_t first, uint64_t end);
void bridge_round_trips(lfx_trial_thread *self, int64_t gap_ns, lfx_histogram *histogram);
lfx_status bridge_start_chain(lfx_trial_thread *self, uint64_t first, lfx_fn on_end);
void bridge_pump(lfx_trial_thread *self, lfx_arrivals next, void *context, lfx_fn task);
int64_t bridge_compile_ms(void);

#define BRIDGE_CALLS                                                                               \
    .destroy = bridge_destroy, .submit = bridge_submit, .begin = bridge_begin,                     \
    .warmup_ns = JIT_WARMUP_NS, .submit_run = bridge_submit_run,                                   \
    .round_trips = bridge_round_trips, .start_chain = bridge_start_chain, .pump = bridge_pump,     \
    .compile_ms = bridge_compile_ms, .runtime_flags = jvm_flags

/* For a ForkJoinPool only. Programs.java numbers them in this order. */
extern const char *const bridge_programs[];
lfx_status bridge_run_program(void *pool, const char *name, int64_t size, int64_t cutoff,
                              bool serial, uint64_t *answer);

#endif
