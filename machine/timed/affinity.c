/* The CPUs that each thread may use, for the C library's calls and for hwloc's. */
#include "machine/standins/pthreads.h"

#include <errno.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <stdio.h>
#include <stdlib.h>

int vm_set_affinity(vm_thread *thread, size_t size, const cpu_set_t *cpus)
{
    cpu_set_t allowed;
    CPU_ZERO(&allowed);
    for (unsigned cpu = 0; cpu < vm_cpu_count(); cpu++)
        if (CPU_ISSET_S(cpu, size, cpus))
            CPU_SET(cpu, &allowed);
    if (!thread || CPU_COUNT(&allowed) == 0)
        return thread ? EINVAL : ESRCH;
    thread->allowed = allowed;
    if (!CPU_ISSET(thread->cpu, &allowed))
        thread->preempt_at = 0;
    if (thread == vm_current)
        vm_catch_up();
    return 0;
}

static int get_affinity(const vm_thread *thread, size_t size, cpu_set_t *cpus)
{
    if (!thread || 8 * size < vm_cpu_count())
        return thread ? EINVAL : ESRCH;
    CPU_ZERO_S(size, cpus);
    memcpy(cpus, &thread->allowed, size < sizeof *cpus ? size : sizeof *cpus);
    return 0;
}

/* Attributes with no mask give a full one, and the thread then keeps its creator's. */
void vm_apply_attributes(vm_thread *thread, const pthread_attr_t *attributes)
{
    cpu_set_t cpus[2];
    if (pthread_attr_getaffinity_np(attributes, sizeof cpus, cpus) == 0 && !CPU_COUNT(&cpus[1]))
        vm_set_affinity(thread, sizeof *cpus, cpus);
}
VM_HARMLESS(pthread_attr_setaffinity_np);

static vm_thread *thread_with_id(pid_t id)
{
    unsigned number = (unsigned)id - VM_PROCESS_ID;
    return id == 0 ? vm_current : number < vm_thread_count ? &vm_threads[number] : NULL;
}

static int status_of(int error)
{
    if (error)
        errno = error;
    return error ? -1 : 0;
}

static int stand_in_sched_setaffinity(pid_t id, size_t size, const cpu_set_t *cpus)
{
    return status_of(vm_set_affinity(thread_with_id(id), size, cpus));
}
VM_STAND_IN(sched_setaffinity, stand_in_sched_setaffinity);

static int stand_in_sched_getaffinity(pid_t id, size_t size, cpu_set_t *cpus)
{
    return status_of(get_affinity(thread_with_id(id), size, cpus));
}
VM_STAND_IN(sched_getaffinity, stand_in_sched_getaffinity);

static int stand_in_pthread_setaffinity(pthread_t handle, size_t size, const cpu_set_t *cpus)
{
    return vm_set_affinity(vm_thread_of(handle), size, cpus);
}
VM_STAND_IN(pthread_setaffinity_np, stand_in_pthread_setaffinity);

static int stand_in_pthread_getaffinity(pthread_t handle, size_t size, cpu_set_t *cpus)
{
    return get_affinity(vm_thread_of(handle), size, cpus);
}
VM_STAND_IN(pthread_getaffinity_np, stand_in_pthread_getaffinity);

/* ---- hwloc runs as it is, on a description of the simulated machine. */

VM_HARMLESS_FAMILY(hwloc_);

enum { PACKAGE, DIE, CORE, CPU, LEVELS };
enum { MOST_SLOTS = 16 * VM_MAX_CPUS }; /* hwloc takes seconds over more */

static unsigned id_at(unsigned level, unsigned cpu)
{
    const vm_cpu_place *place = &vm_the_machine->places[cpu];
    return (const unsigned[]){place->package, place->die, place->core, cpu}[level];
}

/* A synthetic topology is regular, so this one is filled up with CPUs that do not exist. */
static char *describe_machine(void)
{
    static unsigned ranks[LEVELS][VM_MAX_CPUS], children[LEVELS][VM_MAX_CPUS]; /* from 1 */
    unsigned arities[LEVELS] = {0};
    size_t slots = 1;
    for (unsigned level = 0; level < LEVELS; level++) {
        for (unsigned cpu = 0; cpu < vm_cpu_count(); cpu++) {
            unsigned *rank = &ranks[level][id_at(level, cpu)];
            if (!*rank)
                *rank = ++children[level][level ? id_at(level - 1, cpu) : 0];
            arities[level] = *rank > arities[level] ? *rank : arities[level];
        }
        slots *= arities[level];
    }
    if (slots > MOST_SLOTS)
        vm_fail(VM_CANNOT_EXPLORE, "a machine whose packages, dies and cores differ so in size");
    unsigned *cpus = vm_arena_take(slots * sizeof *cpus); /* from 1 */
    for (unsigned cpu = 0; cpu < vm_cpu_count(); cpu++) {
        size_t slot = 0;
        for (unsigned level = 0; level < LEVELS; level++)
            slot = slot * arities[level] + ranks[level][id_at(level, cpu)] - 1;
        cpus[slot] = cpu + 1;
    }
    char *text = vm_arena_take((slots + 16) * sizeof "4294967295,");
    char *end =
        text + sprintf(text, "package:%u l3cache:%u core:%u pu:%u(indexes=", arities[PACKAGE],
                       arities[DIE], arities[CORE], arities[CPU]);
    for (unsigned slot = 0, absent = vm_cpu_count(); slot < slots; slot++)
        end += sprintf(end, "%u%c", cpus[slot] ? cpus[slot] - 1 : absent++,
                       slot + 1 < slots ? ',' : ')');
    free(cpus);
    return text;
}

static int stand_in_load(hwloc_topology_t topology)
{
    static char *description;
    if (!description)
        description = describe_machine();
    hwloc_bitmap_t real = hwloc_bitmap_alloc();
    bool loaded = real && hwloc_bitmap_set_range(real, 0, (int)vm_cpu_count() - 1) == 0 &&
                  hwloc_topology_set_synthetic(topology, description) == 0 &&
                  hwloc_topology_load(topology) == 0 &&
                  hwloc_topology_restrict(topology, real, 0) == 0;
    hwloc_bitmap_free(real);
    return loaded ? 0 : -1;
}
VM_STAND_IN(hwloc_topology_load, stand_in_load);

static int stand_in_is_thissystem(void)
{
    return true;
}
VM_STAND_IN(hwloc_topology_is_thissystem, stand_in_is_thissystem);

static int stand_in_bind_thread(hwloc_topology_t topology, pthread_t handle,
                                hwloc_const_cpuset_t set)
{
    cpu_set_t cpus;
    hwloc_cpuset_to_glibc_sched_affinity(topology, set, &cpus, sizeof cpus);
    return status_of(stand_in_pthread_setaffinity(handle, sizeof cpus, &cpus));
}
VM_STAND_IN(hwloc_set_thread_cpubind, stand_in_bind_thread);

static int stand_in_bind(hwloc_topology_t topology, hwloc_const_cpuset_t set)
{
    return stand_in_bind_thread(topology, vm_pthread_self(), set);
}
VM_STAND_IN(hwloc_set_cpubind, stand_in_bind);
