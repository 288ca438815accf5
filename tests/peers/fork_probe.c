/* A workload that asks two things of a peer: a stack like lfx's, and a fork that is parallel. */
#include <lfx/bench.h>
#include <stdatomic.h>

enum { RETRY_NS = 100000, GUARD_BYTES = 65536 };
#define PATIENCE_NS INT64_C(4000000000)

/* seq_cst, since nothing here is timed. */
static _Atomic int arrived;
static _Atomic bool has_ended;

static size_t stack_size(pthread_attr_t *attributes)
{
    size_t size = 0;
    pthread_attr_getstacksize(attributes, &size);
    pthread_attr_destroy(attributes);
    return size;
}

static void check_stack(lfx_trial *trial)
{
    pthread_attr_t own, usual;
    pthread_getattr_np(pthread_self(), &own);
    pthread_attr_init(&usual);
    size_t size = stack_size(&own), wanted = stack_size(&usual);
    if (size + GUARD_BYTES < wanted)
        lfx_trial_fail(trial, "a worker's stack has %zu bytes, and not %zu", size, wanted);
}

static int meet_sibling(void *argument)
{
    lfx_trial *trial = *(lfx_trial **)argument;
    check_stack(trial);
    arrived++;
    for (int64_t end_ns = lfx_now_ns() + PATIENCE_NS; arrived < 2 && lfx_now_ns() < end_ns;)
        lfx_bench_sleep(RETRY_NS);
    if (arrived < 2)
        lfx_trial_fail(trial, "no other worker took the second child");
    return 0;
}

static void fork_two(void *argument)
{
    lfx_trial *trial = argument, *children[] = {trial, trial};
    if (trial->fork_join(lfx_this_thread.handle, meet_sibling, children, sizeof *children, 2))
        lfx_trial_fail(trial, "the fork failed");
    has_ended = true;
}

static void produce(lfx_trial_thread *self)
{
    if (self->trial->submit(self->handle, fork_two, self->trial) != LFX_OK)
        lfx_trial_fail(self->trial, "the submit failed");
}

static bool fork_has_ended(lfx_trial *trial)
{
    return has_ended || lfx_trial_failed(trial);
}

static void linger(lfx_trial *trial)
{
    if (!lfx_trial_await(trial, fork_has_ended))
        lfx_trial_fail(trial, "the fork never ended");
}

static void report(lfx_trial *trial)
{
    lfx_report_count(trial, "children", (uint64_t)arrived);
}

static const lfx_parameter parameters[] = {LFX_POOL_PARAMETERS, {"workers", .initial = "2"}, {0}};
static const lfx_metric metrics[] = {
    {"children", "count", LFX_BETTER_HIGHER, .help = "That met"},
    {0},
};

const lfx_workload lfx_workload_plugin = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "fork_probe",
    .summary = "Two children that wait for each other",
    .parameters = parameters,
    .metrics = metrics,
    .produce = produce,
    .linger = linger,
    .report = report,
};
