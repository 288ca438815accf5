/*
 * Every number of the model, as ROW(name, default, least, most, help). A machine file may change
 * any. docs/simulation-model.md says how each is used, and where it comes from.
 */
#ifndef MACHINE_TIMED_COSTS_H
#define MACHINE_TIMED_COSTS_H

/* Rises with any change that moves a simulated figure. */
#define VM_MODEL 1

/* clang-format off */
#define VM_EACH_COST(ROW) \
    /* Facts about a machine, which `lfx machine` measures. */ \
    ROW(cycle_ns, 0.3, 0.05, 10, "one cycle of a busy core") \
    ROW(locked_ns, 5, 0.1, 1000, "a locked instruction or a full fence, on a line that the core owns") \
    ROW(pause_ns, 20, 0.1, 1000, "the instruction `pause`") \
    ROW(clock_ns, 20, 1, 10000, "a call of clock_gettime") \
    ROW(syscall_ns, 110, 1, 100000, "a futex wake that finds no sleeper") \
    ROW(wake_call_ns, 1500, 1, 1e6, "a futex wake that finds one, to the caller") \
    ROW(wake_ns, 5000, 1, 1e7, "from the start of that call until the sleeper runs on an idle CPU") \
    ROW(switch_ns, 1000, 1, 1e6, "a context switch") \
    ROW(smt_slowdown, 1.6, 1, 8, "the factor on instructions' time while a sibling is busy") \
    /* Assumed of every machine. */ \
    ROW(deep_idle_ns, 200000, 1, 1e9, "for how long a CPU must idle for a wake-up to cost all of that") \
    ROW(slice_ns, 3e6, 1000, 1e9, "a thread's turn on a CPU that another is waiting for") \
    ROW(thread_ns, 15000, 1, 1e7, "starting a thread, to the caller") \
    ROW(step_cycles, 0.5, 0.05, 10, "a basic block, a call, or an access that hits") \
    ROW(jitter, 0.1, 0, 0.9, "the share by which a miss, a system call or short work varies") \
    ROW(prefetch_depth, 4, 1, 64, "misses that overlap in a sweep through memory") \
    /* Fitted to the Ryzen 9 5950X. */ \
    ROW(request_share, 0.55, 0, 0.95, "the share of a miss's distance that it goes before it waits for the line") \
    ROW(handover_ns, 7.8, 0, 1000, "what a transfer takes beyond its distance") \
    ROW(hold_cycles, 2.5, 0, 10000, "for how long a core then keeps the line on average, whoever waits")
/* clang-format on */

typedef struct vm_costs {
#define VM_COST_FIELD(name, ...) double name;
    VM_EACH_COST(VM_COST_FIELD)
} vm_costs;

#endif
