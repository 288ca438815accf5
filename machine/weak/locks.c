/* Mutexes and spin locks. Each keeps its state where glibc does, and orders only as POSIX says. */
#include "machine/standins/locks.h"

#include <errno.h>

void vm_step_on(const void *lock, uintptr_t code)
{
    vm_step(code);
    vm_tick(vm_current);
    vm_access((uintptr_t)lock, sizeof(int), VM_ATOMICALLY | VM_READS, code);
}

int vm_wait_on(const void *lock, const struct timespec *deadline, const char *what, uintptr_t code)
{
    int64_t ns = deadline ? vm_read_time(deadline, code) : VM_NEVER;
    if (ns < 0)
        return EINVAL;
    if (vm_wait((vm_sleep){lock, VM_ANY_TAG, ns, false, what}, code) != VM_TIMED_OUT)
        return 0;
    vm_saw(code, (uintptr_t)lock, ETIMEDOUT);
    return ETIMEDOUT;
}

void vm_fail_misuse(const void *lock, const char *what, uintptr_t code)
{
    vm_fail_at((uintptr_t)lock, "contract", "thread %u %s, at %s", vm_current->id, what,
               vm_name_code(code).text);
}

static int own_mark(void)
{
    return (int)vm_current->id + 1;
}

int vm_mutex_destroy(pthread_mutex_t *mutex, uintptr_t code)
{
    vm_access((uintptr_t)mutex, sizeof *mutex, VM_WRITES, code);
    return mutex->__data.__owner ? EBUSY : 0;
}

static bool take(pthread_mutex_t *mutex, uintptr_t code)
{
    int owner = mutex->__data.__owner;
    if (owner && !(owner == own_mark() && mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE))
        return false;
    mutex->__data.__owner = own_mark();
    mutex->__data.__count++;
    vm_acquire(mutex);
    vm_record_system(code, mutex, "locks");
    return true;
}

int vm_mutex_lock(pthread_mutex_t *mutex, const struct timespec *deadline, uintptr_t code)
{
    vm_step_on(mutex, code);
    if (mutex->__data.__owner == own_mark() && mutex->__data.__kind == PTHREAD_MUTEX_ERRORCHECK)
        return EDEADLK;
    while (!take(mutex, code)) {
        int error = vm_wait_on(mutex, deadline, "a mutex", code);
        if (error)
            return error;
    }
    vm_saw(code, (uintptr_t)mutex, 0);
    return 0;
}

static int end_try(const void *lock, bool taken, uintptr_t code)
{
    if (!taken)
        vm_record_system(code, lock, "fails to lock");
    vm_saw(code, (uintptr_t)lock, taken);
    return taken ? 0 : EBUSY;
}

int vm_mutex_trylock(pthread_mutex_t *mutex, uintptr_t code)
{
    vm_step_on(mutex, code);
    return end_try(mutex, take(mutex, code), code);
}

int vm_mutex_release(pthread_mutex_t *mutex, uintptr_t code)
{
    vm_record_system(code, mutex, "unlocks");
    if (mutex->__data.__owner != own_mark()) {
        int kind = mutex->__data.__kind;
        if (kind == PTHREAD_MUTEX_ERRORCHECK || kind == PTHREAD_MUTEX_RECURSIVE)
            return EPERM;
        vm_fail_misuse(mutex, "unlocks a mutex that it does not hold", code);
    }
    if (--mutex->__data.__count == 0) {
        mutex->__data.__owner = 0;
        vm_release(mutex);
        vm_wake(mutex, VM_ANY_TAG, VM_MAX_THREADS);
    }
    return 0;
}

int vm_mutex_unlock(pthread_mutex_t *mutex, uintptr_t code)
{
    vm_step_on(mutex, code);
    return vm_mutex_release(mutex, code);
}

static bool take_spin(int *lock, uintptr_t code)
{
    if (*lock != VM_SPIN_FREE)
        return false;
    *lock = VM_SPIN_HELD;
    vm_acquire(lock);
    vm_record_system(code, lock, "locks");
    return true;
}

/* It sleeps, which no other thread can tell from a spin, and which is far less to search. */
int vm_spin_lock(int *lock, uintptr_t code)
{
    vm_step_on(lock, code);
    while (!take_spin(lock, code))
        vm_wait_on(lock, NULL, "a spin lock", code);
    return end_try(lock, true, code);
}

int vm_spin_trylock(int *lock, uintptr_t code)
{
    vm_step_on(lock, code);
    return end_try(lock, take_spin(lock, code), code);
}

int vm_spin_unlock(int *lock, uintptr_t code)
{
    vm_step_on(lock, code);
    vm_record_system(code, lock, "unlocks");
    if (*lock != VM_SPIN_HELD)
        vm_fail_misuse(lock, "unlocks a spin lock that is not held", code);
    *lock = VM_SPIN_FREE;
    vm_release(lock);
    vm_wake(lock, VM_ANY_TAG, VM_MAX_THREADS);
    return 0;
}
