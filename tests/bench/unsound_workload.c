/* A workload whose measurement goes wrong in the way that $UNSOUND names. */
#include <fcntl.h>
#include <lfx/bench.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NUDGE_NS = 20000000, OVERRUN_NS = 500000000, FREEZES = 3 };
#define BEYOND_PATIENCE_NS INT64_C(5100000000)

static atomic_bool thawed;

static bool is(const char *fault)
{
    const char *chosen = getenv("UNSOUND");
    return chosen && strcmp(chosen, fault) == 0;
}

static void suspend_process(void)
{
    pid_t self = getpid(), helper = fork();
    while (helper == 0) {
        nanosleep(&(struct timespec){.tv_nsec = NUDGE_NS}, NULL);
        if (getppid() != self)
            _exit(0);
        kill(self, SIGCONT);
    }
    raise(SIGSTOP);
    kill(helper, SIGKILL);
    waitpid(helper, NULL, 0);
}

/* The first process to come here takes the file $ONCE, and no later one is suspended. */
static bool is_due(void)
{
    static bool done;
    const char *once = getenv("ONCE");
    bool due = !done && (!once || unlink(once) == 0);
    done = true;
    return due;
}

/* The timing thread calls this as the window or a slice opens and closes. */
static uint64_t progress(const lfx_trial *trial)
{
    static uint64_t countdown = 1000000;
    int64_t time_ns;
    if (is("stopped") && is_due())
        suspend_process();
    return is("regresses") ? countdown-- : lfx_trial_count(trial, &time_ns);
}

static bool timing_thread_sleeps(void)
{
    char status[512] = "";
    int file = open("/proc/self/stat", O_RDONLY);
    bool sleeps = read(file, status, sizeof status - 1) > 0 && strstr(status, ") S ");
    close(file);
    return sleeps;
}

/* A stop whose SIGCONT is taken away looks like a control group's freezer, which needs root. */
static void freeze(lfx_trial_thread *self)
{
    sigset_t sigcont;
    sigemptyset(&sigcont);
    sigaddset(&sigcont, SIGCONT);
    for (int i = 0; i < FREEZES; i++) {
        while (lfx_trial_phase(self->trial) != LFX_PHASE_MEASURING || !timing_thread_sleeps())
            lfx_bench_sleep(NUDGE_NS / 10);
        suspend_process();
        sigtimedwait(&sigcont, NULL, &(struct timespec){0});
    }
    thawed = true;
}

static void observe(lfx_trial *trial)
{
    while (is("frozen") && !thawed)
        lfx_bench_sleep(trial->window_ns);
    if (is("long"))
        lfx_bench_sleep(trial->window_ns + OVERRUN_NS);
}

/* To the timing thread, a long second look is the same as a suspension between two looks. */
static bool dozes(lfx_trial *trial)
{
    static int looks;
    if (!lfx_trial_drained(trial))
        return false; /* a task that finished would renew the patience */
    if (++looks == 2)
        lfx_bench_sleep(BEYOND_PATIENCE_NS);
    return looks > 2;
}

static void settle(lfx_trial *trial)
{
    if (is("dozes") && !lfx_trial_await(trial, dozes))
        lfx_trial_fail(trial, "it was taken for stuck");
}

static void report(lfx_trial *trial)
{
    lfx_histogram *latencies = lfx_trial_histogram(trial);
    for (int i = 0; i < 2000; i++)
        lfx_histogram_add(latencies, i);
    lfx_histogram_add(latencies, is("negative-sample") ? -1 : is("endless") ? INT64_MAX : 0);
    lfx_report_latencies(trial, latencies, 0);
    lfx_report_count(trial, "offered", 10);
    lfx_report_count(trial, "rejected", is("rejects-more") ? 11 : 10);
    lfx_report_number(trial, "drift", -1);
    if (is("negative"))
        lfx_report_number(trial, "tasks_per_s", -1);
    if (is("disordered"))
        lfx_report_number(trial, "p99_ns", 1);
    for (int i = 0; is("verbose") && i < 100000; i++)
        lfx_report_curve_point(trial, i, i, i);
}

static const lfx_parameter parameters[] = {LFX_POOL_PARAMETERS, {0}};

static const lfx_metric metrics[] = {
    {.name = "tasks_per_s"},
    {.name = "p50_ns"},
    {.name = "p99_ns"},
    {.name = "max_ns"},
    {.name = "offered"},
    {.name = "rejected"},
    {.name = "window_s"},
    {"drift", "ns", .help = "A difference, which may be negative"},
    {0},
};

__attribute__((visibility("default"))) lfx_workload plugin __asm__("lfx_workload_plugin") = {
    .version = LFX_BENCH_VERSION,
    .struct_size = sizeof(lfx_workload),
    .name = "unsound",
    .summary = "For tests",
    .flags = LFX_WORKLOAD_SLICES | LFX_WORKLOAD_CROWDED_SLICES,
    .parameters = parameters,
    .metrics = metrics,
    .settle = settle,
    .report = report,
    .progress = progress,
};

__attribute__((constructor)) static void choose_fault(void)
{
    if (is("frozen") || is("long") || is("short")) {
        plugin.flags = 0;
        plugin.observe = observe;
    }
    if (is("frozen"))
        plugin.produce = freeze;
}
