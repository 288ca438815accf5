/*
 * futex and membarrier. A futex orders no memory here: a wait only compares the word's latest value
 * and falls asleep, in one step. Linux gives more, which a portable program cannot count on.
 */
#include "machine/standins/clock.h"
#include "machine/standins/random.h"

#include <errno.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <stdio.h>
#include <sys/syscall.h>

static long failure(int error)
{
    errno = error;
    return -1;
}

static long futex_wait(uintptr_t word, uint32_t expected, int64_t deadline, uint32_t tags,
                       uintptr_t code)
{
    if (vm_atomic_load_latest((vm_atomic){word, sizeof expected, VM_RELAXED, code}) != expected)
        return failure(EAGAIN);
    vm_waking why = vm_wait((vm_sleep){(void *)word, tags, deadline, true, "a futex"}, code);
    return why == VM_TIMED_OUT ? failure(ETIMEDOUT) : 0;
}

static long futex_wake(uintptr_t word, int most, uint32_t tags, uintptr_t code)
{
    vm_step(code);
    unsigned woken = vm_wake((void *)word, tags, most > 0 ? (unsigned)most : 1);
    vm_record_system(code, (void *)word, woken ? "wakes a sleeper on" : "finds no sleeper on");
    return woken;
}

static long futex(uintptr_t word, int operation, uint32_t value, const struct timespec *timeout,
                  uint32_t tags, uintptr_t code)
{
    switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT: {
        int64_t left = VM_NEVER - 1 - vm_now_ns();
        bool timed = timeout && vm_ns_of(timeout) < left;
        return futex_wait(word, value, timed ? vm_now_ns() + vm_ns_of(timeout) : VM_NEVER,
                          VM_ANY_TAG, code);
    }
    case FUTEX_WAIT_BITSET:
        return futex_wait(word, value, timeout ? vm_ns_of(timeout) : VM_NEVER, tags, code);
    case FUTEX_WAKE: return futex_wake(word, (int)value, VM_ANY_TAG, code);
    case FUTEX_WAKE_BITSET: return futex_wake(word, (int)value, tags, code);
    default: vm_refuse(code, "a futex operation other than a wait or a wake"); break;
    }
    return failure(ENOSYS);
}

static long membarrier(int command, uintptr_t code)
{
    const int barriers = MEMBARRIER_CMD_GLOBAL | MEMBARRIER_CMD_PRIVATE_EXPEDITED;
    const int restart_sequences = 1 << 7; /* of Linux 5.10, whose headers a build may lack */
    if (command == MEMBARRIER_CMD_QUERY)
        return barriers | MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED;
    if (command == MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
        return 0;
    if (!(command & barriers) && command != restart_sequences)
        return failure(EINVAL);
    vm_step(code);
    for (unsigned thread = 0; command == restart_sequences && thread < vm_thread_count; thread++)
        vm_threads[thread].restarted = true;
    vm_fence_everyone();
    vm_record_system(code, NULL, "fences every thread");
    return 0;
}

/* On x86-64 a variadic function's integers come in the same registers as these. */
static long stand_in_syscall(long number, long first, long second, long third, long fourth,
                             long fifth, long sixth)
{
    (void)fifth;
    vm_enter_kernel(VM_CALLER());
    if (number == SYS_futex)
        return futex((uintptr_t)first, (int)second, (uint32_t)third, (void *)fourth,
                     (uint32_t)sixth, VM_CALLER());
    if (number == SYS_membarrier)
        return membarrier((int)first, VM_CALLER());
    if (number == SYS_ioprio_get || number == SYS_get_mempolicy)
        return failure(ENOSYS); /* as on a kernel built without them */
    if (number == SYS_getrandom)
        return vm_fill_randomly((void *)first, (size_t)second, VM_CALLER());
    char what[40];
    (void)snprintf(what, sizeof what, "system call %ld", number);
    vm_refuse(VM_CALLER(), what);
    return failure(ENOSYS);
}
VM_STAND_IN(syscall, stand_in_syscall);
