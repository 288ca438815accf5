/* A program of one task that uses a known amount of memory, and checks when the window is open. */
#include <lfx/bench.h>
#include <string.h>
#include <sys/mman.h>

static void *touch(lfx_trial *trial, const char *parameter, size_t *bytes)
{
    *bytes = ((size_t)lfx_param_int(trial->params, parameter) << 20) + 1;
    void *memory = mmap(NULL, *bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memset(memory, 1, *bytes);
}

static void borrow(lfx_trial *trial, const char *parameter)
{
    size_t bytes;
    void *memory = touch(trial, parameter, &bytes);
    munmap(memory, bytes);
}

static void expect_no_window(lfx_trial *trial)
{
    if (lfx_trial_phase(trial) == LFX_PHASE_MEASURING)
        lfx_trial_fail(trial, "the window was open between two runs");
}

static void run_root(lfx_trial *trial)
{
    lfx_trial_count_task();
    borrow(trial, "run_mib");
    lfx_trial_end_run(trial, 42);
}

static uint64_t run_serial(lfx_trial *trial)
{
    expect_no_window(trial);
    if (!trial->state)
        trial->state = touch(trial, "serial_keeps_mib", &(size_t){0});
    borrow(trial, "serial_mib");
    return (uint64_t)lfx_param_int(trial->params, "serial_answer");
}

static bool check_run(lfx_trial *trial, uint64_t answer, lfx_message *message)
{
    expect_no_window(trial);
    lfx_bench_explain(message, LFX_FAILED, "it is not 42");
    return answer == 42;
}

__attribute__((unused)) static uint64_t tasks_in_run(const lfx_trial *trial)
{
    (void)trial;
    return 1;
}

static const lfx_parameter parameters[] = {
    LFX_POOL_PARAMETERS,
    {"run_mib", "0", "Used during a run", .max = 1024},
    {"serial_mib", "0", "Used during a serial run", .max = 1024},
    {"serial_keeps_mib", "0", "Left behind by the first serial run", .max = 1024},
    {"serial_answer", "42", "What a serial run gives", .max = 1024},
    {0},
};

static const lfx_metric metrics[] = {LFX_PROGRAM_METRICS, {.name = "peak_rss_bytes"}, {0}};

const lfx_workload lfx_workload_plugin = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "greedy",
    .summary = "Uses memory",
    .parameters = parameters,
    .metrics = metrics,
    .before_run = expect_no_window,
    .run_root = run_root,
    .run_serial = run_serial,
    .check_run = check_run,
#ifndef INCOMPLETE
    .tasks_in_run = tasks_in_run,
#endif
};
