/*
 * A virtual machine for concurrent C and C++. Code that was compiled with -fsanitize=thread calls
 * it at every access, and its threads are coroutines. It is built with one of two models: weak/
 * chooses among all that may happen, to find faults, and timed/ charges for each access, to predict
 * speed. This is what a host can ask of either.
 */
#ifndef MACHINE_BASE_H
#define MACHINE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VM_PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

__extension__ typedef unsigned __int128 vm_value;

/* The compilers' own numbers. */
typedef enum vm_order {
    VM_RELAXED,
    VM_CONSUME, /* taken as acquire, as by every compiler */
    VM_ACQUIRE,
    VM_RELEASE,
    VM_ACQ_REL,
    VM_SEQ_CST
} vm_order;

typedef struct vm_outcome {
    /*
     * NULL if all went well. The machine's own are data-race, use-after-free, double-free,
     * bad-free, out-of-bounds, leak, deadlock, livelock, stall, crash and VM_CANNOT_EXPLORE.
     */
    const char *finding;
    char detail[1024];
    uintptr_t address;   /* the memory in question, if any */
    uint64_t steps;      /* since the checkpoint */
    bool declined;       /* by vm_decline */
    bool outran_choices; /* a choice was not offered, because `choice_steps` had run out */
} vm_outcome;

#define VM_CANNOT_EXPLORE "cannot-explore"

/* Opens an instrumented shared object, and runs its constructors. On failure, says why. */
void *vm_load(const char *path, const char **problem);

/* Each ends the execution at once, with no check for leaks. `finding` is a literal. */
_Noreturn void vm_fail(const char *finding, const char *format, ...) VM_PRINTF_LIKE(2);
_Noreturn void vm_succeed(void);

/* CLOCK_MONOTONIC as the running thread sees it. */
int64_t vm_now_ns(void);

/*
 * The program's heap. The memory is junk unless `zeroed`, and NULL only for a size that no machine
 * could give. `code` is the place to blame, or 0.
 */
void *vm_allocate(size_t size, size_t alignment, bool zeroed, uintptr_t code);
void vm_free(void *memory, uintptr_t code);

typedef struct vm_text {
    char text[96];
} vm_text;

/*
 * Only the debugging information knows lines and names, so texts hold marks for whoever reads that:
 * "{code:M+0xOFFSET}" is an instruction and "{data:M+0xOFFSET}" a variable, in module M. `code` is
 * a return address, and the mark is of the call before it. Code outside every module is "the
 * scenario".
 */
vm_text vm_name_code(uintptr_t code);
/* Such as "block 3+16". Blocks of the heap are numbered in order of allocation. */
vm_text vm_name_address(uintptr_t address);

/* The instrumented shared objects, in order of loading. */
unsigned vm_module_count(void);
const char *vm_module_path(unsigned module);
/* False if `address` is in none. */
bool vm_module_of(uintptr_t address, unsigned *module, uintptr_t *offset);

/* Whether the module that holds this code has thread-local variables. */
bool vm_uses_thread_locals(uintptr_t code);

#endif
