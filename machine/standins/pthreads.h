/* Threads that the program itself starts. Results are POSIX's error numbers. */
#ifndef MACHINE_STANDINS_PTHREADS_H
#define MACHINE_STANDINS_PTHREADS_H

#include "machine/runtime.h"

#include <pthread.h>

/* pthreads.c */
int vm_pthread_create(pthread_t *made, void *(*run)(void *argument), void *argument,
                      uintptr_t code);
int vm_pthread_join(pthread_t handle, void **result, uintptr_t code);
int vm_pthread_detach(pthread_t handle, uintptr_t code);
_Noreturn void vm_pthread_exit(void *result, uintptr_t code);
pthread_t vm_pthread_self(void);
/* NULL if it is no thread's. */
vm_thread *vm_thread_of(pthread_t handle);

/* thread_data.c */
int vm_key_create(pthread_key_t *key, void (*destroy)(void *value), uintptr_t code);
int vm_key_set(pthread_key_t key, void *value);

#endif
