/* lfx-measure: one short measurement for `lfx machine`, which repeats it. Prints JSON. */
#include "probe/measure.h"

#include "harness/layout.h"
#include "toolkit/output.h"

#include <err.h>
#include <hwloc.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, MOST_MICROSECONDS = 1000000 };

static const char usage[] =
    "`lfx machine` runs this program, as one of:\n"
    "  lfx-measure layout                             each CPU, its package, die and core\n"
    "  lfx-measure latency MICROSECONDS CPU OTHER...  from CPU to each other, in ns\n"
    "  lfx-measure costs CPU [SIBLING]";

static int number(const char *text, int most)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < 0 || value > most)
        errx(EXIT_USAGE, "\"%s\" is not a number from 0 to %d", text, most);
    return (int)value;
}

static cpu_mask only(int cpu)
{
    cpu_mask mask = {0};
    CPU_SET_S(cpu, sizeof mask, mask.sets);
    return mask;
}

static int move_to(int cpu)
{
    cpu_mask mask = only(cpu);
    if (sched_setaffinity(0, sizeof mask, mask.sets) != 0)
        err(EXIT_FAILURE, "cannot run on CPU %d", cpu);
    return cpu;
}

pthread_t start_on(int cpu, void *(*run)(void *), void *argument)
{
    cpu_mask mask = only(cpu);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    int failure = pthread_attr_setaffinity_np(&attributes, sizeof mask, mask.sets);
    if (failure || (failure = pthread_create(&thread, &attributes, run, argument)))
        errx(EXIT_FAILURE, "cannot start a thread on CPU %d: %s", cpu, strerror(failure));
    pthread_attr_destroy(&attributes);
    return thread;
}

static int index_above(hwloc_obj_t cpu, hwloc_obj_type_t type, int otherwise)
{
    for (hwloc_obj_t object = cpu; object; object = object->parent)
        if (object->type == type)
            return (int)object->logical_index;
    return otherwise;
}

/* A die is the cores that share an L3 cache: hwloc's own dies miss AMD's core complexes. */
static json_t *describe_layout(void)
{
    hwloc_topology_t topology;
    /* Without this flag, discovery moves the caller over every CPU, even outside its mask. */
    if (hwloc_topology_init(&topology) != 0 ||
        hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) != 0 ||
        hwloc_topology_load(topology) != 0)
        err(EXIT_FAILURE, "hwloc cannot load the topology");
    if (!hwloc_topology_is_thissystem(topology))
        errx(EXIT_FAILURE,
             "hwloc's topology is not this machine's; unset HWLOC_SYNTHETIC and HWLOC_XMLFILE");
    json_t *cpus = json_array();
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu));)
        json_array_append_new(
            cpus, json_pack("[iiii]", (int)cpu->os_index, index_above(cpu, HWLOC_OBJ_PACKAGE, 0),
                            index_above(cpu, HWLOC_OBJ_L3CACHE, -1),
                            index_above(cpu, HWLOC_OBJ_CORE, (int)cpu->logical_index)));
    hwloc_topology_destroy(topology);
    return cpus;
}

static int cpu_besides(int own, const char *text)
{
    int cpu = number(text, MAX_CPUS - 1);
    if (cpu == own)
        errx(EXIT_USAGE, "CPU %d was given twice", cpu);
    return cpu;
}

static json_t *measure(int count, char **words)
{
    if (count == 1 && strcmp(words[0], "layout") == 0)
        return describe_layout();
    if ((count == 2 || count == 3) && strcmp(words[0], "costs") == 0) {
        int own = move_to(number(words[1], MAX_CPUS - 1));
        return measure_costs(own, count == 3 ? cpu_besides(own, words[2]) : -1);
    }
    if (count < 4 || strcmp(words[0], "latency") != 0)
        errx(EXIT_USAGE, "%s", usage);
    int64_t span_ns = INT64_C(1000) * number(words[1], MOST_MICROSECONDS);
    int own = move_to(number(words[2], MAX_CPUS - 1));
    json_t *row = json_array();
    for (int i = 3; i < count; i++)
        json_array_append_new(row, json_real(measure_latency(cpu_besides(own, words[i]), span_ns)));
    return row;
}

int main(int argc, char **argv)
{
    output_begin("lfx-measure");
    output_json(&standard_output, measure(argc - 1, argv + 1), JSON_COMPACT);
    return output_end() ? EXIT_SUCCESS : EXIT_FAILURE;
}
