/*
 * The simulated memory, and the state of each of its lines. It has the same address in every
 * process where the system allows, so that a program that hashes pointers runs alike.
 */
#include "machine/modules.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define PAGE ((size_t)4096)
#define WANTED_ADDRESS ((void *)0x200000000000) /* far from what Linux picks by itself */

/* Stacks begin at this many different lines, or all would share a few sets of the host's cache. */
enum { STACK_STAGGERS = 61, STAGGER_BYTES = 3 * VM_LINE_BYTES };

static vm_line *variable_lines[VM_MAX_MODULES];

static _Noreturn void lack_memory(void)
{
    perror(VM_TOOL ": cannot reserve addresses for the simulated memory; see ulimit -v");
    _Exit(2);
}

static void *reserve(void *where, size_t size)
{
    void *memory = mmap(where, size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        lack_memory();
    return memory;
}

void vm_map_regions(void)
{
    vm_hot.memory = (uintptr_t)reserve(WANTED_ADDRESS, VM_MEMORY_BYTES);
    vm_hot.lines = reserve(NULL, VM_MEMORY_BYTES / VM_LINE_BYTES * sizeof(vm_line));
}

static uintptr_t stack_bottom(unsigned thread)
{
    return vm_hot.memory + thread * VM_STACK_BYTES;
}

char *vm_stack_top(unsigned thread)
{
    return (char *)stack_bottom(thread + 1) - (size_t)(thread % STACK_STAGGERS) * STAGGER_BYTES;
}

void vm_guard_stack(unsigned thread)
{
    if (mprotect((void *)stack_bottom(thread), 16 * PAGE, PROT_NONE) != 0)
        lack_memory();
}

bool vm_is_below_stack(unsigned thread, const void *address)
{
    return (uintptr_t)address - stack_bottom(thread) < 16 * PAGE;
}

bool vm_mend_fault(void *address)
{
    (void)address;
    return false;
}

void *vm_arena_take(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        lack_memory();
    return memory;
}

vm_line *vm_line_of(uintptr_t address)
{
    if (address - vm_hot.memory < VM_MEMORY_BYTES)
        return &vm_hot.lines[(address - vm_hot.memory) / VM_LINE_BYTES];
    for (const vm_module *module = vm_modules; module < vm_modules + vm_module_count(); module++) {
        uintptr_t start = (uintptr_t)module->variables, end = (uintptr_t)module->variables_end;
        if (address < start || address >= end)
            continue;
        vm_line **lines = &variable_lines[module - vm_modules];
        if (!*lines)
            *lines = reserve(NULL, ((end - start) / VM_LINE_BYTES + 2) * sizeof(vm_line));
        return &(*lines)[address / VM_LINE_BYTES - start / VM_LINE_BYTES];
    }
    return NULL;
}

vm_origin vm_origin_of(uintptr_t address)
{
    uintptr_t offset = address - vm_hot.memory;
    if (offset >= VM_MEMORY_BYTES)
        return (vm_origin){VM_IN_VARIABLE, address, 0, -(int64_t)(address % VM_LINE_BYTES)};
    return offset < VM_HEAP_OFFSET ? (vm_origin){.memory = VM_IN_STACK}
                                   : vm_origin_in_heap(address);
}

vm_text vm_name_address(uintptr_t address)
{
    vm_text name = {"the host's memory"};
    unsigned module;
    uintptr_t offset;
    if (vm_module_of(address, &module, &offset))
        (void)snprintf(name.text, sizeof name.text, "{data:%u+0x%" PRIxPTR "}", module, offset);
    else if (address < vm_hot.memory + VM_MEMORY_BYTES)
        (void)snprintf(name.text, sizeof name.text, "address 0x%" PRIxPTR, address);
    return name;
}
