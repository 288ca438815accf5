/* What the host can learn of the code and of an execution, in order to explain it. */
#ifndef MACHINE_INSPECT_H
#define MACHINE_INSPECT_H

#include "machine.h"

/* Of the thread's latest step. */
vm_text vm_place_of(unsigned thread);
/* A number, or the name of what it points at. */
vm_text vm_name_value(vm_value value, size_t size);

/* Calls `visit` with the return address of each __sanitizer_cov_trace_pc that has ever run. */
void vm_each_covered(void (*visit)(unsigned module, uintptr_t offset, void *context),
                     void *context);

typedef struct vm_block_facts {
    unsigned number;
    size_t size;
    uintptr_t allocated_at;
} vm_block_facts;

/* False if `address` is in no block of the heap, live or freed. */
bool vm_block_of(uintptr_t address, vm_block_facts *facts);

typedef enum vm_event_kind {
    VM_EVENT_LOAD,
    VM_EVENT_STORE,
    VM_EVENT_UPDATE, /* a read-modify-write, or a CAS that succeeded */
    VM_EVENT_FAILED_CAS,
    VM_EVENT_FENCE,
    VM_EVENT_READ, /* plain */
    VM_EVENT_WRITE,
    VM_EVENT_ALLOCATE,
    VM_EVENT_FREE,
    VM_EVENT_SYSTEM, /* a lock, a sleep, a thread's start; see `text` */
    VM_EVENT_NOTE,
    VM_EVENT_KINDS
} vm_event_kind;

#define VM_TRACED_CALLERS 3

typedef struct vm_event {
    vm_event_kind kind;
    unsigned thread;
    int32_t time;
    uintptr_t code, callers[VM_TRACED_CALLERS];
    uintptr_t address;
    size_t size;
    vm_order order;
    vm_value read, written;
    /* The time of the store that it read, or was put after; 0 if that was no traced atomic. */
    int32_t source;
    unsigned behind; /* stores that are later in modification order than that one */
    char text[96];
} vm_event;

/* Of the last execution, if it was traced; from its checkpoint on. The end of a long one is cut. */
const vm_event *vm_trace(size_t *count, bool *cut);

/* If set, each atomic access and fence runs with the order that this returns. */
extern vm_order (*vm_reorder)(uintptr_t code, vm_event_kind kind, vm_order written);

#endif
