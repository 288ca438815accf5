/* lfx-soak: runs rounds until the time is up, and aborts at the first that goes wrong. */
#include "round.h"

#include "../faults.h"
#include "../points.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

static const char usage[] =
    "Usage: lfx-soak [--minutes M] [--rounds N] [--seed S] [--round R] [--queue NAME]\n"
    "Stops after M minutes (1 by default) or N rounds. --round repeats one round throughout.\n";

typedef struct request {
    double minutes;
    uint64_t rounds, seed;
    bool repeats;
    const lfx_queue *queue;
} request;

static _Noreturn void refuse(const char *what, const char *text)
{
    (void)fprintf(stderr, "lfx-soak: '%s' is not %s\n%s", text, what, usage);
    exit(2);
}

static uint64_t parse_count(const char *text)
{
    char *end;
    errno = 0;
    uint64_t count = strtoull(text, &end, 10);
    if (errno || end == text || *end || *text == '-')
        refuse("a whole number", text);
    return count;
}

static double parse_minutes(const char *text)
{
    char *end;
    double minutes = strtod(text, &end);
    if (*end || !(minutes > 0))
        refuse("a number of minutes above 0", text);
    return minutes;
}

static request parse_request(int argc, char **argv)
{
    static const struct option options[] = {
        {"minutes", required_argument, NULL, 'm'},
        {"rounds", required_argument, NULL, 'n'},
        {"seed", required_argument, NULL, 's'},
        {"round", required_argument, NULL, 'r'},
        {"queue", required_argument, NULL, 'q'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    request asked = {.minutes = 1, .rounds = UINT64_MAX};
    REQUIRE(getrandom(&asked.seed, sizeof asked.seed, 0) == sizeof asked.seed);
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'm') {
            asked.minutes = parse_minutes(optarg);
        } else if (option == 'n') {
            asked.rounds = parse_count(optarg);
        } else if (option == 's' || option == 'r') {
            asked.seed = parse_count(optarg);
            asked.repeats = option == 'r';
        } else if (option == 'q') {
            lfx_message message;
            if (lfx_queue_load(optarg, &asked.queue, &message) != LFX_OK) {
                (void)fprintf(stderr, "lfx-soak: %s\n", message.text);
                exit(2);
            }
        } else {
            (void)fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? 0 : 2);
        }
    }
    if (optind < argc)
        refuse("an option", argv[optind]);
    return asked;
}

/* Relaxed: the watchdog only needs to see it change. */
static _Atomic uint64_t rounds_begun;
static atomic_bool finished;

static void *watch(void *unused)
{
    (void)unused;
    uint64_t seen = 0;
    for (int64_t since = lfx_now_ns(); !atomic_load(&finished); nap(50 * MILLISECOND)) {
        uint64_t begun = atomic_load_explicit(&rounds_begun, memory_order_relaxed);
        if (begun != seen)
            since = lfx_now_ns();
        seen = begun;
        if (lfx_now_ns() - since > PATIENCE + 10 * SECOND)
            give_up(__FILE__, __LINE__, "the round hangs");
    }
    return NULL;
}

static void report(const char *verdict, double minutes, const totals *sum)
{
    printf("%s: %.1f minutes, %" PRIu64 " rounds; tasks: %" PRIu64 " ran, %" PRIu64
           " dropped, %" PRIu64 " handed back, %" PRIu64 " refused; children: %" PRIu64
           " ran, %" PRIu64 " did not; %" PRIu64 " futures cancelled, %" PRIu64
           " workers died, %" PRIu64 " threads, %" PRIu64 " delays, %" PRIu64 " faults; %" PRIu64
           " leases, %" PRIu64 " revoked, %" PRIu64 " tries to open a gate, %" PRIu64
           " slots skipped\n",
           verdict, minutes, sum->rounds, sum->ran, sum->dropped, sum->returned, sum->refused,
           sum->children_ran, sum->children_left_out, sum->cancelled, sum->deaths,
           calls_made(FAULT_THREAD) - faults_made(FAULT_THREAD), delays_made(),
           faults_made(FAULT_ALLOCATION) + faults_made(FAULT_THREAD) + faults_made(FAULT_FUTEX),
           sum->leases, sum->revocations, hits_counted(), sum->spoiled_slots);
    (void)fflush(stdout);
}

int main(int argc, char **argv)
{
    request asked = parse_request(argc, argv);
    printf("%s %" PRIu64 "\n", asked.repeats ? "round" : "seed", asked.seed);
    (void)fflush(stdout);
    pthread_t watchdog = start_thread(watch, NULL);

    totals sum = {0};
    count_hits_at("gate.opening");
    uint64_t random = asked.seed;
    int64_t started = lfx_now_ns();
    double minutes = 0;
    for (int reported = 0; minutes < asked.minutes && sum.rounds < asked.rounds;) {
        if (minutes >= reported + 1) {
            report("so far", minutes, &sum);
            reported = (int)minutes;
        }
        atomic_fetch_add_explicit(&rounds_begun, 1, memory_order_relaxed);
        run_round(asked.repeats ? asked.seed : random_below(&random, UINT64_MAX), asked.queue,
                  &sum);
        minutes = (double)(lfx_now_ns() - started) / (60.0 * SECOND);
    }
    atomic_store(&finished, true);
    join_thread(watchdog);
    report("passed", minutes, &sum);
    return 0;
}
