/* The entry points of POSIX's and C++'s locks. Each model says what they do. */
#include "machine/standins/locks.h"

#include <string.h>

void vm_init_lock(void *lock, size_t size, uintptr_t code)
{
    vm_access((uintptr_t)lock, size, VM_WRITES, code);
    memset(lock, 0, size);
}

static int stand_in_mutex_init(pthread_mutex_t *mutex, const pthread_mutexattr_t *attributes)
{
    vm_init_lock(mutex, sizeof *mutex, VM_CALLER());
    if (attributes)
        pthread_mutexattr_gettype(attributes, &mutex->__data.__kind);
    return 0;
}
VM_STAND_IN(pthread_mutex_init, stand_in_mutex_init);
VM_HARMLESS(pthread_mutexattr_init);
VM_HARMLESS(pthread_mutexattr_settype);
VM_HARMLESS(pthread_mutexattr_gettype);
VM_HARMLESS(pthread_mutexattr_setpshared);
VM_HARMLESS(pthread_mutexattr_setprotocol);
VM_HARMLESS(pthread_mutexattr_destroy);

static int stand_in_mutex_destroy(pthread_mutex_t *mutex)
{
    return vm_mutex_destroy(mutex, VM_CALLER());
}
VM_STAND_IN(pthread_mutex_destroy, stand_in_mutex_destroy);

static int stand_in_mutex_lock(pthread_mutex_t *mutex)
{
    return vm_mutex_lock(mutex, NULL, VM_CALLER());
}
VM_STAND_IN(pthread_mutex_lock, stand_in_mutex_lock);

static int stand_in_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    return vm_mutex_lock(mutex, deadline, VM_CALLER());
}
VM_STAND_IN(pthread_mutex_timedlock, stand_in_mutex_timedlock);

static int stand_in_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                    const struct timespec *deadline)
{
    (void)clock;
    return vm_mutex_lock(mutex, deadline, VM_CALLER());
}
VM_STAND_IN(pthread_mutex_clocklock, stand_in_mutex_clocklock);

static int stand_in_mutex_trylock(pthread_mutex_t *mutex)
{
    return vm_mutex_trylock(mutex, VM_CALLER());
}
VM_STAND_IN(pthread_mutex_trylock, stand_in_mutex_trylock);

static int stand_in_mutex_unlock(pthread_mutex_t *mutex)
{
    return vm_mutex_unlock(mutex, VM_CALLER());
}
VM_STAND_IN(pthread_mutex_unlock, stand_in_mutex_unlock);

static int stand_in_spin_init(int *lock)
{
    vm_init_lock(lock, sizeof *lock, VM_CALLER());
    *lock = VM_SPIN_FREE;
    return 0;
}
VM_STAND_IN(pthread_spin_init, stand_in_spin_init);

static int stand_in_spin_destroy(int *lock)
{
    vm_access((uintptr_t)lock, sizeof *lock, VM_WRITES, VM_CALLER());
    return 0;
}
VM_STAND_IN(pthread_spin_destroy, stand_in_spin_destroy);

static int stand_in_spin_lock(int *lock)
{
    return vm_spin_lock(lock, VM_CALLER());
}
VM_STAND_IN(pthread_spin_lock, stand_in_spin_lock);

static int stand_in_spin_trylock(int *lock)
{
    return vm_spin_trylock(lock, VM_CALLER());
}
VM_STAND_IN(pthread_spin_trylock, stand_in_spin_trylock);

static int stand_in_spin_unlock(int *lock)
{
    return vm_spin_unlock(lock, VM_CALLER());
}
VM_STAND_IN(pthread_spin_unlock, stand_in_spin_unlock);

static int stand_in_cond_init(pthread_cond_t *condition)
{
    vm_init_lock(condition, sizeof *condition, VM_CALLER());
    return 0;
}
VM_STAND_IN(pthread_cond_init, stand_in_cond_init);
VM_STAND_IN(_ZNSt18condition_variableC1Ev, stand_in_cond_init);
VM_STAND_IN(_ZNSt18condition_variableC2Ev, stand_in_cond_init);
VM_HARMLESS(pthread_condattr_init);
VM_HARMLESS(pthread_condattr_setclock);
VM_HARMLESS(pthread_condattr_setpshared);
VM_HARMLESS(pthread_condattr_destroy);

static int stand_in_cond_destroy(pthread_cond_t *condition)
{
    vm_condition_destroy(condition, VM_CALLER());
    return 0;
}
VM_STAND_IN(pthread_cond_destroy, stand_in_cond_destroy);
VM_STAND_IN(_ZNSt18condition_variableD1Ev, stand_in_cond_destroy);
VM_STAND_IN(_ZNSt18condition_variableD2Ev, stand_in_cond_destroy);

static int stand_in_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return vm_condition_wait(condition, mutex, NULL, VM_CALLER());
}
VM_STAND_IN(pthread_cond_wait, stand_in_cond_wait);

static int stand_in_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                   const struct timespec *deadline)
{
    return vm_condition_wait(condition, mutex, deadline, VM_CALLER());
}
VM_STAND_IN(pthread_cond_timedwait, stand_in_cond_timedwait);

static int stand_in_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                   clockid_t clock, const struct timespec *deadline)
{
    (void)clock;
    return vm_condition_wait(condition, mutex, deadline, VM_CALLER());
}
VM_STAND_IN(pthread_cond_clockwait, stand_in_cond_clockwait);

/* A std::unique_lock starts with the address of its mutex. */
static void stand_in_cond_cxx_wait(pthread_cond_t *condition, pthread_mutex_t **unique_lock)
{
    vm_condition_wait(condition, *unique_lock, NULL, VM_CALLER());
}
VM_STAND_IN(_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE, stand_in_cond_cxx_wait);

static int stand_in_cond_signal(pthread_cond_t *condition)
{
    vm_condition_wake(condition, 1, VM_CALLER());
    return 0;
}
VM_STAND_IN(pthread_cond_signal, stand_in_cond_signal);
VM_STAND_IN(_ZNSt18condition_variable10notify_oneEv, stand_in_cond_signal);

static int stand_in_cond_broadcast(pthread_cond_t *condition)
{
    vm_condition_wake(condition, VM_MAX_THREADS, VM_CALLER());
    return 0;
}
VM_STAND_IN(pthread_cond_broadcast, stand_in_cond_broadcast);
VM_STAND_IN(_ZNSt18condition_variable10notify_allEv, stand_in_cond_broadcast);

static int stand_in_rwlock_init(pthread_rwlock_t *lock, const pthread_rwlockattr_t *attributes)
{
    int kind = PTHREAD_RWLOCK_DEFAULT_NP;
    if (attributes)
        pthread_rwlockattr_getkind_np(attributes, &kind);
    vm_init_lock(lock, sizeof *lock, VM_CALLER());
    lock->__data.__flags = (unsigned)kind;
    return 0;
}
VM_STAND_IN(pthread_rwlock_init, stand_in_rwlock_init);
VM_HARMLESS(pthread_rwlockattr_init);
VM_HARMLESS(pthread_rwlockattr_setkind_np);
VM_HARMLESS(pthread_rwlockattr_setpshared);
VM_HARMLESS(pthread_rwlockattr_destroy);

static int stand_in_rwlock_destroy(pthread_rwlock_t *lock)
{
    vm_access((uintptr_t)lock, sizeof *lock, VM_WRITES, VM_CALLER());
    return 0;
}
VM_STAND_IN(pthread_rwlock_destroy, stand_in_rwlock_destroy);

#define LOCKS(manner, writes)                                                                      \
    static int stand_in_##manner##lock(pthread_rwlock_t *lock)                                     \
    {                                                                                              \
        return vm_rwlock_lock(lock, writes, NULL, VM_CALLER());                                    \
    }                                                                                              \
    static int stand_in_try##manner##lock(pthread_rwlock_t *lock)                                  \
    {                                                                                              \
        return vm_rwlock_try(lock, writes, VM_CALLER());                                           \
    }                                                                                              \
    static int stand_in_timed##manner##lock(pthread_rwlock_t *lock, const struct timespec *by)     \
    {                                                                                              \
        return vm_rwlock_lock(lock, writes, by, VM_CALLER());                                      \
    }                                                                                              \
    static int stand_in_clock##manner##lock(pthread_rwlock_t *lock, clockid_t clock,               \
                                            const struct timespec *by)                             \
    {                                                                                              \
        (void)clock;                                                                               \
        return vm_rwlock_lock(lock, writes, by, VM_CALLER());                                      \
    }                                                                                              \
    VM_STAND_IN(pthread_rwlock_##manner##lock, stand_in_##manner##lock);                           \
    VM_STAND_IN(pthread_rwlock_try##manner##lock, stand_in_try##manner##lock);                     \
    VM_STAND_IN(pthread_rwlock_timed##manner##lock, stand_in_timed##manner##lock);                 \
    VM_STAND_IN(pthread_rwlock_clock##manner##lock, stand_in_clock##manner##lock)

LOCKS(rd, false);
LOCKS(wr, true);

static int stand_in_rwlock_unlock(pthread_rwlock_t *lock)
{
    return vm_rwlock_unlock(lock, VM_CALLER());
}
VM_STAND_IN(pthread_rwlock_unlock, stand_in_rwlock_unlock);
