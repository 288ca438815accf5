/*
 * A conservative search, like LeakSanitizer's: a block that a global leads to, or a live thread's
 * variable or pthread key, is a cache and no leak. Any aligned word counts as a pointer, with or
 * without a tag in its top 16 bits.
 */
#include "heap.h"
#include "machine/modules.h"

#include <string.h>

#define POINTER_BITS ((UINT64_C(1) << 48) - 1)

static void reach(unsigned number, unsigned *unread)
{
    vm_block *block = vm_block_numbered(number);
    if (block->live && !block->reached) {
        block->reached = true;
        block->next_freed = *unread;
        *unread = number;
    }
}

static void scan(const char *start, const char *end, unsigned *unread)
{
    for (const char *at = start + (-(uintptr_t)start & 7); at + sizeof(uint64_t) <= end; at += 8) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        unsigned owner = vm_owner_of(word & POINTER_BITS);
        if (owner && vm_block_holds(vm_block_numbered(owner), word & POINTER_BITS, 0))
            reach(owner, unread);
    }
}

static void scan_roots(unsigned *unread)
{
    for (unsigned index = 0; index < vm_module_count(); index++)
        scan(vm_modules[index].variables, vm_modules[index].variables_end, unread);
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++) {
        if (thread->state == VM_ENDED)
            continue;
        if (thread != vm_current) {
            scan(thread->stack_pointer, vm_stack_top(thread->id), unread);
            scan((const char *)thread, (const char *)(thread + 1), unread);
        }
        size_t key_count;
        void *const *values = vm_key_values(thread->id, &key_count);
        if (values)
            scan((const char *)values, (const char *)(values + key_count), unread);
        for (unsigned index = 0; index < vm_module_count(); index++) {
            const char *locals = thread->thread_locals[index];
            if (locals)
                scan(locals, locals + vm_modules[index].tls_size, unread);
        }
    }
}

static const vm_block *first_unreached(unsigned first, unsigned *count)
{
    const vm_block *found = NULL;
    *count = 0;
    for (unsigned number = vm_block_count(); number >= first; number--) {
        const vm_block *block = vm_block_numbered(number);
        if (block->live && !block->reached) {
            found = block;
            ++*count;
        }
    }
    return found;
}

void vm_check_for_leaks(unsigned first)
{
    unsigned count, unread = 0;
    if (!first_unreached(first, &count))
        return;
    for (unsigned number = 1; number < first; number++)
        reach(number, &unread);
    scan_roots(&unread);
    while (unread) {
        const vm_block *block = vm_block_numbered(unread);
        unread = block->next_freed;
        scan(block->start, block->start + block->size, &unread);
    }
    const vm_block *lost = first_unreached(first, &count);
    if (lost)
        vm_fail_at(
            (uintptr_t)lost->start, "leak",
            "%u block%s never freed; the first is %s, %zu bytes that thread %u allocated at %s",
            count, count == 1 ? " was" : "s were", vm_name_address((uintptr_t)lost->start).text,
            lost->size, lost->allocated.thread, vm_name_code(lost->allocated.code).text);
}
