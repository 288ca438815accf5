/*
 * Blocks follow each other with a gap between, and a freed one is not used again, so every late or
 * stray access is seen. With `reuse_memory` the latest freed block of the right size is, as in
 * glibc.
 */
#include "heap.h"

#include <string.h>
#include <unistd.h>

enum {
    GAP_BYTES = 32,
    JUNK = 0xa5,      /* as a pointer, eight of these fault */
    REUSE_DEPTH = 16, /* freed blocks that malloc looks through */
};

static VM_STATE unsigned last_freed;

static vm_heap_event happening_at(uintptr_t code)
{
    return (vm_heap_event){code, vm_plain_time(), vm_current->id};
}

static vm_block *reuse(size_t size, size_t alignment)
{
    unsigned *link = &last_freed;
    for (unsigned looked = 0; *link && looked < REUSE_DEPTH; looked++) {
        vm_block *block = vm_block_numbered(*link);
        if (block->size == size && (uintptr_t)block->start % alignment == 0) {
            *link = block->next_freed;
            vm_acquire(block); /* C11 7.22.3: a free synchronizes with the next allocation */
            return block;
        }
        link = &block->next_freed;
    }
    return NULL;
}

static vm_block *carve(size_t size, size_t alignment)
{
    vm_region *heap = &vm_regions[VM_HEAP];
    size_t before = heap->used;
    size_t padding = -(uintptr_t)(heap->start + before) & (alignment - 1);
    size_t taken = padding + ((size + 15) & ~(size_t)15) + GAP_BYTES;
    char *start = (char *)vm_region_take(heap, taken) + padding;
    /* An atomic that overruns is made before it is checked, so an earlier one may be in the gap. */
    memset(start + size, JUNK, taken - padding - size);
    vm_block *block = vm_region_take(&vm_regions[VM_BLOCKS], sizeof *block);
    *block = (vm_block){.start = start, .size = size};
    unsigned number = vm_block_count();
    for (size_t index = before / 16; index < heap->used / 16; index++)
        vm_heap_owners[index] = number;
    return block;
}

void *vm_allocate(size_t size, size_t alignment, bool zeroed, uintptr_t code)
{
    if (size > (size_t)1 << 46 || alignment > (size_t)1 << 46)
        return NULL;
    alignment = alignment < 16 ? 16 : alignment;
    vm_current->code = code ? code : vm_current->code;
    vm_block *block = vm_rules_in_force()->reuse_memory ? reuse(size, alignment) : NULL;
    if (!block)
        block = carve(size, alignment);
    block->live = true;
    block->allocated = happening_at(code);
    vm_record(VM_EVENT_ALLOCATE, code, (uintptr_t)block->start, size);
    return memset(block->start, zeroed ? 0 : JUNK, size);
}

void vm_fail_heap_access(const vm_block *block, uintptr_t address, size_t size, const char *manner,
                         uintptr_t code)
{
    vm_text name = vm_name_address(address), place = vm_name_code(code);
    if (!vm_owner_of(address))
        vm_fail_at(address, "out-of-bounds",
                   "thread %u's %zu-byte %s of %s at %s is past every block", vm_current->id, size,
                   manner, name.text, place.text);
    if (!vm_block_holds(block, address, size))
        vm_fail_at(address, "out-of-bounds",
                   "thread %u's %zu-byte %s of %s at %s is outside that block's %zu bytes",
                   vm_current->id, size, manner, name.text, place.text, block->size);
    if (!block->live)
        vm_fail_at(address, "use-after-free",
                   "thread %u's %s of %s at %s follows thread %u's free at %s", vm_current->id,
                   manner, name.text, place.text, block->freed.thread,
                   vm_name_code(block->freed.code).text);
    vm_fail_at(
        address, block->freed.time ? "use-after-free" : "data-race",
        "nothing orders thread %u's %s of %s at %s after thread %u's allocation of it%s at %s",
        vm_current->id, manner, name.text, place.text, block->allocated.thread,
        block->freed.time ? ", once it had been freed," : "",
        vm_name_code(block->allocated.code).text);
}

static vm_block *live_block_at(const void *memory, uintptr_t code)
{
    uintptr_t address = (uintptr_t)memory;
    unsigned owner = vm_owner_of(address);
    vm_block *block = owner ? vm_block_numbered(owner) : NULL;
    if (!block || block->start != memory)
        vm_fail_at(address, "bad-free", "thread %u frees %s at %s, which malloc did not return",
                   vm_current->id, vm_name_address(address).text, vm_name_code(code).text);
    if (!block->live)
        vm_fail_at(address, "double-free", "thread %u frees %s at %s, after thread %u did at %s",
                   vm_current->id, vm_name_address(address).text, vm_name_code(code).text,
                   block->freed.thread, vm_name_code(block->freed.code).text);
    vm_check_heap_access(address, 0, "free", code);
    return block;
}

size_t vm_allocated_size(const void *memory, uintptr_t code)
{
    return live_block_at(memory, code)->size;
}

void vm_free(void *memory, uintptr_t code)
{
    if (!memory)
        return;
    vm_record(VM_EVENT_FREE, code, (uintptr_t)memory, 0);
    vm_block *block = live_block_at(memory, code);
    vm_access_by_free((uintptr_t)memory, block->size, code);
    block->live = false;
    block->freed = happening_at(code);
    if (vm_rules_in_force()->reuse_memory) {
        vm_release(block);
        block->next_freed = last_freed;
        last_freed = vm_owner_of((uintptr_t)memory);
    }
}

bool vm_is_block(const void *memory, size_t size)
{
    unsigned owner = vm_owner_of((uintptr_t)memory);
    const vm_block *block = owner ? vm_block_numbered(owner) : NULL;
    return block && block->start == memory && block->size == size;
}

/* A constructor may call any library, and keep what that allocates. */
bool vm_is_of_host(const void *memory, uintptr_t code)
{
    extern char _end[]; /* NOLINT(bugprone-reserved-identifier): the linker's name */
    if ((uintptr_t)memory >= (uintptr_t)_end && (uintptr_t)memory < (uintptr_t)sbrk(0))
        vm_fail(VM_CANNOT_EXPLORE, "memory from a library that is not instrumented, at %s",
                vm_name_code(code).text);
    return false;
}

bool vm_block_of(uintptr_t address, vm_block_facts *facts)
{
    unsigned owner = vm_owner_of(address);
    if (owner) {
        const vm_block *block = vm_block_numbered(owner);
        *facts = (vm_block_facts){owner, block->size, block->allocated.code};
    }
    return owner;
}
