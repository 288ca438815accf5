/* The blocks that the program allocates. */
#ifndef MACHINE_HEAP_H
#define MACHINE_HEAP_H

#include "regions.h"

typedef struct vm_heap_event {
    uintptr_t code;
    int32_t time;
    unsigned thread;
} vm_heap_event;

typedef struct vm_block {
    char *start;
    size_t size;
    vm_heap_event allocated, freed;
    bool live;
    bool reached; /* by the search for leaks */
    unsigned
        next_freed; /* the block that was freed before it, or that the search has yet to read */
} vm_block;

static inline unsigned vm_block_count(void)
{
    return (unsigned)(vm_regions[VM_BLOCKS].used / sizeof(vm_block));
}

/* Numbers start at 1. */
static inline vm_block *vm_block_numbered(unsigned number)
{
    return (vm_block *)vm_regions[VM_BLOCKS].start + (number - 1);
}

/* The block that owns the address, or the gap that follows it; 0 outside the heap's used part. */
static inline unsigned vm_owner_of(uintptr_t address)
{
    size_t offset = address - (uintptr_t)vm_regions[VM_HEAP].start;
    return offset < vm_regions[VM_HEAP].used ? vm_heap_owners[offset / 16] : 0;
}

_Noreturn void vm_fail_heap_access(const vm_block *block, uintptr_t address, size_t size,
                                   const char *manner, uintptr_t code);

static inline bool vm_block_holds(const vm_block *block, uintptr_t address, size_t size)
{
    size_t offset = address - (uintptr_t)block->start;
    return offset <= block->size && size <= block->size - offset;
}

static inline void vm_check_heap_access(uintptr_t address, size_t size, const char *manner,
                                        uintptr_t code)
{
    unsigned owner = vm_owner_of(address);
    if (!owner && address - (uintptr_t)vm_regions[VM_HEAP].start < VM_HEAP_BYTES)
        owner = vm_block_count(); /* all that follows the last block is its gap */
    if (!owner)
        return;
    const vm_block *block = vm_block_numbered(owner);
    if (!block->live || !vm_block_holds(block, address, size) ||
        !vm_is_ordered(block->allocated.thread, block->allocated.time))
        vm_fail_heap_access(block, address, size, manner, code);
}

/* leaks.c. Fails if a block from `first` on is live, and no variable leads to it. */
void vm_check_for_leaks(unsigned first);

#endif
