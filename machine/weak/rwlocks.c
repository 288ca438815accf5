/* Read-write locks, which std::shared_mutex is too. Nothing orders one reader after another. */
#include "machine/standins/locks.h"

#include <errno.h>

/* In place of glibc's own fields, except for the flags that a static initializer may set. */
typedef struct __attribute__((may_alias)) rwlock {
    uint8_t writer; /* its number plus 1 */
    uint8_t waiting_writers;
    char written, read; /* tokens */
    uint32_t readers;   /* a bit for each */
    uint16_t depths[VM_MAX_THREADS];
} rwlock;
_Static_assert(sizeof(rwlock) <= offsetof(pthread_rwlock_t, __data.__flags), "the flags are kept");

static bool take(pthread_rwlock_t *given, bool writes, uintptr_t code)
{
    rwlock *lock = (rwlock *)given;
    bool writers_first = given->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
    if (lock->writer || (writes ? lock->readers != 0 : writers_first && lock->waiting_writers))
        return false;
    vm_acquire(&lock->written);
    if (writes) {
        vm_acquire(&lock->read);
        lock->writer = (uint8_t)(vm_current->id + 1);
    } else {
        lock->readers |= 1U << vm_current->id;
        lock->depths[vm_current->id]++;
    }
    vm_record_system(code, lock, writes ? "locks for writing" : "locks for reading");
    return true;
}

int vm_rwlock_try(pthread_rwlock_t *given, bool writes, uintptr_t code)
{
    vm_step_on(given, code);
    bool taken = take(given, writes, code);
    if (!taken)
        vm_record_system(code, given, "fails to lock");
    vm_saw(code, (uintptr_t)given, taken);
    return taken ? 0 : EBUSY;
}

int vm_rwlock_lock(pthread_rwlock_t *given, bool writes, const struct timespec *deadline,
                   uintptr_t code)
{
    rwlock *lock = (rwlock *)given;
    vm_step_on(lock, code);
    if (lock->writer == vm_current->id + 1)
        return EDEADLK;
    int error = 0;
    lock->waiting_writers += writes;
    while (!error && !take(given, writes, code))
        error = vm_wait_on(lock, deadline, "a read-write lock", code);
    lock->waiting_writers -= writes;
    if (error)
        vm_wake(lock, VM_ANY_TAG, VM_MAX_THREADS); /* readers that it held back */
    else
        vm_saw(code, (uintptr_t)lock, 0);
    return error;
}

int vm_rwlock_unlock(pthread_rwlock_t *given, uintptr_t code)
{
    rwlock *lock = (rwlock *)given;
    vm_step_on(lock, code);
    vm_record_system(code, lock, "unlocks");
    unsigned self = vm_current->id;
    if (lock->writer == self + 1) {
        lock->writer = 0;
        vm_release(&lock->written);
    } else if (lock->depths[self] > 0) {
        if (--lock->depths[self] == 0)
            lock->readers &= ~(1U << self);
        vm_release(&lock->read);
    } else {
        vm_fail_misuse(lock, "unlocks a read-write lock that it does not hold", code);
    }
    if (!lock->readers)
        vm_wake(lock, VM_ANY_TAG, VM_MAX_THREADS);
    return 0;
}
