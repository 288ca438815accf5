/*
 * lfx-explore: the engine behind `lfx explore`, which compiles for it, checks its arguments and
 * renders its report.
 */
#include "campaign.h"
#include "options.h"

#include "check/timeshare.h"
#include "toolkit/output.h"
#include "weaken.h"

#include <dlfcn.h>
#include <getopt.h>
#include <lfx/catalog.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_CASES = 64 };

/* --executions also limits the steps, or a queue with very long calls would take hours. */
enum { STEPS_PER_EXECUTION = 2000, LONGEST_SCENARIO = 2000 };

typedef struct settings {
    const char *queue, *options, *phase, *case_text, *token;
    const char *weakened; /* see weaken_sites; if given, the report has a census */
    uint64_t seed;
    double seconds;
    uint64_t executions; /* for each case, in place of a time; 0 if not given */
} settings;

/* _Exit, because the explored code's destructors would find its memory as no execution left it. */
static _Noreturn void refuse(const char *problem, const char *text)
{
    (void)fprintf(stderr, "%s%s\n", problem, text);
    _Exit(EXIT_USAGE);
}

static settings parse_arguments(int argc, char **argv)
{
    static const struct option known[] = {
        {"options", required_argument, NULL, 'o'}, {"seed", required_argument, NULL, 'r'},
        {"seconds", required_argument, NULL, 's'}, {"executions", required_argument, NULL, 'e'},
        {"phase", required_argument, NULL, 'p'},   {"case", required_argument, NULL, 'c'},
        {"replay", required_argument, NULL, 't'},  {"weaken", required_argument, NULL, 'w'},
        {"no-shrink", no_argument, NULL, 'n'},     {0},
    };
    settings wanted = {.options = "", .phase = "", .case_text = "", .seed = 1};
    for (int flag; (flag = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        const char *value = optarg ? optarg : "";
        switch (flag) {
        case 'o': wanted.options = value; break;
        case 'r': wanted.seed = strtoull(value, NULL, 10); break;
        case 's': wanted.seconds = strtod(value, NULL); break;
        case 'e': wanted.executions = strtoull(value, NULL, 10); break;
        case 'p': wanted.phase = value; break;
        case 'c': wanted.case_text = value; break;
        case 't': wanted.token = value; break;
        case 'w': wanted.weakened = value; break;
        case 'n': shrinks_failures = false; break;
        default: refuse("use `lfx explore`, which runs this program", "");
        }
    }
    bool has_limit = wanted.seconds > 0 || wanted.executions || wanted.token;
    if (optind != argc - 1 || !has_limit)
        refuse("use `lfx explore`, which runs this program", "");
    wanted.queue = argv[optind];
    return wanted;
}

static const lfx_queue *find_queue(const char *name)
{
    if (!strchr(name, '/')) {
        const lfx_queue *built_in = lfx_queue_find(name);
        if (!built_in)
            refuse("there is no built-in queue called ", name);
        return built_in;
    }
    const char *problem;
    void *library = vm_load(name, &problem);
    if (!library)
        refuse("cannot load the queue: ", problem);
    const lfx_queue *queue = dlsym(library, "lfx_queue_plugin");
    if (!queue)
        refuse("the source does not define lfx_queue_plugin", "");
    return queue;
}

static const char *reason_against(const subject *tested, const explore_case *of)
{
    return of->ruled_out ? of->ruled_out(tested) : NULL;
}

/* The first failure skips the rest. */
static size_t run_cases(const subject *tested, const settings *wanted, case_result *results)
{
    size_t count = 0;
    unsigned all_weight = 0;
    for (size_t index = 0; index < case_count; index++) {
        const explore_case *of = all_cases[index];
        if ((wanted->phase[0] && !strstr(wanted->phase, of->phase)) ||
            !strstr(of->name, wanted->case_text))
            continue;
        const char *reason = reason_against(tested, of);
        results[count++] =
            (case_result){of, reason ? VERDICT_NOT_TESTED : VERDICT_SKIPPED, .reason = reason};
        all_weight += reason ? 0 : of->weight;
    }
    if (count == 0)
        refuse("no case has this in its name: ", wanted->case_text);

    timeshare time = timeshare_begin(host_now_ns(), wanted->seconds, all_weight);
    for (case_result *result = results; result < results + count; result++) {
        if (result->verdict == VERDICT_NOT_TESTED)
            continue;
        budget funds = UNLIMITED_BUDGET;
        int64_t extended_deadline_ns = INT64_MAX;
        unsigned weight = result->of->weight;
        if (wanted->executions) {
            funds.most_executions = wanted->executions;
            funds.most_steps = (wanted->executions + LONGEST_SCENARIO) * STEPS_PER_EXECUTION;
        } else {
            funds.deadline_ns = timeshare_next(&time, host_now_ns(), weight);
            extended_deadline_ns = funds.deadline_ns + timeshare_fair(&time, weight);
        }
        *result = run_case(tested, result->of, wanted->seed, funds, extended_deadline_ns);
        if (result->verdict >= VERDICT_CANNOT_EXPLORE)
            break;
    }
    return count;
}

int main(int argc, char **argv)
{
    output_begin("lfx explore");
    output_divert(true);
    settings wanted = parse_arguments(argc, argv);
    subject tested = {.queue = find_queue(wanted.queue), .options = wanted.options};
    lfx_queue_read(tested.queue, &tested.declared, sizeof tested.declared);
    const char *problem = prepare_options(&tested);
    if (problem || (wanted.weakened && (problem = weaken_sites(wanted.weakened))))
        refuse(problem, "");

    static case_result results[MOST_CASES];
    size_t count = 1;
    if (wanted.token) {
        static witness shown;
        problem = read_token(&tested, wanted.token, &shown);
        if (problem || (problem = reason_against(&tested, shown.of)))
            refuse(problem, "");
        results[0] = replay(&tested, &shown);
    } else {
        count = run_cases(&tested, &wanted, results);
    }
    json_t *report = report_json(&tested, results, count);
    if (wanted.weakened)
        json_object_set_new(report, "atomics", census_json());
    output_json(&standard_output, report, JSON_COMPACT);
    verdict worst = overall_verdict(results, count);
    if (!output_end() || worst == VERDICT_CANNOT_EXPLORE)
        _Exit(EXIT_USAGE);
    _Exit(worst == VERDICT_PASS ? EXIT_SUCCESS : EXIT_CHECK_FAILED);
}
