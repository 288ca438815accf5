/* The calls that gcc and clang plant for -fsanitize=thread and -fsanitize-coverage=trace-pc. */
#include "modules.h"

#include <errno.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the compilers' names */
#define HOOK(result, name, ...)                                                                    \
    __attribute__((visibility("default"))) result name(__VA_ARGS__);                               \
    result name(__VA_ARGS__)

static uintptr_t errno_address; /* one word, which the scheduler keeps apart for each thread */

HOOK(void, __tsan_init, void)
{
    errno_address = (uintptr_t)&errno;
    vm_initialize();
    vm_adopt_modules();
}

HOOK(void, __tsan_func_entry, void *caller)
{
    vm_enter_function((uintptr_t)caller);
}

HOOK(void, __tsan_func_exit, void)
{
    vm_leave_function();
}

HOOK(void, __sanitizer_cov_trace_pc, void)
{
    vm_enter_block(VM_CALLER());
}

static inline void plain(const volatile void *address, size_t size, unsigned manner, uintptr_t code)
{
    if ((uintptr_t)address != errno_address)
        vm_access((uintptr_t)address, size, manner, code);
}

#define PLAIN(name, size, manner)                                                                  \
    HOOK(void, __tsan_##name, void *address)                                                       \
    {                                                                                              \
        plain(address, size, manner, VM_CALLER());                                                 \
    }

#define PLAIN_OF_SIZE(size)                                                                        \
    PLAIN(read##size, size, VM_READS)                                                              \
    PLAIN(write##size, size, VM_WRITES)                                                            \
    PLAIN(unaligned_read##size, size, VM_READS)                                                    \
    PLAIN(unaligned_write##size, size, VM_WRITES)

PLAIN_OF_SIZE(1)
PLAIN_OF_SIZE(2)
PLAIN_OF_SIZE(4)
PLAIN_OF_SIZE(8)
PLAIN_OF_SIZE(16)
PLAIN(vptr_read, sizeof(void *), VM_READS)

HOOK(void, __tsan_read_range, void *address, size_t size)
{
    plain(address, size, VM_READS, VM_CALLER());
}

HOOK(void, __tsan_write_range, void *address, size_t size)
{
    plain(address, size, VM_WRITES, VM_CALLER());
}

/* A destructor rewrites the pointer to its class's table, often with the value that it has. */
HOOK(void, __tsan_vptr_update, void **address, void *table)
{
    plain(address, sizeof table, *address == table ? VM_READS : VM_WRITES, VM_CALLER());
}

/* The higher bits are gcc's marks for __sync builtins and lock elision. */
static vm_order order_of(int given)
{
    return (vm_order)(given & 0x7fff);
}

#define ACCESS(type) ((vm_atomic){(uintptr_t)at, sizeof(type), order_of(order), VM_CALLER()})

#define UPDATE(bits, type, name, operation)                                                        \
    HOOK(type, __tsan_atomic##bits##_##name, type *at, type operand, int order)                    \
    {                                                                                              \
        return (type)vm_atomic_update(ACCESS(type), operation, operand);                           \
    }

#define CAS(bits, type, name, weak)                                                                \
    HOOK(int, __tsan_atomic##bits##_compare_exchange_##name, type *at, type *expected,             \
         type desired, int order, int on_failure)                                                  \
    {                                                                                              \
        plain(expected, sizeof(type), VM_READS, VM_CALLER());                                      \
        vm_value seen = *expected;                                                                 \
        if (vm_atomic_cas(ACCESS(type), order_of(on_failure), weak, &seen, desired))               \
            return true;                                                                           \
        plain(expected, sizeof(type), VM_WRITES, VM_CALLER());                                     \
        *expected = (type)seen;                                                                    \
        return false;                                                                              \
    }

#define ATOMICS(bits, type)                                                                        \
    HOOK(type, __tsan_atomic##bits##_load, type *at, int order)                                    \
    {                                                                                              \
        return (type)vm_atomic_load(ACCESS(type));                                                 \
    }                                                                                              \
    HOOK(void, __tsan_atomic##bits##_store, type *at, type value, int order)                       \
    {                                                                                              \
        vm_atomic_store(ACCESS(type), value);                                                      \
    }                                                                                              \
    UPDATE(bits, type, exchange, VM_EXCHANGE)                                                      \
    UPDATE(bits, type, fetch_add, VM_ADD)                                                          \
    UPDATE(bits, type, fetch_sub, VM_SUB)                                                          \
    UPDATE(bits, type, fetch_and, VM_AND)                                                          \
    UPDATE(bits, type, fetch_or, VM_OR)                                                            \
    UPDATE(bits, type, fetch_xor, VM_XOR)                                                          \
    UPDATE(bits, type, fetch_nand, VM_NAND)                                                        \
    CAS(bits, type, strong, false)                                                                 \
    CAS(bits, type, weak, true)                                                                    \
    /* clang calls this for every CAS, so under clang a weak one never fails for no reason. */     \
    HOOK(type, __tsan_atomic##bits##_compare_exchange_val, type *at, type expected, type desired,  \
         int order, int on_failure)                                                                \
    {                                                                                              \
        vm_value seen = expected;                                                                  \
        vm_atomic_cas(ACCESS(type), order_of(on_failure), false, &seen, desired);                  \
        return (type)seen;                                                                         \
    }

ATOMICS(8, uint8_t)
ATOMICS(16, uint16_t)
ATOMICS(32, uint32_t)
ATOMICS(64, uint64_t)
ATOMICS(128, vm_value)

HOOK(void, __tsan_atomic_thread_fence, int order)
{
    vm_fence(order_of(order), VM_CALLER());
}

HOOK(void, __tsan_atomic_signal_fence, int order)
{
    (void)order;
}
/* NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses) */
