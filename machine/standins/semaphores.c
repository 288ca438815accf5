/* Unnamed semaphores and barriers. A wait that succeeds is ordered after every earlier post. */
#include "machine/standins/locks.h"

#include <errno.h>
#include <limits.h>
#include <semaphore.h>

typedef struct __attribute__((may_alias)) semaphore {
    unsigned count;
} semaphore;

typedef struct __attribute__((may_alias)) barrier {
    unsigned parties, arrived;
} barrier;

static int status_of(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static int stand_in_sem_init(semaphore *self, int shared, unsigned count)
{
    (void)shared;
    if (count > SEM_VALUE_MAX)
        return status_of(EINVAL);
    vm_init_lock(self, sizeof(sem_t), VM_CALLER());
    self->count = count;
    return 0;
}
VM_STAND_IN(sem_init, stand_in_sem_init);

static int stand_in_destroy(void *self)
{
    vm_access((uintptr_t)self, sizeof(unsigned), VM_WRITES, VM_CALLER());
    return 0;
}
VM_STAND_IN(sem_destroy, stand_in_destroy);
VM_STAND_IN(pthread_barrier_destroy, stand_in_destroy);

static int stand_in_sem_post(semaphore *self)
{
    vm_step_on(self, VM_CALLER());
    if (self->count == SEM_VALUE_MAX)
        return status_of(EOVERFLOW);
    self->count++;
    vm_record_system(VM_CALLER(), self, "posts to");
    vm_release(self);
    vm_changed();
    if (vm_wake(self, VM_ANY_TAG, VM_WAKES_FOR_ONE))
        vm_enter_kernel(VM_CALLER());
    return 0;
}
VM_STAND_IN(sem_post, stand_in_sem_post);

static bool take(semaphore *self, uintptr_t code)
{
    if (self->count == 0)
        return false;
    self->count--;
    vm_record_system(code, self, "takes one from");
    vm_acquire(self);
    vm_changed();
    return true;
}

static int take_by(semaphore *self, const struct timespec *deadline, uintptr_t code)
{
    vm_step_on(self, code);
    int error = 0;
    while (!error && !take(self, code)) {
        vm_enter_kernel(code); /* in which another thread may post */
        if (self->count == 0)
            error = vm_wait_on(self, deadline, "a semaphore", code);
    }
    return status_of(error);
}

static int stand_in_sem_wait(semaphore *self)
{
    return take_by(self, NULL, VM_CALLER());
}
VM_STAND_IN(sem_wait, stand_in_sem_wait);

static int stand_in_sem_timedwait(semaphore *self, const struct timespec *deadline)
{
    return take_by(self, deadline, VM_CALLER());
}
VM_STAND_IN(sem_timedwait, stand_in_sem_timedwait);

static int stand_in_sem_clockwait(semaphore *self, clockid_t clock, const struct timespec *deadline)
{
    (void)clock;
    return take_by(self, deadline, VM_CALLER());
}
VM_STAND_IN(sem_clockwait, stand_in_sem_clockwait);

static int stand_in_sem_trywait(semaphore *self)
{
    vm_step_on(self, VM_CALLER());
    if (take(self, VM_CALLER()))
        return 0;
    vm_record_system(VM_CALLER(), self, "finds nothing in");
    vm_saw(VM_CALLER(), (uintptr_t)self, 0);
    return status_of(EAGAIN);
}
VM_STAND_IN(sem_trywait, stand_in_sem_trywait);

static int stand_in_sem_getvalue(semaphore *self, int *count)
{
    vm_step_on(self, VM_CALLER());
    vm_saw(VM_CALLER(), (uintptr_t)self, self->count);
    vm_access((uintptr_t)count, sizeof *count, VM_WRITES, VM_CALLER());
    *count = (int)self->count;
    return 0;
}
VM_STAND_IN(sem_getvalue, stand_in_sem_getvalue);

static int stand_in_barrier_init(barrier *self, const void *attributes, unsigned parties)
{
    (void)attributes;
    if (parties == 0)
        return EINVAL;
    vm_init_lock(self, sizeof(pthread_barrier_t), VM_CALLER());
    self->parties = parties;
    return 0;
}
VM_STAND_IN(pthread_barrier_init, stand_in_barrier_init);

/* The last to arrive hands each sleeper its clock, since it may free the barrier before they run.
 */
static int stand_in_barrier_wait(barrier *self)
{
    vm_step_on(self, VM_CALLER());
    vm_record_system(VM_CALLER(), self, "arrives at");
    vm_release(self);
    vm_changed();
    if (++self->arrived < self->parties)
        return vm_wait_on(self, NULL, "a barrier", VM_CALLER());
    self->arrived = 0;
    vm_acquire(self);
    vm_lend_clock(self);
    vm_wake(self, VM_ANY_TAG, VM_MAX_THREADS);
    return PTHREAD_BARRIER_SERIAL_THREAD;
}
VM_STAND_IN(pthread_barrier_wait, stand_in_barrier_wait);
