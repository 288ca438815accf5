/* What the parts of the machine that explores share. Include machine/runtime.h, and not this. */
#ifndef MACHINE_WEAK_MODEL_H
#define MACHINE_WEAK_MODEL_H

#include "machine/inspect.h"

/* For every variable that an execution changes. All of them are saved and restored together. */
#define VM_STATE __attribute__((section("vm_state")))

#define VM_TOOL "lfx explore"
#define VM_STACK_BYTES ((size_t)1 << 20)
#define VM_CPUS 4 /* the same everywhere, so that a token replays on any host */
/* When a lock has room for one, all its waiters wake, and the chooser says which gets it. */
#define VM_WAKES_FOR_ONE VM_MAX_THREADS

enum {
    VM_CALL_DEPTH = 16, /* callers remembered, for traces; a power of two */
    VM_SIGHTINGS = 32,  /* recent accesses remembered, to recognize a spin; a power of two */
};

typedef enum vm_thread_state { VM_RUNNABLE, VM_ASLEEP, VM_STOPPED, VM_ENDED } vm_thread_state;

typedef struct vm_sighting {
    uint32_t digest; /* of the place, the address and the value */
    uint16_t weight;
    uint16_t changes; /* the thread's, at the time */
} vm_sighting;

typedef struct vm_thread {
    unsigned id;
    vm_thread_state state;
    void *stack_pointer;
    void (*run)(void *argument);
    void *argument;
    bool of_scenario; /* made by vm_spawn */
    int saved_errno;

    vm_clock clock;
    vm_clock fence_released; /* what its last release fence lends to later relaxed stores */
    vm_clock acquirable;     /* what its relaxed loads lend to a later acquire fence */
    unsigned races_ignored;  /* above 0, its plain accesses take no part in data races */

    uint32_t steps;
    uintptr_t code; /* of its latest step */
    bool stoppable, in_call, keeps_calls_whole;
    bool undisturbed; /* no choice comes before its next step */
    bool yielding;
    bool restarted;  /* by membarrier, since its last restartable sequence began */
    bool committing; /* its next step has been taken already */
    uint16_t changes;
    uint32_t clock_watching; /* grows as it reads the clock, until it sleeps or begins a call */
    vm_sighting sightings[VM_SIGHTINGS];
    vm_sleep sleep;
    vm_waking waking;

    uint32_t blocks_since_step;
    uint64_t path;
    unsigned depth;
    uintptr_t callers[VM_CALL_DEPTH];
    char *thread_locals[VM_MAX_MODULES];
} vm_thread;

extern vm_thread *vm_current;

/* threads.c */
void vm_start_first_thread(void (*run)(void *argument), void *argument);
/* Tells vm_join_all that a thread has ended or stopped. */
void vm_thread_left(void);
/* What this thread has done happens before the waking of all that sleep on `key`. */
void vm_lend_clock(const void *key);

/* scheduler.c. A step with no choice in it, for the cost of `steps`, after a long stretch. */
void vm_long_step(uintptr_t code, unsigned steps);
/* After a step: it left everything as it was, or it did not. Repeats of the first are a spin. */
void vm_saw(uintptr_t code, uintptr_t address, vm_value value);
void vm_changed(void);
bool vm_reach_commit(vm_atomic access);
/* Gives way for good or until woken: the current thread's state is no longer VM_RUNNABLE. */
void vm_give_way(void);
void vm_pass_time(int64_t duration_ns);
/* The chooser's answer, or the usual one where nothing may be chosen. */
unsigned vm_choose(vm_choice choice);
void vm_begin_choices(void);
bool vm_has_departed(void); /* some answer was not the usual one */
bool vm_outran_choices(void);

/* execution.c */
extern vm_chooser *vm_chooser_in_use;

/* clocks.c */
static inline void vm_clock_join(vm_clock *restrict into, const vm_clock *restrict from)
{
    for (unsigned thread = 0; thread < VM_MAX_THREADS; thread++)
        into->of[thread] =
            into->of[thread] > from->of[thread] ? into->of[thread] : from->of[thread];
    into->fence = into->fence > from->fence ? into->fence : from->fence;
}

/* Gives the thread a new time, which is even. Plain accesses take the odd one after it. */
int32_t vm_tick(vm_thread *thread);

static inline int32_t vm_plain_time(void)
{
    return vm_current->clock.of[vm_current->id] + 1;
}

static inline bool vm_is_ordered(unsigned thread, int32_t time)
{
    return thread == vm_current->id || time <= vm_current->clock.of[thread];
}

/* atomics.c */
vm_value vm_atomic_load(vm_atomic access);
void vm_atomic_store(vm_atomic access, vm_value value);
vm_value vm_atomic_update(vm_atomic access, vm_operation operation, vm_value operand);
bool vm_atomic_cas(vm_atomic access, vm_order on_failure, bool weak, vm_value *expected,
                   vm_value desired);
/* A relaxed load that cannot be stale, as the kernel's of a futex word. */
vm_value vm_atomic_load_latest(vm_atomic access);

/* races.c. Checks the bounds, the lifetime and the order of an access, and records it. */
void vm_access(uintptr_t address, size_t size, unsigned manner, uintptr_t code);
/* The same for the end of a block's life, after which its past is forgotten. */
void vm_access_by_free(uintptr_t address, size_t size, uintptr_t code);

/* trace.c. NULL unless the execution is traced; the caller fills in the rest. */
extern bool vm_tracing;
vm_event *vm_record(vm_event_kind kind, uintptr_t code, uintptr_t address, size_t size);
void vm_record_system(uintptr_t code, const void *object, const char *what);
void vm_trace_restart(bool at_checkpoint);

/* locks.c. An unlock with no step, for a caller that has just taken one. */
int vm_mutex_release(pthread_mutex_t *mutex, uintptr_t code);

/* `what` completes "thread N". */
_Noreturn void vm_fail_misuse(const void *lock, const char *what, uintptr_t code);

/* coverage.c */
void vm_enter_block(uintptr_t code);

static inline void vm_enter_function(uintptr_t caller)
{
    vm_current->callers[vm_current->depth++ % VM_CALL_DEPTH] = caller;
}

static inline void vm_leave_function(void)
{
    vm_current->depth--;
}

/* Nothing costs time here, and no thread has a CPU of its own. */
#define vm_enter_kernel(code) ((void)0)
#define vm_pay_for_membarrier() ((void)0)
#define vm_pay_for_copy(to, from, size, code) ((void)0)
#define vm_apply_attributes(thread, attributes) ((void)0)

#endif
