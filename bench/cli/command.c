#include "cli/command.h"

#include "cli/registry.h"
#include "harness/support.h"
#include "toolkit/output.h"

#include <getopt.h>
#include <lfx/wait.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum flag {
    WORKLOAD = 256,
    EXECUTOR,
    OPTION,
    WAIT_OPTION,
    RECORD,
    NO_TABLE,
    TAKE_TURNS,
    PAGE_DRAWS,
    TIMER_SLACK,
    COUNTERS,
    PLUGIN_SOURCES,
    TIME_SPLIT,
    TRACE,
    ACTION,                               /* plus an enum action */
    PARAMETER = ACTION + ACTION_HELP + 1, /* plus an index into `flag_table.parameters` */
};

static const struct option fixed_flags[] = {
    {"workload", required_argument, NULL, WORKLOAD},
    {"executor", required_argument, NULL, EXECUTOR},
    {"option", required_argument, NULL, OPTION},
    {"wait-option", required_argument, NULL, WAIT_OPTION},
    {"wait_option", required_argument, NULL, WAIT_OPTION},
    {"record", required_argument, NULL, RECORD},
    {"no-table", no_argument, NULL, NO_TABLE},
    {"take-turns", required_argument, NULL, TAKE_TURNS},
    {"page-draws", required_argument, NULL, PAGE_DRAWS},
    {"timer-slack-ns", required_argument, NULL, TIMER_SLACK},
    {"timer_slack_ns", required_argument, NULL, TIMER_SLACK},
    {"counters", required_argument, NULL, COUNTERS},
    {"plugin-sources", required_argument, NULL, PLUGIN_SOURCES},
    {"time-split", no_argument, NULL, TIME_SPLIT},
    {"trace", required_argument, NULL, TRACE},
    {"probe-machine", required_argument, NULL, ACTION + ACTION_PROBE},
    {"dry-run", no_argument, NULL, ACTION + ACTION_DRY_RUN},
    {"list", no_argument, NULL, ACTION + ACTION_LIST},
    {"build-info", no_argument, NULL, ACTION + ACTION_BUILD_INFO},
    {"help", no_argument, NULL, ACTION + ACTION_HELP},
};

enum { MAX_FLAG_PARAMETERS = 256, MAX_FLAG_BYTES = 48 };

/* Every workload's parameters are flags, so that another's can be refused by name. */
struct flag_table {
    size_t count;
    const char *parameters[MAX_FLAG_PARAMETERS];
    char dashed[MAX_FLAG_PARAMETERS][MAX_FLAG_BYTES];
    struct option options[COUNT_OF(fixed_flags) + 2 * (size_t)MAX_FLAG_PARAMETERS + 1];
};

static bool add_flag(struct flag_table *table, const char *name, lfx_message *error)
{
    for (size_t i = 0; i < table->count; i++)
        if (strcmp(table->parameters[i], name) == 0)
            return true;
    if (table->count == MAX_FLAG_PARAMETERS)
        return complain(error, "the workloads have over %d parameters", MAX_FLAG_PARAMETERS);
    char *dashed = table->dashed[table->count];
    snprintf(dashed, MAX_FLAG_BYTES, "%s", name);
    for (char *letter = dashed; (letter = strchr(letter, '_'));)
        *letter = '-';
    bool taken = strncmp(dashed, "benchmark-", strlen("benchmark-")) == 0;
    int flag = PARAMETER + (int)table->count;
    for (size_t i = 0; i < COUNT_OF(fixed_flags); i++) {
        if (strcmp(fixed_flags[i].name, dashed) != 0)
            continue;
        if (fixed_flags[i].val == TRACE) /* a plug-in written for 0.1.0 may have this name */
            table->options[i].val = flag;
        else
            taken = true;
    }
    if (taken)
        return complain(error, "the workload's parameter %s has the name of a flag; rename it",
                        name);

    struct option *next = &table->options[COUNT_OF(fixed_flags) + 2 * table->count];
    next[0] = (struct option){name, required_argument, NULL, flag};
    next[1] = (struct option){dashed, required_argument, NULL, flag};
    table->parameters[table->count++] = name;
    return true;
}

static bool add_flags(struct flag_table *table, const lfx_parameter *rows, lfx_message *error)
{
    for (; rows && rows->name; rows++)
        if (!add_flag(table, rows->name, error))
            return false;
    return true;
}

static bool add_builtin_flags(struct flag_table *table, lfx_message *error)
{
    memcpy(table->options, fixed_flags, sizeof fixed_flags);
    bool added = add_flags(table, standard_parameters(), error);
    for (const lfx_workload *const *workload = builtin_workloads; *workload && added; workload++)
        added = add_flags(table, (*workload)->parameters, error);
    return added;
}

/* A first pass, which skips the flags that it does not know yet and leaves `argv` in its order. */
static const char *find_workload_name(int argc, char **argv, const struct flag_table *table)
{
    const char *name = "throughput";
    opterr = optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, "-h", table->options, NULL)) != -1;)
        if (flag == WORKLOAD)
            name = optarg;
    opterr = 1;
    optind = 0;
    return name;
}

static bool append_option(char *options, const char *option, lfx_message *error)
{
    size_t used = strlen(options), room = MAX_OPTION_BYTES - used;
    return (size_t)snprintf(options + used, room, "%s%s", used ? "," : "", option) < room ||
           complain(error, "the options exceed %d bytes", MAX_OPTION_BYTES - 1);
}

static bool take_number(const char *name, double least, int64_t *number, lfx_message *error)
{
    const lfx_parameter row = {.name = name, .min = least, .max = 1e9};
    json_t *value = parameter_to_json(&row, optarg, error);
    *number = json_integer_value(value);
    json_decref(value);
    return value != NULL;
}

static bool take_sources(struct request *request, lfx_message *error)
{
    json_error_t cause;
    json_decref(request->sources);
    request->sources = json_load_file(optarg, 0, &cause);
    return request->sources || complain(error, "--plugin-sources: %s", cause.text);
}

/* A result calls a compiled executor by its source, and not by its place in the cache. */
static void name_after_source(struct request *request)
{
    const json_t *source = json_object_get(request->sources, "executor");
    const char *name = json_string_value(json_object_get(source, "name"));
    if (name)
        request->executor_name = name;
}

/* getopt_long has already said that it does not know `word`. */
static bool refuse_flag(const char *word, lfx_message *error)
{
    static const char *const simulators[] = {"--simulate", "--effort"};
    for (size_t i = 0; i < COUNT_OF(simulators); i++)
        if (strcspn(word, "=") == strlen(simulators[i]) &&
            strncmp(word, simulators[i], strlen(simulators[i])) == 0)
            return complain(error, "to simulate, run `lfx bench --simulate MACHINE [--effort X]`");
    return complain(error, "see lfx-bench --help");
}

static bool take_flag(struct command *command, const struct flag_table *table, int flag,
                      lfx_message *error)
{
    struct technique *technique = &command->request.technique;
    switch (flag) {
    case 'h': command->action = ACTION_HELP; break;
    case WORKLOAD: break;
    case EXECUTOR: command->request.executor_name = optarg; break;
    case RECORD: command->record_path = optarg; break;
    case PLUGIN_SOURCES: return take_sources(&command->request, error);
    case TRACE: technique->trace_path = optarg; /* fall through */
    case TIME_SPLIT: technique->splits = true; break;
    case NO_TABLE: command->no_table = true; break;
    case TAKE_TURNS: return take_number("--take-turns", 1e5, &technique->slice_ns, error);
    case PAGE_DRAWS: return take_number("page_draws", 1, &technique->page_draws, error);
    case TIMER_SLACK: return take_number("timer_slack_ns", 1, &technique->timer_slack_ns, error);
    case COUNTERS:
        technique->counters = strcmp(optarg, "on") == 0;
        return technique->counters || strcmp(optarg, "off") == 0 ||
               complain(error, "--counters must be on or off, not \"%s\"", optarg);
    case ACTION + ACTION_PROBE:
        command->action = ACTION_PROBE;
        command->probed_cpus = optarg;
        break;
    case OPTION: return append_option(command->options, optarg, error);
    case WAIT_OPTION: return append_option(command->wait_options, optarg, error);
    default:
        if (flag < PARAMETER)
            command->action = (enum action)(flag - ACTION);
        else
            json_object_set_new(command->request.given, table->parameters[flag - PARAMETER],
                                json_string_nocheck(optarg));
    }
    return true;
}

bool command_parse(struct command *command, int argc, char **argv, lfx_message *error)
{
    static struct flag_table table;
    struct request *request = &command->request;
    request->executor_name = "default";
    request->options = command->options;
    request->wait_options = command->wait_options;
    request->given = json_object();
    /* The kernel's usual slack of 50 us would stretch every nap, gap and sleeping task. */
    request->technique = (struct technique){.page_draws = 1, .timer_slack_ns = 1, .counters = true};
    if (!add_builtin_flags(&table, error))
        return false;
    command->workload_name = find_workload_name(argc, argv, &table);
    /* Only a plug-in can add flags, and a mistyped name should not stand in the way of --help. */
    bool is_plugin = names_a_plugin(command->workload_name);
    if (is_plugin && (!load_workload(command->workload_name, request, error) ||
                      !add_flags(&table, request->workload.parameters, error)))
        return false;

    for (int flag; (flag = getopt_long(argc, argv, "h", table.options, NULL)) != -1;)
        if (flag == '?' ? !refuse_flag(argv[optind - 1], error)
                        : !take_flag(command, &table, flag, error))
            return false;
    if (optind != argc)
        return complain(error, "unexpected argument \"%s\"", argv[optind]);
    if (request->technique.splits && request->technique.slice_ns)
        return complain(error, "--time-split and --trace need a whole window, not --take-turns");
    if (command->action == ACTION_HELP || command->action == ACTION_BUILD_INFO)
        return true;
    bool loaded = (is_plugin || command->action == ACTION_LIST ||
                   load_workload(command->workload_name, request, error)) &&
                  load_executor(request->executor_name, request, error);
    name_after_source(request);
    return loaded;
}

static const char usage[] =
    "usage: lfx-bench [--workload W] [--executor E] [--PARAMETER VALUE]... [--benchmark_...]\n"
    "       lfx-bench --list [--workload PLUGIN] [--executor PLUGIN] | --build-info | --help\n"
    "\n"
    "  --workload W        one of those below, or a plug-in's path; throughput if left out\n"
    "  --executor E        a queue, a peer, or the path of a plug-in of either kind; default if\n"
    "                      left out\n"
    "  --option K=V        an option of the queue or peer; may be repeated\n"
    "  --wait-option K=V   an option of the wait strategy; may be repeated\n"
    "  --record FILE       append one line of JSON for each repetition\n"
    "  --time-split        say where the threads' time and a task's latency go, on standard error\n"
    "  --trace FILE        that, and write the last repetition's timeline for Perfetto\n"
    "  --no-table          run once, without Google Benchmark, for the sake of the record\n"
    "  --counters on|off   hardware counters, which can slow a virtual machine's context switches\n"
    "  --timer-slack-ns N  how late the kernel may end any thread's sleep; 1 if left out\n"
    "  --take-turns NS     for lfx sweep: measure in slices of NS, and stop (SIGSTOP) around each\n"
    "  --page-draws N      with that, the sets of physical pages that the slices go through\n"
    "  --probe-machine CPUS  answer each byte of input with a reading of the machine's state\n"
    "  --plugin-sources FILE  for lfx bench: JSON for the record, on what it has compiled\n"
    "  --dry-run           check and resolve the parameters, and run nothing\n"
    "  --list              queues, peers, wait strategies, workloads and metrics, as JSON\n"
    "  --build-info        commit, compiler, flags and libraries, as JSON\n"
    "  --simulate MACHINE  after `lfx bench`: run on simulated cores; add --help for its flags\n"
    "  -- FLAG...          after `lfx bench`: the compiler's, for a plug-in given as ./mine.c\n"
    "  --benchmark_repetitions=N, --benchmark_format=json and Google Benchmark's other flags\n";

static void print_parameter(const char *indent, const lfx_parameter *row)
{
    output_printf(&standard_output, "%s--%-14s %s", indent, row->name, row->help);
    for (const char *const *choice = row->choices; choice && *choice; choice++)
        output_printf(&standard_output, "%s%s", choice == row->choices ? ": " : ", ", *choice);
    output_printf(&standard_output, *row->initial ? " [%s]\n" : "%s\n", row->initial);
}

static void print_workload(const lfx_workload *workload)
{
    output_printf(&standard_output, "  %-12s %s\n", workload->name, workload->summary);
    for (const lfx_parameter *row = workload->parameters; row && row->name; row++)
        if (row->help && !row->fixed)
            print_parameter("      ", row);
}

void command_print_help(const struct command *command)
{
    output_printf(&standard_output, "%s\nworkloads, with their own parameters:\n", usage);
    for (const lfx_workload *const *workload = builtin_workloads; *workload; workload++)
        print_workload(*workload);
    if (names_a_plugin(command->workload_name))
        print_workload(&command->request.workload.declared);
    output_printf(
        &standard_output,
        "\nstandard parameters (- and _ are the same; a workload may change a default):\n");
    for (const lfx_parameter *row = standard_parameters(); row->name; row++)
        print_parameter("  ", row);
    const lfx_wait_info *strategy;
    for (lfx_wait wait = LFX_WAIT_ADAPTIVE; (strategy = lfx_wait_describe(wait)); wait++) {
        if (strategy->options)
            output_printf(&standard_output, "\nwait options of %s:\n", strategy->name);
        for (const lfx_queue_option *row = strategy->options; row && row->name; row++)
            output_printf(&standard_output, "  %-19s %s [%lld]\n", row->name, row->help,
                          (long long)row->initial);
    }
}
