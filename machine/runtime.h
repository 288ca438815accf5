/* What the hooks and the stand-ins for the system's libraries need of a model, and give to it. */
#ifndef MACHINE_RUNTIME_H
#define MACHINE_RUNTIME_H

#include "base.h"

#include <pthread.h>

/* In a function that instrumented code calls directly: the place of that call. */
#define VM_CALLER() ((uintptr_t)__builtin_return_address(0))

#define VM_NEVER INT64_MAX
#define VM_ANY_TAG UINT32_MAX
#define VM_MAX_MODULES 8
#define VM_PROCESS_ID 1000 /* also that of thread 0, and the others follow */

typedef enum vm_waking { VM_WOKEN, VM_TIMED_OUT, VM_WOKEN_SPURIOUSLY } vm_waking;

typedef struct vm_sleep {
    const void *key;
    uint32_t tags;    /* a wake reaches it if they share a bit */
    int64_t deadline; /* or VM_NEVER */
    bool spurious;    /* it may end for no reason */
    const char *what; /* completes "waits for" */
} vm_sleep;

typedef enum vm_operation {
    VM_EXCHANGE,
    VM_ADD,
    VM_SUB,
    VM_AND,
    VM_OR,
    VM_XOR,
    VM_NAND
} vm_operation;

static inline vm_value vm_apply(vm_operation update, vm_value old, vm_value operand)
{
    switch (update) {
    case VM_ADD: return old + operand;
    case VM_SUB: return old - operand;
    case VM_AND: return old & operand;
    case VM_OR: return old | operand;
    case VM_XOR: return old ^ operand;
    case VM_NAND: return ~(old & operand);
    default: return operand;
    }
}

typedef struct vm_atomic {
    uintptr_t address;
    size_t size;
    vm_order order;
    uintptr_t code;
} vm_atomic;

enum { VM_READS = 0, VM_WRITES = 1, VM_ATOMICALLY = 2 };

/*
 * The model's own header defines VM_STATE, VM_TOOL, VM_MAX_THREADS, VM_STACK_BYTES,
 * VM_WAKES_FOR_ONE and vm_thread, and these, which one model inlines or has no use for:
 *
 *   vm_access                 a plain access, or that of a lock
 *   vm_atomic_*               each is a step, and those that read return the old value
 *   vm_reach_commit           false if the sequence was restarted; else the atomic follows at once
 *   vm_enter_block, vm_enter_function, vm_leave_function
 *   vm_release, vm_acquire, vm_lend_clock, vm_saw, vm_changed, vm_record_system
 *   vm_enter_kernel, vm_pay_for_membarrier, vm_pay_for_copy, vm_apply_attributes
 */
#ifdef VM_TIMED
#include "timed/model.h"
#else
#include "weak/model.h"
#endif

/* ---- From the model */

/* Outside an execution, as in a constructor, the current thread is number 0. */
extern vm_thread vm_threads[VM_MAX_THREADS];
extern unsigned vm_thread_count;
extern vm_thread *vm_current;

/* NULL if there are VM_MAX_THREADS already. It first runs at some later step. */
vm_thread *vm_create_thread(void (*run)(void *argument), void *argument);
void vm_join(vm_thread *thread, uintptr_t code);
_Noreturn void vm_end_thread(void);

/* Call vm_step before anything that another thread could tell from its absence. */
void vm_step(uintptr_t code);
vm_waking vm_wait(vm_sleep sleep, uintptr_t code);
/* Wakes up to `most`, and returns how many. It orders no memory, and no other thread runs in it. */
unsigned vm_wake(const void *key, uint32_t tags, unsigned most);
void vm_yield_at(uintptr_t code);
void vm_sleep_for(int64_t duration_ns, uintptr_t code);
int64_t vm_read_clock(clockid_t clock, uintptr_t code);
/* What `rdtsc` gives. */
uint64_t vm_read_ticks(uintptr_t code);

unsigned vm_cpu_count(void);
unsigned vm_current_cpu(void);

/* The first is a step. The second is what membarrier does to every thread. */
void vm_fence(vm_order order, uintptr_t code);
void vm_fence_everyone(void);

void vm_map_regions(void);
char *vm_stack_top(unsigned thread);
bool vm_is_below_stack(unsigned thread, const void *address);
/* True if the fault was the model's own doing, and the access may now go ahead. */
bool vm_mend_fault(void *address);
/* Zeroed memory for the machine's own records, until the execution ends. */
void *vm_arena_take(size_t size);
/* Zeroed, and aligned to a power of two. */
void *vm_take_thread_locals(size_t size, size_t alignment);

/* Fails the execution unless `memory` is the start of a live block. */
size_t vm_allocated_size(const void *memory, uintptr_t code);
/* Whether a block of just this size starts there. */
bool vm_is_block(const void *memory, size_t size);
/* Whether the host's malloc made it, for a library that is not instrumented. It may refuse that. */
bool vm_is_of_host(const void *memory, uintptr_t code);

/* ---- For the model */

/* standins/thread_data.c: those of thread_local objects and of pthread keys. */
void vm_run_thread_destructors(void);
/* A thread's values of the pthread keys, of which there are `*count`. */
void *const *vm_key_values(unsigned thread, size_t *count);

/* endings.c */
extern bool vm_running;
extern void *vm_host_stack;
extern vm_outcome vm_last_outcome;
void vm_initialize(void);
/* Clears the outcome. False if it is already decided, by a refusal outside any execution. */
bool vm_begin_outcome(void);
_Noreturn void vm_fail_at(uintptr_t address, const char *finding, const char *format, ...)
    VM_PRINTF_LIKE(3);
/* "WHAT at PLACE". Outside an execution, it fails every later one instead. */
void vm_refuse(uintptr_t code, const char *what);

/*
 * modules.c redirects each function that instrumented code imports. One that has no row here
 * is refused. A harmless function is called as it is: it must be deterministic, and touch
 * no memory that threads share.
 */
typedef struct vm_stand_in {
    const char *name;
    void (*function)(void);
} vm_stand_in;

#define VM_ROW __attribute__((section("vm_stand_ins"), used, aligned(8))) static const vm_stand_in
#define VM_STAND_IN(name, function) VM_ROW row_for_##name = {#name, (void (*)(void))(function)}
#define VM_HARMLESS(name) VM_ROW row_for_##name = {#name, NULL}
/* Every function whose name begins so, unless it has a row of its own. */
#define VM_HARMLESS_FAMILY(prefix) VM_ROW row_for_##prefix = {#prefix "*", NULL}

#endif
