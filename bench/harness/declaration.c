#include "harness/declaration.h"

#include "harness/condition.h"
#include "harness/params.h"
#include "harness/standard.h"
#include "harness/support.h"

#include <lfx/catalog.h>
#include <string.h>

enum { LARGEST_DECLARATION = 4096, LONGEST_NAME = 40 };

/* Both kinds of declaration begin with these two fields. */
struct header {
    uint32_t version, struct_size;
};

static bool copy_whole(const void *given, void *copy, size_t least, size_t size, const char *type,
                       lfx_message *error)
{
    struct header header;
    memcpy(&header, given, sizeof header);
    if (header.version != LFX_BENCH_VERSION)
        return complain(error,
                        "it has interface version %u, but this lfx takes %d: rebuild it with "
                        ".version = LFX_BENCH_VERSION",
                        header.version, LFX_BENCH_VERSION);
    if (header.struct_size < least || header.struct_size > LARGEST_DECLARATION)
        return complain(error, "its struct_size is %u; set it to sizeof(%s)", header.struct_size,
                        type);
    for (size_t i = size; i < header.struct_size; i++)
        if (((const char *)given)[i])
            return complain(error, "it sets a field that lfx %s lacks", lfx_version());
    memset(copy, 0, size);
    memcpy(copy, given, header.struct_size < size ? header.struct_size : size);
    return true;
}

static bool check_identity(const char *name, const char *summary, uint32_t unknown_flags,
                           lfx_message *error)
{
    if (!name || !*name || !summary)
        return complain(error, "its declaration lacks %s", name && *name ? "summary" : "name");
    json_t *checked = json_string(name);
    json_decref(checked);
    if (!checked)
        return complain(error, "its name is not UTF-8");
    return !unknown_flags || complain(error, "it sets the flags %#x, which lfx %s lacks",
                                      unknown_flags, lfx_version());
}

/* A name becomes a flag, a key in a sweep file and a column, so it must suit all three. */
static bool check_row_name(const char *kind, const char *name, lfx_message *error)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return (*name >= 'a' && *name <= 'z' && !name[length] && length <= LONGEST_NAME) ||
           complain(error,
                    "its %s \"%.50s\" must be named by up to %d lower-case letters, digits and "
                    "underscores, starting with a letter",
                    kind, name, LONGEST_NAME);
}

static bool check_own_parameter(const lfx_parameter *row, lfx_message *error)
{
    if ((unsigned)row->type > LFX_PARAMETER_FILE)
        return complain(error, "its parameter %s has an unknown type", row->name);
    if (!row->initial)
        return complain(error, "its parameter %s lacks a default: set `initial`", row->name);
    if (row->type == LFX_PARAMETER_CHOICE && !(row->choices && *row->choices))
        return complain(error, "its parameter %s lacks `choices`", row->name);
    if (!(row->min >= -0x1p63 && row->max <= 0x1p63) && row->type == LFX_PARAMETER_INT)
        return complain(error, "the limits of its parameter %s exceed 64 bits", row->name);
    return true;
}

static bool add_parameter(struct workload *workload, const lfx_parameter *row, lfx_message *error)
{
    if (!check_row_name("parameter", row->name, error))
        return false;
    const lfx_parameter *standard = find_parameter(standard_parameters(), row->name);
    if (row->help && standard)
        return complain(
            error, "%s is a standard parameter: give only its name and a default, or rename yours",
            row->name);
    if (!row->help && !standard)
        return complain(error, "%s is no standard parameter, so it needs `help`", row->name);
    if (!standard && !check_own_parameter(row, error))
        return false;

    lfx_parameter *place = workload->parameters;
    while (place->name && strcmp(place->name, row->name) != 0)
        place++;
    if (place->name && !standard)
        return complain(error, "it declares the parameter %s twice", row->name);
    if (place == workload->parameters + LFX_MAX_PARAMETERS)
        return complain(error, "it has over %d parameters", LFX_MAX_PARAMETERS);
    if (!place->name)
        *place = standard ? *standard : *row;
    if (row->initial)
        place->initial = row->initial;
    place->fixed |= row->fixed;

    lfx_message cause;
    json_t *value = parameter_to_json(place, place->initial, &cause);
    json_decref(value);
    return value || complain(error, "a default is invalid: %.220s", cause.text);
}

static bool add_metric(struct workload *workload, size_t index, const lfx_metric *row,
                       lfx_message *error)
{
    if (index == LFX_MAX_METRICS)
        return complain(error, "it has over %d metrics", LFX_MAX_METRICS);
    if (!check_row_name("metric", row->name, error))
        return false;
    const lfx_metric *standard = find_metric(standard_metrics(), row->name);
    if (row->help && standard)
        return complain(error, "%s is a standard metric: give only its name, or rename yours",
                        row->name);
    if (!row->help && !standard)
        return complain(error, "%s is no standard metric, so it needs `help`", row->name);
    if (find_metric(workload->metrics, row->name))
        return complain(error, "it declares the metric %s twice", row->name);
    if (!standard && (!row->unit || (unsigned)row->better > LFX_BETTER_LOWER))
        return complain(error, "its metric %s lacks a `unit`, or has an unknown `better`",
                        row->name);
    workload->metrics[index] = standard ? *standard : *row;
    workload->metrics[index].flags |= row->flags | (index == 0 ? LFX_SHOW_COUNTER : 0);
    return true;
}

bool workload_times_trips(const struct workload *workload)
{
    return strcmp(workload->metrics->name, "p50_ns") == 0;
}

static bool follows_from_progress(const struct workload *workload, const lfx_metric *metric)
{
    const char *per = strrchr(metric->unit, '/');
    bool has_steps = workload->declared.progress || workload->declared.run_root;
    return (per && strcmp(per, "/s") == 0) || (has_steps && strcmp(metric->unit, "ns") == 0);
}

static bool check_slices(const struct workload *workload, lfx_message *error)
{
    /* Any metric up to the first without a condition may be a cell's primary one. */
    const lfx_metric *metric = workload->metrics;
    while (follows_from_progress(workload, metric) && condition_of(workload, metric->name))
        metric++;
    bool has_slice_values =
        workload_times_trips(workload) || follows_from_progress(workload, metric);
    return !(workload->declared.flags & LFX_WORKLOAD_SLICES) ||
           (has_slice_values && !workload->declared.observe) ||
           complain(error, "LFX_WORKLOAD_SLICES needs a rate or p50_ns as the primary metric, and "
                           "no `observe`");
}

static bool check_program(const lfx_workload *declared, lfx_message *error)
{
    if (!declared->run_root)
        return true;
    if (!declared->run_serial || !declared->check_run || !declared->tasks_in_run)
        return complain(error, "with run_root it needs run_serial, check_run and tasks_in_run");
    if (declared->subject != LFX_SUBJECT_POOL || declared->produce || declared->task ||
        declared->observe || declared->progress || (declared->flags & LFX_WORKLOAD_STANDARD_LOOPS))
        return complain(error, "with run_root it needs a pool, and cannot have produce, task, "
                               "observe, progress or LFX_WORKLOAD_STANDARD_LOOPS");
    return strcmp(declared->metrics->name, "run_ns") == 0 ||
           complain(error, "with run_root its metrics must start with LFX_PROGRAM_METRICS");
}

static void add_event_metrics(struct workload *workload)
{
    static const char *const names[] = {EVENT_METRICS};
    size_t count = 0;
    while (workload->metrics[count].name)
        count++;
    for (size_t i = 0; i < COUNT_OF(names) && count < LFX_MAX_METRICS; i++)
        if (!find_metric(workload->metrics, names[i]))
            workload->metrics[count++] = *find_metric(standard_metrics(), names[i]);
}

bool workload_read(const lfx_workload *given, struct workload *workload, lfx_message *error)
{
    *workload = (struct workload){0};
    const uint32_t known = LFX_WORKLOAD_STANDARD_LOOPS | LFX_WORKLOAD_SLICES |
                           LFX_WORKLOAD_CROWDED_SLICES | LFX_WORKLOAD_WORDS |
                           LFX_WORKLOAD_NEEDS_ITEMS;
    lfx_workload *declared = &workload->declared;
    if (!copy_whole(given, declared, offsetof(lfx_workload, prepare), sizeof *declared,
                    "lfx_workload", error) ||
        !check_identity(declared->name, declared->summary, declared->flags & ~known, error))
        return false;
    if ((unsigned)declared->subject > LFX_SUBJECT_MACHINE)
        return complain(error, "it declares an unknown subject");
    if (!declared->metrics || !declared->metrics->name)
        return complain(error, "its declaration lacks metrics; the first is the primary one");
    if (declared->subject != LFX_SUBJECT_POOL && !declared->produce)
        return complain(error, "its declaration lacks produce, which it needs without a pool");
    if (declared->task && (declared->flags & LFX_WORKLOAD_STANDARD_LOOPS))
        return complain(error, "it has its own task, which a hosted executor would not run: leave "
                               "out LFX_WORKLOAD_STANDARD_LOOPS");
    for (const lfx_parameter *row = declared->parameters; row && row->name; row++)
        if (!add_parameter(workload, row, error))
            return false;
    for (size_t i = 0; declared->metrics[i].name; i++)
        if (!add_metric(workload, i, &declared->metrics[i], error))
            return false;
    if (declared->subject == LFX_SUBJECT_POOL)
        add_event_metrics(workload);
    return check_program(declared, error) && conditions_check(workload, error) &&
           check_slices(workload, error);
}

static const char *missing_function(const lfx_executor *executor)
{
    if (executor->stand_in || (executor->package && !executor->create))
        return NULL;
    bool hosted = executor->flags & LFX_EXECUTOR_HOSTED;
    const struct {
        const char *name;
        bool missing;
    } functions[] = {
        {"create", !executor->create},
        {"destroy", !executor->destroy},
        {"submit", !executor->submit},
        {"submit_run", hosted && !executor->submit_run},
        {"round_trips", hosted && !executor->round_trips},
        {"start_chain", hosted && !executor->start_chain},
        {"pump", hosted && !executor->pump},
        {"run_program", executor->programs && !executor->run_program},
    };
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (functions[i].missing)
            return functions[i].name;
    return NULL;
}

static bool check_options(const lfx_queue_option *table, lfx_message *error)
{
    for (const lfx_queue_option *option = table; option && option->name; option++) {
        if (option == table + LFX_MAX_QUEUE_OPTIONS)
            return complain(error, "it has over %d options", LFX_MAX_QUEUE_OPTIONS);
        if (!check_row_name("option", option->name, error))
            return false;
        int64_t least = option->words ? 0 : option->min, most = option->words ? -1 : option->max;
        while (option->words && option->words[most + 1])
            most++;
        if (option->initial < least || option->initial > most)
            return complain(error, "the default of its option %s is out of range", option->name);
    }
    return true;
}

bool executor_read(const lfx_executor *given, lfx_executor *executor, lfx_message *error)
{
    const uint32_t known = LFX_EXECUTOR_BOUNDED | LFX_EXECUTOR_UNBOUNDED | LFX_EXECUTOR_HOSTED |
                           LFX_EXECUTOR_HOSTED_SLICES;
    if (!copy_whole(given, executor, offsetof(lfx_executor, options), sizeof *executor,
                    "lfx_executor", error) ||
        !check_identity(executor->name, executor->summary, executor->flags & ~known, error))
        return false;
    if (!lfx_order_name(executor->order) || !lfx_progress_name(executor->progress))
        return complain(error, "it declares an unknown order or progress");
    if (!executor_capacities(executor) && executor->order != LFX_ORDER_HANDOFF)
        return complain(error, "its flags lack LFX_EXECUTOR_BOUNDED or LFX_EXECUTOR_UNBOUNDED");
    const char *missing = missing_function(executor);
    if (missing)
        return complain(error, "its declaration lacks %s", missing);
    if (executor->warmup_ns < 0 || executor->warmup_ns > 3600 * NS_PER_S ||
        (executor->warmup_ns && !(executor->flags & LFX_EXECUTOR_HOSTED)))
        return complain(error, "warmup_ns is for a hosted executor, and at most an hour");
    return check_options(executor->options, error);
}

bool executor_has_version_of(const lfx_executor *executor, const lfx_workload *workload)
{
    for (const char *const *name = executor->programs; name && *name; name++)
        if (workload->run_root && strcmp(*name, workload->name) == 0)
            return true;
    return false;
}

bool executor_runs(const lfx_executor *executor, const lfx_workload *workload)
{
    if (executor->stand_in)
        return workload->subject == LFX_SUBJECT_QUEUE &&
               !(workload->flags & LFX_WORKLOAD_NEEDS_ITEMS);
    return workload->subject == LFX_SUBJECT_POOL &&
           (!(executor->flags & LFX_EXECUTOR_HOSTED) ||
            (workload->flags & LFX_WORKLOAD_STANDARD_LOOPS) ||
            executor_has_version_of(executor, workload));
}

uint32_t executor_capacities(const lfx_executor *executor)
{
    return (executor->flags & LFX_EXECUTOR_BOUNDED ? LFX_QUEUE_BOUNDED : 0) |
           (executor->flags & LFX_EXECUTOR_UNBOUNDED ? LFX_QUEUE_UNBOUNDED : 0);
}
