/* Names for code, addresses and values that are the same in every process. */
#include "heap.h"
#include "machine/modules.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static vm_text printed(const char *format, ...) VM_PRINTF_LIKE(1);

static vm_text printed(const char *format, ...)
{
    vm_text made;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.text, sizeof made.text, format, arguments);
    va_end(arguments);
    return made;
}

vm_text vm_place_of(unsigned thread)
{
    return vm_name_code(vm_threads[thread].code);
}

static bool name_pointer(uintptr_t address, vm_text *name)
{
    unsigned number = vm_owner_of(address);
    uintptr_t offset;
    if (number) {
        ptrdiff_t within = (char *)address - vm_block_numbered(number)->start;
        *name = within ? printed("block %u%+td", number, within) : printed("block %u", number);
        return true;
    }
    if (vm_module_of(address, &number, &offset)) {
        *name = printed("{data:%u+0x%" PRIxPTR "}", number, offset);
        return true;
    }
    for (unsigned thread = 0; thread < vm_thread_count; thread++) {
        offset = (uintptr_t)vm_stack_top(thread) - address;
        if (offset <= VM_STACK_BYTES) {
            *name = printed("stack %u-%" PRIuPTR, thread, offset);
            return true;
        }
        for (number = 0; number < vm_module_count(); number++) {
            const char *locals = vm_threads[thread].thread_locals[number];
            offset = address - (uintptr_t)locals;
            if (locals && offset < vm_modules[number].tls_size) {
                *name = printed("thread-local %u+%" PRIuPTR, thread, offset);
                return true;
            }
        }
    }
    /* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names for the host's two ends */
    extern char __executable_start[], _end[];
    *name = printed("the scenario's");
    return address >= (uintptr_t)__executable_start && address < (uintptr_t)_end;
}

vm_text vm_name_address(uintptr_t address)
{
    vm_text name;
    return name_pointer(address, &name) ? name : printed("address 0x%" PRIxPTR, address);
}

static vm_text name_word(uint64_t word, size_t size)
{
    enum { MOST_IN_DECIMAL = 99999 };
    vm_text name;
    if (size == sizeof word && name_pointer(word, &name))
        return printed("&%.90s", name.text);
    uint64_t negated = -word & (UINT64_MAX >> (64 - 8 * size));
    if (word > MOST_IN_DECIMAL && negated <= MOST_IN_DECIMAL)
        return printed("-%" PRIu64, negated);
    return printed(word <= MOST_IN_DECIMAL ? "%" PRIu64 : "0x%" PRIx64, word);
}

vm_text vm_name_value(vm_value value, size_t size)
{
    if (size < sizeof value)
        return name_word((uint64_t)value, size);
    return printed("(%.44s, %.44s)", name_word((uint64_t)value, 8).text,
                   name_word((uint64_t)(value >> 64), 8).text);
}
