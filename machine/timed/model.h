/* What the parts of the machine that simulates share. Include machine/runtime.h, and not this. */
#ifndef MACHINE_TIMED_MODEL_H
#define MACHINE_TIMED_MODEL_H

#include "simulator.h"

#include <sched.h>
#include <string.h>

#define VM_STATE /* nothing is ever restored */
#define VM_TOOL "lfx-simulate"
#define VM_MAX_THREADS 4096 /* ever started */
#define VM_STACK_BYTES ((size_t)1 << 19)
#define VM_WAKES_FOR_ONE 1

/* Picoseconds, of which a clock holds a hundred days. */
typedef int64_t vm_time;
#define VM_PS_PER_NS 1000

enum { VM_STREAMS = 16, VM_BYTES_IN_A_STEP = 16 /* of a copy */ };

typedef enum vm_thread_state { VM_RUNNABLE, VM_ASLEEP, VM_ENDED } vm_thread_state;

typedef struct vm_thread {
    /* turns.c */
    vm_time now;
    void *stack_pointer;
    unsigned id;
    unsigned rank; /* in the order of turns, from 1; 0 while it waits for something else */
    int saved_errno;
    uintptr_t code; /* where it was last seen */

    /* kernel.c */
    unsigned cpu, core; /* that it has, or had last */
    vm_time preempt_at, interrupted;
    vm_thread_state state;
    bool on_cpu;
    vm_time on_cpu_since, cpu_time, kernel_time, fair_time;
    uint64_t switches;
    struct vm_thread *next_ready, *next_asleep;
    vm_sleep sleep;
    vm_time asleep_since;

    /* coherence.c */
    vm_time credit; /* how long its last store's miss goes on behind its back */
    struct vm_thread *next_at_line;
    struct vm_stream {
        uintptr_t line, length;
        vm_time fetched_at; /* that line, if ahead of its use */
    } streams[VM_STREAMS];
    unsigned oldest_stream;
    uint32_t storing_place, storing_line; /* profile.c: who was charged for `credit` */

    void (*run)(void *argument);
    void *argument;
    char *thread_locals[VM_MAX_MODULES];
    cpu_set_t allowed;
    bool restarted;  /* by membarrier, since its last restartable sequence began */
    bool committing; /* it has the line for its next atomic already */
} vm_thread;

typedef struct vm_line {
    _Alignas(VM_LINE_BYTES) uint64_t sharers[VM_MAX_CORES / 64]; /* a bit for each core */
    vm_time free_at;                                             /* from its last transfer */
    vm_thread *last_waiter;
    uint32_t tally; /* profile.c's */
    uint16_t owner; /* 1 more than the CPU that alone has it, or 0 */
} vm_line;

/* All that a hit needs. */
typedef struct vm_hot_state {
    int64_t steps_left; /* until the thread's clock is brought up to date */
    uintptr_t memory;
    vm_line *lines;
    vm_time calm_before; /* no other thread is taken to want a line that was free before this */
    uint64_t core_bit;
    unsigned core_word, owner;
} vm_hot_state;

extern vm_hot_state vm_hot;
extern vm_thread *vm_current;

/* machine.c */
extern const vm_machine *vm_the_machine;
extern struct vm_times {
    vm_time step, shared_step, work_step, locked, pause, clock, syscall, wake_call, wake, context;
    vm_time deep_idle, slice, thread, handover, hold;
} vm_takes;
vm_time vm_distance(unsigned cpu, unsigned other);
/* To the nearest, or else the farthest, of these cores. 0 if there is none but the CPU's own. */
vm_time vm_distance_to(unsigned cpu, const uint64_t *cores, bool nearest);
vm_time vm_distance_to_neighbour(unsigned cpu);
vm_time vm_distance_to_sibling(unsigned cpu);
/* Uniform within that share of `usual`, on either side. */
vm_time vm_with_jitter(vm_time usual, double share);

/* turns.c */
extern uint64_t vm_effort, vm_effort_limit;
/* Charges the steps taken so far. */
void vm_settle(void);
/* The same, and then lets every thread run whose clock is earlier. It may lose the CPU. */
void vm_catch_up(void);
/* Lets them run, and keeps the CPU. */
void vm_wait_for_turn(void);
/* Gives the thread a turn at its clock's time, in place of any other. */
void vm_give_turn(vm_thread *thread);
/* Runs others until this thread has a turn. */
void vm_block(void);
void vm_resume(void);
/* Time spent on instructions, which a store's miss may overlap. */
void vm_spend(vm_time duration);

static inline bool vm_is_observer(const vm_thread *thread)
{
    return thread->id == 0;
}

/* kernel.c */
extern uint16_t vm_busy_in_core[VM_MAX_CORES];
void vm_take_cpu(void);
void vm_leave_cpu(void);
void vm_offer_cpu(bool yields);
void vm_spend_in_kernel(vm_time duration);
vm_time vm_cpu_time(const vm_thread *thread);
/* The part of `most` that it takes to rouse this CPU now. */
vm_time vm_by_idleness(unsigned cpu, vm_time most);
void vm_interrupt_others(void);

/* system.c */
VM_EXPORT void lfx_vm_pause(void);
VM_EXPORT void lfx_vm_work(uint64_t steps);
void vm_enter_kernel(uintptr_t code);
void vm_pay_for_membarrier(void);

/* affinity.c */
void vm_apply_attributes(vm_thread *thread, const pthread_attr_t *attributes);
/* 0, or EINVAL if the machine has none of the CPUs. */
int vm_set_affinity(vm_thread *thread, size_t size, const cpu_set_t *cpus);

/* regions.c. Stacks come first in the memory, and then the heap. */
#define VM_HEAP_OFFSET ((size_t)VM_MAX_THREADS * VM_STACK_BYTES)
#define VM_HEAP_BYTES ((size_t)1 << 32)
#define VM_MEMORY_BYTES (VM_HEAP_OFFSET + VM_HEAP_BYTES)
void vm_guard_stack(unsigned thread);
/* NULL for a constant, and for the host's memory. */
vm_line *vm_line_of(uintptr_t address);
vm_origin vm_origin_of(uintptr_t address);
/* heap.c */
vm_origin vm_origin_in_heap(uintptr_t address);
/* Makes the addresses of the observer's next blocks independent of its earlier ones. */
void vm_renew_heap(void);

/* profile.c */
extern vm_totals vm_counted;
typedef struct vm_touch {
    vm_line *line;
    uintptr_t address, code;
    size_t size;
    bool writes;
} vm_touch;
void vm_count_miss(const vm_touch *touch, bool is_transfer, vm_time stall);
void vm_count_hit(const vm_touch *touch);
void vm_count_failed_cas(uintptr_t address, uintptr_t code);
/* So much of the stall of the thread's last store has proved to be none. */
void vm_count_overlap(vm_time duration);

/* coherence.c */
void vm_access_slowly(uintptr_t address, size_t size, unsigned manner, uintptr_t code);

static inline bool vm_is_hit(const vm_line *line, unsigned manner)
{
    return line->owner == vm_hot.owner || (!(manner & VM_WRITES) && !line->owner &&
                                           (line->sharers[vm_hot.core_word] & vm_hot.core_bit));
}

/* VM_ATOMICALLY is for a locked instruction. No other thread runs between this and the access. */
static inline void vm_access(uintptr_t address, size_t size, unsigned manner, uintptr_t code)
{
    uintptr_t offset = address - vm_hot.memory;
    if (!(manner & VM_ATOMICALLY) && offset < VM_MEMORY_BYTES && size <= VM_BYTES_IN_A_STEP &&
        address % VM_LINE_BYTES + size <= VM_LINE_BYTES) {
        const vm_line *line = &vm_hot.lines[offset / VM_LINE_BYTES];
        if (vm_is_hit(line, manner) && line->free_at < vm_hot.calm_before && !line->tally) {
            vm_hot.steps_left--;
            return;
        }
    }
    vm_access_slowly(address, size, manner, code);
}

static inline void vm_enter_block(uintptr_t code)
{
    if (--vm_hot.steps_left < 0) {
        vm_current->code = code;
        vm_catch_up();
    }
}

#define vm_enter_function(caller) ((void)(caller), (void)vm_hot.steps_left--)
#define vm_leave_function() ((void)vm_hot.steps_left--)

/* Atomics cost what they do on x86, where only a seq_cst store and an update are locked. */
#define VM_LOCKED (VM_WRITES | VM_ATOMICALLY)

static inline vm_value vm_value_at(vm_atomic access)
{
    vm_value value = 0;
    memcpy(&value, (void *)access.address, access.size);
    return value;
}

static inline vm_value vm_atomic_load(vm_atomic access)
{
    vm_access(access.address, access.size, VM_READS, access.code);
    return vm_value_at(access);
}

#define vm_atomic_load_latest vm_atomic_load

/* Waits for the line, unless vm_reach_commit just has. */
static inline void vm_access_to_write(vm_atomic access, bool locked)
{
    if (vm_current->committing)
        vm_current->committing = false;
    else
        vm_access(access.address, access.size, locked ? VM_LOCKED : VM_WRITES, access.code);
}

static inline bool vm_reach_commit(vm_atomic access)
{
    vm_access_to_write(access, access.order == VM_SEQ_CST);
    return vm_current->committing = !vm_current->restarted;
}

static inline void vm_atomic_store(vm_atomic access, vm_value value)
{
    vm_access_to_write(access, access.order == VM_SEQ_CST);
    memcpy((void *)access.address, &value, access.size);
}

static inline vm_value vm_atomic_update(vm_atomic access, vm_operation operation, vm_value operand)
{
    vm_access_to_write(access, true);
    vm_value old = vm_value_at(access), value = vm_apply(operation, old, operand);
    memcpy((void *)access.address, &value, access.size);
    return old;
}

static inline bool vm_atomic_cas(vm_atomic access, vm_order on_failure, bool weak,
                                 vm_value *expected, vm_value desired)
{
    (void)on_failure, (void)weak;
    vm_access_to_write(access, true);
    vm_value old = vm_value_at(access);
    if (old != *expected) {
        *expected = old;
        vm_count_failed_cas(access.address, access.code);
        return false;
    }
    memcpy((void *)access.address, &desired, access.size);
    return true;
}

static inline void vm_pay_for_copy(void *to, const void *from, size_t size, uintptr_t code)
{
    vm_access((uintptr_t)from, size, VM_READS, code);
    vm_access((uintptr_t)to, size, VM_WRITES, code);
}

/* Every execution is sequentially consistent, and none is traced or searched. */
#define vm_release(token) ((void)(token))
#define vm_acquire(token) ((void)(token))
#define vm_lend_clock(key) ((void)(key))
#define vm_saw(code, address, value) ((void)(code))
#define vm_changed() ((void)0)
#define vm_record_system(code, object, what) ((void)(code))

#endif
