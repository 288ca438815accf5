#ifndef MACHINE_STANDINS_CLOCK_H
#define MACHINE_STANDINS_CLOCK_H

#include "machine/runtime.h"

#include <time.h>

#define VM_NS_PER_S INT64_C(1000000000)

/* Saturates at 0, and just short of VM_NEVER. */
int64_t vm_ns_of(const struct timespec *time);

/* The same, as a read by the program. -1 if its nanoseconds are out of range. */
int64_t vm_read_time(const struct timespec *time, uintptr_t code);

/* Returns 0 or EINVAL. */
int vm_nap(const struct timespec *time, bool absolute, uintptr_t code);

#endif
