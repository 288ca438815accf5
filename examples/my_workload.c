/*
 * A workload plug-in to start from: each task looks for primes among `span` numbers.
 *
 *     lfx bench --workload ./my_workload.c --span 64 --workers 2
 */
#include <lfx/bench.h>

enum { FIRST = 1000001, RANGE = 100000 };

/* One for each worker, on cache lines of its own. */
struct searcher {
    _Alignas(LFX_ISOLATED) uint64_t span, tasks, found;
};

static void setup(lfx_trial *trial)
{
    struct searcher *searchers = lfx_trial_allocate(trial, trial->workers, sizeof *searchers);
    for (size_t worker = 0; worker < trial->workers; worker++)
        searchers[worker].span = (uint64_t)lfx_param_int(trial->params, "span");
    trial->state = searchers;
}

static bool is_prime(uint32_t number)
{
    for (uint32_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

/* The harness submits these, and checks that each runs once. */
static void search(lfx_trial *trial, size_t worker, uint64_t id)
{
    struct searcher *self = (struct searcher *)trial->state + worker;
    uint64_t start = lfx_id_number(id) * self->span;
    for (uint64_t i = start; i < start + self->span; i++)
        self->found += is_prime(FIRST + (uint32_t)(i % RANGE));
    self->tasks++;
}

static void report(lfx_trial *trial)
{
    const struct searcher *searchers = trial->state;
    double tasks = 0, found = 0; /* these include the warm-up, and `completed` does not */
    for (size_t worker = 0; worker < trial->workers; worker++) {
        tasks += (double)searchers[worker].tasks;
        found += (double)searchers[worker].found;
    }
    lfx_report_rate(trial, "primes_per_s", found / tasks * (double)trial->completed);
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS,
    {.name = "producers"},
    {"span", "16", "Numbers in each task", LFX_PARAMETER_INT, .min = 1, .max = 1e6},
    {0},
};

static const lfx_metric metrics[] = {
    {"primes_per_s", "1/s", LFX_BETTER_HIGHER, "Primes found in a second", .title = "primes found"},
    {"tasks_per_s", .flags = LFX_SHOW_IN_TABLE},
    LFX_POOL_METRICS,
    {0},
};

const lfx_workload lfx_workload_plugin = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "primes",
    .summary = "Trial division over a range of numbers",
    .flags = LFX_WORKLOAD_SLICES, /* a steady load, so sweeps may pair its cells in slices */
    .parameters = parameters,
    .metrics = metrics,
    .setup = setup,
    .task = search,
    .report = report,
};
