#include "simulate/machine_file.h"

#include "harness/support.h"

#include <string.h>

#define LONGEST_LATENCY_NS 1e6

static const struct constant {
    const char *name;
    size_t offset;
    double initial, least, most;
    const char *help;
} constants[] = {
#define CONSTANT(name, ...) {#name, offsetof(vm_costs, name), __VA_ARGS__},
    VM_EACH_COST(CONSTANT)};

json_t *describe_constants(void)
{
    json_t *costs = json_object();
    for (const struct constant *row = constants; row < constants + COUNT_OF(constants); row++)
        json_object_set_new(costs, row->name,
                            json_pack("{sf sf sf ss}", "default", row->initial, "min", row->least,
                                      "max", row->most, "help", row->help));
    return json_pack("{si so}", "model", VM_MODEL, "costs", costs);
}

static bool read_costs(json_t *given, vm_costs *costs, lfx_message *error)
{
    for (const struct constant *row = constants; row < constants + COUNT_OF(constants); row++) {
        const json_t *number = json_object_get(given, row->name);
        double value = number ? json_number_value(number) : row->initial;
        if ((number && !json_is_number(number)) || value < row->least || value > row->most)
            return complain(error, "%s must be from %g to %g", row->name, row->least, row->most);
        memcpy((char *)costs + row->offset, &value, sizeof value);
        json_object_del(given, row->name);
    }
    return json_object_size(given) == 0 ||
           complain(error, "no cost is called %s", json_object_iter_key(json_object_iter(given)));
}

static bool read_id(const json_t *all, const char *kind, unsigned cpu, unsigned limit, unsigned *id)
{
    const json_t *number = json_array_get(json_object_get(all, kind), cpu);
    *id = (unsigned)json_integer_value(number);
    return json_is_integer(number) && json_integer_value(number) == *id && *id < limit;
}

static bool read_cpus(const json_t *all, vm_machine *machine, lfx_message *error)
{
    const json_t *rows = json_object_get(all, "latency_ns");
    if (json_array_size(rows) < 1 || json_array_size(rows) > VM_MAX_CPUS)
        return complain(error, "it must have from 1 to %d CPUs", VM_MAX_CPUS);
    machine->cpus = (unsigned)json_array_size(rows);
    for (unsigned cpu = 0; cpu < machine->cpus; cpu++) {
        vm_cpu_place *place = &machine->places[cpu];
        if (!read_id(all, "package", cpu, machine->cpus, &place->package) ||
            !read_id(all, "die", cpu, machine->cpus, &place->die) ||
            !read_id(all, "core", cpu, VM_MAX_CORES, &place->core))
            return complain(error, "CPU %u needs a package, a die and one of %d cores", cpu,
                            VM_MAX_CORES);
        for (unsigned other = 0; other < machine->cpus; other++) {
            double ns = json_number_value(json_array_get(json_array_get(rows, cpu), other));
            if (other != cpu && (ns <= 0 || ns > LONGEST_LATENCY_NS))
                return complain(error, "CPUs %u and %u need a latency above 0, and at most %g ns",
                                cpu, other, LONGEST_LATENCY_NS);
            machine->latency_ns[cpu][other] = other == cpu ? 0 : (float)ns;
        }
    }
    return true;
}

json_t *machine_read(const char *path, vm_machine *machine, lfx_message *error)
{
    json_error_t syntax;
    lfx_message cause = {"it needs a name"};
    json_t *all = json_load_file(path, 0, &syntax), *name = json_object_get(all, "name");
    bool is_read = json_is_string(name) && read_cpus(all, machine, &cause) &&
                   read_costs(json_object_get(all, "costs"), &machine->costs, &cause);
    if (!is_read)
        complain(error, "the machine cannot be used: %s", all ? cause.text : syntax.text);
    name = is_read ? json_incref(name) : NULL;
    json_decref(all);
    return name;
}
