/* The chooser alone schedules, so a thread may use every CPU, and a binding is forgotten. */
#include "machine/runtime.h"

#include <sched.h>

unsigned vm_cpu_count(void)
{
    return VM_CPUS;
}

unsigned vm_current_cpu(void)
{
    return vm_current->id % VM_CPUS;
}

static int forget(void)
{
    return 0;
}
VM_STAND_IN(pthread_attr_setaffinity_np, forget);
VM_STAND_IN(pthread_setaffinity_np, forget);
VM_STAND_IN(sched_setaffinity, forget);

static int stand_in_sched_getaffinity(pid_t thread, size_t size, cpu_set_t *cpus)
{
    (void)thread;
    vm_access((uintptr_t)cpus, size, VM_WRITES, VM_CALLER());
    CPU_ZERO_S(size, cpus);
    for (size_t cpu = 0; cpu < VM_CPUS; cpu++)
        CPU_SET_S(cpu, size, cpus);
    return 0;
}
VM_STAND_IN(sched_getaffinity, stand_in_sched_getaffinity);
VM_STAND_IN(pthread_getaffinity_np, stand_in_sched_getaffinity);
