#include "place/placement.h"

#include "base/message.h"
#include "place/cpu_order.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_MASK_BYTES = 1 << 17 };

struct lfx_placement {
    cpu_set_t *mask;           /* the process's, when the placement was made */
    size_t mask_bytes;         /* enough for the kernel, which may know over CPU_SETSIZE CPUs */
    hwloc_topology_t topology; /* NULL if unpinned */
    lfx_cpu_order order;
};

static lfx_status read_caller_mask(lfx_placement *placement, lfx_message *message)
{
    for (size_t bytes = sizeof(cpu_set_t);; bytes *= 2) {
        free(placement->mask);
        placement->mask = calloc(1, bytes);
        placement->mask_bytes = bytes;
        if (!placement->mask)
            return LFX_NO_MEMORY;
        if (sched_getaffinity(0, bytes, placement->mask) == 0)
            return LFX_OK;
        if (errno != EINVAL || bytes == MAX_MASK_BYTES)
            return LFX_FAIL(message, LFX_PIN_FAILED, "pin: cannot read the CPU mask: %s",
                            strerror(errno));
    }
}

/* Linux keeps a mask per thread. The main thread's counts too, since the caller may be pinned. */
static lfx_status read_process_mask(lfx_placement *placement, lfx_message *message)
{
    lfx_status status = read_caller_mask(placement, message);
    if (status != LFX_OK)
        return status;
    cpu_set_t *main_mask = calloc(1, placement->mask_bytes);
    if (!main_mask)
        return LFX_NO_MEMORY;
    if (sched_getaffinity(getpid(), placement->mask_bytes, main_mask) == 0)
        CPU_OR_S(placement->mask_bytes, placement->mask, placement->mask, main_mask);
    free(main_mask);
    return LFX_OK;
}

static lfx_status load_topology(lfx_placement *placement, lfx_message *message)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return LFX_NO_MEMORY;
    placement->topology = topology;
    /* Without this flag, discovery moves the caller over every CPU, even outside its mask. */
    if (hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) != 0 ||
        hwloc_topology_load(topology) != 0)
        return LFX_FAIL(message, LFX_PIN_FAILED, "pin: hwloc cannot load the topology: %s",
                        strerror(errno));
    return LFX_OK;
}

/* hwloc leaves out what a cgroup forbids, but not what taskset does. */
static lfx_status order_allowed_cpus(lfx_placement *placement, const char *pin,
                                     lfx_message *message)
{
    hwloc_topology_t topology = placement->topology;
    hwloc_cpuset_t allowed = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
    if (!allowed)
        return LFX_NO_MEMORY;
    if (hwloc_topology_is_thissystem(topology))
        for (int cpu = hwloc_bitmap_first(allowed); cpu >= 0; cpu = hwloc_bitmap_next(allowed, cpu))
            if (!CPU_ISSET_S((size_t)cpu, placement->mask_bytes, placement->mask))
                hwloc_bitmap_clr(allowed, (unsigned)cpu);

    lfx_status status =
        hwloc_bitmap_iszero(allowed)
            ? LFX_FAIL(message, LFX_PIN_FAILED, "pin: hwloc knows none of this process's CPUs")
            : lfx_cpu_order_build(pin, topology, allowed, &placement->order, message);
    hwloc_bitmap_free(allowed);
    return status;
}

static lfx_status fill(lfx_placement *placement, const char *pin, lfx_message *message)
{
    lfx_status status = read_process_mask(placement, message);
    if (status != LFX_OK || !pin || strcmp(pin, "none") == 0)
        return status;
    status = load_topology(placement, message);
    return status == LFX_OK ? order_allowed_cpus(placement, pin, message) : status;
}

/* A placement on whichever topology hwloc is told to load, this machine's or not. */
static lfx_status plan(const char *pin, lfx_placement **placement, lfx_message *message)
{
    *placement = calloc(1, sizeof **placement);
    lfx_status status = *placement ? fill(*placement, pin, message) : LFX_NO_MEMORY;
    if (status == LFX_NO_MEMORY)
        lfx_explain(message, "pin: out of memory");
    if (status != LFX_OK) {
        lfx_placement_destroy(*placement);
        *placement = NULL;
    }
    return status;
}

lfx_status lfx_placement_create(const char *pin, lfx_placement **placement, lfx_message *message)
{
    lfx_status status = plan(pin, placement, message);
    if (status != LFX_OK || !(*placement)->topology ||
        hwloc_topology_is_thissystem((*placement)->topology))
        return status;
    /* hwloc would report every binding as done, and do nothing. */
    lfx_placement_destroy(*placement);
    *placement = NULL;
    return LFX_FAIL(message, LFX_PIN_FAILED,
                    "pin: hwloc's topology is not this machine's; "
                    "unset HWLOC_SYNTHETIC and HWLOC_XMLFILE");
}

void lfx_placement_destroy(lfx_placement *placement)
{
    if (!placement)
        return;
    if (placement->topology)
        hwloc_topology_destroy(placement->topology);
    free(placement->order.cpus);
    free(placement->mask);
    free(placement);
}

int lfx_placement_cpus(const lfx_placement *placement)
{
    return CPU_COUNT_S(placement->mask_bytes, placement->mask);
}

bool lfx_placement_pins(const lfx_placement *placement)
{
    return placement->topology != NULL;
}

int lfx_placement_prepare(const lfx_placement *placement, int worker, pthread_attr_t *attr)
{
    (void)worker;
    if (placement->topology)
        return 0;
    return pthread_attr_setaffinity_np(attr, placement->mask_bytes, placement->mask);
}

static bool is_bound(const lfx_placement *placement, pthread_t thread, unsigned cpu)
{
    size_t bytes = placement->mask_bytes;
    cpu_set_t *mask = calloc(1, bytes);
    bool bound = mask && pthread_getaffinity_np(thread, bytes, mask) == 0 &&
                 CPU_COUNT_S(bytes, mask) == 1 && CPU_ISSET_S(cpu, bytes, mask);
    free(mask);
    return bound;
}

lfx_status lfx_placement_bind(const lfx_placement *placement, int worker, pthread_t thread)
{
    if (!placement->topology)
        return LFX_OK;
    unsigned cpu = (unsigned)placement->order.cpus[(size_t)worker % placement->order.count];
    hwloc_obj_t pu = hwloc_get_pu_obj_by_os_index(placement->topology, cpu);
    if (!pu || hwloc_set_thread_cpubind(placement->topology, thread, pu->cpuset, 0) != 0)
        return LFX_PIN_FAILED;
    return is_bound(placement, thread, cpu) ? LFX_OK : LFX_PIN_FAILED;
}

lfx_status lfx_placement_order(const char *pin, int *cpus, size_t capacity, size_t *count,
                               lfx_message *message)
{
    if (!count || (!cpus && capacity > 0))
        return LFX_FAIL(message, LFX_INVALID, "pin: %s is NULL", count ? "cpus" : "count");
    *count = 0;
    lfx_placement *placement;
    lfx_status status = plan(pin, &placement, message);
    if (status != LFX_OK)
        return status;
    *count = placement->order.count;
    for (size_t i = 0; i < capacity && i < *count; i++)
        cpus[i] = placement->order.cpus[i];
    lfx_placement_destroy(placement);
    return LFX_OK;
}
