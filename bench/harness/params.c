#include "harness/params.h"

#include "harness/support.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static json_t *parse_int(struct param *param, lfx_message *error)
{
    const lfx_parameter *declared = param->declared;
    char *end;
    errno = 0;
    param->whole = strtoll(param->text, &end, 10);
    param->real = (double)param->whole;
    if (end != param->text && !*end && !errno && param->real >= declared->min &&
        param->real <= declared->max)
        return json_integer(param->whole);
    complain(error, "%s must be %sa whole number from %.0f to %.0f, not \"%s\"", declared->name,
             declared->type == PARAMETER_CAPACITY ? "\"unbounded\" or " : "", declared->min,
             declared->max, param->text);
    return NULL;
}

static json_t *parse_float(struct param *param, lfx_message *error)
{
    const lfx_parameter *declared = param->declared;
    char *end;
    param->real = strtod(param->text, &end);
    if (end != param->text && !*end && isfinite(param->real) && param->real >= declared->min &&
        param->real <= declared->max)
        return json_real(param->real);
    complain(error, "%s must be a number from %g to %g, not \"%s\"", declared->name, declared->min,
             declared->max, param->text);
    return NULL;
}

static json_t *parse_text(const struct param *param, lfx_message *error)
{
    if (param->declared->type == LFX_PARAMETER_FILE)
        return text_to_json(param->text);
    json_t *string = json_string(param->text);
    if (!string)
        complain(error, "%s is not valid UTF-8", param->declared->name);
    return string;
}

static json_t *parse_choice(struct param *param, lfx_message *error)
{
    const char *const *choices = param->declared->choices;
    char all[160] = "";
    for (param->whole = 0; choices[param->whole]; param->whole++) {
        if (strcmp(choices[param->whole], param->text) == 0)
            return parse_text(param, error);
        size_t used = strlen(all);
        snprintf(all + used, sizeof all - used, "%s%s", used ? ", " : "", choices[param->whole]);
    }
    complain(error, "%s must be one of %s, not \"%s\"", param->declared->name, all, param->text);
    return NULL;
}

static json_t *parse_capacity(struct param *param, lfx_message *error)
{
    if (strcmp(param->text, "unbounded") != 0)
        return parse_int(param, error);
    param->whole = INT64_MAX;
    return parse_text(param, error);
}

static bool is_kind_name(const char *name)
{
    size_t length = 0;
    while ((unsigned char)name[length] >= ' ')
        length++;
    return !name[length] && length >= 1 && length <= LFX_MAX_KIND_NAME;
}

static bool parse_task_kind(json_t *entry, size_t index, struct task_kind *kind, lfx_message *error)
{
    double weight = 1, cpu_ns = 0, sleep_ns = 0;
    const char *name = NULL;
    json_error_t problem;
    if (json_unpack_ex(entry, &problem, JSON_STRICT, "{s?F s?F s?F s?s}", "weight", &weight,
                       "cpu_ns", &cpu_ns, "sleep_ns", &sleep_ns, "name", &name) != 0)
        return complain(error,
                        "tasks[%zu] takes the numbers weight, cpu_ns and sleep_ns, and a name: %s",
                        index, problem.text);
    if (name && !is_kind_name(name))
        return complain(error, "tasks[%zu]: name must be one line of 1 to %d bytes", index,
                        LFX_MAX_KIND_NAME);
    if (weight <= 0 || weight > 1e15)
        return complain(error, "tasks[%zu]: weight must be above 0 and at most 1e15", index);
    if (cpu_ns < 0 || cpu_ns > LONGEST_TASK_NS || sleep_ns < 0 || sleep_ns > LONGEST_TASK_NS)
        return complain(error, "tasks[%zu]: cpu_ns and sleep_ns must be from 0 to %.0f", index,
                        LONGEST_TASK_NS);
    *kind = (struct task_kind){weight, (int64_t)cpu_ns, (int64_t)sleep_ns};
    return true;
}

/* The presets are the service times of Perséphone (Demoulin et al., SOSP 2021). */
static const char *preset_or(const char *text)
{
    if (strcmp(text, "high-bimodal") == 0)
        return "[{\"name\": \"short\", \"weight\": 50, \"cpu_ns\": 1000},"
               " {\"name\": \"long\", \"weight\": 50, \"cpu_ns\": 100000}]";
    if (strcmp(text, "extreme-bimodal") == 0)
        return "[{\"name\": \"short\", \"weight\": 99.5, \"cpu_ns\": 500},"
               " {\"name\": \"long\", \"weight\": 0.5, \"cpu_ns\": 500000}]";
    return text;
}

static json_t *parse_tasks(const char *text, struct task_mix *mix, lfx_message *error)
{
    json_error_t problem;
    json_t *array = json_loads(preset_or(text), JSON_REJECT_DUPLICATES, &problem);
    bool valid = true;
    mix->count = json_array_size(array);
    if (!array)
        valid =
            complain(error, "tasks is not JSON, high-bimodal or extreme-bimodal: %s", problem.text);
    else if (!json_is_array(array) || mix->count > LFX_MAX_KINDS)
        valid = complain(error, "tasks must be an array of at most %d objects", LFX_MAX_KINDS);
    for (size_t i = 0; valid && i < mix->count; i++)
        valid = parse_task_kind(json_array_get(array, i), i, &mix->kinds[i], error);
    if (valid)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *parse(struct param *param, struct task_mix *mix, lfx_message *error)
{
    lfx_parameter_type type = param->declared->type;
    return type == LFX_PARAMETER_INT      ? parse_int(param, error)
           : type == LFX_PARAMETER_FLOAT  ? parse_float(param, error)
           : type == LFX_PARAMETER_CHOICE ? parse_choice(param, error)
           : type == PARAMETER_CAPACITY   ? parse_capacity(param, error)
           : type == PARAMETER_TASKS      ? parse_tasks(param->text, mix, error)
                                          : parse_text(param, error);
}

json_t *parameter_to_json(const lfx_parameter *declared, const char *text, lfx_message *error)
{
    struct param param = {.declared = declared, .text = text};
    struct task_mix unused;
    return parse(&param, &unused, error);
}

static bool check_file(const char *name, const char *path, lfx_message *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        return complain(error, "%s: cannot read it (%s): %s", name, strerror(errno), path);
    return S_ISREG(status.st_mode) || complain(error, "%s: not a regular file: %s", name, path);
}

static bool add(lfx_params *params, const lfx_parameter *declared, bool seen, json_t *given,
                lfx_message *error)
{
    const char *typed = json_string_value(json_object_get(given, declared->name));
    struct param *param = &params->values[params->count++];
    *param = (struct param){.declared = declared, .text = typed ? typed : declared->initial};
    if (declared->type == LFX_PARAMETER_FILE && *param->text &&
        !check_file(declared->name, param->text, error))
        return false;
    json_t *value = parse(param, &params->tasks, error);
    if (value && seen)
        json_object_set(params->resolved, declared->name, value);
    json_decref(value);
    return value != NULL;
}

static bool reconcile(lfx_params *params, json_t *given, lfx_message *error)
{
    if (params->tasks.count && lfx_param_int(params, "task_ns")) {
        if (json_object_get(given, "task_ns"))
            return complain(error, "give task_ns or tasks, not both");
        params_set_int(params, "task_ns", 0);
    }
    return true;
}

bool params_check_backlog(const lfx_params *params, lfx_message *error)
{
    int64_t least = lfx_param_int(params, "producers") * lfx_param_int(params, "batch");
    return lfx_param_int(params, "in_flight") >= least ||
           complain(error, "in_flight must be at least producers x batch, which is %lld",
                    (long long)least);
}

bool params_resolve(lfx_params *params, const lfx_parameter *declared, const char *workload,
                    json_t *given, lfx_message *error)
{
    params->resolved = json_object();
    params->misuse = allocate(1, sizeof *params->misuse);
    const char *name;
    json_t *typed;
    json_object_foreach(given, name, typed)
    {
        const lfx_parameter *row = find_parameter(declared, name);
        if (!row || row->fixed)
            return complain(error, "the workload %s has no parameter %s", workload, name);
    }
    const lfx_parameter *standard = standard_parameters();
    for (const lfx_parameter *row = standard; row->name; row++) {
        const lfx_parameter *taken = find_parameter(declared, row->name);
        if (!add(params, taken ? taken : row, taken && !taken->fixed, given, error))
            return false;
    }
    for (const lfx_parameter *row = declared; row->name; row++)
        if (!find_parameter(standard, row->name) && !add(params, row, !row->fixed, given, error))
            return false;
    return reconcile(params, given, error);
}

void params_free(lfx_params *params)
{
    json_decref(params->resolved);
    free(params->misuse);
}

static size_t index_of(const lfx_params *params, const char *name)
{
    size_t index = 0;
    while (index < params->count && strcmp(params->values[index].declared->name, name) != 0)
        index++;
    return index;
}

void params_set_int(lfx_params *params, const char *name, int64_t value)
{
    struct param *param = &params->values[index_of(params, name)];
    param->whole = value;
    param->real = (double)value;
    if (json_object_get(params->resolved, name))
        json_object_set_new(params->resolved, name, json_integer(value));
}

void params_set_capacity(lfx_params *params, size_t capacity)
{
    params_set_int(params, "capacity", capacity == LFX_UNBOUNDED ? INT64_MAX : (int64_t)capacity);
    if (capacity == LFX_UNBOUNDED && json_object_get(params->resolved, "capacity"))
        json_object_set_new(params->resolved, "capacity", json_string("unbounded"));
}

size_t params_capacity(const lfx_params *params)
{
    int64_t capacity = lfx_param_int(params, "capacity");
    return capacity == INT64_MAX ? LFX_UNBOUNDED : (size_t)capacity;
}

const char *params_misuse(const lfx_params *params)
{
    return first_message_read(params->misuse);
}

#define TYPE(type) (1U << (type))
#define WHOLE_TYPES                                                                                \
    (TYPE(LFX_PARAMETER_INT) | TYPE(LFX_PARAMETER_CHOICE) | TYPE(PARAMETER_CAPACITY))
#define REAL_TYPES (TYPE(LFX_PARAMETER_INT) | TYPE(LFX_PARAMETER_FLOAT))

static const struct param *look_up(const lfx_params *params, const char *name, unsigned types,
                                   const char *kind)
{
    static const struct param nothing = {.text = ""};
    size_t index = index_of(params, name);
    if (index < params->count && (TYPE(params->values[index].declared->type) & types))
        return &params->values[index];
    lfx_message mistake;
    complain(&mistake, "the workload asked for %s, which it does not declare%s", name, kind);
    first_message_offer(params->misuse, &mistake);
    return &nothing;
}

int64_t lfx_param_int(const lfx_params *params, const char *name)
{
    return look_up(params, name, WHOLE_TYPES, " as a whole number or a choice")->whole;
}

double lfx_param_float(const lfx_params *params, const char *name)
{
    return look_up(params, name, REAL_TYPES, " as a number")->real;
}

const char *lfx_param_text(const lfx_params *params, const char *name)
{
    return look_up(params, name, ~0U, "")->text;
}
