/* Every atomic is relaxed, so that counting orders nothing and hides no race from TSan. */
#include "faults.h"

#include "support.h"

#include <errno.h>
#include <hwloc.h>
#include <linux/futex.h>
#include <malloc.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define GET(object) atomic_load_explicit(&(object), memory_order_relaxed)
#define SET(object, value) atomic_store_explicit(&(object), value, memory_order_relaxed)
#define ADD(object, amount) atomic_fetch_add_explicit(&(object), amount, memory_order_relaxed)

static struct plan {
    _Atomic uint64_t calls, faults;
    _Atomic uint64_t origin, first, last, seed;
    _Atomic unsigned rarity;
} plans[FAULT_KINDS];

static _Atomic int64_t blocks, bytes, peak_bytes, threads;

void fail_calls(fault kind, uint64_t first, uint64_t last)
{
    SET(plans[kind].rarity, 0);
    SET(plans[kind].origin, calls_made(kind));
    SET(plans[kind].first, first);
    SET(plans[kind].last, last);
}

void fail_at_random(fault kind, uint64_t seed, unsigned rarity)
{
    SET(plans[kind].last, 0);
    SET(plans[kind].origin, calls_made(kind));
    SET(plans[kind].seed, seed);
    SET(plans[kind].rarity, rarity);
}

void stop_failing(void)
{
    for (fault kind = 0; kind < FAULT_KINDS; kind++)
        fail_calls(kind, 0, 0);
}

uint64_t calls_made(fault kind)
{
    return GET(plans[kind].calls);
}

uint64_t faults_made(fault kind)
{
    return GET(plans[kind].faults);
}

static bool should_fail(fault kind)
{
    struct plan *plan = &plans[kind];
    uint64_t call = ADD(plan->calls, 1) + 1 - GET(plan->origin);
    uint64_t random = GET(plan->seed) + call;
    unsigned rarity = GET(plan->rarity);
    bool struck = rarity ? ONE_IN(&random, rarity)
                         : call > 0 && call >= GET(plan->first) && call <= GET(plan->last);
    if (struck)
        ADD(plan->faults, 1);
    return struck;
}

resources resources_held(void)
{
    return (resources){GET(blocks), GET(bytes), GET(threads)};
}

bool holds_only(resources before)
{
    resources now = resources_held();
    return now.blocks == before.blocks && now.bytes == before.bytes &&
           now.threads == before.threads;
}

int64_t take_peak_bytes(void)
{
    return atomic_exchange_explicit(&peak_bytes, GET(bytes), memory_order_relaxed);
}

static void *count_block(void *block)
{
    if (!block)
        return NULL;
    ADD(blocks, 1);
    int64_t size = (int64_t)malloc_usable_size(block);
    int64_t held = ADD(bytes, size) + size;
    int64_t peak = GET(peak_bytes);
    while (held > peak && !atomic_compare_exchange_weak_explicit(
                              &peak_bytes, &peak, held, memory_order_relaxed, memory_order_relaxed))
        continue;
    return block;
}

static void uncount_block(void *block)
{
    if (block) {
        ADD(blocks, -1);
        ADD(bytes, -(int64_t)malloc_usable_size(block));
    }
}

/* Declares real_NAME and begins to define the function that stands in for NAME. */
#define WRAP(type, name, parameters)                                                               \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters

WRAP(void *, malloc, (size_t size))
{
    return should_fail(FAULT_ALLOCATION) ? NULL : count_block(real_malloc(size));
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return should_fail(FAULT_ALLOCATION) ? NULL : count_block(real_calloc(count, size));
}

WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return should_fail(FAULT_ALLOCATION) ? NULL : count_block(real_aligned_alloc(alignment, size));
}

WRAP(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
    int error =
        should_fail(FAULT_ALLOCATION) ? ENOMEM : real_posix_memalign(block, alignment, size);
    if (!error)
        count_block(*block);
    return error;
}

WRAP(char *, strdup, (const char *text))
{
    return should_fail(FAULT_ALLOCATION) ? NULL : count_block(real_strdup(text));
}

WRAP(void *, realloc, (void *block, size_t size))
{
    if (should_fail(FAULT_ALLOCATION))
        return NULL;
    uncount_block(block);
    void *moved = real_realloc(block, size);
    REQUIRE(moved);
    return count_block(moved);
}

WRAP(void *, reallocarray, (void *block, size_t count, size_t size))
{
    return wrap_realloc(block, count * size);
}

WRAP(void, free, (void *block))
{
    uncount_block(block);
    real_free(block);
}

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attr, void *(*body)(void *), void *arg))
{
    int error = should_fail(FAULT_THREAD) ? EAGAIN : real_pthread_create(thread, attr, body, arg);
    if (!error)
        ADD(threads, 1);
    return error;
}

WRAP(int, pthread_join, (pthread_t thread, void **result))
{
    REQUIRE(real_pthread_join(thread, result) == 0);
    ADD(threads, -1);
    return 0;
}

WRAP(int, hwloc_set_thread_cpubind,
     (hwloc_topology_t topology, pthread_t thread, hwloc_const_cpuset_t cpus, int flags))
{
    return should_fail(FAULT_PIN) ? -1
                                  : real_hwloc_set_thread_cpubind(topology, thread, cpus, flags);
}

static size_t arguments_of(long number)
{
    switch (number) {
    case SYS_ioprio_get: return 2;
    case SYS_ioprio_set:
    case SYS_membarrier:
    case SYS_set_mempolicy: return 3;
    case SYS_get_mempolicy: return 5;
    default: REQUIRE(number == SYS_futex); return 6;
    }
}

WRAP(long, syscall, (long number, ...))
{
    long words[6] = {0};
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < arguments_of(number); i++)
        words[i] = va_arg(arguments, long); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    va_end(arguments);
    if (number == SYS_futex && (int)words[1] == FUTEX_WAIT_BITSET_PRIVATE &&
        should_fail(FAULT_FUTEX)) {
        static const int errors[] = {0, EINTR, EAGAIN};
        errno = errors[faults_made(FAULT_FUTEX) % LENGTH(errors)];
        return errno ? -1 : 0;
    }
    if (number == SYS_membarrier && should_fail(FAULT_MEMBARRIER)) {
        errno = ENOMEM;
        return -1;
    }
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
