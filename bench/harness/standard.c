#include "harness/standard.h"

#include <lfx/wait.h>
#include <string.h>

#define INT(low, high) .type = LFX_PARAMETER_INT, .min = (low), .max = (high)
#define FLOAT(low, high) .type = LFX_PARAMETER_FLOAT, .min = (low), .max = (high)
#define CHOICE(...)                                                                                \
    .type = LFX_PARAMETER_CHOICE, .choices = (const char *const[])                                 \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

enum { MAX_WAIT_STRATEGIES = 31 };
static const char *wait_names[MAX_WAIT_STRATEGIES + 1];

static const lfx_parameter parameters[MAX_STANDARD_PARAMETERS] = {
    {"seconds", "1", "Length of the measured window", FLOAT(0.001, 86400)},
    {"warmup", "0.1", "Seconds that all threads run before the window opens", FLOAT(0, 3600)},
    {"seed", "1", "Decides arrivals, task lengths and generated data", INT(0, 0x1p63)},
    {"producers", "1", "Threads that submit tasks", INT(1, 1024)},
    {"workers", "1",
     "Threads that run tasks; in `queue`, all the threads but the producers of `split`",
     INT(1, 1024)},
    {"capacity", "unbounded",
     "Tasks that the queue holds; left out, a queue that needs a bound gets the least 2^n - 1 that "
     "holds in_flight",
     PARAMETER_CAPACITY, .max = LFX_MAX_CAPACITY},
    {"in_flight", "16000",
     "Most tasks submitted and not yet finished, shared equally among the producers", INT(1, 1e8)},
    {"batch", "1", "Tasks in each submit call; an executor with no bulk call gets them one by one",
     INT(1, 65536)},
    {"task_ns", "0", "Calibrated work in a task, or its mean", INT(0, LONGEST_TASK_NS),
     .title = "task length"},
    {"distribution", "fixed", "How the work, but not the sleep, varies around its mean",
     CHOICE("fixed", "exponential")},
    {"tasks", "[]",
     "A mix in place of task_ns: high-bimodal, extreme-bimodal, or a JSON array of up to 64 "
     "{\"name\", \"weight\", \"cpu_ns\", \"sleep_ns\"}",
     .type = PARAMETER_TASKS},
    {"work_rate", "0",
     "Steps of work in a nanosecond, to repeat another trial's calibration; 0 measures it",
     FLOAT(0, 100)},
    {"wait", "adaptive",
     "How lfx's idle workers and blocked submitters wait; peers have their own way",
     LFX_PARAMETER_CHOICE, .choices = wait_names},
    {"pin", "none",
     "none, compact, spread, cores or a CPU list, dealt to workers and then producers",
     .type = LFX_PARAMETER_TEXT},
    {"producer_cpus", "", "A CPU list for the producers; overrides pin",
     .type = LFX_PARAMETER_TEXT},
    {"worker_cpus", "", "A CPU list for the workers; overrides pin", .type = LFX_PARAMETER_TEXT},
    {"memory", "local", "Which NUMA nodes the memory comes from; the same on one node",
     CHOICE("local", "interleaved")},
};

#define HIGHER LFX_BETTER_HIGHER
#define LOWER LFX_BETTER_LOWER
#define NEITHER LFX_BETTER_NEITHER

static const lfx_metric metrics[] = {
    {"tasks_per_s", "1/s", HIGHER, "Tasks finished in the window, per second", "throughput",
     LFX_SHOW_COUNTER},
    {"completed", "tasks", NEITHER, .help = "Tasks finished in the window"},
    {"window_s", "s", NEITHER, .help = "Length of the window as measured"},
    {"p50_ns", "ns", LOWER, "Median latency", "p50 latency", LFX_SHOW_COUNTER},
    {"p90_ns", "ns", LOWER, "90th percentile of latency", "p90 latency", LFX_SHOW_COUNTER},
    {"p99_ns", "ns", LOWER, "99th percentile of latency", "p99 latency", LFX_SHOW_COUNTER},
    {"p999_ns", "ns", LOWER, "99.9th percentile of latency", "p99.9 latency", LFX_SHOW_COUNTER},
    {"max_ns", "ns", LOWER, "Longest latency of a finished task", "longest latency",
     LFX_SHOW_COUNTER},
    {"cpu_s", "s", LOWER, .help = "CPU time of the whole process in the window"},
    {"system_cpu_s", "s", LOWER,
     .help = "The part of cpu_s spent in the kernel, which most kernels sample at each tick"},
    {"cpu_cores", "cores", LOWER, "CPU time of the whole process over the window's length",
     "process CPU", LFX_SHOW_COUNTER},
    {"pool_cpu_cores", "cores", LOWER,
     "cpu_cores without the producers and the timing thread; for Java it includes collection and "
     "compilation",
     "pool CPU", LFX_SHOW_IN_LABEL},
    {"producer_cpu_cores", "cores", LOWER,
     .help = "The producers' part of cpu_cores, with their submit calls and the wake-ups in those"},
    {"cpu_ns_per_task", "ns", LOWER, "CPU time of the whole process for each finished task",
     .title = "CPU per task"},
    {"context_switches", "count", LOWER,
     .help = "Voluntary and forced context switches in the window; the timing thread can force "
             "one in each slice"},
    {"parks_per_task", "count", LOWER,
     .help =
         "Times that a worker or a blocked submitter of lfx's pool went to sleep, for each task"},
    {"wakeups_per_task", "count", LOWER, "System calls made to wake those, for each task",
     .title = "wake-ups per task"},
    {"peak_rss_bytes", "bytes", LOWER,
     .help = "Most resident memory of the process during the whole trial"},
    {"fairness", "ratio", HIGHER,
     .help = "Jain's index of tasks finished by producer or chain: 1 is even, 1/n is one alone"},
    {"cycles_per_task", "count", LOWER,
     .help = "User-mode CPU cycles of all threads for each task, where the kernel counts them"},
    {"instructions_per_task", "count", LOWER,
     .help = "User-mode instructions of all threads for each task, where the kernel counts them"},
    {"cache_misses_per_task", "count", LOWER,
     .help = "User-mode cache misses of all threads for each task, where the kernel counts them"},
    {"locked_per_task", "count", LOWER,
     .help = "Locked instructions in an instrumented liblfx for each task"},
    {"failed_cas_per_task", "count", LOWER,
     "Failed compare-and-swaps in an instrumented liblfx for each task",
     .title = "failed CAS per task"},
    {"syscalls_per_task", "count", LOWER, "System calls by an instrumented liblfx for each task",
     .title = "system calls per task"},
    {"work_rate", "1/ns", NEITHER, .help = "Steps of calibrated work in a nanosecond"},
    {"efficiency", "ratio", HIGHER, "Calibrated work done, over what the workers' CPUs could do",
     .flags = LFX_SHOW_IN_LABEL},
    {"jit_ms", "ms", NEITHER,
     .help = "Time that the JVM spent compiling from the window's start to its end, pauses between "
             "slices included; near 0 once it is warm"},
    {"queue_bytes_peak", "bytes", LOWER,
     "Most memory that the queue held at any sample in the window", "peak queue memory",
     LFX_SHOW_COUNTER},
    {"queue_bytes_mean", "bytes", LOWER, "The queue's memory, averaged over the window",
     .title = "mean queue memory"},
    {"queue_bytes_end", "bytes", LOWER, "The queue's memory at the window's end",
     .title = "final queue memory"},
    /* The harness does not measure these two; a workload that names them reports them. */
    {"offered", "tasks", NEITHER, .help = "Tasks due in the window"},
    {"rejected", "tasks", LOWER, "Offered tasks that the executor refused",
     .flags = LFX_SHOW_IN_LABEL},
    {0},
};

const lfx_parameter *standard_parameters(void)
{
    const lfx_wait_info *strategy;
    for (int wait = 0; wait < MAX_WAIT_STRATEGIES && (strategy = lfx_wait_describe(wait)); wait++)
        wait_names[wait] = strategy->name;
    return parameters;
}

const lfx_metric *standard_metrics(void)
{
    return metrics;
}

const lfx_parameter *find_parameter(const lfx_parameter *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

const lfx_metric *find_metric(const lfx_metric *table, const char *name)
{
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}
