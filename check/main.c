/* lfx-check: is a queue correct, and is it as lock-free as it claims? */
#include "check.h"
#include "random.h"
#include "timeshare.h"
#include "toolkit/output.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DEFAULT_SECONDS 12
#define MAX_SECONDS 1e6
#define DEFAULT_THREADS (UNDER_TSAN ? 20 : 100)      /* past a table of 32 or a mask of 64 */
#define DEFAULT_BACKLOG (UNDER_TSAN ? 5000 : 140000) /* past 2^17, and no power of two */
#define LEAST_BACKLOG 1024
#define MAX_BACKLOG (1 << 24)

shared_state *shared;

static const char help[] =
    "usage: lfx check QUEUE [--option K=V]... [--seed N] [--seconds S] [--phase NAME]...\n"
    "                       [--case TEXT] [--freezes N] [--threads N] [--backlog N] [--json]\n"
    "\n"
    "Tests a queue against what it declares. QUEUE is a name from `lfx list` or a plug-in's path.\n"
    "\n"
    "  --option K=V  a setting of the queue\n"
    "  --seed N      for the random calls and interruptions (default 1)\n"
    "  --seconds S   the time that all cases share (default 12)\n"
    "  --phase NAME  run only these: capacity, integrity, order, progress\n"
    "  --case TEXT   run only the cases whose names contain TEXT\n"
    "  --freezes N   end each progress case after N freezes, even if time remains\n"
    "  --threads N   how many run at once in the largest crowd (default 100)\n"
    "  --backlog N   how many items the deepest cases put inside (default 140000)\n"
    "  --json        print the report as JSON\n"
    "\n"
    "Exit status: 0 passed, 1 failed or inconclusive, 2 bad usage or a queue that cannot be "
    "used.\n";

static _Noreturn void refuse(const char *problem, const char *text)
{
    (void)fprintf(stderr, "lfx check: %s%s%s%s\n", problem, text ? ", not \"" : "",
                  text ? text : "", text ? "\"" : "");
    exit(EXIT_USAGE);
}

static uint64_t parse_count(const char *text, long long least, long long most, const char *problem)
{
    char *end;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < least || value > most)
        refuse(problem, text);
    return (uint64_t)value;
}

static double parse_seconds(const char *text)
{
    char *end;
    double value = strtod(text, &end);
    if (*end || !(value > 0 && value <= MAX_SECONDS))
        refuse("--seconds takes a number above 0 and up to 1000000", text);
    return value;
}

static phase parse_phase(const char *text)
{
    for (phase which = 0; which < PHASES; which++)
        if (strcmp(text, phase_names[which]) == 0)
            return which;
    refuse("--phase takes capacity, integrity, order or progress", text);
}

static const char *append_option(const char *text)
{
    static char options[1024];
    size_t used = strlen(options);
    if (!strchr(text, '='))
        refuse("--option takes NAME=VALUE", text);
    int length = snprintf(options + used, sizeof options - used, "%s%s", used ? "," : "", text);
    if ((size_t)length >= sizeof options - used)
        refuse("the options are longer than 1023 bytes", NULL);
    return options;
}

static settings parse_arguments(int argc, char **argv)
{
    static const struct option known[] = {
        {"option", required_argument, NULL, 'o'},
        {"seed", required_argument, NULL, 'r'},
        {"seconds", required_argument, NULL, 's'},
        {"phase", required_argument, NULL, 'p'},
        {"freezes", required_argument, NULL, 'f'},
        {"threads", required_argument, NULL, 't'},
        {"backlog", required_argument, NULL, 'b'},
        {"json", no_argument, NULL, 'j'},
        {"case", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    settings wanted = {.seed = 1,
                       .seconds = DEFAULT_SECONDS,
                       .max_freezes = UINT64_MAX,
                       .threads = DEFAULT_THREADS,
                       .backlog = DEFAULT_BACKLOG};
    for (;;) {
        int flag = getopt_long(argc, argv, "h", known, NULL);
        if (flag == -1)
            break;
        switch (flag) {
        case 'o': wanted.options = append_option(optarg); break;
        case 'r':
            wanted.seed =
                parse_count(optarg, 0, LLONG_MAX, "--seed takes an integer from 0 to 2^63 - 1");
            break;
        case 's': wanted.seconds = parse_seconds(optarg); break;
        case 'p': wanted.phases |= 1U << parse_phase(optarg); break;
        case 'f':
            wanted.max_freezes =
                parse_count(optarg, 1, LLONG_MAX, "--freezes takes a positive integer");
            break;
        case 't':
            wanted.threads = (unsigned)parse_count(optarg, 2, MAX_THREADS,
                                                   "--threads takes an integer from 2 to 256");
            break;
        case 'b':
            wanted.backlog = parse_count(optarg, LEAST_BACKLOG, MAX_BACKLOG,
                                         "--backlog takes an integer from 1024 to 16777216");
            break;
        case 'c': wanted.case_text = optarg; break;
        case 'j': wanted.json = true; break;
        case 'h':
            output_printf(&standard_output, "%s", help);
            exit(output_end() ? EXIT_SUCCESS : EXIT_USAGE);
        default: refuse("see lfx check --help", NULL);
        }
    }
    if (optind != argc - 1)
        refuse("name exactly one queue; see lfx check --help", NULL);
    wanted.queue = argv[optind];
    if (wanted.phases == 0)
        wanted.phases = (1U << PHASES) - 1;
    return wanted;
}

static int64_t max_time(int64_t first, int64_t second)
{
    return first > second ? first : second;
}

static void run_plan(const settings *wanted, const declaration *queue, check_plan *plan)
{
    unsigned all_weight = 0;
    for (size_t index = 0; index < plan->count; index++)
        all_weight += plan->cases[index].weight;
    timeshare time = timeshare_begin(lfx_now_ns(), wanted->seconds, all_weight);
    bool phase_failed[PHASES] = {false};
    bool scale_failed[SCALES] = {false}; /* in any phase; the same size would only fail again */

    for (size_t index = 0; index < plan->count && !standard_output.failed; index++) {
        check_case *next = &plan->cases[index];
        if (is_untested_claim(next)) {
            if (!wanted->json)
                print_case(next);
            continue;
        }
        int64_t now = lfx_now_ns();
        int64_t deadline = timeshare_next(&time, now, next->weight);
        if (phase_failed[next->phase] || scale_failed[next->scale])
            continue;

        next->settings = wanted;
        next->queue = queue;
        next->seed = scramble(scramble(wanted->seed) + next->capacity * PHASES + next->phase);
        next->deadline = deadline;
        /* Extensions share a reserve of half the budget, and one case may use half of that. */
        int64_t reserve = time.end_ns + time.all_ns / 2 - deadline, most = time.all_ns / 4;
        next->extended_deadline = deadline + max_time(0, reserve < most ? reserve : most);
        supervise(next);
        next->duration = lfx_now_ns() - now;
        if (next->way && next->outcome.verdict == VERDICT_PASS)
            judge_rare_way(next);
        if (next->run == run_migration && next->outcome.verdict == VERDICT_FAIL)
            diagnose_migration(next);
        if (next->scale != SCALE_NONE && next->outcome.verdict == VERDICT_FAIL) {
            diagnose_scale(next);
            scale_failed[next->scale] = true;
        }
        /* A stall in offer says nothing about poll, so it does not skip the rest of its phase. */
        phase_failed[next->phase] =
            next->outcome.verdict == VERDICT_FAIL && next->outcome.counts.stalls == 0;
        if (!wanted->json)
            print_case(next);
    }
}

int main(int argc, char **argv)
{
    static check_plan plan;
    static settings wanted;
    output_begin("lfx check");
    output_divert(true);
    wanted = parse_arguments(argc, argv);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        refuse("out of memory", NULL);

    /* Loading runs the plug-in's code, which may crash, so it too happens in a child. */
    check_case load = {.name = "load and create", .run = run_load, .settings = &wanted};
    supervise(&load);
    if (load.outcome.verdict == VERDICT_INCONCLUSIVE)
        refuse(load.outcome.detail, NULL);
    declaration queue = shared->declaration;
    bool loaded = load.outcome.verdict == VERDICT_PASS;

    if (loaded) {
        plan_cases(&wanted, &queue, &plan);
        if (plan.count == 0)
            refuse("--case takes part of the name of one of this queue's cases", wanted.case_text);
        if (!wanted.json)
            print_heading(&wanted, &queue);
        run_plan(&wanted, &queue, &plan);
    } else {
        plan.cases[plan.count++] = load;
        if (!wanted.json)
            print_case(&load);
    }

    if (!wanted.json)
        print_verdict(&plan);
    else if (!print_json(&wanted, loaded ? &queue : NULL, &plan))
        return EXIT_USAGE;
    if (!output_end())
        return EXIT_USAGE;
    return overall_verdict(&plan) == VERDICT_PASS ? EXIT_SUCCESS : EXIT_CHECK_FAILED;
}
