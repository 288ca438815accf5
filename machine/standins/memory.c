/* Allocation, and the functions of <string.h> in which compilers hide plain accesses. */
#include "machine/standins/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *allocate(size_t size, size_t alignment, bool zeroed, uintptr_t code)
{
    void *memory = vm_allocate(size, alignment, zeroed, code);
    if (!memory)
        errno = ENOMEM;
    return memory;
}

static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static bool is_power_of_two(size_t number)
{
    return number && !(number & (number - 1));
}

static void *stand_in_malloc(size_t size)
{
    return allocate(size, 1, false, VM_CALLER());
}
VM_STAND_IN(malloc, stand_in_malloc);

static void *stand_in_calloc(size_t count, size_t size)
{
    return allocate(product(count, size), 1, true, VM_CALLER());
}
VM_STAND_IN(calloc, stand_in_calloc);

static void *stand_in_aligned_alloc(size_t alignment, size_t size)
{
    if (is_power_of_two(alignment))
        return allocate(size, alignment, false, VM_CALLER());
    errno = EINVAL;
    return NULL;
}
VM_STAND_IN(aligned_alloc, stand_in_aligned_alloc);
VM_STAND_IN(memalign, stand_in_aligned_alloc);

static int stand_in_posix_memalign(void **made, size_t alignment, size_t size)
{
    if (!is_power_of_two(alignment) || alignment < sizeof(void *))
        return EINVAL;
    void *memory = vm_allocate(size, alignment, false, VM_CALLER());
    if (!memory)
        return ENOMEM;
    vm_access((uintptr_t)made, sizeof *made, VM_WRITES, VM_CALLER());
    *made = memory;
    return 0;
}
VM_STAND_IN(posix_memalign, stand_in_posix_memalign);

void vm_free_for_program(void *memory, uintptr_t code)
{
    if (vm_is_of_host(memory, code))
        free(memory);
    else
        vm_free(memory, code);
}

static void stand_in_free(void *memory)
{
    vm_free_for_program(memory, VM_CALLER());
}
VM_STAND_IN(free, stand_in_free);

static void *reallocate(void *old, size_t size, uintptr_t code)
{
    if (vm_is_of_host(old, code))
        return realloc(old, size);
    size_t old_size = old ? vm_allocated_size(old, code) : 0;
    void *memory = old && size == 0 ? NULL : allocate(size, 1, false, code);
    if (memory && old) {
        size_t kept = size < old_size ? size : old_size;
        vm_pay_for_copy(memory, old, kept, code);
        memcpy(memory, old, kept);
    }
    if (memory || size == 0)
        vm_free(old, code);
    return memory;
}

static void *stand_in_realloc(void *old, size_t size)
{
    return reallocate(old, size, VM_CALLER());
}
VM_STAND_IN(realloc, stand_in_realloc);

static void *stand_in_reallocarray(void *old, size_t count, size_t size)
{
    return reallocate(old, product(count, size), VM_CALLER());
}
VM_STAND_IN(reallocarray, stand_in_reallocarray);

static size_t stand_in_usable_size(const void *memory)
{
    return memory ? vm_allocated_size(memory, VM_CALLER()) : 0;
}
VM_STAND_IN(malloc_usable_size, stand_in_usable_size);

static void *stand_in_valloc(size_t size)
{
    return allocate(size, (size_t)getpagesize(), false, VM_CALLER());
}
VM_STAND_IN(valloc, stand_in_valloc);

/*
 * These three have the names by which clang 15 and later call them, which no library supplies. The
 * _chk forms take one more argument, a size, for a check that the heap's own replaces.
 */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
#pragma GCC visibility push(default)
void *__tsan_memmove(void *to, const void *from, size_t size);
void *__tsan_memcpy(void *to, const void *from, size_t size)
    __attribute__((alias("__tsan_memmove")));
void *__tsan_memset(void *to, int byte, size_t size);
#pragma GCC visibility pop

static void *move(void *to, const void *from, size_t size, uintptr_t code)
{
    if (size > 0) {
        vm_access((uintptr_t)from, size, VM_READS, code);
        vm_access((uintptr_t)to, size, VM_WRITES, code);
    }
    return memmove(to, from, size);
}

static void *fill(void *to, int byte, size_t size, uintptr_t code)
{
    if (size > 0)
        vm_access((uintptr_t)to, size, VM_WRITES, code);
    return memset(to, byte, size);
}

void *__tsan_memmove(void *to, const void *from, size_t size)
{
    return move(to, from, size, VM_CALLER());
}
VM_STAND_IN(memmove, __tsan_memmove);
VM_STAND_IN(memcpy, __tsan_memmove);
VM_STAND_IN(__memmove_chk, __tsan_memmove);
VM_STAND_IN(__memcpy_chk, __tsan_memmove);

void *__tsan_memset(void *to, int byte, size_t size)
{
    return fill(to, byte, size, VM_CALLER());
}
VM_STAND_IN(memset, __tsan_memset);
VM_STAND_IN(__memset_chk, __tsan_memset);
/* NOLINTEND(bugprone-reserved-identifier) */

static void *stand_in_mempcpy(void *to, const void *from, size_t size)
{
    return (char *)move(to, from, size, VM_CALLER()) + size;
}
VM_STAND_IN(mempcpy, stand_in_mempcpy);
VM_STAND_IN(__mempcpy_chk, stand_in_mempcpy);

static void stand_in_bzero(void *to, size_t size)
{
    fill(to, 0, size, VM_CALLER());
}
VM_STAND_IN(bzero, stand_in_bzero);
VM_STAND_IN(explicit_bzero, stand_in_bzero);
VM_STAND_IN(__explicit_bzero_chk, stand_in_bzero);

static int stand_in_memcmp(const void *one, const void *other, size_t size)
{
    if (size > 0) {
        vm_access((uintptr_t)one, size, VM_READS, VM_CALLER());
        vm_access((uintptr_t)other, size, VM_READS, VM_CALLER());
    }
    return memcmp(one, other, size);
}
VM_STAND_IN(memcmp, stand_in_memcmp);
VM_STAND_IN(bcmp, stand_in_memcmp);
