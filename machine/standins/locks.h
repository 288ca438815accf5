/* What the stand-ins for POSIX's, C11's and C++'s locks share. Results are POSIX's error numbers.
 */
#ifndef MACHINE_STANDINS_LOCKS_H
#define MACHINE_STANDINS_LOCKS_H

#include "machine/standins/clock.h"

#include <pthread.h>

/* Using a lock is like an atomic access to it: that races only with its making and end. */
void vm_step_on(const void *lock, uintptr_t code);
/* Clears it, as a plain write. */
void vm_init_lock(void *lock, size_t size, uintptr_t code);
/* Sleeps until a wake of `lock`, or until the deadline if that is not NULL. */
int vm_wait_on(const void *lock, const struct timespec *deadline, const char *what, uintptr_t code);

int vm_mutex_lock(pthread_mutex_t *mutex, const struct timespec *deadline, uintptr_t code);
int vm_mutex_trylock(pthread_mutex_t *mutex, uintptr_t code);
int vm_mutex_unlock(pthread_mutex_t *mutex, uintptr_t code);
int vm_mutex_destroy(pthread_mutex_t *mutex, uintptr_t code);

enum { VM_SPIN_HELD, VM_SPIN_FREE }; /* as on x86, where a lock that was only zeroed is held */
int vm_spin_lock(int *lock, uintptr_t code);
int vm_spin_trylock(int *lock, uintptr_t code);
int vm_spin_unlock(int *lock, uintptr_t code);

int vm_rwlock_lock(pthread_rwlock_t *lock, bool writes, const struct timespec *deadline,
                   uintptr_t code);
int vm_rwlock_try(pthread_rwlock_t *lock, bool writes, uintptr_t code);
int vm_rwlock_unlock(pthread_rwlock_t *lock, uintptr_t code);

int vm_condition_wait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                      const struct timespec *deadline, uintptr_t code);
void vm_condition_wake(pthread_cond_t *condition, unsigned most, uintptr_t code);
void vm_condition_destroy(pthread_cond_t *condition, uintptr_t code);

/* once.c */
void vm_once(void *flag, void (*run)(void), uintptr_t code);

#endif
