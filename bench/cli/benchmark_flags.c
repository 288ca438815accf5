#include "cli/benchmark_flags.h"

#include "cli/shim.h"
#include "harness/params.h"
#include "harness/support.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char prefix[] = "--benchmark_";

static const struct {
    const char *name, *advice;
    char *neutral; /* given after the user's flags, where those would do harm */
} without_effect[] = {
    {"min_time", "use --seconds, or --benchmark_repetitions", NULL},
    /* The library would add up the Time column, which is that of one task, until it had enough. */
    {"min_warmup_time", "use --warmup", "--benchmark_min_warmup_time=0"},
    {"enable_random_interleaving", "there is one cell; `lfx sweep` interleaves several", NULL},
    /* They would count only the timing thread, which sleeps. */
    {"perf_counters", "--record has cycles, instructions and cache misses",
     "--benchmark_perf_counters="},
};

#define CHOICE(...)                                                                                \
    .type = LFX_PARAMETER_CHOICE, .choices = (const char *const[])                                 \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

/* The library refuses these values without a name, or aborts on them. */
static const lfx_parameter checked[] = {
    {"format", CHOICE("console", "json", "csv")},
    {"out_format", CHOICE("console", "json", "csv")},
    {"time_unit", CHOICE("ns", "us", "ms", "s")},
    {"repetitions", .type = LFX_PARAMETER_INT, .max = INT32_MAX},
};

static char **flags; /* after the program's name */
static int flag_count;
static json_t *volatile program; /* the library keeps a pointer into it */

int benchmark_flags_take(int argc, char **argv)
{
    flags = allocate((size_t)argc + 1, sizeof *flags);
    flags[flag_count++] = argv[0];
    int left = 1;
    for (int i = 1; i < argc; i++)
        if (strncmp(argv[i], prefix, strlen(prefix)) == 0)
            flags[flag_count++] = argv[i];
        else
            argv[left++] = argv[i];
    return left;
}

/* NULL if it is not set. `spelling` is how the user would know it. */
static const char *find(const char *name, lfx_message *spelling)
{
    complain(spelling, "%s%s", prefix, name);
    size_t length = strlen(spelling->text);
    for (int i = flag_count - 1; i > 0; i--) {
        const char *rest = strncmp(flags[i], spelling->text, length) == 0 ? flags[i] + length : "-";
        if (*rest == '=' || !*rest)
            return *rest ? rest + 1 : rest;
    }
    complain(spelling, "BENCHMARK_%s", name);
    for (char *letter = spelling->text; *letter; letter++)
        *letter = (char)toupper(*letter);
    return getenv(spelling->text);
}

const char *benchmark_flag(const char *name, const char *otherwise)
{
    lfx_message spelling;
    const char *value = find(name, &spelling);
    return value ? value : otherwise;
}

static bool check_values(lfx_message *error)
{
    lfx_message spelling;
    for (size_t i = 0; i < COUNT_OF(checked); i++) {
        lfx_parameter row = checked[i];
        const char *value = find(row.name, &spelling);
        /* The library reports a variable that is no number, and goes on without it. */
        if (!value || (row.type == LFX_PARAMETER_INT && *spelling.text != '-' && *value != '-'))
            continue;
        if (!*value && strcmp(row.name, "time_unit") == 0)
            continue; /* the library's way to leave it unset */
        row.name = spelling.text;
        json_t *parsed = parameter_to_json(&row, value, error);
        json_decref(parsed);
        if (!parsed)
            return false;
    }
    const char *color = find("color", &spelling);
    return !color || *color || complain(error, "%s must be auto, true or false", spelling.text);
}

bool benchmark_flags_apply(lfx_message *error)
{
    if (!check_values(error))
        return false;
    /* The library rearranges what it is given. */
    char **given = allocate((size_t)flag_count + COUNT_OF(without_effect) + 2, sizeof *given);
    memcpy(given, flags, (size_t)flag_count * sizeof *given);
    int count = flag_count;
    /* The program's name goes into the library's JSON as it is. */
    program = text_to_json(flags[0]);
    given[0] = (char *)json_string_value(program);
    for (size_t i = 0; i < COUNT_OF(without_effect); i++) {
        lfx_message spelling;
        if (!find(without_effect[i].name, &spelling))
            continue;
        fprintf(stderr, "lfx-bench: warning: %s has no effect: %s\n", spelling.text,
                without_effect[i].advice);
        if (without_effect[i].neutral)
            given[count++] = without_effect[i].neutral;
    }
    if (*benchmark_flag("out", ""))
        given[count++] = "--benchmark_out=/dev/null"; /* the session writes the real one */
    bool accepted = shim_initialize(count, given);
    free(given);
    return accepted ||
           complain(error, "Google Benchmark's flags are written --benchmark_NAME=VALUE; to check "
                           "a cell without running it, use --dry-run; see lfx-bench --help");
}
