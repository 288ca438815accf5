#include "regions.h"

#include "machine/modules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)
#define WANTED_ADDRESS ((void *)0x200000000000) /* far from what Linux picks by itself */
#define ARENA_BYTES ((size_t)1 << 30)           /* an offset into it must fit a vm_clock's word */
#define BLOCKS_BYTES ((size_t)1 << 29)
#define THREAD_LOCAL_BYTES ((size_t)1 << 28)
#define STACK_SPACING (2 * VM_STACK_BYTES) /* the gap catches an overflow */

/* A heap this large takes longer to copy than its few written pages take to find by faults. */
#define LARGE_HEAP_BYTES (32 * PAGE)

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for a section's ends */
extern char __start_vm_state[], __stop_vm_state[];
/* NOLINTEND(bugprone-reserved-identifier) */

VM_STATE vm_region vm_regions[VM_REGIONS];
uint32_t *vm_heap_owners;
static char *stacks;

/* The first pages of the heap are as in `snapshot`, and read-only, except for those listed. */
static struct {
    const vm_snapshot *snapshot;
    size_t bytes;
    size_t dirty_count;
    uint32_t dirty[VM_HEAP_BYTES / PAGE];
} watched;

static _Noreturn void lack_memory(void)
{
    perror("lfx explore: cannot get memory for the virtual machine");
    _Exit(2);
}

static char *open_range(char **next, size_t size)
{
    char *start = *next;
    if (mprotect(start, size, PROT_READ | PROT_WRITE) != 0)
        lack_memory();
    *next += size + VM_STACK_BYTES;
    return start;
}

void vm_map_regions(void)
{
    const size_t sizes[VM_REGIONS] = {ARENA_BYTES, VM_HEAP_BYTES, BLOCKS_BYTES, THREAD_LOCAL_BYTES};
    size_t total = ARENA_BYTES + VM_HEAP_BYTES + BLOCKS_BYTES + THREAD_LOCAL_BYTES +
                   VM_HEAP_BYTES / 4 + (VM_MAX_THREADS + VM_REGIONS + 1) * STACK_SPACING;
    char *next =
        mmap(WANTED_ADDRESS, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (next == MAP_FAILED)
        lack_memory();
    for (unsigned region = 0; region < VM_REGIONS; region++)
        vm_regions[region] = (vm_region){open_range(&next, sizes[region]), 0, sizes[region]};
    vm_heap_owners = (uint32_t *)open_range(&next, VM_HEAP_BYTES / 4);
    stacks = next;
    for (unsigned thread = 0; thread < VM_MAX_THREADS; thread++)
        open_range(&next, VM_STACK_BYTES);
}

char *vm_stack_top(unsigned thread)
{
    return stacks + thread * STACK_SPACING + VM_STACK_BYTES;
}

bool vm_is_below_stack(unsigned thread, const void *address)
{
    uintptr_t depth = (uintptr_t)vm_stack_top(thread) - (uintptr_t)address;
    return depth > VM_STACK_BYTES && depth <= STACK_SPACING;
}

void *vm_region_take(vm_region *region, size_t size)
{
    if (size > region->size - region->used) {
        if (!vm_running)
            lack_memory();
        vm_refuse(vm_current->code, region == &vm_regions[VM_HEAP]
                                        ? "more than 512 MiB of allocations in one execution"
                                        : "an execution with too much to remember");
    }
    region->used += size;
    return region->start + region->used - size;
}

void *vm_arena_take(size_t size)
{
    size = (size + 15) & ~(size_t)15;
    return memset(vm_region_take(&vm_regions[VM_ARENA], size), 0, size);
}

void *vm_take_thread_locals(size_t size, size_t alignment)
{
    char *room = vm_region_take(&vm_regions[VM_THREAD_LOCALS], size + alignment);
    return memset(room + (-(uintptr_t)room & (alignment - 1)), 0, size);
}

static void stop_watching(void)
{
    if (watched.bytes && mprotect(vm_regions[VM_HEAP].start, watched.bytes, PROT_READ | PROT_WRITE))
        lack_memory();
    watched.snapshot = NULL;
    watched.bytes = watched.dirty_count = 0;
}

/* The first write to a page of a large heap. */
bool vm_mend_fault(void *address)
{
    size_t offset = (uintptr_t)address - (uintptr_t)vm_regions[VM_HEAP].start;
    if (offset >= watched.bytes)
        return false;
    /* A page that faults again was not written, but jumped to. */
    if (watched.dirty_count > 0 && watched.dirty[watched.dirty_count - 1] == offset / PAGE)
        return false;
    watched.dirty[watched.dirty_count++] = (uint32_t)(offset / PAGE);
    /* Linux limits a process's mappings, and each lone page makes two. */
    if (watched.dirty_count == VM_HEAP_BYTES / PAGE ||
        mprotect(vm_regions[VM_HEAP].start + offset / PAGE * PAGE, PAGE, PROT_READ | PROT_WRITE))
        stop_watching();
    return true;
}

/* A page stays on the list, since the next execution is likely to write it too. */
static void restore_heap(const vm_snapshot *snapshot, char *heap, const char *saved, size_t size)
{
    if (watched.snapshot != snapshot)
        stop_watching();
    for (size_t index = 0; index < watched.dirty_count; index++)
        memcpy(heap + watched.dirty[index] * PAGE, saved + watched.dirty[index] * PAGE, PAGE);
    memcpy(heap + watched.bytes, saved + watched.bytes, size - watched.bytes);
    if (!watched.snapshot && size >= LARGE_HEAP_BYTES &&
        mprotect(heap, size / PAGE * PAGE, PROT_READ) == 0) {
        watched.snapshot = snapshot;
        watched.bytes = size / PAGE * PAGE;
    }
}

static void include(vm_snapshot *snapshot, char *start, const char *end)
{
    snapshot->ranges[snapshot->count++] = (struct vm_saved_range){start, (size_t)(end - start)};
}

void vm_save(vm_snapshot *snapshot)
{
    stop_watching();
    snapshot->count = 0;
    include(snapshot, __start_vm_state, __stop_vm_state);
    for (const vm_region *region = vm_regions; region < vm_regions + VM_REGIONS; region++)
        include(snapshot, region->start, region->start + region->used);
    for (unsigned module = 0; module < vm_module_count(); module++)
        include(snapshot, vm_modules[module].variables, vm_modules[module].variables_end);
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++)
        if (thread->stack_pointer && thread->state != VM_ENDED)
            include(snapshot, thread->stack_pointer, vm_stack_top(thread->id));

    size_t total = 0;
    for (unsigned index = 0; index < snapshot->count; index++)
        total += snapshot->ranges[index].size;
    if (total > snapshot->room) {
        free(snapshot->bytes);
        snapshot->bytes = malloc(total);
        snapshot->room = total;
        if (!snapshot->bytes)
            lack_memory();
    }
    char *next = snapshot->bytes;
    for (unsigned index = 0; index < snapshot->count; index++)
        next = mempcpy(next, snapshot->ranges[index].start, snapshot->ranges[index].size);
}

void vm_restore(const vm_snapshot *snapshot)
{
    const char *next = snapshot->bytes;
    for (unsigned index = 0; index < snapshot->count; index++) {
        struct vm_saved_range range = snapshot->ranges[index];
        if (range.start == vm_regions[VM_HEAP].start)
            restore_heap(snapshot, range.start, next, range.size);
        else
            memcpy(range.start, next, range.size);
        next += range.size;
    }
}
