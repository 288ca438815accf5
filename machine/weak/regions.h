/*
 * The machine's memory, and copies of it. Every region has the same address in every process where
 * the system allows, so that a program that hashes pointers replays alike.
 */
#ifndef MACHINE_REGIONS_H
#define MACHINE_REGIONS_H

#include "machine/runtime.h"

#define VM_HEAP_BYTES ((size_t)1 << 29)

/* It is filled from its start, and only the part in use is copied. */
typedef struct vm_region {
    char *start;
    size_t used, size;
} vm_region;

/*
 * Thread-local variables have a region of their own. How full the arena is depends on where the
 * host's memory lies, and so differs between processes.
 */
enum { VM_ARENA, VM_HEAP, VM_BLOCKS, VM_THREAD_LOCALS, VM_REGIONS };
extern vm_region vm_regions[VM_REGIONS];

/* The number of the block that owns each 16 bytes of the heap. Valid below the heap's `used`. */
extern uint32_t *vm_heap_owners;

/* Refuses the program if the region is full. The memory is not cleared. */
void *vm_region_take(vm_region *region, size_t size);

typedef struct vm_snapshot {
    struct vm_saved_range {
        char *start;
        size_t size;
    } ranges[1 + VM_REGIONS + VM_MAX_MODULES + VM_MAX_THREADS];
    unsigned count;
    char *bytes;
    size_t room;
} vm_snapshot;

/* Call these from the host's stack. */
void vm_save(vm_snapshot *snapshot);
void vm_restore(const vm_snapshot *snapshot);

#endif
