/*
 * Locks with the costs of glibc's. A mutex is the third of Drepper's "Futexes Are Tricky": free,
 * held, or held with sleepers. Results are POSIX's error numbers.
 */
#include "machine/standins/locks.h"

#include <errno.h>

enum { FREE, HELD, AWAITED };

void vm_step_on(const void *lock, uintptr_t code)
{
    vm_step(code);
    vm_access((uintptr_t)lock, sizeof(int), VM_LOCKED, code);
}

int vm_wait_on(const void *lock, const struct timespec *deadline, const char *what, uintptr_t code)
{
    vm_sleep sleep = {lock, VM_ANY_TAG, deadline ? vm_ns_of(deadline) : VM_NEVER, false, what};
    return vm_wait(sleep, code) == VM_TIMED_OUT ? ETIMEDOUT : 0;
}

static int futex_wait(const int *word, int expected, const struct timespec *deadline,
                      uintptr_t code)
{
    vm_enter_kernel(code);
    vm_access((uintptr_t)word, sizeof *word, VM_READS, code);
    return *word == expected ? vm_wait_on(word, deadline, "a lock", code) : 0;
}

static void futex_wake(const void *word, unsigned most, uintptr_t code)
{
    vm_enter_kernel(code);
    vm_wake(word, VM_ANY_TAG, most);
}

static int exchange(int *word, int value, uintptr_t code)
{
    vm_step_on(word, code);
    int old = *word;
    *word = value;
    return old;
}

/* ---- Mutexes */

int vm_mutex_destroy(pthread_mutex_t *mutex, uintptr_t code)
{
    (void)code;
    return mutex->__data.__lock ? EBUSY : 0;
}

static bool is_own(const pthread_mutex_t *mutex)
{
    return mutex->__data.__owner == (int)vm_current->id + 1;
}

static int enter(pthread_mutex_t *mutex)
{
    mutex->__data.__owner = (int)vm_current->id + 1;
    mutex->__data.__count++;
    return 0;
}

int vm_mutex_trylock(pthread_mutex_t *mutex, uintptr_t code)
{
    int *word = &mutex->__data.__lock;
    /* glibc reads the mutex's kind first. */
    vm_access((uintptr_t)word, sizeof *word, VM_READS, code);
    if (is_own(mutex) && mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE)
        return enter(mutex);
    vm_step_on(word, code);
    if (*word != FREE) {
        vm_count_failed_cas((uintptr_t)word, code);
        return EBUSY;
    }
    *word = HELD;
    return enter(mutex);
}

int vm_mutex_lock(pthread_mutex_t *mutex, const struct timespec *deadline, uintptr_t code)
{
    int *word = &mutex->__data.__lock;
    if (vm_mutex_trylock(mutex, code) == 0)
        return 0;
    if (is_own(mutex) && mutex->__data.__kind == PTHREAD_MUTEX_ERRORCHECK)
        return EDEADLK;
    while (exchange(word, AWAITED, code) != FREE)
        if (futex_wait(word, AWAITED, deadline, code) == ETIMEDOUT)
            return ETIMEDOUT;
    return enter(mutex);
}

int vm_mutex_unlock(pthread_mutex_t *mutex, uintptr_t code)
{
    if (!is_own(mutex))
        return EPERM;
    if (--mutex->__data.__count > 0)
        return 0;
    mutex->__data.__owner = 0;
    if (exchange(&mutex->__data.__lock, FREE, code) == AWAITED)
        futex_wake(&mutex->__data.__lock, 1, code);
    return 0;
}

/* ---- Spin locks */

int vm_spin_trylock(int *lock, uintptr_t code)
{
    return exchange(lock, VM_SPIN_HELD, code) == VM_SPIN_FREE ? 0 : EBUSY;
}

int vm_spin_lock(int *lock, uintptr_t code)
{
    while (vm_spin_trylock(lock, code) != 0) {
        do {
            lfx_vm_pause();
            vm_access((uintptr_t)lock, sizeof *lock, VM_READS, code);
        } while (*lock != VM_SPIN_FREE);
    }
    return 0;
}

int vm_spin_unlock(int *lock, uintptr_t code)
{
    vm_access((uintptr_t)lock, sizeof *lock, VM_WRITES, code);
    *lock = VM_SPIN_FREE;
    return 0;
}

/* ---- Condition variables. `waiters` may be too high, which costs only a system call. */

typedef struct __attribute__((may_alias)) condition {
    int signals;
    unsigned waiters;
} condition;

void vm_condition_destroy(pthread_cond_t *given, uintptr_t code)
{
    (void)given, (void)code;
}

int vm_condition_wait(pthread_cond_t *given, pthread_mutex_t *mutex,
                      const struct timespec *deadline, uintptr_t code)
{
    condition *self = (condition *)given;
    vm_step_on(self, code);
    int signals = self->signals;
    self->waiters++;
    int error = vm_mutex_unlock(mutex, code);
    if (error)
        return error;
    error = futex_wait(&self->signals, signals, deadline, code);
    vm_mutex_lock(mutex, NULL, code);
    return error;
}

void vm_condition_wake(pthread_cond_t *given, unsigned most, uintptr_t code)
{
    condition *self = (condition *)given;
    vm_step(code);
    vm_access((uintptr_t)self, sizeof *self, VM_READS, code);
    if (self->waiters == 0)
        return;
    vm_step_on(self, code);
    self->waiters -= most < self->waiters ? most : self->waiters;
    self->signals = (int)((unsigned)self->signals + 1);
    futex_wake(&self->signals, most, code);
}

/* ---- Read-write locks, which prefer readers. */

typedef struct __attribute__((may_alias)) rwlock {
    int holders; /* -1 for a writer */
    bool awaited;
} rwlock;

int vm_rwlock_try(pthread_rwlock_t *given, bool writes, uintptr_t code)
{
    rwlock *self = (rwlock *)given;
    vm_step_on(self, code);
    if (writes ? self->holders != 0 : self->holders < 0)
        return EBUSY;
    self->holders += writes ? -1 : 1;
    return 0;
}

int vm_rwlock_lock(pthread_rwlock_t *given, bool writes, const struct timespec *deadline,
                   uintptr_t code)
{
    rwlock *self = (rwlock *)given;
    while (vm_rwlock_try(given, writes, code) != 0) {
        self->awaited = true;
        vm_enter_kernel(code);
        if (self->awaited && vm_wait_on(self, deadline, "a lock", code) == ETIMEDOUT)
            return ETIMEDOUT;
    }
    return 0;
}

int vm_rwlock_unlock(pthread_rwlock_t *given, uintptr_t code)
{
    rwlock *self = (rwlock *)given;
    vm_step_on(self, code);
    self->holders = self->holders > 0 ? self->holders - 1 : 0;
    if (self->holders == 0 && self->awaited) {
        self->awaited = false;
        futex_wake(self, VM_MAX_THREADS, code);
    }
    return 0;
}
