/*
 * Condition variables, of POSIX and of C++. As C++ has it, only the mutex orders memory. A wait may
 * end for no reason, and a signal reaches any one of the sleepers.
 */
#include "machine/standins/locks.h"

#include <errno.h>

void vm_condition_destroy(pthread_cond_t *condition, uintptr_t code)
{
    vm_access((uintptr_t)condition, sizeof *condition, VM_WRITES, code);
    for (const vm_thread *thread = vm_threads; thread < vm_threads + vm_thread_count; thread++)
        if (thread->state == VM_ASLEEP && thread->sleep.key == condition)
            vm_fail_misuse(condition, "destroys a condition variable that has a waiter", code);
}

/* Once it sleeps it leaves the variable alone, which may be destroyed straight after a broadcast.
 */
int vm_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                      const struct timespec *deadline, uintptr_t code)
{
    int64_t ns = deadline ? vm_read_time(deadline, code) : VM_NEVER;
    if (ns < 0)
        return EINVAL;
    vm_step_on(condition, code);
    int error = vm_mutex_release(mutex, code);
    if (error)
        return error;
    vm_waking why = vm_wait((vm_sleep){condition, VM_ANY_TAG, ns, true, "a condition"}, code);
    vm_mutex_lock(mutex, NULL, code);
    return why == VM_TIMED_OUT ? ETIMEDOUT : 0;
}

void vm_condition_wake(pthread_cond_t *condition, unsigned most, uintptr_t code)
{
    vm_step_on(condition, code);
    bool woke = vm_wake(condition, VM_ANY_TAG, most) > 0;
    vm_record_system(code, condition, woke ? "wakes a sleeper on" : "finds no sleeper on");
}
